"""Measures per group: from a rollup for the whole days or months of a period, and from the runs for the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from serfboard.periods import DAY, Period
from serfboard.queries.buckets import Buckets
from serfboard.queries.engine import query
from serfboard.queries.keys import RUN_KEYS, run_columns, run_filter
from serfboard.queries.measures import TOUCHED, Measure, term_sql
from serfboard.queries.rollups import MONTHS, PLACEMENTS, ROLLUPS, RUNS, UNDATED, Rollup, is_worthwhile, table_of
from serfboard.queries.selection import Selection, data_span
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
    by_host = table == PLACEMENTS
    terms = sorted({term for measure in measures.values() for term in measure.terms})
    summed = all(measure.summed for measure in measures.values())
    cover = _best_cover(snapshot, selection, cut, terms, table) if summed else None
    if cover is None:
        figures = {name: measure.over_runs(by_host=by_host) for name, measure in measures.items()}
        return _from_runs(snapshot, selection, cut, figures, table)

    exact = {term: f"{term_sql(term, by_host=by_host)}::DECIMAL(38, 0)" for term in terms}
    edges = [_from_runs(snapshot, selection, cut, exact, table, edge) for edge in cover.edges]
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
    bounds = {"first": cover.units["unit"].min(), "last": cover.units["unit"].max()}
    return query(
        snapshot, f"SELECT {keys}bucket, {shown} FROM ({rows}) GROUP BY ALL", frames, **wanted.values, **bounds
    )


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
    pieces = cut.spread(runs, "least(submitted, dated)" if submissions else "dated", "coalesce(until, dated)")
    touched = TOUCHED + (" OR within(submitted, lo, hi)" if submissions else "")
    shown = ", ".join(f"{sql} AS {name}" for name, sql in figures.items())
    sql = f"SELECT {run_columns(selection)}bucket, {shown} {pieces} WHERE {touched} GROUP BY ALL"
    return query(snapshot, sql, {"pieces": cut.pieces}, **cut.values, **wanted.values)


def _best_cover(snapshot: Snapshot, selection: Selection, cut: Buckets, terms: list[str], table: str) -> _Cover | None:
    if cut.window.end - cut.window.start < SHORTEST_ROLLED:
        return None
    keys = selection.keys & RUN_KEYS.keys()
    # A run on several hosts counts once for each, so counts by host add up only host by host.
    if table == PLACEMENTS and "host" not in selection.by:
        return None
    best = None
    for rollup in sorted(ROLLUPS, key=lambda rollup: len(rollup.keys)):
        fits = rollup.table == table and keys <= set(rollup.keys) and set(terms) <= set(rollup.terms)
        if fits and is_worthwhile(snapshot, rollup, cut.window):
            best = _cover(snapshot, replace(selection, timezone=None), cut, rollup) or best
            if best and not (best.edges and rollup is MONTHS):
                break
    return best


def _cover(snapshot: Snapshot, selection: Selection, cut: Buckets, rollup: Rollup) -> _Cover | None:
    """None unless the units leave at most the period's two ends."""
    span, window = data_span(snapshot, selection.cluster), cut.window
    assert span
    assert rollup.unit
    periods = [(unit.start, unit.end) for unit in selection.calendar(snapshot).split(window, rollup.unit)]
    # Nothing lies outside the span, so a unit at its start or end need only be covered that far.
    units = pl.DataFrame(periods, schema=["unit", "till"], orient="row").with_columns(
        since=pl.col("unit").clip(span.start), till=pl.col("till").clip(upper_bound=span.end + 1)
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
