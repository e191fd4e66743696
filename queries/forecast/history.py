"""Reads the jobs that a forecast learns from: the latest ones, however long the history is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from serfboard.models.rollups.terms import HAS_WAITED
from serfboard.periods import FOREVER, Period
from serfboard.queries.engine import query
from serfboard.queries.forecast.features import MEMORY_SECONDS, Jobs, Numbers, log_minutes
from serfboard.queries.forecast.neighbors import Cases, likely_waits
from serfboard.store import Snapshot

WINDOW, LATER_WINDOW, FEWEST = 5000, 1000, 10
"""A new job is compared with so many latest jobs, and one that has waited with so many. Under FEWEST tell nothing."""
POOL = 4 * WINDOW
"""So many starts are read, since only some of them tell of long waits."""
AGES = np.array([0, *60 * 3 ** np.arange(10)])
"""A job that has waited is compared with others when they had waited for the nearest of these many seconds."""
BURST_SECONDS = 5
"""A job that still waits counts only after so long for each job that its owner had ahead of it. Otherwise a burst would
be compared with nothing but its own last seconds."""
_BATCH = 2048
_OF_THE_JOB = ("cores", "gpus", "limit")
_REACH = f"""
    WITH hours AS (
        SELECT unit, sum(starts) OVER (ORDER BY unit DESC) AS later FROM derived.usage_hours
        WHERE cluster = $cluster AND unit + 3600 <= $lo
    )
    SELECT coalesce(max(unit), 0) FROM hours WHERE later >= {POOL}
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
    """Only from here on is all that a job faced among the jobs."""
    promises: pl.DataFrame

    @cached_property
    def starts(self) -> Numbers:
        """The positions of the jobs that have started, in that order."""
        started = self.jobs.started
        usable = np.flatnonzero((self.jobs.tasks > 0) & (started >= self.since) & (started < FOREVER))
        return usable[started[usable].argsort(kind="stable")]

    def remaining(self, jobs: Numbers, moments: Numbers, *, knows_queue: bool = True) -> tuple[Numbers, Numbers]:
        """Each job's likely further wait by what was known before its moment, or NaN, and from how many others."""
        found, samples = np.full((len(jobs), 3), np.nan), np.zeros(len(jobs), int)
        asked, waited = self._cases(jobs, moments, knows_queue), log_minutes(moments - self.jobs.submitted[jobs])
        nearest = abs(waited[:, None] - log_minutes(AGES)).argmin(axis=1)
        is_open = self.jobs.started[self.starts].searchsorted(moments) >= FEWEST
        # Where too few have waited as long, the next lower age serves.
        for level in range(nearest.max(initial=0), -1, -1):
            earlier, known_from = self._outlasted(AGES[level])
            ends = known_from.searchsorted(moments)
            if not len(rows := np.flatnonzero(is_open & (nearest >= level) & (ends >= FEWEST))):
                continue
            is_open[rows], samples[rows] = False, ends[rows].clip(max=LATER_WINDOW if level else WINDOW)
            low = (ends - samples)[rows].min()
            earlier, ends = earlier[low : ends[rows].max()], ends - low
            theirs = self._cases(earlier, self.jobs.submitted[earlier] + AGES[level], knows_queue)
            for some in np.array_split(rows, len(rows) // _BATCH + 1):
                found[some] = likely_waits(asked[some], theirs, ends[some] - samples[some], ends[some])
        return found, samples

    def _outlasted(self, age: int) -> tuple[Numbers, Numbers]:
        """The jobs that have waited so long, in the order of the times from which they count, and those times."""
        jobs, reached = self.jobs, self.jobs.submitted + age
        found = np.flatnonzero((jobs.tasks > 0) & (jobs.started >= reached) & (reached >= self.since))
        known_from = np.minimum(jobs.started, reached + BURST_SECONDS * jobs.burst)[found]
        order = known_from.argsort(kind="stable")
        return found[order], known_from[order]

    def promised(self, jobs: Numbers, moments: Numbers) -> pl.Series:
        """The start that the scheduler had promised each job before its moment."""
        asked = self.jobs.frame[jobs].select("job_id", task=first_task(), moment=moments - 1).with_row_index()
        found = asked.sort("moment").join_asof(
            self.promises, on="moment", by=["job_id", "task"], check_sortedness=False
        )
        return found.sort("index").select(pl.when(pl.col("until") >= pl.col("moment")).then("promised")).to_series()

    def _cases(self, jobs: Numbers, moments: Numbers, knows_queue: bool) -> Cases:
        features = self.jobs.features(jobs, moments)
        if not knows_queue:
            features = {name: features[name] for name in _OF_THE_JOB}
        elif self.promises.height:
            starts = self.promised(jobs, moments).fill_null(0).to_numpy()
            features |= {"is_promised": (starts > 0).astype(float), "promised": log_minutes(starts - moments)}
        return Cases(features, self.jobs.user[jobs], self.jobs.queue[jobs], moments, self.jobs.started[jobs])


def first_task() -> pl.Expr:
    """As plans name it. Of an array's waiting tasks, a promise or a forecast is that of the next one."""
    return pl.col("task_id").str.extract(r"\d+", 0).fill_null("1")


def history(snapshot: Snapshot, cluster: str, period: Period, moment: int, waiting: pl.DataFrame) -> History:
    """As known at the moment, for the jobs submitted in the period. Those `waiting` keep their position as `row`."""
    since, runs, promises = stored_history(snapshot, cluster, period, moment)
    # A job of which only the submission is known may have left the queue long ago, so it is in no other's way.
    tasks = pl.when(pl.col("cores").is_null()).then(0).otherwise("tasks")
    waiting = waiting.select(WAITING).with_row_index("row").with_columns(tasks=tasks, started=FOREVER, until=FOREVER)
    frame = (
        pl.concat([runs, waiting.with_columns(pl.col("submitted").fill_null(moment))], how="diagonal_relaxed")
        .with_columns(pl.col("cores").fill_null(1).clip(1), pl.col("submitted").clip(0))
        .sort("submitted", *_in_order("job_id"), *_in_order("task_id"), "started", "until", "cores", nulls_last=True)
    )
    return History(Jobs(frame), since, promises)


def stored_history(
    snapshot: Snapshot, cluster: str, period: Period, moment: int
) -> tuple[int, pl.DataFrame, pl.DataFrame]:
    whole = snapshot.unmasked
    return whole.cached(("history", cluster, period, moment), lambda: _read(whole, cluster, period, moment))


def _in_order(name: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.col(name).str.len_bytes(), pl.col(name)


def _read(snapshot: Snapshot, cluster: str, period: Period, moment: int) -> tuple[int, pl.DataFrame, pl.DataFrame]:
    asked = {"cluster": cluster, "hi": period.end, "moment": moment}
    since = query(snapshot, _REACH, lo=period.start, **asked).item()
    lo = max(since - MEMORY_SECONDS, 0)
    runs = query(snapshot, _RUNS, lo=lo, **asked).sort("started", "until", "cores")
    # A job's later attempts take cores, but its wait has been counted.
    first = pl.struct("job_id", "task_id", "submitted", "has_waited").is_first_distinct()
    counts = pl.col("has_waited") & (pl.col("first_of_job") | first)
    runs = runs.with_columns(
        tasks=counts.cast(pl.Int32), submitted=pl.when(counts).then("submitted").otherwise("started")
    )
    return since, runs.drop("first_of_job", "has_waited"), query(snapshot, _PROMISES, lo=lo, **asked)
