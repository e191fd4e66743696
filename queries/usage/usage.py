"""Usage per group, with each run cut to the selected period."""

from dataclasses import replace

import polars as pl
import polars.selectors as cs

from serfboard.errors import UsageError, unknown_name
from serfboard.models.rollups.terms import PLACEMENTS, RUNS
from serfboard.periods import FOREVER
from serfboard.queries.buckets import buckets
from serfboard.queries.directory.directory import check_site_keys
from serfboard.queries.hosts.utilization import OF_HOSTS, utilization
from serfboard.queries.keys import TIME_KEYS
from serfboard.queries.parallel import side_by_side
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import DEFAULT_MEASURES, MEASURES, NEED_HOSTS
from serfboard.queries.usage.sums import sums
from serfboard.queries.usage.tallies import can_tally, tally
from serfboard.store import Snapshot

_COUNTS = ("jobs_running", "active_users", "active_hosts")


def usage(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    names = _measures(selection)
    if selection.compare:
        return _against_the_period_before(snapshot, replace(selection, measures=names, compare=False))
    check_site_keys(snapshot, selection.keys)
    cut = buckets(snapshot, selection)
    tallied = [name for name in names if can_tally(snapshot, selection, cut, name)]
    if any(MEASURES[name].sql and not MEASURES[name].summed for name in names if name not in tallied):
        tallied = []  # the runs are read anyway
    wanted = [name for name in names if MEASURES[name].sql and name not in tallied]
    apart = [] if "host" in selection.keys else [name for name in wanted if name in NEED_HOSTS]
    together = [name for name in wanted if name not in apart] or ["runs"]
    # Those that a rollup can give do not make the others' pass over the runs slower.
    summed = [name for name in together if MEASURES[name].summed and "jobs_submitted" not in together]
    unsummed = [name for name in together if name not in summed]
    first, *others = filter(None, (unsummed, summed, apart))
    frame = exact_usage(snapshot, selection, first)
    for more in others:
        frame = _beside(frame, exact_usage(snapshot, selection, more), selection)
    for name in tallied:
        frame = _beside(frame, tally(snapshot, selection, cut, name), selection)
    if "utilization" in names:
        frame = _beside(
            frame,
            utilization(snapshot, selection, OF_HOSTS, free_parts=False).select(*selection.by, "utilization"),
            selection,
        )
    frame = frame.select(*selection.by, *names).with_columns(cs.decimal().cast(pl.Float64))
    return frame if selection.by or clusters_with_data(snapshot, selection) else frame.clear(1)


def exact_usage(snapshot: Snapshot, selection: Selection, measures: list[str]) -> pl.DataFrame:
    """As `usage`, but amounts in seconds are decimals, which add up exactly over any division of time."""
    check_site_keys(snapshot, selection.keys)
    cut = buckets(snapshot, selection)
    by_host = "host" in selection.keys or any(name in NEED_HOSTS for name in measures)
    frame = sums(snapshot, selection, cut, {name: MEASURES[name] for name in measures}, PLACEMENTS if by_host else RUNS)
    if frame.is_empty() and not selection.by:
        zero = [name for name in measures if MEASURES[name].additive or name in _COUNTS]
        frame = frame.clear(1).with_columns(pl.col(name).fill_null(0) for name in zero)
    return cut.labeled(frame)


def _measures(selection: Selection) -> tuple[str, ...]:
    if selection.measures == ("all",):
        return tuple(MEASURES)
    for name in selection.measures:
        if name not in MEASURES:
            raise UsageError(unknown_name("measure", name, ["all", *MEASURES]))
    return selection.measures or DEFAULT_MEASURES


def clusters_with_data(snapshot: Snapshot, selection: Selection) -> list[str]:
    """Of the chosen ones, those whose logs reach into the period. The usage of the others is unknown, and not 0."""
    names = [selection.cluster] if selection.cluster else selection.values("cluster") or snapshot.clusters
    windows = {name: replace(selection, cluster=name).window(snapshot) for name in names}
    return [name for name, window in windows.items() if window.start < window.end]


def _beside(frame: pl.DataFrame, more: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    if not selection.by:
        return frame.hstack(more if more.height else more.clear(1))
    return frame.join(more, on=selection.by, how="left", nulls_equal=True, maintain_order="left")


def _against_the_period_before(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    period = selection.period
    if period is None or period.start == 0 or period.end == FOREVER:
        raise UsageError("a comparison needs a period with a start and an end, such as 2026-03")
    if timed := [key for key in selection.keys if key in TIME_KEYS and key != "prime"]:
        raise UsageError(f"two periods have no {timed[0]} in common; compare without that key")
    earlier = replace(selection, period=selection.calendar(snapshot).before(period))
    previous = {name: f"previous_{name}" for name in selection.measures}
    now, before = side_by_side(lambda: usage(snapshot, selection), lambda: usage(snapshot, earlier))
    if not selection.by:
        return now.hstack(before.rename(previous))
    groups = pl.concat([now, before], how="vertical_relaxed").select(selection.by).unique(maintain_order=True)
    # A group that one period lacks used nothing then. In one that it has, a figure that is unknown stays so.
    additive = [name for name in selection.measures if MEASURES[name].additive]

    def whole(frame: pl.DataFrame, of: Selection) -> pl.DataFrame:
        covered = clusters_with_data(snapshot, of)
        is_known = pl.col("cluster").is_in(covered) if "cluster" in selection.by else pl.lit(bool(covered))
        lacking = groups.join(frame, on=selection.by, how="anti", nulls_equal=True).filter(is_known)
        return pl.concat([frame, lacking.with_columns(**dict.fromkeys(additive, 0))], how="diagonal_relaxed")

    return _beside(
        _beside(groups, whole(now, selection), selection), whole(before, earlier).rename(previous), selection
    )
