"""The scheduler's cycles, and the plan that each made."""

import polars as pl

from serfboard.errors import UsageError
from serfboard.periods import FOREVER
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import filtered, natural
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot


def cycles(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    period = selection.period
    sql = """
        SELECT cycle, time, earliest, latest, exact, entries, cluster FROM derived.cycles
        WHERE coalesce(cluster = $cluster, true) AND ($lo IS NULL OR within(time, $lo, $hi))
        ORDER BY cluster, cycle
    """
    frame = query(snapshot, sql, cluster=selection.cluster, lo=period and period.start, hi=period and period.end)
    return filtered(frame, selection)


def chosen_cycles(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """`cluster`, `cycle` and `time` of the selected cycle, or else the latest by the selected moment, per cluster."""
    sql = """
        SELECT cluster, max(cycle) AS cycle, arg_max_null(time, cycle) AS time FROM derived.cycles
        WHERE coalesce(cluster = $cluster, true) AND coalesce(cycle = $cycle, $at IS NULL OR time <= $at)
        GROUP BY cluster
    """
    chosen = query(snapshot, sql, cluster=selection.cluster, cycle=selection.cycle, at=selection.at)
    if selection.cycle is not None and chosen.is_empty():
        count = cycles(snapshot, Selection(cluster=selection.cluster))["cycle"].max() or 0
        raise UsageError(f"there is no cycle {selection.cycle}: the store has {count!s}. The view `cycles` lists them")
    return chosen


def plan(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    chosen = chosen_cycles(snapshot, selection)

    def read() -> pl.DataFrame:
        low, high = chosen["cycle"].min(), chosen["cycle"].max()
        frame = query(snapshot, sql_file("schedule/plan"), {"chosen": chosen}, low=low, high=high)
        order = ["cluster", natural("job_id"), natural("task_id"), natural("host"), "queue"]
        return frame.sort(order, nulls_last=True)

    return filtered(snapshot.cached(("plans", tuple(chosen.sort("cluster").rows())), read), selection)


def entries(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Every level and resource of a plan, as the scheduler wrote it."""
    sql = """
        SELECT job_id, task_id, state, start, "end", level, object, resource, amount, cluster, cycle
        FROM derived.entries JOIN chosen USING (cluster) WHERE cycle BETWEEN first AND last AND stored_last >= $ordinal
        ORDER BY cluster, length(job_id), job_id, length(task_id), task_id, level, object, resource
    """
    frames = {"chosen": chosen_cycles(snapshot, selection)}
    # Entries are stored in the order in which they end, so this spares reading those of earlier cycles.
    lowest = (
        "SELECT min(if(completed_by IS NULL, ordinal, 0)) FROM derived.cycles SEMI JOIN chosen USING (cluster, cycle)"
    )
    return filtered(query(snapshot, sql, frames, ordinal=query(snapshot, lowest, frames).item()), selection)


def advance_reservations(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Those that touch the period, one row per host. One that was `released` before its start never took place."""
    period, cluster = selection.bounds, selection.cluster
    sql = """
        SELECT cluster, reservation_id, name, "user", account, start, "end", queue, host, cores, granted, released
        FROM derived.advance_reservations WHERE coalesce(cluster = $cluster, true)
        ORDER BY cluster, start, reservation_id, host, queue
    """
    every = query(snapshot, sql, cluster=cluster)
    return filtered(
        every.filter(pl.col("start") < period.end, pl.col("end").fill_null(FOREVER) > period.start), selection
    )
