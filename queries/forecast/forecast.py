"""For each waiting job, why it waits and when it is likely to start."""

import numpy as np
import polars as pl

from serfboard.periods import Period
from serfboard.queries.forecast.explanations import explained_jobs
from serfboard.queries.forecast.history import History, first_task, history, stored_history
from serfboard.queries.forecast.reasons import NOT_ELIGIBLE
from serfboard.queries.forecast.scores import PERCENTILES, as_columns, recent_coverage
from serfboard.queries.jobs.waiting import JOB, queued_jobs, waiting_moments
from serfboard.queries.keys import filtered, natural
from serfboard.queries.parallel import meanwhile
from serfboard.queries.schedule.holes import openings
from serfboard.queries.selection import Selection
from serfboard.queries.visibility import is_own
from serfboard.store import Snapshot

STARTS = [f"{name}_start" for name in PERCENTILES]
_TIMES = dict.fromkeys((*STARTS, "samples", "covered_jobs"), pl.Int64) | {"covered": pl.Float64}
_TOLD = ("explanation", "advice", "inferred", "place", "promised_start", *_TIMES)
_COLUMNS = (
    *("job_id", "task_id", "user", "queue", "cores", "submitted", "reason", "explanation", "promised_start", *STARTS),
    *("advice", "inferred", "waits_for", "place", "samples", "covered", "covered_jobs"),
    *("tasks", "name", "project", "gpus", "time_limit_seconds", "state", "status", "comment", "wait_seconds"),
    *("category", "group", "account", "as_of", "cluster"),
)


def forecast(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The longest wait first. Of someone else's job, a viewer who may not see all jobs is told only the `reason`."""
    told = (
        _forecast(snapshot, selection)
        .select(*JOB, "reason", "waits_for", pl.when(is_own(snapshot)).then(pl.col(_TOLD)))
        .unique(JOB)
    )
    frame = (
        queued_jobs(snapshot, selection)
        .with_columns(category="request")
        .join(told, on=JOB, how="left", nulls_equal=True)
    )
    return filtered(
        frame.sort("submitted", natural("job_id"), natural("task_id"), nulls_last=True)[_COLUMNS], selection
    )


def of_task(jobs: pl.DataFrame, job_id: str, task_id: str | None) -> pl.DataFrame:
    """The rows of a job. A task is found in the range that holds it."""
    found = jobs.filter(job_id=job_id)
    if not (task_id and task_id.isdecimal() and len(task_id) < 18):
        return found
    last = pl.col("task_id").str.extract(r"(\d+)(?::\d+)?(?:%\d+)?$").cast(pl.Int64, strict=False)
    first = first_task().cast(pl.Int64, strict=False)
    return found.filter(pl.lit(int(task_id)).is_between(first, last) | pl.col("task_id").is_null())


def with_ranges(snapshot: Snapshot, selection: Selection, frame: pl.DataFrame) -> pl.DataFrame:
    """Reservations, with the forecast of each job that holds a promise."""
    job = ["cluster", "job_id", "task"]
    ranges = {"likely_from": STARTS[0], "likely_until": STARTS[2], "likely_samples": "samples"}
    is_waiting = (pl.col("kind") == "job") & (pl.col("state") == "promised")
    if not frame.select(is_waiting.any()).item():
        return frame.with_columns(**dict.fromkeys(ranges, pl.lit(None, pl.Int64)))
    likely = _forecast(snapshot, selection.moment).filter(is_own(snapshot)).drop_nulls(STARTS)
    likely = likely.select("cluster", "job_id", task=first_task(), **ranges).unique(job)
    found = frame.with_columns(task=pl.when(is_waiting).then(first_task()))
    return found.join(likely, on=job, how="left", maintain_order="left").drop("task")


def current_history(snapshot: Snapshot, cluster: str, moment: int, waiting: pl.DataFrame) -> History:
    """A job that is not eligible stands in no other's way, and its wait tells nothing of theirs."""
    tasks = pl.when(pl.col("reason").is_in(NOT_ELIGIBLE)).then(0).otherwise("tasks")
    return history(snapshot, cluster, Period(moment, moment), moment, waiting.with_columns(tasks=tasks))


def _forecast(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """With nothing hidden."""
    whole = snapshot.unmasked

    def prefetch() -> None:
        openings(whole, selection.moment)
        for cluster, moment in queued_jobs(whole, selection).select("cluster", "as_of").unique().rows():
            stored_history(whole, cluster, Period(moment, moment), moment)

    def compute() -> pl.DataFrame:
        with meanwhile(prefetch):
            jobs = explained_jobs(whole, selection)
        frames = [own.hstack(_starts(whole, own)) for own in jobs.partition_by("cluster")]
        return pl.concat([jobs.clear().hstack(pl.DataFrame(schema=_TIMES)), *frames], how="diagonal_relaxed")

    return whole.cached(("forecast", *waiting_moments(whole, selection).rows()), compute)


def _starts(snapshot: Snapshot, waiting: pl.DataFrame) -> pl.DataFrame:
    cluster, moment = waiting.select("cluster", "as_of").row(0)
    past = current_history(snapshot, cluster, moment, waiting)
    positions = past.jobs.frame["row"].arg_sort(nulls_last=True).head(waiting.height).to_numpy()
    eligible = ~waiting["reason"].is_in(NOT_ELIGIBLE).to_numpy()
    waits, samples = np.full((waiting.height, 3), np.nan), np.full(waiting.height, np.nan)
    waits[eligible], samples[eligible] = past.remaining(positions[eligible], np.full(eligible.sum(), moment + 1))
    covered, covered_jobs = recent_coverage(past)
    frame = as_columns(np.column_stack([moment + waits, samples]), [*STARTS, "samples"])
    # Where the scheduler says that a reservation is in the way, no job that ends early lets it start sooner.
    promise, is_kept_out = waiting["promised_start"], waiting["reason"] == "reservation"
    floors = dict.fromkeys(STARTS, pl.when(is_kept_out).then(promise)) | {STARTS[2]: pl.lit(promise)}
    frame = frame.with_columns(pl.col(name).clip(floor.fill_null(0)) for name, floor in floors.items())
    return frame.with_columns(covered=pl.lit(covered, pl.Float64), covered_jobs=covered_jobs)
