"""The runs themselves."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import polars as pl

from serfboard.models.rollups.terms import TOUCHED
from serfboard.periods import DAY, FOREVER
from serfboard.queries.buckets import buckets
from serfboard.queries.directory.directory import check_site_keys
from serfboard.queries.engine import query, query_once, sql_file
from serfboard.queries.keys import TIME_KEYS, check_keys, run_filter
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import ATTEMPTS
from serfboard.queries.usage.sums import sums
from serfboard.queries.visibility import own_rows, restriction
from serfboard.store import Snapshot

BATCH_ROWS = 100_000
ORDERS = {
    "job_id": ("length(job_id)", "job_id", "length(task_id)", "task_id"),
    **{
        name: (f'"{name}"',)
        for name in ("name", "user", "project", "account", "queue", "outcome", "submitted", "started")
    },
    "wait_seconds": ("if(started >= submitted, started - submitted, NULL)",),
    "elapsed": ("elapsed",),
    "cores": ("r.cores",),
    "core_seconds": ("r.cores * elapsed",),
    "cpu_efficiency": ("if(estimated, NULL, r.cpu_seconds / nullif(r.cores * elapsed, 0))",),
    "wasted_core_seconds": ("if(estimated, NULL, r.cores * elapsed - r.cpu_seconds)",),
}
"""What runs can be sorted by, each with its SQL."""
PER_CORE_SECOND = {
    "core_hours": "1",
    "gpu_hours": "gpus / nullif(cores, 0)",
    "cpu_hours": "cpu_seconds / nullif(cores * wall_seconds, 0)",
    "wall_hours": "1 / nullif(cores, 0)",
    "memory_gb_hours": "memory_bytes / 1073741824 / nullif(cores, 0)",
    "billing_hours": "billing / nullif(cores, 0)",
    "wasted_core_hours": "1 - least(coalesce(cpu_seconds / nullif(cores * wall_seconds, 0), 1), 1)",
}
"""What a run adds to each measure that is spread like its core-seconds. The SQL suits DuckDB and Polars."""


def runs(snapshot: Snapshot, selection: Selection) -> Iterator[pl.DataFrame]:
    """Those that touch the period, in batches of bounded size. `period_core_seconds` is the part that lies in it,
    and on the chosen hosts."""
    chosen = _Chosen(snapshot, selection, query_once)
    for low, high in pairwise([-1, *_batch_edges(chosen), FOREVER]):
        yield chosen.rows("key_time >= $low AND key_time < $high", "key_time", low=low, high=high)


def largest_runs(
    snapshot: Snapshot, selection: Selection, limit: int, offset: int = 0, measure: str = "core_hours"
) -> pl.DataFrame:
    """The runs that add most to the selection's usage."""
    chosen, order = _Chosen(snapshot, selection), largest_first(measure)
    return chosen.these(chosen.first(order, limit, offset), order)


def largest_first(measure: str) -> str:
    added = f"if(estimated, 0, coalesce(part * ({PER_CORE_SECOND[measure]}), 0))"
    return f"{added} DESC, if(estimated, r.cores * elapsed, 0) DESC"


def run_order(key: str, *, descending: bool) -> str:
    """With unknown values last."""
    check_keys([key], ORDERS)
    return ", ".join(f"{term} {'DESC' if descending else 'ASC'} NULLS LAST" for term in ORDERS[key])


def ordered_runs(snapshot: Snapshot, selection: Selection, order: str) -> pl.DataFrame:
    """All of them, by `largest_first` or a `run_order`."""
    return _Chosen(snapshot, selection).rows("true", order)


def sorted_runs(
    snapshot: Snapshot, selection: Selection, key: str, *, descending: bool, limit: int, offset: int = 0
) -> pl.DataFrame:
    """One page of the runs."""
    order, chosen = run_order(key, descending=descending), _Chosen(snapshot, selection)
    window, days = chosen.cut.window, DAY
    # The latest runs, which is what a page opens on, are found among the last days' as a rule.
    while (key, descending) == ("started", True) and (since := window.end - days) > window.start:
        found = chosen.first(order, limit, offset, "started >= $since", since=since)
        if found.height == limit:
            return chosen.these(found, order)
        days *= 16
    return chosen.these(chosen.first(order, limit, offset), order)


