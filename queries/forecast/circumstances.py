"""What is known around the waiting jobs: the scheduler's notes and limits, and the room in each queue."""

import polars as pl

from serfboard.periods import FOREVER
from serfboard.queries.engine import query
from serfboard.queries.forecast.history import first_task
from serfboard.queries.hosts.hosts import hosts
from serfboard.queries.jobs.waiting import STALE_SECONDS, queued_jobs
from serfboard.queries.keys import natural
from serfboard.queries.reservations.reservations import current_reservations
from serfboard.queries.schedule.holes import openings
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

_APART_SECONDS = 30
"""Between the commands of one poll."""
_NOTES = f"""
    WITH near AS (
        SELECT n.* FROM stored.job_notes($lo, $hi) n JOIN moments USING (cluster) WHERE time >= as_of - {_APART_SECONDS}
        QUALIFY time = arg_min(time, abs(time - as_of)) OVER (PARTITION BY cluster, message IS NULL)
    )
    SELECT cluster, job_id, string_agg(DISTINCT message, chr(10)) AS messages, max(priority) AS noted_priority,
        arg_max(parts, priority) AS noted_parts
    FROM near GROUP BY ALL
"""
_LIMITS = f"""
    SELECT l.* FROM stored.limits($lo, $hi) l JOIN moments USING (cluster) WHERE time >= as_of - {_APART_SECONDS}
    QUALIFY time = arg_min(time, abs(time - as_of)) OVER (PARTITION BY cluster)
    ORDER BY coalesce(used, 0) / greatest(maximum, 1e-9) DESC, maximum
"""
_RUNNING = """
    SELECT cluster, "user", count(*) AS running_jobs, sum(cores)::BIGINT AS running_cores
    FROM (
        SELECT cluster, "user", job_id, task_id, max(cores) AS cores FROM stored.jobs JOIN moments USING (cluster)
        WHERE seen = as_of AND seen BETWEEN $lo AND $hi AND state = 'running' GROUP BY ALL
    )
    GROUP BY ALL
"""
_LONGEST = """
    SELECT cluster, object AS queue, try_cast(arg_max(value, time) AS BIGINT) AS longest_seconds
    FROM stored.configuration WHERE kind = 'queue' AND name = 'longest_seconds' GROUP BY ALL
"""


def circumstances(snapshot: Snapshot, selection: Selection) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The waiting jobs with what bears on each, the limits with the fullest first, and the reservations to come."""
    jobs = queued_jobs(snapshot, selection).sort(natural("job_id"), natural("task_id"))
    moments, queue = jobs.select("cluster", "as_of").unique(), ["cluster", "queue"]
    times = moments["as_of"].to_list()
    asked = {"lo": min(times, default=0) - _APART_SECONDS, "hi": max(times, default=0) + STALE_SECONDS}
    notes, limits, running = (
        query(snapshot, sql, {"moments": moments}, **asked) for sql in (_NOTES, _LIMITS, _RUNNING)
    )
    ahead = current_reservations(snapshot, selection.moment).filter(pl.col("state").is_in(["promised", "active"]))
    promises = ahead.filter(kind="job").group_by("cluster", "job_id", task=first_task())
    attribute = pl.col("attributes").str.json_path_match
    priority = pl.coalesce("noted_priority", attribute("$.priority").cast(pl.Float64, strict=False))
    in_line = pl.when(pl.col("state") == "waiting").then(
        pl.struct(-pl.col("priority").fill_null(0), "submitted", "index")
    )
    frame = (
        _with_room(jobs.with_row_index(), snapshot, selection)
        .with_columns(task=first_task())
        .join(notes, on=["cluster", "job_id"], how="left")
        .join(running, on=["cluster", "user"], how="left")
        .join(promises.agg(promised_start=pl.col("last_promise").min()), on=["cluster", "job_id", "task"], how="left")
        .join(longest_limits(snapshot), on=queue, how="left")
        .join(_free_gpus(snapshot, selection), on=["cluster", "gpu_type"], how="left", nulls_equal=True)
        .join(_cluster_sizes(snapshot, selection), on="cluster", how="left")
        .with_columns(
            priority=priority,
            parts=pl.coalesce("noted_parts", attribute("$.priority_parts")),
            dependency=pl.coalesce(attribute("$.dependency"), attribute("$.depend")),
            state=pl.col("state").fill_null("waiting"),
        )
        .with_columns(in_line=in_line)
        .sort("index")
    )
    return frame, limits, ahead.sort("last_promise")


def room(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """For each queue, and with none for the cluster: how many `cores` are free now for how many `seconds`, the longest
    first."""
    found = openings(snapshot, selection.moment).select("cluster", "queue", "host", "cores", "seconds")
    found = pl.concat([found.drop_nulls("queue"), found.with_columns(queue=pl.lit(None, pl.String))])
    # Going from the longest opening of a host to the shortest, each adds the cores that the longer ones lack.
    most = pl.col("cores").cum_max()
    more = (most - most.shift(fill_value=0)).over("cluster", "queue", "host")
    found = found.sort("seconds", descending=True).with_columns(cores=more.cast(pl.Int64)).filter(pl.col("cores") > 0)
    return found.select("cluster", "queue", "seconds", pl.col("cores").cum_sum().over("cluster", "queue"))


def _with_room(jobs: pl.DataFrame, snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Where a plan and the hosts' sizes tell: the `free_cores` of each job's queue, and the `lasting_cores`, which stay
    free for its time limit. A job whose request no source tells may be short."""
    known = hosts(snapshot, selection.moment).drop_nulls(["cores", "busy_cores"])["cluster"].implode()
    line, named = ["cluster", "line"], pl.col("queue").fill_null("").alias("line")
    windows = room(snapshot, selection).select("cluster", named, pl.col("seconds").fill_null(FOREVER), "cores")
    wanted = pl.col("time_limit_seconds").fill_null(pl.col("cores").is_not_null() * FOREVER).clip(0, FOREVER)
    lasting = windows.reverse().rename({"cores": "lasting_cores"})
    return (
        jobs.with_columns(named, seconds=wanted.cast(pl.Int64))
        .sort("seconds")
        .join_asof(lasting, on="seconds", by=line, strategy="forward", check_sortedness=False)
        .join(windows.group_by(line).agg(free_cores=pl.col("cores").max()), on=line, how="left")
        .with_columns(pl.when(pl.col("cluster").is_in(known)).then(pl.col("free_cores", "lasting_cores").fill_null(0)))
        .drop("line", "seconds")
    )


def longest_limits(snapshot: Snapshot) -> pl.DataFrame:
    """Each queue's `longest_seconds`, where its configuration was read."""
    return query(snapshot, _LONGEST)


def _free_gpus(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Of each type, and with none, of any: those on hosts that have cores left."""
    every = hosts(snapshot, selection.moment).filter(pl.col("gpus") > 0).drop_nulls("busy_gpus")
    every = pl.concat([every.drop_nulls("gpu_type"), every.with_columns(gpu_type=pl.lit(None, pl.String))])
    free = (pl.col("gpus") - pl.col("busy_gpus")).clip(0).filter(pl.col("idle_cores") + pl.col("held_cores") > 0)
    return every.group_by("cluster", "gpu_type").agg(free_gpus=free.sum())


def _cluster_sizes(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Only where every host's size is stated."""
    is_stated = pl.col("origin").is_in(["settings", "scheduler"]).fill_null(False).all()
    every = hosts(snapshot, selection.moment).group_by("cluster")
    return every.agg(cluster_cores=pl.when(is_stated).then(pl.col("cores").sum()))
