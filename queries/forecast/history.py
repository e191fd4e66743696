"""Reads the jobs that a forecast learns from: the latest starts, however long the history is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from serfboard.models.rollups.terms import HAS_WAITED
from serfboard.periods import DAY, FOREVER, Period
from serfboard.queries.engine import query
from serfboard.queries.forecast.features import MEMORY_SECONDS, Jobs, Numbers, log_minutes
from serfboard.queries.forecast.neighbors import WINDOW, Cases, likely_waits
from serfboard.store import Snapshot

POOL = 4 * WINDOW
"""So many starts are read, since only some of them tell of long waits."""
AGES = np.array([0, *60 * 3 ** np.arange(10)])
"""A job that has waited is compared with others when they had waited for the nearest of these many seconds."""
_FEWEST_OF_AN_AGE = 20
_OF_THE_JOB = ("cores", "gpus", "limit")
_REACH = f"""
    WITH hours AS (
        SELECT unit, sum(starts) OVER (ORDER BY unit DESC) AS later FROM derived.usage_hours
        WHERE cluster = $cluster AND unit + 3600 <= $lo
    )
    SELECT coalesce(max(unit), 0) FROM hours WHERE later >= {POOL}
"""
_FIRST_SUBMITTED = f"""
    SELECT greatest(min(submitted), $since - {30 * DAY}) FROM derived.runs($since, $hi)
    WHERE cluster = $cluster AND started >= $since
"""
_RUNS = f"""
    SELECT job_id, task_id, "user", project, queue, cores, gpus, time_limit_seconds, submitted, started,
        if(outcome IS NULL, forever(), greatest(until, started)) AS until, first_of_job,
        coalesce(started >= submitted, false) AS has_waited
    FROM derived.runs($lo, $hi) WHERE cluster = $cluster AND started <= $moment AND {HAS_WAITED}
"""
_PROMISES = """
    SELECT job_id, task, time AS moment, until, start AS promised FROM derived.promised_starts
    WHERE cluster = $cluster AND until >= $lo AND start IS NOT NULL ORDER BY time, until, start
"""
WAITING = ("job_id", "task_id", "user", "project", "queue", "cores", "gpus", "time_limit_seconds", "submitted", "tasks")


@dataclass(frozen=True)
class History:
    jobs: Jobs
    since: int
    """Only the starts from here on have all that they faced among the jobs."""
    promises: pl.DataFrame

    @cached_property
    def starts(self) -> Numbers:
        """The positions of the jobs to learn from, in the order in which they started."""
        started = self.jobs.started
        usable = np.flatnonzero(
            (self.jobs.frame["tasks"].to_numpy() > 0) & (started >= self.since) & (started < FOREVER)
        )
        return usable[started[usable].argsort(kind="stable")]

    def at_submission(self, jobs: Numbers) -> Numbers:
        """Their likely waits, by what was known when each was submitted."""
        if not len(jobs):
            return np.empty((0, 3))
        submitted, started = self.jobs.submitted, self.jobs.started
        known = started[self.starts].searchsorted(submitted[jobs])
        skipped = max(known.min() - WINDOW, 0)
        earlier = self.starts[skipped : max(known.max(), 1)]
        both = np.concatenate([jobs, earlier])
        cases = self._cases(both, submitted[both])
        return likely_waits(cases[: len(jobs)], cases[len(jobs) :], (started - submitted)[earlier], known - skipped)

    def remaining(self, jobs: Numbers, moment: int, *, knows_queue: bool = True) -> tuple[Numbers, Numbers]:
        """The likely further waits of jobs that wait at the moment, and from how many others each follows."""
        found, samples = np.full((len(jobs), 3), np.nan), np.zeros(len(jobs), int)
        if not (len(jobs) and len(self.starts)):
            return found, samples
        submitted, waits = self.jobs.submitted, self.jobs.started - self.jobs.submitted
        outlasted = [self.starts[waits[self.starts] >= age][-(WINDOW // 2 if age else WINDOW) :] for age in AGES]
        ages = AGES[: max(sum(len(some) >= _FEWEST_OF_AN_AGE for some in outlasted), 1)]
        waited = moment - submitted[jobs]
        nearest = ages[abs(log_minutes(waited)[:, None] - log_minutes(ages)).argmin(axis=1)]
        used = {age: some for age, some in zip(ages, outlasted, strict=False) if age in nearest}
        earlier, aged = np.concatenate([*used.values()]), np.repeat([*used], [*map(len, used.values())])
        moments = np.concatenate([np.full(len(jobs), moment + 1), submitted[earlier] + aged])
        cases = self._cases(np.concatenate([jobs, earlier]), moments, promised=True)
        if not knows_queue:
            cases = replace(cases, features={name: cases.features[name] for name in _OF_THE_JOB})
        ours, theirs = cases[: len(jobs)], cases[len(jobs) :]
        for age, some in used.items():
            samples[asked := nearest == age] = len(some)
            found[asked] = likely_waits(ours[asked], theirs[aged == age], waits[some] - age, samples[asked])
        # A job that has outwaited nearly all others may well wait as long again.
        found[:, 2] = np.maximum(found[:, 2], np.where(waited > 3 * ages[-1] + AGES[1], waited, 0))
        return found, samples

    def promised(self, jobs: Numbers, moments: Numbers) -> pl.Series:
        """The start that the scheduler had promised each job before its moment."""
        asked = self.jobs.frame[jobs].select("job_id", task=first_task(), moment=moments - 1).with_row_index()
        found = asked.sort("moment").join_asof(
            self.promises, on="moment", by=["job_id", "task"], check_sortedness=False
        )
        return found.sort("index").select(pl.when(pl.col("until") >= pl.col("moment")).then("promised")).to_series()

    def _cases(self, jobs: Numbers, moments: Numbers, *, promised: bool = False) -> Cases:
        features = self.jobs.features(jobs, moments)
        if promised and self.promises.height:
            starts = self.promised(jobs, moments).fill_null(0).to_numpy()
            features |= {"is_promised": (starts > 0).astype(float), "promised": log_minutes(starts - moments)}
        return Cases(features, self.jobs.user[jobs], self.jobs.queue[jobs])


def first_task() -> pl.Expr:
    """As plans name it. Of an array's waiting tasks, a promise or a forecast is that of the next one."""
    return pl.col("task_id").str.extract(r"\d+", 0).fill_null("1")


