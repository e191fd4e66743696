"""Finds jobs, users, projects, accounts, groups, hosts and queues by what someone typed."""

import re

import polars as pl

from serfboard.queries.engine import query
from serfboard.queries.keys import natural
from serfboard.store import Snapshot

KINDS = ("job", "user", "project", "account", "group", "host", "queue", "name")
_NAMES = """
    WITH owners AS (
        SELECT DISTINCT cluster, "user", project, account, "group", queue FROM derived.record_names
        UNION SELECT DISTINCT cluster, "user", project, account, "group", queue FROM stored.jobs
    )
    SELECT DISTINCT * FROM (
        SELECT cluster, unnest(['user', 'project', 'account', 'group', 'queue']) AS kind,
            unnest(["user", project, account, "group", queue]) AS value
        FROM owners
        UNION ALL SELECT cluster, 'host', host FROM derived.capacity
    )
    WHERE value IS NOT NULL
"""
_JOBS = """
    WITH named AS (
        SELECT cluster, job_id, task_id, raw_id FROM stored.runs
        UNION ALL SELECT cluster, job_id, task_id, NULL FROM stored.jobs
        UNION ALL SELECT cluster, job_id, task_id, NULL FROM stored.events
        UNION ALL SELECT cluster, job_id, nullif(task_id, '1'), NULL FROM stored.entries
    )
    -- The parts of a heterogeneous job are 12+0, 12+1 and so on. In a job without tasks, 12.0 is a step.
    SELECT cluster, 'job' AS kind, job_id AS value,
        if(job_id <> $text AND count(task_id) > 0, $task_id, NULL)::VARCHAR AS task_id
    FROM named WHERE job_id IN ($text, $job_id) OR starts_with(job_id, $job_id || '+') GROUP BY cluster, job_id
    UNION SELECT cluster, 'job', job_id, task_id FROM named WHERE raw_id = $job_id AND raw_id <> job_id
    ORDER BY ALL
"""
_JOB_NAMES = """
    SELECT cluster, 'name' AS kind, name AS value
    FROM (SELECT cluster, name FROM stored.runs UNION ALL SELECT cluster, name FROM stored.jobs)
    WHERE contains(lower(name), lower($text))
    GROUP BY cluster, name ORDER BY lower(name) <> lower($text), name, cluster LIMIT $most
"""
_ID = re.compile(r"(\d+(?:\+\d+)?)(?:[._\[-](\d+)\]?|_?\[[\d,:%-]*\])?(?:\.\S+)?")
"""With a task or a range of them, and then a step or a server."""


def known_names(snapshot: Snapshot) -> pl.DataFrame:
    """`cluster`, `kind` and `value` of every user, project, account, group, queue and host."""
    return snapshot.cached("known names", lambda: query(snapshot, _NAMES).sort(natural("value"), "cluster"))


def usual_grouping(snapshot: Snapshot, cluster: str | None) -> str:
    """`project`, or `account` where the records have accounts and no projects."""
    names = known_names(snapshot.unmasked)
    kinds = (names.filter(cluster=cluster) if cluster else names)["kind"]
    return "account" if "account" in kinds and "project" not in kinds else "project"


def search(snapshot: Snapshot, text: str, most: int) -> pl.DataFrame:
    """In all clusters, the `exact` matches first. A job's id must be whole, in any log's spelling: 12.3, 12[3],
    12_3, 12.server.example.org, or a task's own raw id. At most so many names of jobs are found."""
    job_id, task_id = job_and_task(text)
    value, wanted = pl.col("value").str.to_lowercase(), text.lower()
    # A host is known by its short name, whatever its domain.
    qualified = (pl.col("kind") == "host") & (value == wanted.partition(".")[0])
    names = known_names(snapshot).filter(value.str.contains(wanted, literal=True) | qualified)
    jobs = query(snapshot, _JOBS, text=text, job_id=job_id, task_id=task_id)
    found = pl.concat([names, jobs, query(snapshot, _JOB_NAMES, text=text, most=most)], how="diagonal")
    return found.with_columns(
        exact=(pl.col("kind") == "job") | qualified | (value == wanted),
    ).sort(~pl.col("exact"), pl.col("kind").cast(pl.Enum(KINDS)), maintain_order=True)


def job_and_task(text: str) -> tuple[str, str | None]:
    return (parts[1], parts[2]) if (parts := _ID.fullmatch(text)) else (text, None)
