"""The jobs that wait at a moment, by a status listing or else by the logged events."""

from collections.abc import Set

import polars as pl

from serfboard.periods import DAY, FOREVER
from serfboard.queries.directory.directory import check_site_keys
from serfboard.queries.directory.lookup import lookup
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import RUN_KEYS, filtered, natural
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

KEYS = (*(key for key in RUN_KEYS if key not in ("host", "outcome", "task_id")), "state")
JOB = ["cluster", "job_id", "task_id"]
STALE_SECONDS = 15 * 60
"""A listing older than this gives way to events that were logged after it."""
LONGEST_WAIT = 90 * DAY
"""Events and records further than this from the moment are not read."""

_MOMENTS = """
    WITH moments AS (
        SELECT cluster, coalesce($at, least(last, $hi - 1)) AS moment
        FROM (SELECT DISTINCT cluster FROM stored.sources) LEFT JOIN derived.spans USING (cluster)
        WHERE coalesce(cluster = $cluster, true)
    ), listings AS (
        SELECT cluster, max(seen) AS listed
        FROM (
            SELECT cluster, seen FROM stored.jobs WHERE state <> 'submitted'
            -- A listing with no jobs leaves only its cycle.
            UNION ALL SELECT cluster, time FROM stored.cycles WHERE kind = 'snapshot'
        ) JOIN moments USING (cluster)
        WHERE seen <= moment GROUP BY ALL
    ), logs AS (
        SELECT cluster, min(first) AS first, max(last) AS last
        FROM derived.log_summary WHERE kind = 'queue' GROUP BY ALL
    ), limits AS (
        -- The earliest known value also holds before it was seen.
        SELECT cluster, arg_min(try_cast(value AS DOUBLE), (time > moment, abs(time - moment))) AS starve
        FROM stored.configuration JOIN moments USING (cluster)
        WHERE kind = 'scheduler' AND name = 'max_starve_seconds' GROUP BY ALL
    )
    SELECT cluster, coalesce(starve, $starve)::BIGINT AS starve, CASE
            WHEN moment BETWEEN first AND last + $reach AND coalesce(listed < least(moment - $stale, last), true)
                THEN 'events'
            WHEN listed IS NOT NULL THEN 'listing'
        END AS origin,
        CASE origin WHEN 'events' THEN moment WHEN 'listing' THEN listed END AS as_of
    FROM moments LEFT JOIN listings USING (cluster) LEFT JOIN logs USING (cluster) LEFT JOIN limits USING (cluster)
"""


def waiting_moments(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Per cluster: the `origin` of what is known to wait, its time `as_of`, and the wait at which jobs `starve`."""
    limits = {"stale": STALE_SECONDS, "reach": DAY, "starve": snapshot.settings.starving_after}
    moments = query(snapshot, _MOMENTS, cluster=selection.cluster, at=selection.at, hi=selection.bounds.end, **limits)
    clusters = selection.values("cluster")
    return moments.filter(pl.col("cluster").is_in(clusters)) if clusters else moments


def queued_jobs(snapshot: Snapshot, selection: Selection, keys: Set[str] = frozenset()) -> pl.DataFrame:
    """All that is known of each job, or range of tasks, that waits at the selected moment, with these `keys` of the
    directory. No condition applies."""
    moments, directory = waiting_moments(snapshot, selection), lookup(snapshot, Selection(by=tuple(keys)))
    queued = sql_file("jobs/waiting").replace("{listed}", sql_file("jobs/listed"))
    sql = f"""
        SELECT * REPLACE (if(wait_seconds < 0, 0, wait_seconds) AS wait_seconds), as_of - wait_seconds AS submitted,
            size_class(cores) AS size, coalesce(request_of(category), outline_of(queue, cores)) AS request
        FROM ({directory.onto(queued, "r.as_of")})
    """
    return over_waiting_jobs(snapshot, sql, moments, **directory.frames)


def waiting(snapshot: Snapshot, selection: Selection, more: pl.DataFrame | None = None) -> pl.DataFrame:
    """Held jobs and those in error wait too. `cores` leaves out the `unsized_jobs`, whose request no source tells.
    `more` has further keys for each job."""
    added = [] if more is None else more.drop(JOB).columns
    check_site_keys(snapshot, selection.keys, (*KEYS, *added))
    moments, jobs = (
        waiting_moments(snapshot, selection),
        queued_jobs(snapshot, selection, selection.keys - {"state", *added}),
    )
    jobs = jobs if more is None else jobs.join(more, on=JOB, how="left", nulls_equal=True)
    listed = {key: f"listed {key}" for key in selection.keys - {*KEYS, *added}}
    jobs = filtered(jobs.with_columns(slots="cores", **listed), selection)
    # A cluster where nothing waits, or where that is unknown, has a row unless the keys are those of jobs.
    rows = moments.join(jobs.drop("as_of"), on="cluster", how="left" if set(selection.by) <= {"cluster"} else "inner")
    tasks, cores, origin = pl.col("tasks").cast(pl.Int64), pl.col("cores"), pl.col("origin")
    known = origin.count() > 0
    tells_gpus = known & ((pl.col("gpus").count() > 0) | (tasks.sum() == 0))
    # A job on hold or in error does not wait for the scheduler.
    starves = (pl.col("wait_seconds") > pl.col("starve")) & (pl.col("state").fill_null("waiting") == "waiting")
    figures = {
        "jobs": pl.when(known).then(tasks.sum()),
        "cores": pl.when(known & ((cores.count() > 0) | (tasks.sum() == 0))).then((tasks * cores).sum()),
        "longest_wait_seconds": pl.col("wait_seconds").max(),
        "starving": pl.when(known).then(tasks.filter(starves).sum()),
        "starving_after_seconds": pl.col("starve").min(),
        "unsized_jobs": pl.when(known).then(tasks.filter(cores.is_null()).sum()),
        "origin": origin.min(),
        "as_of": pl.col("as_of").min(),
        "gpu_jobs": pl.when(tells_gpus).then(tasks.filter(pl.col("gpus") > 0).sum()),
        "gpus": pl.when(tells_gpus).then((tasks * pl.col("gpus")).sum()),
    }
    if not selection.by:
        return rows.select(**figures)
    return rows.group_by(selection.by).agg(**figures).sort(map(natural, selection.by), nulls_last=True)


def over_waiting_jobs(snapshot: Snapshot, sql: str, moments: pl.DataFrame, **frames: pl.DataFrame) -> pl.DataFrame:
    """Runs SQL that has `waiting.sql` in it."""
    times = moments["as_of"].drop_nulls().to_list()
    bounds = {"earliest": min(times, default=FOREVER), "latest": max(times, default=0), "longest": LONGEST_WAIT}
    return query(snapshot, sql, {"moments": moments, **frames}, logged="events" in moments["origin"], **bounds)
