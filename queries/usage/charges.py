"""Finished usage cut at any moments, such as those at which a rate or a payer changes."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

import polars as pl

from serfboard.models.rollups.terms import RUNNING
from serfboard.periods import Period
from serfboard.queries.buckets import Buckets
from serfboard.queries.engine import query, sql_file
from serfboard.queries.usage.measures import MEASURES
from serfboard.store import Snapshot

RESOURCES = {"core_hour": "core_seconds", "gpu_hour": "gpu_seconds", "memory_gb_hour": "memory_gb_seconds"}
"""What can have a price, and the measure that counts it."""


def usage_between(snapshot: Snapshot, moments: Iterable[int], columns: Iterable[str]) -> pl.DataFrame:
    """Decimal seconds of each resource, by these columns of the runs and by stretch [`since`, `till`)."""
    asked = tuple(sorted(set(moments))), tuple(dict.fromkeys(columns))
    return snapshot.cached(("charges", asked), partial(_usage_between, snapshot, *asked))


def _usage_between(snapshot: Snapshot, edges: Sequence[int], columns: Sequence[str]) -> pl.DataFrame:
    stretches = pl.DataFrame(list(pairwise(edges)), schema={"lo": pl.Int64, "hi": pl.Int64}, orient="row")
    cut = Buckets((), Period(edges[0], edges[-1]), stretches.with_columns(bucket="lo"))
    groups = "".join(f'"{name}", ' for name in columns)
    figures = ", ".join(f"{MEASURES[measure].over_runs()} AS {resource}" for resource, measure in RESOURCES.items())
    runs = cut.spread("SELECT *, 1 AS share FROM derived.runs($lo, $hi) WHERE NOT estimated", "started", "until")
    sql = f"SELECT {groups}bucket AS since, {figures} {runs} WHERE {RUNNING} GROUP BY ALL"
    frame = query(snapshot, sql, {"pieces": cut.pieces}, **cut.values)
    return frame.join(stretches.select(since="lo", till="hi"), on="since")


def qacct_differences(snapshot: Snapshot, period: Period) -> dict[str, float]:
    """The seconds by which each of `qacct`'s habits takes its wallclock away from a period's core-seconds."""
    sql = sql_file("usage/qacct_differences")
    return query(snapshot, sql, lo=period.start, hi=period.end).fill_null(0).row(0, named=True)
