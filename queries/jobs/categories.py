"""The jobs that wait, one by one and by category: those that ask for the same."""

from dataclasses import replace

import polars as pl

from serfboard.periods import FOREVER
from serfboard.queries.engine import query, sql_file
from serfboard.queries.jobs.waiting import LONGEST_WAIT, queued_jobs
from serfboard.queries.keys import filtered, natural
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

_COLUMNS = (
    *("job_id", "task_id", "tasks", "name", "user", "project", "queue", "cores", "state", "status", "comment"),
    *("submitted", "wait_seconds", "category", "as_of", "cluster"),
)


def waiting_jobs(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The longest wait first. `status` and `comment` are the scheduler's own words."""
    frame = queued_jobs(snapshot, selection).with_columns(category="request").select(_COLUMNS)
    return filtered(frame.sort("submitted", natural("job_id"), natural("task_id"), nulls_last=True), selection)


def categories(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Beside what waits, anyone's runs of the same request: when the last one of 90 days started, and how many did
    while the oldest of these jobs waited. Without records or plans that is unknown."""
    frames = {"pending": waiting_jobs(snapshot, replace(selection, by=()))}
    # Other people's requests are hidden from some viewers, yet their starts count. Only those counts are given out.
    pending = frames["pending"]
    since = min([*pending["submitted"].drop_nulls(), *(pending["as_of"].drop_nulls() - LONGEST_WAIT)], default=FOREVER)
    return query(snapshot.unmasked, sql_file("jobs/categories"), frames, since=since)
