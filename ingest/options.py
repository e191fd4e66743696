"""What is known about a source apart from its text."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from serfboard.settings import DEFAULT_CLUSTER as DEFAULT_CLUSTER
from serfboard.settings import SourceSettings


@dataclass(frozen=True)
class Options:
    """None leaves a choice to the files, to an earlier load, or to the defaults."""

    cluster: str | None = None
    format: str | None = None
    timezone: ZoneInfo | None = None
    as_of: int | None = None
    gpu_resource: str | None = None
    memory_resource: str | None = None
    appeared: tuple[int, int] | None = None
    """From a follower: what is new in the log was written between these two moments."""
    progress: tuple[int, ...] | None = None
    """From a collector: how far it has read a history, to be kept with the rows."""
    columns: tuple[tuple[str, str], ...] | None = None
    date_order: str | None = None
    reload: bool | None = None
    """Whether to read from the start what is already loaded."""

    @property
    def read_with(self) -> dict[str, str | dict[str, str]]:
        """Those that are given of the settings by which a text is understood."""
        given = {name: getattr(self, name) for name in ("gpu_resource", "memory_resource", "date_order")}
        return {name: value for name, value in (given | {"columns": dict(self.columns or ())}).items() if value}

    @classmethod
    def configured(cls, source: SourceSettings) -> "Options":
        plain = {
            name: getattr(source, name)
            for name in ("cluster", "timezone", "gpu_resource", "memory_resource", "date_order")
        }
        columns = tuple(source.columns.items()) or None
        return cls(format=source.format or (columns and "table"), columns=columns, **plain)
