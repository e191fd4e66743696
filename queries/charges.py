"""Finished usage cut at any moments, such as those at which a rate or a payer changes."""

from collections.abc import Iterable
from itertools import pairwise

import polars as pl

from serfboard.periods import DAY, Period
from serfboard.queries.buckets import Buckets
from serfboard.queries.engine import query, sql_file
from serfboard.queries.measures import MEASURES, RUNNING
from serfboard.store import Snapshot

RESOURCES = {"core_hour": "core_seconds", "gpu_hour": "gpu_seconds", "memory_gb_hour": "memory_gb_seconds"}
"""What can have a price, and the measure that counts it."""
_CELL = 7 * DAY


def usage_between(snapshot: Snapshot, moments: Iterable[int], columns: Iterable[str]) -> pl.DataFrame:
    """Decimal seconds of each resource, by these columns of the runs and by stretch [`since`, `till`)."""
    cut = _cut_at(sorted(set(moments)))
    groups = "".join(f'"{name}", ' for name in dict.fromkeys(columns))
    figures = ", ".join(f"{MEASURES[measure].sql} AS {resource}" for resource, measure in RESOURCES.items())
    runs = cut.spread("SELECT *, 1 AS share FROM derived.runs WHERE NOT estimated", "started", "until")
    sql = f"SELECT {groups}since, till, {figures} {runs} WHERE {RUNNING} GROUP BY ALL"
    return query(snapshot, sql, {"pieces": cut.pieces}, **cut.values)


def qacct_differences(snapshot: Snapshot, period: Period) -> dict[str, float]:
    """The seconds by which each of `qacct`'s habits takes its wallclock away from a period's core-seconds."""
    sql = sql_file("qacct_differences")
    return query(snapshot, sql, lo=period.start, hi=period.end).fill_null(0).row(0, named=True)


def _cut_at(moments: list[int]) -> Buckets:
    start = moments[0]
    pieces = [
        (cell, max(since, start + cell * _CELL), min(till, start + (cell + 1) * _CELL), since, till)
        for since, till in pairwise(moments)
        for cell in range((since - start) // _CELL, (till - 1 - start) // _CELL + 1)
    ]
    frame = pl.DataFrame(pieces, schema=dict.fromkeys(("cell", "lo", "hi", "since", "till"), pl.Int64), orient="row")
    return Buckets((), Period(start, moments[-1]), _CELL, frame, pl.DataFrame())
