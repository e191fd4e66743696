"""Finds jobs, users, projects, hosts and queues by what someone typed."""

import re

import polars as pl

from serfboard.queries.engine import query
from serfboard.queries.keys import natural
from serfboard.store import Snapshot

KINDS = ("job", "user", "project", "host", "queue", "name")
_NAMES = """
    WITH owners AS (
        SELECT DISTINCT cluster, "user", project, queue FROM derived.record_names
        UNION SELECT DISTINCT cluster, "user", project, queue FROM stored.jobs
    )
    SELECT DISTINCT * FROM (
        SELECT cluster, unnest(['user', 'project', 'queue']) AS kind, unnest(["user", project, queue]) AS value
        FROM owners
        UNION ALL SELECT cluster, 'host', host FROM derived.capacity
    )
    WHERE value IS NOT NULL
"""
_JOBS = """
    WITH named AS (
        SELECT cluster, job_id, name FROM stored.runs
        UNION ALL SELECT cluster, job_id, name FROM stored.jobs
        UNION ALL SELECT cluster, job_id, NULL FROM stored.events
        UNION ALL SELECT cluster, job_id, NULL FROM stored.entries
    )
    SELECT DISTINCT cluster, 'job' AS kind, job_id AS value FROM named WHERE job_id IN ($text, $job_id)
    UNION ALL (
        SELECT cluster, 'name', name FROM named WHERE contains(lower(name), lower($text))
        GROUP BY cluster, name ORDER BY lower(name) <> lower($text), name, cluster LIMIT $most
    )
"""


def known_names(snapshot: Snapshot) -> pl.DataFrame:
    """`cluster`, `kind` and `value` of every user, project, queue and host."""
    return snapshot.cached("known names", lambda: query(snapshot, _NAMES).sort(natural("value"), "cluster"))


def search(snapshot: Snapshot, text: str, most: int) -> pl.DataFrame:
    """In all clusters, the `exact` matches first. A job's id must be whole, and can have a task: 12.3, 12[3], 12_3.
    At most so many names of jobs are found."""
    array = re.fullmatch(r"(.+)[.\[_](\d+)\]?", text)
    job_id, task_id = array.groups() if array else (text, None)
    value, wanted = pl.col("value").str.to_lowercase(), text.lower()
    # A host is known by its short name, whatever its domain.
    qualified = (pl.col("kind") == "host") & (value == wanted.partition(".")[0])
    names = known_names(snapshot).filter(value.str.contains(wanted, literal=True) | qualified)
    found = pl.concat([names, query(snapshot, _JOBS, text=text, job_id=job_id, most=most)])
    job = pl.col("kind") == "job"
    return found.with_columns(
        task_id=pl.when(job & (pl.col("value") != text)).then(pl.lit(task_id, pl.String)),
        exact=job | qualified | (value == wanted),
    ).sort(~pl.col("exact"), pl.col("kind").cast(pl.Enum(KINDS)), maintain_order=True)
