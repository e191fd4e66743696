"""Gathers what the sources tell of one job."""

import re
from dataclasses import dataclass

import polars as pl

from serfboard.dashboard.components.jobs import DISPATCH_SECONDS
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.periods import FOREVER, Period
from serfboard.queries.jobs.runs import sorted_runs
from serfboard.queries.jobs.states import last_sightings, number_jobs

MOST_ATTEMPTS = 20_000


@dataclass(frozen=True)
class Story:
    job_id: str
    task_id: str | None
    runs: ViewQuery
    attempts: list[Row]
    """In order of time."""
    others: list[Row]
    """The last run of each other job that had this id."""
    run: Row | None
    """The attempt that is shown; none for a job that waits."""
    waiting: Row | None
    sighting: Row | None
    """What a listing or the log of submissions last said of it."""
    places: list[Row]
    """The timeline's rows for the attempt, or for the reservation."""
    lifetime: Period
    """The time in which events under this id are this job's."""

    @property
    def known(self) -> bool:
        """The submission of an array does not tell which tasks it has."""
        is_seen = self.sighting and (
            self.sighting["task_id"] or not self.task_id or self.sighting["state"] != "submitted"
        )
        return bool(self.run or self.waiting or is_seen or self.places)

    def value(self, name: str) -> object:
        """From the best source that has one."""
        sources = (self.run, self.waiting, self.sighting, *self.places[:1], *self.attempts[-1:])
        return next((source[name] for source in sources if source and source.get(name) is not None), None)


def _is_array(visit: PageContext, job_id: str) -> bool:
    """Whether the latest job under this id has tasks."""
    waiting = visit.ask_now("waiting_jobs", where=f"job_id={job_id}").frame
    selection = visit.ask_now("runs", where=f"job_id={job_id}").selection
    latest = (
        waiting if waiting.height else sorted_runs(visit.snapshot, selection, "submitted", descending=True, limit=1)
    )
    return bool(latest["task_id"].count())


def story_of(visit: PageContext) -> Story | None:
    """Of the job that the URL names. None for a whole array. The cards of a job's page share it."""
    here = visit.address
    job_id, task_id, run = here.get("job") or "", here.get("task"), here.number("run", 0)

    def gather() -> Story | None:
        return None if not (task_id or run) and _is_array(visit, job_id) else _story(visit, job_id, task_id, run)

    return visit.snapshot.cached(("story", visit.site.prefix, visit.cluster, job_id, task_id, run), gather)


def _story(visit: PageContext, job_id: str, task_id: str | None, wanted: int) -> Story:
    where = [f"job_id={job_id}", f"task_id={task_id or ''}"]
    # A plan alone cannot tell a plain job from an array's first task.
    where += (
        ["task_id=1" if task_id is None else "task_id="]
        if task_id in (None, "1") and not _has_runs(visit, where)
        else []
    )
    question = visit.ask_now("runs", where=where)
    runs = number_jobs(sorted_runs(visit.snapshot, question.selection, "started", descending=True, limit=MOST_ATTEMPTS))
    bars = visit.ask_now("timeline", where=where).frame
    pending = visit.ask_now("waiting_jobs", where=f"job_id={job_id}").frame.to_dicts()
    waiting = next((row for row in pending if _covers(row, task_id)), None)

    started = runs.drop_nulls("started")
    reserved = bars.filter(state="RESERVING")
    # A listing can be older than the start of the job that it shows waiting.
    waiting = None if waiting and (started["started"] > waiting["as_of"]).any() else waiting
    run = None
    if wanted and started.height:
        run = started.sort((pl.col("started") - wanted).abs()).row(0, named=True)
    elif runs.height and not (waiting or reserved.height):
        run = runs.row(-1, named=True)
        # A second start that only the plans show tells less than the record of the first, if that outlasted it.
        if run["ended"] is None and run["outcome"] and run["started"]:
            run = next(runs.filter(pl.col("ended") > run["started"]).iter_rows(named=True), run)
    number = run["job"] if run else _continued(runs, waiting)
    own, other = runs.filter(job=number), runs.filter(pl.col("job") != number)

    places = reserved.clear() if run else reserved
    if run and run["started"]:
        places = bars.filter(
            (pl.col("start") - run["started"]).abs() <= DISPATCH_SECONDS, pl.col("state") != "RESERVING"
        )
        places = places.filter(
            pl.col("start") == pl.col("start").sort_by((pl.col("start") - run["started"]).abs()).first()
        )
    since = max(other.filter(pl.col("job") < number)["ended"].drop_nulls(), default=-1) + 1
    until = min(other.filter(pl.col("job") > number)["submitted"].drop_nulls(), default=FOREVER)
    sightings = last_sightings(visit.snapshot, visit.cluster, job_id).filter(
        pl.col("seen").is_between(since, until - 1)
    )
    sighting = next((row for row in sightings.to_dicts() if _covers(row, task_id)), None)
    others = other.unique("job", keep="last", maintain_order=True).to_dicts()
    lifetime = Period(since, max(since + 1, until))
    waiting = None if run else waiting
    return Story(job_id, task_id, question, own.to_dicts(), others, run, waiting, sighting, places.to_dicts(), lifetime)


def _has_runs(visit: PageContext, where: list[str]) -> bool:
    selection = visit.ask_now("runs", where=where).selection
    return not sorted_runs(visit.snapshot, selection, "started", descending=True, limit=1).is_empty()


def _continued(runs: pl.DataFrame, waiting: Row | None) -> int:
    """The number of the job that waits now: that of the last run, if that was sent back to the queue."""
    if runs.is_empty():
        return 0
    last = runs.row(-1, named=True)
    again = last["outcome"] in ("requeued", "node_failure", "not_started", "unknown")
    same = not waiting or waiting["user"] in (None, last["user"])
    return int(last["job"]) + (not (again and same))


def _covers(row: Row, task_id: str | None) -> bool:
    """Whether a row, which can stand for tasks such as `2-20:3,25`, is about this task."""
    if (listed := row["task_id"]) is None and row["state"] not in (None, "submitted"):
        return task_id in (None, "1")  # a listing would name an array's tasks
    if listed is None or task_id is None or not task_id.isdecimal():
        return listed in (None, task_id)
    ranges = re.findall(r"(?:^|,)(\d{1,12})(?:-(\d{1,12})(?::([1-9]\d{0,11}))?)?", listed)
    return any(
        int(task_id[:12]) in range(int(first), int(last or first) + 1, int(step or 1)) for first, last, step in ranges
    )