def count_runs(snapshot: Snapshot, selection: Selection) -> int:
    chosen = _Chosen(snapshot, selection)
    if restriction(snapshot) or selection.keys & {"host", "job_id", *TIME_KEYS, *chosen.cut.directory.tables}:
        return int(chosen.ask("SELECT count(*) FROM chosen").item())
    begun = sums(snapshot, replace(selection, by=()), chosen.cut, {"begun": ATTEMPTS})["begun"].sum()
    return int(begun + chosen.ask("SELECT count(*) FROM chosen", "started < $lo", till=chosen.cut.window.start).item())


class _Chosen:
    """The runs that a selection touches."""

    def __init__(self, snapshot: Snapshot, selection: Selection, run: Callable[..., pl.DataFrame] = query) -> None:
        check_site_keys(snapshot, selection.keys)
        self.snapshot, self.selection, self.cut, self._run = snapshot, selection, buckets(snapshot, selection), run

    def ask(self, sql: str, condition: str = "true", **values: object) -> pl.DataFrame:
        """In the SQL they are `chosen`. The values `since` and `till` narrow the time in which they are sought."""
        return self._query(f"WITH chosen AS ({{chosen}}) {sql}", condition, values)

    def first(self, order: str, limit: int, offset: int, condition: str = "true", **values: object) -> pl.DataFrame:
        """Only which runs they are, since sorting needs few of their columns."""
        sql = f"SELECT run, key_time, dated FROM chosen r ORDER BY {order}, run LIMIT $limit OFFSET $offset"
        return self.ask(sql, condition, limit=limit, offset=offset, **values)

    def these(self, found: pl.DataFrame, order: str) -> pl.DataFrame:
        times = found["key_time"].unique().to_list()
        condition = f"key_time IN ({', '.join(map(str, times or [0]))}) AND list_contains($runs::BIGINT[], run)"
        since, till = found["dated"].min() or 0, found["dated"].max() or 0
        return self.rows(condition, order, runs=found["run"].to_list(), since=since, till=till)

    def rows(self, condition: str, order: str, **values: object) -> pl.DataFrame:
        return self._query(sql_file("jobs/runs").replace("{order}", order), condition, values)

    def _query(self, sql: str, condition: str, values: dict[str, object]) -> pl.DataFrame:
        selection, cut = self.selection, self.cut
        wanted = run_filter(selection.without("host", *cut.directory.tables))
        # Whoever names a job by its id is given it, if anonymously.
        listed = "true" if selection.values("job_id") else own_rows(self.snapshot)
        dated = f"coalesce(started, submitted, {'NULL' if selection.period else '$lo'}) AS dated"
        every = f"SELECT *, {dated} FROM derived.runs($since, $till) WHERE {wanted.sql} AND {listed} AND {condition}"
        part = "part(cores * elapsed, started, until, lo, hi)"
        if hosts := selection.values("host"):
            there = "FROM derived.placements($since, $till) WHERE list_contains($hosts, host) GROUP BY run"
            every = f"FROM ({every}) JOIN (SELECT run, sum(share) AS share {there}) USING (run)"
            part = f"share * {part}"
        if selection.keys.isdisjoint({*TIME_KEYS, *cut.directory.tables}):
            chosen = f"SELECT *, {part} / 1e6 AS part FROM (SELECT *, $lo AS lo, $hi AS hi FROM ({every})) "
            chosen += f"WHERE lo < hi AND ({TOUCHED})"
        else:
            pieces = cut.spread("FROM every", "dated", "coalesce(until, dated)")
            pieces = cut.directory.onto(f"{pieces} WHERE {TOUCHED}", "r.lo")
            inside = f"SELECT run, sum({part}) / 1e6 AS part FROM ({pieces}) GROUP BY run"
            chosen = f"WITH every AS ({every}) FROM every JOIN ({inside}) USING (run)"
        values = (
            cut.values | wanted.values | {"hosts": hosts, "since": cut.window.start, "till": cut.window.end} | values
        )
        return self._run(self.snapshot, sql.replace("{chosen}", chosen), cut.frames, **values)


def _batch_edges(chosen: _Chosen) -> list[int]:
    """Key times that cut the runs into batches. Parts know their range of those, so each batch reads few of them."""
    minutes = chosen.ask("SELECT key_time // 60 * 60 AS edge, count(*) AS runs FROM chosen GROUP BY edge ORDER BY edge")
    batch = pl.col("runs").cum_sum() // BATCH_ROWS
    return minutes.filter(batch > batch.shift())["edge"].to_list()
