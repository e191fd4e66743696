"""Stepping through plans, and what differs between two of them."""

from dataclasses import replace

import polars as pl

from serfboard.errors import UsageError
from serfboard.periods import FOREVER, Period
from serfboard.queries.engine import query
from serfboard.queries.keys import filtered, natural
from serfboard.queries.schedule.plans import chosen_cycles, plan
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

CHANGES = ("moved", "vanished", "reserved", "started", "requeued", "suspended", "resumed", "ended")
_JOB = ("cluster", "job_id", "task_id")
_SAME_RUN_SECONDS = 5
"""Listings and logs can round one start differently."""


def cycles_around(snapshot: Snapshot, cluster: str | None, cycle: int) -> pl.DataFrame:
    """This cycle and its neighbors. One that is `named` is the last of its time, and so `at` that time finds it."""
    sql = """
        SELECT cycle, time, time IS NOT NULL AND coalesce(lead(time) OVER (ORDER BY cycle) > time, true) AS named
        FROM derived.cycles WHERE coalesce(cluster = $cluster, true) AND cycle BETWEEN $cycle - 1 AND $cycle + 2
        QUALIFY cycle <= $cycle + 1 ORDER BY cycle
    """
    return query(snapshot, sql, cluster=cluster, cycle=cycle)


def host_sizes(snapshot: Snapshot, cluster: str | None, moment: int) -> pl.DataFrame:
    """The `host` and `cores` of the view `hosts`, without the cost of the rest."""
    sql = """
        SELECT host, cores FROM derived.capacity
        WHERE within($at, start, "end") AND NOT out_of_service AND coalesce(cluster = $cluster, true)
    """
    return query(snapshot, sql, cluster=cluster, at=moment).sort(natural("host"))


def dispatch_times(snapshot: Snapshot, cluster: str | None, period: Period) -> pl.DataFrame:
    """When the jobs that plans show in the period were `sent` to their hosts, in that order."""
    sql = """
        SELECT job_id, task_id, start AS sent FROM derived.dispatches
        WHERE coalesce(cluster = $cluster, true) AND start < $hi AND last_seen >= $lo - 3600 ORDER BY start
    """
    return query(snapshot, sql, cluster=cluster, lo=period.start, hi=period.end)


def compared_cycles(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Per cluster, the `cycle` at the selected moment or the period's end, and the `old_cycle` at the period's
    start, or else the one before. Before the first plan there is cycle 0, which is empty."""
    period, at = selection.period, selection.at
    if at is None and period and period.end < FOREVER:
        at = period.end
    sql = """
        SELECT n.*, coalesce(max(o.cycle), 0) AS old_cycle, arg_max_null(o.time, o.cycle) AS old_time
        FROM new n LEFT JOIN derived.cycles o
            ON o.cluster = n.cluster AND if($since > 0, o.time <= $since, o.cycle < n.cycle)
        GROUP BY ALL ORDER BY n.cluster
    """
    new = chosen_cycles(snapshot, replace(selection, at=at))
    pairs = query(snapshot, sql, {"new": new}, since=period.start if period else 0)
    if (pairs["old_cycle"] > pairs["cycle"]).any():
        raise UsageError("the plan to compare with is the later of the two; choose an earlier time for it")
    return pairs


def plan_changes(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """One row per job whose place in the two plans differs. A job that is in neither has none."""
    pairs = compared_cycles(snapshot, selection)
    nothing = _jobs(plan(snapshot, Selection(cluster=selection.cluster, at=-1)))

    def side(column: str) -> pl.DataFrame:
        chosen = [
            Selection(cluster=name, cycle=cycle) for name, cycle in pairs.select("cluster", column).rows() if cycle
        ]
        return pl.concat([nothing, *(_jobs(plan(snapshot, one)) for one in chosen)])

    old = side("old_cycle").rename(lambda name: name if name in _JOB else f"old_{name}")
    both = side("cycle").join(old, on=_JOB, how="full", coalesce=True, nulls_equal=True).join(pairs, on="cluster")
    both = both.join(
        _ran_between(snapshot, pairs), on=["cluster", "job_id", pl.col("task_id").fill_null("1")], how="left"
    )
    frame = both.select(
        _change().alias("change"),
        "job_id",
        "task_id",
        *(pl.coalesce(name, f"old_{name}") for name in ("name", "user", "project", "cores")),
        *(f"{prefix}{name}" for name in ("state", "start", "end", "hosts") for prefix in ("old_", "")),
        pl.when(old_state="RESERVING").then(pl.col("start") - pl.col("old_start")).alias("moved_seconds"),
        *("cluster", "old_cycle", "cycle", "old_time", "time"),
    ).drop_nulls("change")
    order = pl.col("change").cast(pl.Enum(CHANGES))
    return filtered(frame.sort("cluster", order, natural("job_id"), natural("task_id")), selection)


def _jobs(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by(_JOB).agg(
        pl.col("name", "user", "project", "state", "start", "end").first(),
        pl.col("cores").sum(),
        hosts=pl.col("host").unique(maintain_order=True).str.join(" ").replace("", None),
    )


def _ran_between(snapshot: Snapshot, pairs: pl.DataFrame) -> pl.DataFrame:
    sql = """
        SELECT DISTINCT cluster, job_id, coalesce(task_id, '1') AS task_id, true AS ran
        FROM (
            SELECT cluster, job_id, task_id FROM derived.dispatches JOIN pairs USING (cluster)
            WHERE first > old_cycle AND first <= cycle
            UNION ALL
            SELECT cluster, job_id, task_id FROM stored.runs($lo, $hi) JOIN pairs USING (cluster)
            WHERE started BETWEEN old_time AND time
        )
    """
    lo, hi = min(pairs["old_time"].drop_nulls(), default=FOREVER), max(pairs["time"].drop_nulls(), default=0)
    return query(snapshot, sql, {"pairs": pairs}, lo=lo, hi=hi)


def _change() -> pl.Expr:
    old, new = pl.col("old_state"), pl.col("state")
    waited, waits = old.eq_missing("RESERVING"), new.eq_missing("RESERVING")
    moved = pl.col("start").ne_missing(pl.col("old_start")) | pl.col("hosts").ne_missing(pl.col("old_hosts"))
    again = (pl.col("start") - pl.col("old_start")).abs() > _SAME_RUN_SECONDS
    cases = {
        "vanished": new.is_null() & waited & pl.col("ran").is_null(),
        "ended": new.is_null(),
        "reserved": old.is_null() & waits,
        "moved": waited & waits & moved,
        "started": (old.is_null() | waited) & ~waits,
        "requeued": ~waited & (waits | again),
        "suspended": (new == "SUSPENDED") & (old != "SUSPENDED"),
        "resumed": (old == "SUSPENDED") & (new != "SUSPENDED"),
    }
    return pl.coalesce(pl.when(case).then(pl.lit(name)) for name, case in cases.items())
