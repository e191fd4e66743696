"""The `[[report]]` and `[mail]` sections."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parseaddr
from typing import Annotated, Any, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from serfboard.periods import HOUR
from serfboard.settings.billing import PeriodName
from serfboard.settings.values import Seconds, Section, SettingsPath

SPLIT_KEYS = ("project", "user", "group", "account", "department", "qos", "gpu_type")
NO_MAIL_SERVER = 'no mail server is set; add [mail] with host, port and sender = "serfboard@example.org"'
FROM_DIRECTORY = "{email}"
_ADDRESS = re.compile(r"[\w+'=-]+(\.[\w+'=-]+)*@[a-z\d-]+(\.[a-z\d-]+)*", re.ASCII | re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{(\w*)\}")


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text)) and "=?" not in text


def _address(text: str) -> str:
    if text != FROM_DIRECTORY and not is_address(_PLACEHOLDER.sub("x", text)):
        raise ValueError(f'{text!r} is not one mail address; write a list, like ["ada@example.org", "bo@example.org"]')
    return text


def _sender(text: str) -> str:
    if not text.isprintable() or not is_address(parseaddr(text)[1]):
        raise ValueError(f'{text!r} is not a mail address; write it like "HPC Center <hpc@example.org>"')
    return text


def _cron(text: str) -> str:
    try:
        if len(text.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(text, datetime(2026, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f'"{text}" is not a schedule ({str(error).lower() or "it never comes"}); '
            'give minute, hour, day, month and weekday, like "0 7 1 * *"'
        ) from None
    return " ".join(text.split())


def _relative(text: str) -> str:
    if not re.fullmatch(r"(last|this)-.*|yesterday|today|\d+[smhdw]", word := text.strip().lower()):
        raise ValueError(f'"{text}" is always the same period; give one that moves, like "last-month" or "7d"')
    return word


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _conditions(value: Any) -> Any:
    """From a table of values, or from KEY=VALUE texts as on the command line."""
    if isinstance(value, dict):
        wanted = {key: values if isinstance(values, list) else [values] for key, values in value.items()}
        if all(wanted.values()):
            return [(key, str(one)) for key, values in wanted.items() for one in values]
    elif isinstance(texts := listed(value), list) and all(isinstance(text, str) and "=" in text for text in texts):
        return [(text.partition("=")[0].strip(), text.partition("=")[2]) for text in texts]
    raise ValueError('write conditions like { project = "astro", queue = ["all.q", "gpu.q"] }')


@dataclass(frozen=True)
class Threshold:
    measure: str
    compare: Callable[[float, float], bool]
    limit: float


def _threshold(text: Any) -> Threshold:
    if not (found := re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*(\d+(?:\.\d+)?)\s*(%?)\s*", str(text))):
        raise ValueError(
            f'"{text}" is not a condition; write it like "wasted_core_hours > 500" or "cpu_efficiency < 25%"'
        )
    compare = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}[found[2]]
    return Threshold(found[1], compare, float(found[3]) / (100 if found[4] else 1))


class OwnChapter(Section):
    title: str = Field(min_length=1)
    text: str


def _chapter(value: Any) -> str | OwnChapter:
    if isinstance(value, dict) and value.keys() == {"title", "text"}:
        return OwnChapter(title=str(value["title"]), text=str(value["text"]))
    if not isinstance(value, str):
        raise ValueError('name a chapter, or write one like { title = "Outlook", text = "..." }')
    return value


Conditions = Annotated[tuple[tuple[str, str], ...], BeforeValidator(_conditions)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Addresses = Annotated[tuple[Annotated[str, AfterValidator(_address)], ...], BeforeValidator(listed)]


class ReportSettings(Section):
    name: str = Field(min_length=1)
    title: str = "Cluster usage"
    cron: Annotated[str, AfterValidator(_cron)]
    period: Annotated[PeriodName, AfterValidator(_relative)] = "last-month"
    by: Names = ("project", "user")
    measures: Names = ()
    cluster: str | None = None
    where: Conditions = ()
    exclude: Conditions = ()
    formats: Annotated[tuple[Literal["pdf", "html", "csv", "excel-csv", "xlsx"], ...], BeforeValidator(listed)] = Field(
        ("pdf", "csv"), min_length=1
    )
    to: Addresses = ()
    folder: SettingsPath | None = None
    split: str | None = None
    addresses: dict[str, Addresses] = Field(default_factory=dict)
    wait: Seconds = 12 * HOUR
    when: Annotated[tuple[Annotated[Threshold, PlainValidator(_threshold)], ...], BeforeValidator(listed)] = ()
    pause: Seconds | None = None
    chapters: (
        Annotated[tuple[Annotated[str | OwnChapter, PlainValidator(_chapter)], ...], BeforeValidator(listed)] | None
    ) = None
    text: str = ""
    logo: SettingsPath | None = None
    anonymous: bool = False

    @model_validator(mode="after")
    def _addresses_fit_the_split(self) -> Self:
        if self.addresses and not self.split:
            raise ValueError('addresses belong to the parts of a split report; add split = "project" or "user"')
        for address in (*self.to, *(one for own in self.addresses.values() for one in own)):
            for key in _PLACEHOLDER.findall(address):
                if address == FROM_DIRECTORY and self.split not in ("user", "project", "account"):
                    raise ValueError(f'"{address}" needs split = "user", "project" or "account"')
                if key != self.split and address != FROM_DIRECTORY:
                    raise ValueError(f'"{address}" must name the key of the split, as {{user}} does for split = "user"')
        if self.anonymous and (self.split == "user" or "user" in (self.chapters or ())):
            raise ValueError('an anonymous report names no user, so it can have no part or chapter by "user"')
        return self


def _distinct(reports: tuple[ReportSettings, ...]) -> tuple[ReportSettings, ...]:
    names = [report.name for report in reports]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f'two reports are named "{twice[0]}"; give each its own name')
    return reports


Reports = Annotated[tuple[ReportSettings, ...], AfterValidator(_distinct)]


class MailSettings(Section):
    host: str = Field("localhost", min_length=1)
    port: int = Field(25, ge=1, le=65535)
    sender: Annotated[str, AfterValidator(_sender)]
    security: Literal["starttls", "tls", "none"] | None = None
    ca_file: SettingsPath | None = None
    username: str | None = None
    password_file: SettingsPath | None = None
    password_env: str = "SERFBOARD_MAIL_PASSWORD"
    timeout: Seconds = 30

    @property
    def is_local(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "::1")

    @property
    def encryption(self) -> str:
        """Mail leaves the machine unencrypted only where the settings say so."""
        return self.security or ("tls" if self.port == 465 else "none" if self.is_local else "starttls")

    @model_validator(mode="after")
    def _keeps_the_password_safe(self) -> Self:
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.username and self.encryption == "none" and not self.is_local:
            raise ValueError('the password would cross the network unencrypted; set security = "starttls" or "tls"')
        return self
