"""Measures that do not add up, but follow exactly from counts that do: of runs by user, and of starts by their wait."""

from dataclasses import replace

import polars as pl

from serfboard.queries.buckets import Buckets
from serfboard.queries.keys import RUN_KEYS
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import Measure
from serfboard.queries.usage.rollups import RUNS, STARTS
from serfboard.queries.usage.sums import is_rolled, sums
from serfboard.queries.visibility import restriction
from serfboard.store import Snapshot

_WAIT_QUANTILES = {"median_wait_seconds": 0.5, "p90_wait_seconds": 0.9}
_COUNT = pl.col("count")


def can_tally(snapshot: Snapshot, selection: Selection, cut: Buckets, name: str) -> bool:
    """Whether rollups have the counts. Without them, a pass over the runs is quicker."""
    if name == "active_users":  # for a restricted viewer, all other users have one name
        return not restriction(snapshot) and is_rolled(snapshot, _finer(selection, "user"), cut, ["running"], RUNS)
    return name in _WAIT_QUANTILES and is_rolled(snapshot, _finer(selection, "wait"), cut, ["starts"], STARTS)


def tally(snapshot: Snapshot, selection: Selection, cut: Buckets, name: str) -> pl.DataFrame:
    key, term, table = ("user", "running", RUNS) if name == "active_users" else ("wait", "starts", STARTS)
    counts = sums(snapshot, _finer(selection, key), cut, {"count": Measure("", f"{{{term}}}", summed=True)}, table)
    groups = [*(key for key in selection.by if key in RUN_KEYS), "bucket"]
    if name == "active_users":
        figure = (pl.col("user").is_not_null() & (_COUNT > 0)).sum().cast(pl.Int64)
    else:
        counts, figure = counts.sort("wait"), _quantile(pl.col("wait"), _WAIT_QUANTILES[name])
    return cut.labeled(counts.group_by(groups).agg(figure.alias(name)))


def _finer(selection: Selection, key: str) -> Selection:
    return replace(selection, by=tuple(dict.fromkeys((*selection.by, key))))


def _quantile(values: pl.Expr, part: float) -> pl.Expr:
    """As DuckDB's `quantile_cont` over sorted values, each of which stands `count` times."""
    place = (_COUNT.sum() - 1) * part
    low, high = (values.filter(_COUNT.cum_sum() > rank).first() for rank in (place.floor(), place.ceil()))
    return low + (high - low) * (place - place.floor())
