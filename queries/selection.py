"""What a view is asked for. The command line, the HTTP API, pages and reports all say it this way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import wraps
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.errors import UsageError, unknown_name
from serfboard.periods import FOREVER, Calendar, Period, iso, parse_duration, parse_zone
from serfboard.queries.engine import query
from serfboard.store import Snapshot


@dataclass(frozen=True)
class Selection:
    period: Period | None = None
    """By default all data."""
    timezone: ZoneInfo | None = None
    cluster: str | None = None
    where: tuple[tuple[str, str], ...] = ()
    """Values of one key are alternatives; different keys must all match. An empty value matches the unknown."""
    by: tuple[str, ...] = ()
    at: int | None = None
    """By default the latest moment."""
    cycle: int | None = None
    measures: tuple[str, ...] = ()
    compare: bool = False
    """Whether to add the figures of the period before."""
    step: int | None = None
    """Seconds per row under the key `time`."""
    unless: tuple[tuple[str, str], ...] = ()
    """Usage with any of these values is left out."""

    @property
    def keys(self) -> set[str]:
        return {*self.by, *(key for key, _ in (*self.where, *self.unless))}

    @property
    def bounds(self) -> Period:
        return self.period or Period(0, FOREVER)

    @property
    def moment(self) -> "Selection":
        """Only what chooses a plan."""
        return Selection(cluster=self.cluster, at=self.at, cycle=self.cycle)

    def without(self, *keys: str) -> "Selection":
        """With no condition on these keys."""
        where, unless = (tuple(pair for pair in pairs if pair[0] not in keys) for pairs in (self.where, self.unless))
        return replace(self, where=where, unless=unless)

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.where if name == key]

    def calendar(self, snapshot: Snapshot) -> Calendar:
        return replace(snapshot.settings.calendar, zone=self.timezone or snapshot.settings.timezone)

    def window(self, snapshot: Snapshot) -> Period:
        """The part of the period that has data. It includes the second of the last event, and may be empty."""
        span = data_span(snapshot, self.cluster)
        if span is None:
            return Period(0, 0)
        start = max(self.bounds.start, span.start)
        return Period(start, max(start, min(self.bounds.end, span.end + 1)))


Answer = Callable[[Snapshot, Selection], pl.DataFrame]


def data_span(snapshot: Snapshot, cluster: str | None = None) -> Period | None:
    """From the first logged event to the last, which is "now"."""
    sql = "SELECT min(first), max(last) FROM derived.spans WHERE coalesce(cluster = $cluster, true)"
    first, last = query(snapshot, sql, cluster=cluster).row(0)
    return None if last is None else Period(first, last)


def cluster_by_cluster(view: Answer) -> Answer:
    """For a view of a moment. Each cluster has its own "now", since the logs of one can be behind another's."""

    @wraps(view)
    def of_each(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
        if selection.cluster or len(names := snapshot.clusters) < 2:
            return view(snapshot, selection)
        if selection.cycle is not None:
            sql = "SELECT cluster FROM derived.cycles WHERE cycle = $cycle ORDER BY cluster"
            names = query(snapshot, sql, cycle=selection.cycle)["cluster"].to_list() or names
        return pl.concat([view(snapshot, replace(selection, cluster=name)) for name in names], how="vertical_relaxed")

    return of_each


def parse_selection(
    snapshot: Snapshot,
    *,
    period: str | None = None,
    start: str | None = None,
    end: str | None = None,
    timezone: str | None = None,
    cluster: str | None = None,
    where: Iterable[str] = (),
    by: str | None = None,
    at: str | None = None,
    cycle: str | int | None = None,
    measures: str | None = None,
    compare: bool = False,
    step: str | None = None,
) -> Selection:
    """A selection from what a user typed."""
    if cluster and cluster not in snapshot.clusters:
        raise UsageError(unknown_name("cluster", cluster, snapshot.clusters))
    if cycle not in (None, "") and not (str(cycle).isascii() and str(cycle).isdigit() and len(str(cycle)) < 10):
        raise UsageError(f'cycle "{cycle}" is not a number; the view `cycles` lists them')
    selection = Selection(
        timezone=parse_zone(timezone) if timezone else None,
        cluster=cluster or None,
        where=tuple(map(_condition, where)),
        by=_names(by),
        cycle=None if cycle is None or cycle == "" else int(cycle),
        measures=_names(measures),
        compare=compare,
        step=parse_duration(step) if step else None,
    )
    calendar = selection.calendar(snapshot)
    return replace(
        selection,
        period=_period(snapshot, selection, period, start, end),
        at=calendar.moment(at) if at else None,
    )


def _period(
    snapshot: Snapshot, selection: Selection, name: str | None, start: str | None, end: str | None
) -> Period | None:
    calendar = selection.calendar(snapshot)
    if name and (start or end):
        raise UsageError("give either a period, or from and to, not both")
    if name and name != "all":
        span = data_span(snapshot, selection.cluster)
        return calendar.period(name, latest=span.end if span else None)
    if not (start or end):
        return None
    period = Period(calendar.moment(start) if start else 0, calendar.moment(end) if end else FOREVER)
    if period.start >= period.end:
        raise UsageError(f"the period must end after it starts ({iso(period.start)}); its end is not part of it")
    return period


def _names(text: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in (text or "").split(",") if name.strip()))


def _condition(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f'"{text}" is not a condition; write KEY=VALUE, such as user=amara')
    return key.strip(), value
