"""The kinds of value that settings share."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from serfboard.errors import UsageError
from serfboard.hostlists import expand_hosts
from serfboard.periods import FOREVER, Calendar, Period, parse_duration, parse_zone


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True, defer_build=True)


def checked(parse: Callable[[str], Any]) -> Callable[[Any], Any]:
    """Adapts one of our parsers to pydantic, which then adds the key's name to the message."""

    def validate(value: Any) -> Any:
        try:
            return parse(str(value))
        except UsageError as error:
            raise ValueError(str(error)) from None

    return validate


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(
            f'"{path.parts[0]}" is the home of no user; write "~/" for your own, or a whole path'
        ) from None


def _iso_text(value: Any) -> str:
    text = value.isoformat() if isinstance(value, date) else str(value)
    checked(Calendar(ZoneInfo("UTC")).moment)(text)
    return text


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGTP]?)(?:I?B)?", text.strip().upper())
    if not match:
        raise UsageError(f'"{text}" is not a size; write it like "256G"')
    return int(float(match[1]) * 1024 ** " KMGTP".index(match[2] or " "))


SettingsPath = Annotated[Path, AfterValidator(beside_the_file)]
Zone = Annotated[ZoneInfo, PlainValidator(checked(parse_zone))]
Seconds = Annotated[int, PlainValidator(checked(parse_duration))]
Bytes = Annotated[int, PlainValidator(checked(_size))]
Hosts = Annotated[tuple[str, ...], BeforeValidator(checked(expand_hosts))]
Moment = Annotated[str, PlainValidator(_iso_text)]
"""A date or time. It stays text until `Calendar.moment` reads it, because a bare date needs the site's zone."""


def _last_day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f'"{value}" is not a day; write it like 2026-12-31, or give a time as `until`') from None


class Dated(Section):
    since: Moment | None = Field(None, alias="from")
    until: Moment | None = None
    """The first moment left out."""
    through: Annotated[date, PlainValidator(_last_day)] | None = None

    @property
    def is_dated(self) -> bool:
        return bool(self.since or self.until or self.through)

    def span(self, calendar: Calendar) -> Period:
        end = calendar.moment(self.until) if self.until else FOREVER
        if self.through and self.through.year < date.max.year:
            end = calendar.midnight(self.through + timedelta(1))
        return Period(calendar.moment(self.since) if self.since else 0, end)

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.until and self.through:
            raise ValueError("give either through, the last day included, or until, the first one left out")
        if self.since and (span := self.span(Calendar(ZoneInfo("UTC")))).start >= span.end:
            end = f"until ({self.until})" if self.until else f"through ({self.through})"
            raise ValueError(f"{end} must come after from ({self.since})")
        return self
