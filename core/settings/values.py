"""The kinds of value that settings share."""

import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationInfo

from serfboard.errors import UsageError
from serfboard.hostlists import expand_hosts
from serfboard.periods import Calendar, parse_duration, parse_zone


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