def history(snapshot: Snapshot, cluster: str, period: Period, moment: int, waiting: pl.DataFrame) -> History:
    """As known at the moment, for the jobs submitted in the period. Those `waiting` keep their position as `row`."""
    since, runs, promises = snapshot.unmasked.cached(
        ("history", cluster, period, moment), lambda: _read(snapshot.unmasked, cluster, period, moment)
    )
    # A job of which only the submission is known may have left the queue long ago, so it is in no other's way.
    tasks = pl.when(pl.col("cores").is_null()).then(0).otherwise("tasks")
    waiting = waiting.select(WAITING).with_row_index("row").with_columns(tasks=tasks, started=FOREVER, until=FOREVER)
    frame = (
        pl.concat([runs, waiting.with_columns(pl.col("submitted").fill_null(moment))], how="diagonal_relaxed")
        .with_columns(pl.col("cores").fill_null(1).clip(1), pl.col("submitted").clip(0))
        .sort("submitted", *_in_order("job_id"), *_in_order("task_id"), "started", "until", "cores", nulls_last=True)
    )
    return History(Jobs(frame), since, promises)


def _in_order(name: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.col(name).str.len_bytes(), pl.col(name)


def _read(snapshot: Snapshot, cluster: str, period: Period, moment: int) -> tuple[int, pl.DataFrame, pl.DataFrame]:
    asked = {"cluster": cluster, "hi": period.end, "moment": moment}
    since = query(snapshot, _REACH, lo=period.start, **asked).item()
    lo = since and (query(snapshot, _FIRST_SUBMITTED, since=since, **asked).item() or since) - MEMORY_SECONDS
    runs = query(snapshot, _RUNS, lo=lo, **asked).sort("started", "until", "cores")
    # A job's later attempts take cores, but its wait has been counted.
    first = pl.struct("job_id", "task_id", "submitted", "has_waited").is_first_distinct()
    counts = pl.col("has_waited") & (pl.col("first_of_job") | first)
    runs = runs.with_columns(
        tasks=counts.cast(pl.Int32), submitted=pl.when(counts).then("submitted").otherwise("started")
    )
    return since, runs.drop("first_of_job", "has_waited"), query(snapshot, _PROMISES, lo=lo, **asked)
