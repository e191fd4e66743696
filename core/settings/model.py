"""What `serfboard.toml` may hold."""

import os
import re
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator
from tzlocal import get_localzone_name

from serfboard.errors import unknown_name
from serfboard.periods import DAY, Calendar
from serfboard.settings.access import AuthSettings, ServerSettings
from serfboard.settings.alerts import Alerts
from serfboard.settings.billing import PAYER_KEYS, BillingSettings
from serfboard.settings.reports import SPLIT_KEYS, MailSettings, Reports
from serfboard.settings.tables import Columns
from serfboard.settings.values import Bytes, Dated, Hosts, Seconds, Section, SettingsPath, Zone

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
    columns: Columns = Field(default_factory=dict)
    date_order: Literal["dmy", "mdy"] | None = None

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


class CapacitySettings(Dated):
    hosts: Hosts
    cluster: str | None = None
    cores: NonNegativeInt | None = None
    gpus: NonNegativeInt | None = None
    memory: Bytes | None = None


class DirectorySettings(Section):
    file: SettingsPath | None = None


class EnergySettings(Section):
    pue: Decimal = Field(default=Decimal(1), ge=1, lt=100, decimal_places=3)
    grams_per_kwh: NonNegativeFloat | None = None
    watts_per_core: Decimal | None = Field(default=None, ge=0, lt=100_000, decimal_places=3)
    watts_per_gpu: Decimal | None = Field(default=None, ge=0, lt=100_000, decimal_places=3)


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
    directory: DirectorySettings = DirectorySettings()
    energy: EnergySettings = EnergySettings()
    report: Reports = ()
    alert: Alerts = ()
    mail: MailSettings | None = None
    auth: AuthSettings = AuthSettings()
    server: ServerSettings = ServerSettings()

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, self.fiscal_year_start)

    @property
    def sheet_stamps(self) -> tuple[tuple[int, ...], ...]:
        """They change when a table that the settings name is edited."""
        stamps = []
        for path in (self.directory.file, self.billing.budgets, self.billing.payer):
            with suppress(OSError):
                if isinstance(path, Path):
                    status = path.stat()
                    stamps.append((status.st_ino, status.st_ctime_ns, status.st_size))
        return tuple(stamps)

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        """Those of the directory are only known once that is read."""
        asked = [("billing.payer", self.billing.payer, PAYER_KEYS, '; or name a mapping file, such as "payers.csv"')]
        for place, key, known, cure in [
            *asked,
            *((f'report "{r.name}"', r.split, SPLIT_KEYS, "") for r in self.report),
        ]:
            if isinstance(key, str) and not (key in known or self.directory.file or re.match("account_level_", key)):
                raise ValueError(f"{place}: {unknown_name('key', key, known)}{cure}")
        return self
