"""The `[[alert]]` sections."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, SecretStr, model_validator

from serfboard.errors import unknown_name
from serfboard.periods import parse_duration
from serfboard.settings.reports import Addresses, listed
from serfboard.settings.values import Section, SettingsPath, checked

KINDS = (
    *("source", "stale", "stale_plans", "down", "disabled", "failing", "never", "slipping", "blocking", "starving"),
    *("budget", "over_share", "under_share", "oversubscribed", "rejects", "suspects", "report"),
)
"""Those of the view `attention`."""


def _kind(text: str) -> str:
    if text not in KINDS:
        raise ValueError(unknown_name("kind", text, KINDS))
    return text


def _delay(text: str) -> int:
    return 0 if re.fullmatch("0+ ?[smhdw]?", text.strip()) else parse_duration(text)


def _secrets(value: Any) -> tuple[SecretStr, ...]:
    if not (isinstance(urls := listed(value), list | tuple) and all(isinstance(url, str) for url in urls)):
        raise ValueError('write a list of Apprise URLs, like ["json://hooks.example.org/hpc"]')
    return tuple(map(SecretStr, urls))


class AlertSettings(Section):
    name: str = Field(min_length=1)
    kinds: Annotated[tuple[Annotated[str, AfterValidator(_kind)], ...], BeforeValidator(listed)] = KINDS
    to: Addresses = ()
    notify: Annotated[tuple[SecretStr, ...], PlainValidator(_secrets)] = ()
    notify_file: SettingsPath | None = None
    after: Annotated[int, PlainValidator(checked(_delay))] = 300
    leads: bool = True

    @model_validator(mode="after")
    def _has_plain_addresses(self) -> Self:
        if any("{" in address for address in self.to):
            raise ValueError("an alert's addresses cannot be filled in; a project's lead is told of its budget anyway")
        return self


def _distinct(alerts: tuple[AlertSettings, ...]) -> tuple[AlertSettings, ...]:
    if len({alert.name for alert in alerts}) < len(alerts):
        raise ValueError("two alerts have the same name; give each its own")
    return alerts


Alerts = Annotated[tuple[AlertSettings, ...], AfterValidator(_distinct)]
