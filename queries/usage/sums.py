"""Measures per group: from a rollup for the whole days or months of a period, and from the runs for the rest."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import polars as pl

from serfboard.periods import DAY, Period
from serfboard.queries.buckets import Buckets, buckets, cut_into
from serfboard.queries.engine import query
from serfboard.queries.keys import ROW_KEYS, TIME_KEYS, filtered, run_columns, run_filter
from serfboard.queries.recent import recently
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.usage.measures import TOUCHED, Measure, term_sql
from serfboard.queries.usage.rollups import (
    MONTHS,
    ROLLUPS,
    RUNS,
    UNDATED,
    Rollup,
    is_worthwhile,
    query_rollup,
    table_of,
)
from serfboard.queries.visibility import PERSON, restriction
from serfboard.queries.volumes import PLACEMENTS
from serfboard.store import Snapshot

SHORTEST_ROLLED = 3 * DAY


@dataclass(frozen=True)
class _Cover:
    rollup: Rollup
    units: pl.DataFrame
    """Each `unit` that lies whole in one `bucket`."""
    edges: list[Period]
    """What they leave of the period."""


def sums(
    snapshot: Snapshot, selection: Selection, cut: Buckets, measures: Mapping[str, Measure], table: str = RUNS
) -> pl.DataFrame:
    """A row for each `bucket` and group that a run touches."""
    terms = sorted({term for measure in measures.values() for term in measure.terms})
    summed = all(measure.summed for measure in measures.values())
    cover = _best_cover(snapshot, selection, cut, terms, table) if summed else None
    if cover is None:
        by_host, person = table == PLACEMENTS, PERSON if restriction(snapshot) else '"user"'
        figures = {name: measure.over_runs(by_host=by_host, person=person) for name, measure in measures.items()}
        return _from_runs(snapshot, selection, cut, figures, table)

    edges = [_edge(snapshot, selection, cut, cover.rollup, terms, edge) for edge in cover.edges]
    wanted, keys = run_filter(selection), run_columns(selection)
    rows = f"""
        SELECT {keys}bucket, {", ".join(terms)} FROM {table_of(snapshot, cover.rollup)} JOIN units USING (unit)
        WHERE {wanted.sql} AND unit BETWEEN $first AND $last
    """
    frames = {"units": cover.units}
    if edges:
        # Summed first, so that the many rows stay narrow integers.
        totals = ", ".join(f"sum({term}) AS {term}" for term in terms)
        widened = ", ".join(f"{term}::HUGEINT" for term in terms)
        rows = f"SELECT {keys}bucket, {totals} FROM ({rows}) GROUP BY ALL"
        rows += f" UNION ALL SELECT {keys}bucket, {widened} FROM edges"
        frames["edges"] = pl.concat(edges)
    shown = ", ".join(f"{measure.over_terms} AS {name}" for name, measure in measures.items())
    first, last = cover.units.select(first=pl.min("unit"), last=pl.max("unit")).row(0)
    sql = f"SELECT {keys}bucket, {shown} FROM ({rows}) GROUP BY ALL"
    values = wanted.values | {"first": first, "last": last}
    return query_rollup(snapshot, cover.rollup, Period(first, last + 1), sql, frames, **values)


def is_rolled(snapshot: Snapshot, selection: Selection, cut: Buckets, terms: list[str], table: str) -> bool:
    return _best_cover(snapshot, selection, cut, terms, table) is not None


def _edge(
    snapshot: Snapshot, selection: Selection, cut: Buckets, rollup: Rollup, terms: list[str], edge: Period
) -> pl.DataFrame:
    """The terms in an end of the period that is no whole unit."""

    def exact(terms: Iterable[str]) -> dict[str, str]:
        return {term: f"{term_sql(term, by_host=rollup.table == PLACEMENTS)}::DECIMAL(38, 0)" for term in terms}

    stretches = cut.within(edge).stretches
    if selection.period is None or stretches.select("lo", "hi").rows() != [(edge.start, edge.end)]:
        return _from_runs(snapshot, selection, cut, exact(terms), rollup.table, edge)
    # A page asks several questions of one period, so this is summed once, as finely as any rollup would.
    finest = max((one for one in ROLLUPS if one.table == rollup.table), key=lambda one: (len(one.keys), len(one.terms)))
    whole = Selection(period=edge, by=finest.keys)
    summing = partial(_from_runs, snapshot, whole, buckets(snapshot, whole), exact(finest.terms), rollup.table)
    rows = recently(snapshot, "edges", (rollup.table, edge), summing, most=32)
    rows = rows.filter(cluster=selection.cluster) if selection.cluster else rows
    rows = filtered(rows, selection.without(*TIME_KEYS))
    bucket = pl.lit(stretches["bucket"].item(), pl.Int64).alias("bucket")
    return rows.with_columns(bucket).select(*(key for key in selection.by if key in ROW_KEYS), "bucket", *terms)


def _from_runs(
    snapshot: Snapshot,
    selection: Selection,
    cut: Buckets,
    figures: Mapping[str, str],
    table: str,
    edge: Period | None = None,
) -> pl.DataFrame:
    # An attempt that never started is dated by its submission; with no time at all, by the start of the data.
    undated = "NULL" if selection.period else str(cut.window.start)
    cut, wanted = cut.within(edge) if edge else cut, run_filter(selection)
    runs = f"SELECT *, coalesce(started, submitted, {undated}) AS dated FROM {table} WHERE {wanted.sql}"
    submissions = "jobs_submitted" in figures
    life = ("least(submitted, dated)", "greatest(submitted, until, dated)")
    pieces = cut.spread(runs, *life) if submissions else cut.spread(runs, "dated", "coalesce(until, dated)")
    touched = TOUCHED + (" OR within(submitted, lo, hi)" if submissions else "")
    shown = ", ".join(f"{sql} AS {name}" for name, sql in figures.items())
    sql = f"SELECT {run_columns(selection)}bucket, {shown} {pieces} WHERE {touched} GROUP BY ALL"
    return query(snapshot, sql, {"pieces": cut.pieces}, **cut.values, **wanted.values)


def _best_cover(snapshot: Snapshot, selection: Selection, cut: Buckets, terms: list[str], table: str) -> _Cover | None:
    if cut.window.end - cut.window.start < SHORTEST_ROLLED:
        return None
    keys = selection.keys & ROW_KEYS.keys()
    # A run on several hosts counts once for each, so counts by host add up only host by host.
    if table == PLACEMENTS and "host" not in selection.by:
        return None
    best = None
    for rollup in sorted(ROLLUPS, key=lambda rollup: len(rollup.keys)):
        fits = rollup.table == table and keys <= set(rollup.keys) and set(terms) <= set(rollup.terms)
        if fits and is_worthwhile(snapshot, rollup, cut.window):
            best = _cover(snapshot, selection, cut, rollup) or best
            if best and not (best.edges and rollup is MONTHS):
                break
    return best


def _cover(snapshot: Snapshot, selection: Selection, cut: Buckets, rollup: Rollup) -> _Cover | None:
    """None unless the units leave at most the period's two ends."""
    span, window = data_span(snapshot, selection.cluster), cut.window
    assert span
    assert rollup.unit
    calendar = rollup.calendar(snapshot)
    first, last = (calendar.containing(moment, rollup.unit) for moment in (window.start, window.end - 1))
    # Nothing lies outside the span, so a unit at its start or end need only be covered that far.
    units = cut_into(Period(first.start, last.end), calendar, rollup.unit).stretches.select(
        unit="bucket", since=pl.col("lo").clip(span.start), till=pl.col("hi").clip(upper_bound=span.end + 1)
    )
    found = units.join_asof(cut.stretches, left_on="since", right_on="lo")
    whole = found.filter(pl.col("till") <= pl.col("hi"))
    if whole.is_empty():
        return None
    since, till = whole["since"][0], whole["till"][-1]
    between = cut.stretches.select((pl.col("hi").clip(since, till) - pl.col("lo").clip(since, till)).sum()).item()
    if between != (whole["till"] - whole["since"]).sum():
        return None
    edges = [Period(window.start, since)] * (window.start < since) + [Period(till, window.end)] * (till < window.end)
    units = whole.select("unit", "bucket")
    if selection.period is None and since == window.start:
        units = pl.concat([units.head(1).with_columns(unit=pl.lit(UNDATED, pl.Int64)), units])
    return _Cover(rollup, units, edges)
