"""The jobs that wait at a moment, by a status listing or else by the logged events."""

import polars as pl

from serfboard.periods import DAY, FOREVER
from serfboard.queries.directory.directory import check_site_keys
from serfboard.queries.directory.lookup import Lookup, lookup
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import RUN_KEYS, filtered, key_sql, natural
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

KEYS = {key: sql for key, sql in RUN_KEYS.items() if key not in ("host", "outcome", "task_id")} | {"state": "state"}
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
    end = selection.bounds.end
    limits = {"stale": STALE_SECONDS, "reach": DAY, "starve": snapshot.settings.starving_after}
    asked = {"cluster": selection.cluster, "at": selection.at, "hi": end}
    moments = snapshot.cached(
        ("waiting", tuple(asked.values())), lambda: query(snapshot, _MOMENTS, None, **asked, **limits)
    )
    clusters = selection.values("cluster")
    return moments.filter(pl.col("cluster").is_in(clusters)) if clusters else moments


def waiting(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Held jobs and those in error wait too. `cores` leaves out the `unsized_jobs`, whose request no source tells."""
    check_site_keys(snapshot, selection.keys, KEYS)
    moments = waiting_moments(snapshot, selection)
    directory = lookup(snapshot, Selection(by=tuple(selection.keys - {"state"})))
    state = (*moments.select("cluster", "origin", "as_of").rows(), *directory.tables)
    jobs = filtered(snapshot.cached(("waiting jobs", state), lambda: _jobs(snapshot, moments, directory)), selection)
    # A cluster where nothing waits, or where that is unknown, has a row unless the keys are those of jobs.
    rows = moments.join(jobs, on="cluster", how="left" if set(selection.by) <= {"cluster"} else "inner")
    tasks, cores, origin = pl.col("tasks").cast(pl.Int64), pl.col("cores"), pl.col("origin")
    known = origin.count() > 0
    # A job on hold or in error does not wait for the scheduler.
    starves = (pl.col("wait_seconds") > pl.col("starve")) & (pl.col("status").fill_null("waiting") == "waiting")
    figures = {
        "jobs": pl.when(known).then(tasks.sum()),
        "cores": pl.when(known & ((cores.count() > 0) | (tasks.sum() == 0))).then((tasks * cores).sum()),
        "longest_wait_seconds": pl.col("wait_seconds").max().clip(0),
        "starving": pl.when(known).then(tasks.filter(starves).sum()),
        "starving_after_seconds": pl.col("starve").min(),
        "unsized_jobs": pl.when(known).then(tasks.filter(cores.is_null()).sum()),
        "origin": origin.min(),
        "as_of": pl.col("as_of").min(),
    }
    if not selection.by:
        return rows.select(**figures)
    return rows.group_by(selection.by).agg(**figures).sort(map(natural, selection.by), nulls_last=True)


def _jobs(snapshot: Snapshot, moments: pl.DataFrame, directory: Lookup) -> pl.DataFrame:
    every = KEYS | {key: key_sql(key) for key in directory.tables}
    keys = "".join(f', {sql} AS "{key}"' for key, sql in every.items() if key not in ("cluster", "cores"))
    jobs = directory.onto(sql_file("jobs/waiting"), "r.as_of")
    sql = f"SELECT cluster, tasks, cores, wait_seconds, state AS status{keys} FROM ({jobs})"
    return over_waiting_jobs(snapshot, sql, moments, **directory.frames)


def over_waiting_jobs(snapshot: Snapshot, sql: str, moments: pl.DataFrame, **frames: pl.DataFrame) -> pl.DataFrame:
    """Runs SQL that has `waiting.sql` in it."""
    times = moments["as_of"].drop_nulls().to_list()
    bounds = {"earliest": min(times, default=FOREVER), "latest": max(times, default=0), "longest": LONGEST_WAIT}
    return query(snapshot, sql, {"moments": moments, **frames}, logged="events" in moments["origin"], **bounds)
