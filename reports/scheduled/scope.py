"""What every chapter of a report is given, and how they all word things."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from serfboard.periods import DAY, Period
from serfboard.queries.directory.people import real_names
from serfboard.queries.jobs.search import usual_grouping
from serfboard.queries.keys import TIME_KEYS
from serfboard.queries.selection import Selection
from serfboard.reports.phrases import month_title, one_line
from serfboard.settings.reports import ReportSettings
from serfboard.store import Snapshot
from serfboard.words import NONE, UNKNOWN, duration, number, percent

HUES = ("#3b6cb4", "#22806a", "#dba63a", "#96477f", "#6cbfe0")
OTHER_HUE = "#9aa1ae"


@dataclass(frozen=True)
class Scope:
    snapshot: Snapshot
    report: ReportSettings
    part: str | None
    selection: Selection
    comparable: bool
    """Whether the data covers this period and the one before."""
    totals: dict[str, Any]
    detail: pl.DataFrame

    @property
    def shared(self) -> bool:
        """Whether the selection is only some of those who use the hosts, so that the rest is not theirs to see."""
        return bool(self.selection.keys - {"cluster", "host", *TIME_KEYS})

    @property
    def grouping(self) -> str:
        """What the usual chapters go by. An account can be text that a user chose."""
        return "project" if self.report.anonymous else usual_grouping(self.snapshot, self.selection.cluster)

    def steps(self) -> tuple[str, list[str]]:
        period = self.selection.period or Period(0, 0)
        days = (period.end - period.start) / DAY
        unit = "hour" if days < 2.5 else "day" if days < 100 else "month"
        return unit, [step.name for step in self.selection.calendar(self.snapshot).split(period, unit)]

    def name(self, key: str, value: object) -> str:
        """With the real name, where the directory has one."""
        if value is None:
            return NONE
        asked = (self.selection, key)
        real = self.snapshot.cached(("real names", asked), lambda: real_names(self.snapshot, *asked)).get(str(value))
        return one_line(f"{real} ({value})" if real else str(value))


def is_personal(key: str) -> bool:
    """Whether its values name people, or are text that a user chose."""
    return key in ("user", "user_name", "name", "category") or key.endswith("_email")


def change(now: float, before: float | None) -> str:
    if not before:
        return "new" if now and before == 0 else UNKNOWN
    ratio = round(now / before - 1, 2)
    return f"{ratio:+,.0%}".replace("-", "−") if ratio else "±0%"


def figure_text(measure: str, value: float | None) -> str:
    if measure.endswith(("utilization", "efficiency")):
        return percent(value)
    if measure.endswith("bytes") and value is not None:
        return f"{number(value / 2**30)} GiB"
    return duration(value) if measure.endswith(("wait_seconds", "wall_seconds")) else number(value)


def tick(label: str, unit: str) -> str:
    if unit == "hour":
        return label[11:16]
    return f"{month_title(label[:7])[:3]} {int(label[8:]) if unit == 'day' else label[:4]}"


def spoken(label: str, unit: str) -> str:
    return label[:16].replace("T", " ") if unit == "hour" else label
