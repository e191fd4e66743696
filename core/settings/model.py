"""What `serfboard.toml` may hold."""

import os
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator
from tzlocal import get_localzone_name

from serfboard.periods import DAY, Calendar
from serfboard.settings.access import AuthSettings, ServerSettings
from serfboard.settings.billing import BillingSettings
from serfboard.settings.reports import MailSettings, Reports
from serfboard.settings.values import Bytes, Hosts, Moment, Seconds, Section, SettingsPath, Zone

DEFAULT_CLUSTER = "default"


def xdg_folder(variable: str, fallback: str) -> Path:
    base = Path(os.environ.get(variable, ""))
    return (base if base.is_absolute() else Path.home() / fallback) / "serfboard"


def machine_zone() -> ZoneInfo:
    try:
        return ZoneInfo(get_localzone_name() or "UTC")
    except (ZoneInfoNotFoundError, ValueError):
        return ZoneInfo("UTC")


class SourceSettings(Section):
    path: SettingsPath | None = None
    collect: str | None = None
    every: Seconds = 60
    cluster: str | None = None
    format: str | None = None
    timezone: Zone | None = None
    gpu_resource: str | None = None
    memory_resource: str | None = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.path or self.collect):
            raise ValueError('give a path, or a scheduler to ask, as in collect = "gridengine"')
        return self


class IngestSettings(Section):
    token_file: SettingsPath | None = None
    """Without it, the ingest route is off."""
    max_request: Bytes = 64 << 20


class RetentionSettings(Section):
    plans: Seconds | None = None


class CapacitySettings(Section):
    hosts: Hosts
    cluster: str | None = None
    cores: NonNegativeInt | None = None
    gpus: NonNegativeInt | None = None
    memory: Bytes | None = None
    since: Moment | None = Field(None, alias="from")
    until: Moment | None = None


class FairShareSettings(Section):
    half_life: Seconds = 7 * DAY
    usage: Literal["core", "cpu"] = "core"
    shares: dict[str, NonNegativeFloat] = Field(default_factory=dict)


class Settings(Section):
    store: SettingsPath = Field(default_factory=lambda: xdg_folder("XDG_DATA_HOME", ".local/share"))
    timezone: Zone = Field(default_factory=machine_zone)
    fiscal_year_start: int = Field(default=1, ge=1, le=12)
    starving_after: Seconds = DAY
    source: tuple[SourceSettings, ...] = ()
    ingest: IngestSettings = IngestSettings()
    retention: RetentionSettings = RetentionSettings()
    capacity: tuple[CapacitySettings, ...] = ()
    fairshare: FairShareSettings = FairShareSettings()
    billing: BillingSettings = BillingSettings()
    report: Reports = ()
    mail: MailSettings | None = None
    auth: AuthSettings = AuthSettings()
    server: ServerSettings = ServerSettings()

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, self.fiscal_year_start)
