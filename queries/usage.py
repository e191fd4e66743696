"""Usage per group, with each run cut to the selected period."""

from dataclasses import replace

import polars as pl
import polars.selectors as cs

from serfboard.errors import UsageError, unknown_name
from serfboard.periods import FOREVER
from serfboard.queries.buckets import buckets
from serfboard.queries.engine import query
from serfboard.queries.keys import TIME_KEYS, check_keys, run_columns, run_filter
from serfboard.queries.measures import DEFAULT_MEASURES, MEASURES, NEED_HOSTS, RUNNING
from serfboard.queries.selection import Selection
from serfboard.queries.utilization import utilization
from serfboard.store import Snapshot


def usage(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    names = _measures(selection)
    if selection.compare:
        return _against_the_period_before(snapshot, replace(selection, measures=names, compare=False))
    apart = [] if "host" in selection.keys else [name for name in names if name in NEED_HOSTS]
    together = [name for name in names if name not in apart and MEASURES[name].sql]
    frame = exact_usage(snapshot, selection, ["runs", *together] if "runs" not in together else together)
    if apart:
        frame = _beside(frame, exact_usage(snapshot, selection, apart), selection)
    if "utilization" in names:
        frame = _beside(frame, utilization(snapshot, selection).select(*selection.by, "utilization"), selection)
    return frame.select(*selection.by, *names).with_columns(cs.decimal().cast(pl.Float64))


def exact_usage(snapshot: Snapshot, selection: Selection, measures: list[str]) -> pl.DataFrame:
    """As `usage`, but amounts in seconds are decimals, which add up exactly over any division of time."""
    check_keys(selection.keys)
    cut, wanted = buckets(snapshot, selection), run_filter(selection)
    by_host = "host" in selection.keys or any(name in NEED_HOSTS for name in measures)
    table = "derived.placements" if by_host else "(SELECT *, 1 AS share, false AS overflow FROM derived.runs)"
    # An attempt that never started is dated by its submission; with no time at all, by the start of the data.
    undated = "NULL" if selection.period else "$lo"
    runs = f"SELECT *, coalesce(started, submitted, {undated}) AS dated FROM {table} WHERE {wanted.sql}"
    submissions = "jobs_submitted" in measures
    pieces = cut.spread(runs, "least(submitted, dated)" if submissions else "dated", "coalesce(until, dated)")
    touched = f"({RUNNING}) OR within(ended, lo, hi) OR within(dated, lo, hi)"
    touched += " OR within(submitted, lo, hi)" if submissions else ""
    count = "count(DISTINCT run)" if by_host else "count(*)"
    figures = ", ".join(f"{MEASURES[name].sql.format(count=count)} AS {name}" for name in measures)
    groups = f"{run_columns(selection)}bucket" if selection.by else "0::BIGINT AS bucket"
    sql = f"SELECT {groups}, {figures} {pieces} WHERE {touched} {'GROUP BY ALL' if selection.by else ''}"
    sql = sql if selection.by else sql.replace("SELECT", "SELECT count(*) AS touched,", 1)
    frame = query(snapshot, sql, {"pieces": cut.pieces}, **cut.values, **wanted.values)
    if not selection.by and not frame.drop_in_place("touched").item():
        frame = frame.with_columns(pl.col(name).fill_null(0) for name in measures if MEASURES[name].additive)
    return cut.labeled(frame)


def _measures(selection: Selection) -> tuple[str, ...]:
    if selection.measures == ("all",):
        return tuple(MEASURES)
    for name in selection.measures:
        if name not in MEASURES:
            raise UsageError(unknown_name("measure", name, ["all", *MEASURES]))
    return selection.measures or DEFAULT_MEASURES


def _beside(frame: pl.DataFrame, more: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    if not selection.by:
        return frame.join(more, how="cross")
    return frame.join(more, on=selection.by, how="left", nulls_equal=True, maintain_order="left")


def _against_the_period_before(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    period = selection.period
    if period is None or period.start == 0 or period.end == FOREVER:
        raise UsageError("a comparison needs a period with a start and an end, such as 2026-03")
    if timed := [key for key in selection.keys if key in TIME_KEYS and key != "prime"]:
        raise UsageError(f"two periods have no {timed[0]} in common; compare without that key")
    earlier = replace(selection, period=selection.calendar(snapshot).before(period))
    now, before = usage(snapshot, selection), usage(snapshot, earlier)
    before = before.rename({name: f"previous_{name}" for name in selection.measures})
    if selection.by:
        both = now.join(
            before, on=selection.by, how="full", coalesce=True, nulls_equal=True, maintain_order="left_right"
        )
    else:
        both = now.join(before, how="cross")
    # A group that one period lacks used nothing then, unless no source covers that period.
    window = earlier.window(snapshot)
    sums = [name for name in selection.measures if MEASURES[name].additive]
    both = both.with_columns(pl.col(*sums, *(f"previous_{name}" for name in sums)).fill_null(0)) if sums else both
    return both.with_columns(pl.when(window.start < window.end).then(cs.starts_with("previous_")))
