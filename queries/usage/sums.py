"""Measures per group: from a rollup for the whole days or hours of a period, and from the runs for its two ends."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.models.build import LAST_BUILT
from serfboard.models.rollups.sums import ROLLUPS, SELDOM_ASKED, Rollup
from serfboard.models.rollups.terms import JOULES, PLACEMENTS, RUNS, touching
from serfboard.periods import Calendar, Period
from serfboard.queries.buckets import Buckets, unit_edges
from serfboard.queries.engine import built_zone, query
from serfboard.queries.keys import ROW_KEYS, run_columns, run_filter
from serfboard.queries.parallel import side_by_side
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.usage.energy import factors, shared_energy
from serfboard.queries.usage.measures import Measure
from serfboard.store import Snapshot


@dataclass(frozen=True)
class Cover:
    rollup: Rollup
    units: pl.DataFrame
    """Each `unit` that lies whole in one `bucket`."""
    ends: list[Period]
    """What they leave of the period."""


def sums(
    snapshot: Snapshot, selection: Selection, cut: Buckets, measures: Mapping[str, Measure], rows: str = RUNS
) -> pl.DataFrame:
    """A row for each `bucket` and group that a run touches."""
    by_host, frames = rows == PLACEMENTS, cut.directory.frames
    if any(JOULES in measure.terms for measure in measures.values()):
        if (shared := shared_energy(snapshot, cut.window)) is None:
            measures = {
                name: replace(one, sql=one.sql.replace(f"{{{JOULES}}}", "NULL")) for name, one in measures.items()
            }
        else:
            rows, frames = f"(FROM {rows} LEFT JOIN shared_energy USING (run))", frames | {"shared_energy": shared}
    terms = {term for measure in measures.values() for term in measure.terms}
    summed = all(measure.summed for measure in measures.values())
    if not (summed and (cover := cover_of(snapshot, selection, cut, terms, rows))):
        figures = (f"{measure.over_runs(by_host=by_host)} AS {name}" for name, measure in measures.items())
        return _from_runs(snapshot, selection, cut, ", ".join(figures), terms, rows, frames)

    wanted, rolled = (
        run_filter(selection.without(*cut.directory.tables)),
        f"FROM derived.{cover.rollup.name}($first, $last)",
    )
    cut_ends = [cut.within(end).stretches.select(unit="lo", bucket="bucket") for end in cover.ends]
    frames = frames | {"units": pl.concat([cover.units, *cut_ends])}
    if cover.ends:
        usual = tuple(term for term in cover.rollup.terms if term in terms or term not in SELDOM_ASKED)
        summing = partial(_end, snapshot, selection, cut, replace(cover.rollup, terms=usual))
        frames["ends"] = pl.concat(side_by_side(*(partial(summing, end) for end in cover.ends)))
        rolled += " UNION ALL BY NAME FROM ends"
    rolled = f"FROM ({rolled}) JOIN units USING (unit)"
    shown = ", ".join(f"{measure.over_terms} AS {name}" for name, measure in measures.items())
    rolled = cut.directory.onto(f"FROM ({rolled}) WHERE {wanted.sql}", "r.unit")
    sql = f"SELECT {run_columns(selection)}bucket, {shown} FROM ({rolled}) GROUP BY ALL"
    values = cut.values | wanted.values | factors(snapshot)
    return query(snapshot, sql, frames, first=cover.units["unit"][0], last=cover.units["unit"][-1], **values)


def cover_of(snapshot: Snapshot, selection: Selection, cut: Buckets, terms: set[str], rows: str) -> Cover | None:
    """The first rollup that has the keys and terms, and whose units leave no more than the period's two ends."""
    # A run on several hosts counts once for each, so counts by host add up only host by host.
    if cut.stretches.is_empty() or (rows == PLACEMENTS and "host" not in selection.by):
        return None
    keys = selection.keys & ROW_KEYS.keys() | cut.directory.columns
    fitting = (one for one in ROLLUPS if one.rows == rows and keys <= set(one.keys) and terms <= set(one.terms))
    return next(filter(None, (_cover(snapshot, selection, cut, rollup) for rollup in fitting)), None)


def _cover(snapshot: Snapshot, selection: Selection, cut: Buckets, rollup: Rollup) -> Cover | None:
    window, span = cut.window, data_span(snapshot) or cut.window
    # Runs that state no time are in no rollup. With no period they count at the start of the data, in its raw end.
    inside = Period(max(window.start + (selection.period is None), 0), min(window.end, LAST_BUILT))
    edges = unit_edges(inside, Calendar(built_zone(snapshot) if rollup.unit == "day" else ZoneInfo("UTC")), rollup.unit)
    starts, ends = edges[:-1], edges[1:].clip(max=span.end + 1)  # the last unit was summed as far as the data goes
    lo, hi = (cut.stretches[name].to_numpy() for name in ("lo", "hi"))
    stretch = lo.searchsorted(starts, "right") - 1
    whole = (starts >= inside.start) & (ends <= inside.end) & (stretch >= 0) & (ends <= hi[stretch])
    if not whole.any():
        return None
    since, till = int(starts[whole][0]), int(ends[whole][-1])
    if (hi.clip(since, till) - lo.clip(since, till)).sum() != (ends - starts)[whole].sum():
        return None
    units = pl.DataFrame({"unit": starts[whole], "bucket": cut.stretches["bucket"].gather(stretch[whole])})
    rest = (Period(window.start, since), Period(till, window.end))
    return Cover(rollup, units, [end for end in rest if cut.within(end).stretches.height])


def _end(snapshot: Snapshot, selection: Selection, cut: Buckets, rollup: Rollup, end: Period) -> pl.DataFrame:
    """As the rollup would have it, with each stretch as a `unit`, since a page asks several questions of one period."""
    stretches, undated = cut.within(end).stretches, selection.period is None and end.start == cut.window.start
    pieces = Buckets((), end, stretches.select("lo", "hi", bucket="lo"))
    every = Selection(period=None if undated else end, by=rollup.keys)
    return _from_runs(snapshot, every, pieces, rollup.aggregates(), rollup.terms, rollup.rows, {}).rename(
        {"bucket": "unit"}
    )


def _from_runs(
    snapshot: Snapshot,
    selection: Selection,
    cut: Buckets,
    figures: str,
    terms: Collection[str],
    rows: str,
    frames: dict[str, pl.DataFrame],
) -> pl.DataFrame:
    # An attempt that never started is dated by its submission; with no time at all, by the start of the data.
    undated, wanted = "NULL" if selection.period else "$lo", run_filter(selection.without(*cut.directory.tables))
    runs = f"SELECT *, coalesce(started, submitted, {undated}) AS dated FROM {rows} WHERE {wanted.sql}"
    if "submitted_jobs" in terms:
        pieces = cut.spread(runs, "least(submitted, dated)", "greatest(submitted, until, dated)")
    else:
        pieces = cut.spread(runs, "dated", "coalesce(until, dated)")
    pieces = cut.directory.onto(touching(pieces, terms), "r.lo")
    sql = f"SELECT {run_columns(selection)}bucket, {figures} FROM ({pieces}) GROUP BY ALL"
    return query(snapshot, sql, cut.frames | frames, **cut.values | wanted.values | factors(snapshot))
