"""What a waiting job faced at a moment, from nothing that happened in that second or later."""

import numpy as np
import polars as pl

from serfboard.periods import DAY, FOREVER, HOUR

MEMORY_SECONDS = 7 * DAY
"""No feature looks further back."""
_TIME_BITS = 41

Numbers = np.ndarray


def log_minutes(seconds: Numbers) -> Numbers:
    """The scale on which waits are compared: an error of an hour matters more to a short wait than to a long one."""
    return _log(seconds / 60)


def _log(amounts: Numbers) -> Numbers:
    return np.asarray(np.log1p(np.maximum(amounts, 0)))


def seconds_of(logs: Numbers) -> Numbers:
    return np.asarray(np.rint(np.expm1(np.maximum(logs, 0)) * 60))


class _Events:
    """Events in groups, to be asked what happened in a group before a time."""

    def __init__(self, groups: Numbers, times: Numbers) -> None:
        keys = (groups << _TIME_BITS) + times
        self.order = keys.argsort(kind="stable")
        self._keys = keys[self.order]

    def count(self, groups: Numbers | int, times: Numbers | int) -> Numbers:
        """With all the events of the groups before."""
        return np.asarray(self._keys.searchsorted((groups << _TIME_BITS) + times))

    def last(self, groups: Numbers, times: Numbers, within: int) -> tuple[Numbers, Numbers]:
        """The position of the event before each time, and whether the group had one within so many seconds."""
        count = self.count(groups, times)
        return self.order[count - 1], count > self.count(groups, np.maximum(times - within, 0))

    def total(self, amounts: Numbers, groups: Numbers | int, times: Numbers) -> Numbers:
        """With the amounts of the groups before, which cancel out where two totals are subtracted."""
        return np.asarray(np.concatenate([[0], amounts[self.order].cumsum()])[self.count(groups, times)])


class _Lines:
    """The jobs of each user, or of each queue, in the order of their submission. Those with no tasks stand in none."""

    def __init__(self, groups: Numbers, submitted: Numbers, started: Numbers, tasks: Numbers) -> None:
        self._groups, self._submitted, self._started = groups, submitted, np.where(tasks > 0, started, 0)
        self._places = _Events(groups, np.where(tasks > 0, np.arange(len(groups)), FOREVER))
        self._starts = _Events(groups, np.where(tasks > 0, started, FOREVER))
        self._latest_start = np.maximum.accumulate(((groups << _TIME_BITS) + self._started)[self._places.order])

    def ahead(self, amounts: Numbers, jobs: Numbers, moments: Numbers) -> Numbers:
        """Where later jobs have overtaken one, it seems to be further ahead."""
        groups = self._groups[jobs]
        before, gone = self._places.total(amounts, groups, jobs), self._starts.total(amounts, groups, moments)
        return np.asarray(np.maximum(before - gone, 0))

    def starts(self, jobs: Numbers, moments: Numbers) -> Numbers:
        """In the last hour."""
        groups = self._groups[jobs]
        return np.asarray(self._starts.count(groups, moments) - self._starts.count(groups, moments - HOUR))

    def pause(self, jobs: Numbers, moments: Numbers) -> tuple[Numbers, Numbers]:
        """For how long no job has started, up to a day, and for how much of that time one has waited."""
        groups = self._groups[jobs]
        last, is_recent = self._starts.last(groups, moments, DAY)
        since = np.where(is_recent, moments - self._started[last], DAY)
        oldest = self._places.order.take(self._latest_start.searchsorted((groups << _TIME_BITS) + moments), mode="clip")
        waits = (self._groups[oldest] == groups) & (self._started[oldest] >= moments)
        return since, np.minimum(since, waits * (moments - self._submitted[oldest]))

    def last_waits(self, jobs: Numbers, moments: Numbers) -> Numbers:
        """Whether the job that was submitted last has yet to start."""
        last, is_any = self._places.last(self._groups[jobs], self._submitted.searchsorted(moments), FOREVER)
        return np.asarray(is_any & (self._started[last] >= moments))


class Jobs:
    """One cluster's jobs, in the order of their submission. One that waits or runs starts or ends at FOREVER."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame
        numbers = frame.select(
            "submitted", "started", "until", "cores", "tasks",
            pl.col("user", "queue").fill_null("").rank("dense"),
            pl.col("gpus", "time_limit_seconds").fill_null(0).ceil(),
        ).cast(pl.Int64)  # fmt: skip
        columns = (column.to_numpy() for column in numbers)
        self.submitted, self.started, until, self._cores, self.tasks, self.user, self.queue, *asked = columns
        self._gpus, self._limit = asked
        self._starts, self._ends = (_Events(0 * times, times) for times in (self.started, until))
        self._own, self._queues = (
            _Lines(by, self.submitted, self.started, self.tasks) for by in (self.user, self.queue)
        )
        self.burst = self._own.ahead(self.tasks, np.arange(frame.height), self.submitted)
        """How many of its owner's jobs were ahead of each at its submission."""
        # The most cores that were lately busy at once, as of each start. Unlike the hosts' sizes, every log tells this.
        times = self.started[self._starts.order]
        peaks = pl.Series(self._busy(times + 1)).rolling_max_by(pl.Series(times).set_sorted(), f"{MEMORY_SECONDS}i")
        self._peaks = np.concatenate([[0], peaks.to_numpy()])

    def features(self, jobs: Numbers, moments: Numbers) -> dict[str, Numbers]:
        """For the jobs at these positions, each at its moment."""
        own, queues, cores = self._own, self._queues, self._cores[jobs]
        peak, busy = self._peaks[self._starts.count(0, moments)], self._busy(moments)
        free, own_cores = np.maximum(peak - busy, 0) + 0.5, own.ahead(self.tasks * self._cores, jobs, moments)
        since_a_start, standstill = queues.pause(jobs, moments)
        return {
            "cores": np.log(cores),
            "gpus": (self._gpus[jobs] > 0).astype(float),
            "limit": log_minutes(self._limit[jobs]),
            "waited": log_minutes(moments - self.submitted[jobs]),
            "busy": busy / np.maximum(peak, 1),
            "room": np.log(free / cores).clip(-2, 2),
            "room_after_own": np.log(free / (cores + own_cores)).clip(-3, 2),
            "own_jobs_ahead": _log(own.ahead(self.tasks, jobs, moments)),
            "own_cores_ahead": _log(own_cores),
            "own_starts": _log(own.starts(jobs, moments)),
            "own_standstill": log_minutes(own.pause(jobs, moments)[1]),
            "jobs_ahead": _log(queues.ahead(self.tasks, jobs, moments)),
            "last_waits": queues.last_waits(jobs, moments).astype(float),
            "since_a_start": log_minutes(since_a_start),
            "standstill": log_minutes(standstill),
        }

    def _busy(self, moments: Numbers) -> Numbers:
        return np.asarray(self._starts.total(self._cores, 0, moments) - self._ends.total(self._cores, 0, moments))
