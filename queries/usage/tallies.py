"""Measures that do not add up, but follow exactly from counts that do: of runs by user, and of starts by their wait."""

from dataclasses import replace

import polars as pl

from serfboard.models.rollups.terms import RUNS, STARTS
from serfboard.queries.buckets import Buckets
from serfboard.queries.keys import TIME_KEYS
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import Measure
from serfboard.queries.usage.sums import cover_of, sums
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS

_WAIT_QUANTILES = {"median_wait_seconds": 0.5, "p90_wait_seconds": 0.9}
_COUNT = pl.col("count")


def can_tally(snapshot: Snapshot, selection: Selection, cut: Buckets, name: str) -> bool:
    """Whether rollups have the counts. Without them, a pass over the runs is quicker."""
    if name == "active_users":
        return cover_of(snapshot, _finer(selection, "user"), cut, {"running"}, RUNS) is not None
    return (
        name in _WAIT_QUANTILES and cover_of(snapshot, _finer(selection, "wait"), cut, {"starts"}, STARTS) is not None
    )


def tally(snapshot: Snapshot, selection: Selection, cut: Buckets, name: str) -> pl.DataFrame:
    key, term, table = ("user", "running", RUNS) if name == "active_users" else ("wait", "starts", STARTS)
    counts = sums(snapshot, _finer(selection, key), cut, {"count": Measure("", f"{{{term}}}", summed=True)}, table)
    groups = [*(key for key in selection.by if key not in TIME_KEYS), "bucket"]
    if name == "active_users":
        active = pl.col("user").filter(_COUNT > 0)
        figure = pl.when(~(active == OTHERS).any()).then(active.count().cast(pl.Int64)).otherwise(None)
    else:
        counts, figure = counts.sort("wait"), _quantile(pl.col("wait"), _WAIT_QUANTILES[name])
    if not selection.by:
        return counts.select(figure.alias(name))
    return cut.labeled(counts.group_by(groups).agg(figure.alias(name)))


def _finer(selection: Selection, key: str) -> Selection:
    return replace(selection, by=tuple(dict.fromkeys((*selection.by, key))))


def _quantile(values: pl.Expr, part: float) -> pl.Expr:
    """As DuckDB's `quantile_cont` over sorted values, each of which stands `count` times."""
    place = (_COUNT.sum() - 1) * part
    low, high = (values.filter(_COUNT.cum_sum() > rank).first() for rank in (place.floor(), place.ceil()))
    return low + (high - low) * (place - place.floor())
