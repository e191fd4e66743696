"""Jobs as the scheduler lists them, and which runs are attempts of one job."""

import polars as pl

from serfboard.periods import FOREVER
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import check_keys, filtered, run_filter
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

STATES = ("running", "exiting", "suspended", "waiting", "held", "error")
_KEYS = (
    "cluster",
    "user",
    "group",
    "account",
    "project",
    "department",
    "queue",
    "pe",
    "name",
    "job_id",
    "qos",
    "gpu_type",
)
_STATES = """
    WITH listings AS (
        SELECT cluster, max(seen) AS as_of
        FROM (
            SELECT cluster, seen FROM stored.jobs WHERE state <> 'submitted'
            -- A listing with no jobs leaves only its cycle.
            UNION ALL SELECT cluster, time FROM stored.cycles WHERE kind = 'snapshot'
        )
        WHERE seen <= $latest GROUP BY ALL
    )
    SELECT state, status, sum(coalesce(tasks, 1))::BIGINT AS jobs, sum(coalesce(tasks, 1) * cores)::BIGINT AS cores,
        seen AS as_of, cluster
    FROM ({listed}) WHERE {wanted}
    GROUP BY cluster, seen, state, status ORDER BY cluster, list_position($states, state), jobs DESC, status
"""


def job_states(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """`status` is the scheduler's own code, and `state` what that means."""
    check_keys(selection.keys, (*_KEYS, "state", "status"))
    wanted = run_filter(selection, _KEYS)
    at = selection.period.end - 1 if selection.period and selection.at is None else selection.at
    sql = _STATES.format(listed=sql_file("jobs/listed"), wanted=wanted.sql)
    frame = query(snapshot, sql, earliest=0, latest=FOREVER if at is None else at, states=list(STATES), **wanted.values)
    return filtered(frame, selection.without(*_KEYS))


def last_sightings(snapshot: Snapshot, cluster: str | None, job_id: str) -> pl.DataFrame:
    """What listings and logged submissions last said of each task or range of tasks under this id, the latest first."""
    sql = """
        SELECT j.* EXCLUDE (source), s.path AS source
        FROM stored.jobs j LEFT JOIN stored.sources s ON s.id = j.source
        WHERE job_id = $job_id AND coalesce(j.cluster = $cluster, true)
        QUALIFY row_number() OVER (
            PARTITION BY task_id, "user" ORDER BY seen DESC, category IS NULL, state = 'submitted', j.source, line
        ) = 1
        ORDER BY seen DESC, category IS NULL, task_id
    """
    return query(snapshot, sql, cluster=cluster, job_id=job_id)


def number_jobs(runs: pl.DataFrame) -> pl.DataFrame:
    """The runs under one id and task, in order of time. Ids get reused, so `job` tells whose attempt each is."""
    over = pl.col("last_of_job") & pl.col("started").is_not_null()
    # A record with no start comes first, unless it ends a job all of whose launches came back.
    closing = pl.when(~over.any().over("submitted")).then(pl.col("started").max().over("submitted") + 1)
    runs = runs.sort(pl.coalesce("started", closing, "submitted"), pl.col("started").is_not_null(), maintain_order=True)
    # An id is not given out again while its job runs.
    over &= (pl.col("started").shift(-1) >= pl.col("ended")).fill_null(True)
    return runs.with_columns(
        job=(over.shift(fill_value=True) | pl.col("user").ne_missing(pl.col("user").shift())).cum_sum()
    )
