"""The runs themselves."""

from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from serfboard.periods import FOREVER
from serfboard.queries.buckets import buckets
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import RUN_KEYS, check_keys, run_filter
from serfboard.queries.measures import RUNNING
from serfboard.queries.selection import Selection
from serfboard.queries.visibility import own_rows
from serfboard.store import Snapshot

BATCH_ROWS = 100_000
ORDERS = {
    "job_id": ("length(job_id)", "job_id", "length(task_id)", "task_id"),
    **{name: (f'"{name}"',) for name in ("name", "user", "project", "queue", "outcome", "submitted", "started")},
    "wait_seconds": ("wait_seconds",),
    "elapsed": ("elapsed",),
    "cores": ("r.cores",),
    "core_seconds": ("r.cores * elapsed",),
    "cpu_efficiency": ("if(estimated, NULL, r.cpu_seconds / nullif(r.cores * elapsed, 0))",),
}
"""What runs can be sorted by, each with its SQL."""


def runs(snapshot: Snapshot, selection: Selection) -> Iterator[pl.DataFrame]:
    """Those that touch the period, in batches of bounded size. `period_core_seconds` is the part that lies in it."""
    for low, high in pairwise([-1, *_batch_edges(snapshot), FOREVER]):
        yield _runs(
            snapshot, selection, "key_time >= $low AND key_time < $high", "ORDER BY key_time,", low=low, high=high
        )


def largest_runs(snapshot: Snapshot, selection: Selection, limit: int, offset: int = 0) -> pl.DataFrame:
    """The runs that add most to the selection's usage."""
    order = "ORDER BY period_core_seconds DESC, estimated_core_seconds DESC,"
    return _runs(snapshot, selection, "true", order, "LIMIT $limit OFFSET $offset", limit=limit, offset=offset)


def sorted_runs(
    snapshot: Snapshot, selection: Selection, key: str, *, descending: bool, limit: int, offset: int = 0
) -> pl.DataFrame:
    """One page of the runs, with unknown values last."""
    check_keys([key], ORDERS)
    order = "".join(f" {term} {'DESC' if descending else 'ASC'} NULLS LAST," for term in ORDERS[key])
    return _runs(
        snapshot, selection, "true", f"ORDER BY{order}", "LIMIT $limit OFFSET $offset", limit=limit, offset=offset
    )


def count_runs(snapshot: Snapshot, selection: Selection) -> int:
    return int(_runs(snapshot, selection, "true", "ORDER BY", ")", head="SELECT count(*) FROM (").item())


def _runs(
    snapshot: Snapshot, selection: Selection, condition: str, order: str, tail: str = "", head: str = "", **values: int
) -> pl.DataFrame:
    check_keys(selection.keys)
    cut = buckets(snapshot, selection)
    wanted = run_filter(selection, [key for key in RUN_KEYS if key != "host"])
    if hosts := selection.values("host"):
        condition += " AND run IN (SELECT run FROM derived.placements WHERE list_contains($hosts, host))"
    sql = sql_file("runs").format(
        condition=f"{wanted.sql} AND {own_rows(snapshot)} AND {condition}",
        undated="NULL" if selection.period else "$lo",
        pieces=cut.spread("FROM chosen", "dated", "coalesce(until, dated)"),
        running=RUNNING,
        order=order,
    )
    return query(
        snapshot, head + sql + tail, {"pieces": cut.pieces}, **cut.values, **wanted.values, hosts=hosts, **values
    )


def _batch_edges(snapshot: Snapshot) -> list[int]:
    """Key times that cut the runs into batches. Parts know their range of those, so each batch reads few of them."""
    count = snapshot.rows("runs") // BATCH_ROWS
    if not count:
        return []
    fractions = [(n + 1) / (count + 1) for n in range(count)]
    edges = query(snapshot, f"SELECT unnest(approx_quantile(key_time, {fractions}::FLOAT[])) FROM stored.runs")
    return sorted(set(edges.to_series()))
