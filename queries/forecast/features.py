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
        self.submitted, self.started, self._until, self._cores, self._tasks, self.user, self.queue, *asked = columns
        self._gpus, self._limit = asked
        self._waited = np.flatnonzero(self._tasks)
        everyone = np.zeros(frame.height, np.int64)
        self._starts, self._ends = _Events(everyone, self.started), _Events(everyone, self._until)
        starts, places = np.where(self._tasks > 0, self.started, FOREVER), np.arange(frame.height)
        self._own_starts, self._own_order = _Events(self.user, starts), _Events(self.user, places)
        self._queue_starts, self._queue_order = _Events(self.queue, starts), _Events(self.queue, places)

    def features(self, jobs: Numbers, moments: Numbers) -> dict[str, Numbers]:
        """For the jobs at these positions, each at its moment."""
        user, queue, cores = self.user[jobs], self.queue[jobs], self._cores[jobs]

        def ahead(order: _Events, starts: _Events, group: Numbers, amounts: Numbers) -> Numbers:
            # Where later jobs have overtaken this one, it seems to be further ahead.
            return _log(order.total(amounts, group, jobs) - starts.total(amounts, group, moments))

        free, starts = np.maximum(self._peak(moments) - self._busy(moments), 0), self._own_starts
        own_last, own_is_recent = starts.last(user, moments, MEMORY_SECONDS)
        last, is_recent = self._queue_starts.last(queue, moments, DAY)
        return {
            "cores": np.log(cores),
            "gpus": (self._gpus[jobs] > 0).astype(float),
            "limit": log_minutes(self._limit[jobs]),
            "fits": (free >= cores).astype(float),
            "room": np.log((free + 0.5) / cores).clip(-2, 2),
            "own_oldest": log_minutes(self._oldest(self._waited, self.user, user, moments)),
            "oldest_no_larger": log_minutes(self._oldest_no_larger(jobs, moments)),
            "own_starts": np.log1p(starts.count(user, moments) - starts.count(user, moments - HOUR)),
            "own_last_wait": log_minutes((self.started[own_last] - self.submitted[own_last]) * own_is_recent),
            "own_jobs_ahead": ahead(self._own_order, starts, user, self._tasks),
            "own_cores_ahead": ahead(self._own_order, starts, user, self._tasks * self._cores),
            "jobs_ahead": ahead(self._queue_order, self._queue_starts, queue, self._tasks),
            "since_a_start": log_minutes(np.where(is_recent, moments - self.started[last], DAY)),
        }

    def _busy(self, moments: Numbers) -> Numbers:
        return np.asarray(self._starts.total(self._cores, 0, moments) - self._ends.total(self._cores, 0, moments))

    def _peak(self, moments: Numbers) -> Numbers:
        """The most cores that were lately busy at once. Unlike the hosts' sizes, every log tells this."""
        after_starts = self.started[self._starts.order] + 1
        after_starts = after_starts[after_starts <= moments.max()]
        levels = pl.DataFrame({
            "time": np.concatenate([moments, after_starts]),
            "busy": np.concatenate([np.zeros_like(moments), self._busy(after_starts)]),
        })  # fmt: skip
        peaks = levels.select(pl.col("busy").rolling_max_by("time", f"{MEMORY_SECONDS}i"))
        return peaks.to_series().to_numpy()[: len(moments)]

    def _oldest(self, among: Numbers, groups: Numbers, asked: Numbers, moments: Numbers) -> Numbers:
        """How long the oldest waiting job of each asked group has waited."""
        if not len(among):
            return np.zeros_like(moments)
        among = among[groups[among].argsort(kind="stable")]
        latest_start = np.maximum.accumulate((groups[among] << _TIME_BITS) + self.started[among])
        first = among[latest_start.searchsorted((asked << _TIME_BITS) + moments).clip(max=len(among) - 1)]
        return np.where((groups[first] == asked) & (self.started[first] >= moments), moments - self.submitted[first], 0)

    def _oldest_no_larger(self, jobs: Numbers, moments: Numbers) -> Numbers:
        sizes, ages = np.ceil(np.log2(self._cores)), np.zeros_like(moments)
        for size in np.unique(sizes[jobs]):
            asked, among = sizes[jobs] == size, self._waited[sizes[self._waited] <= size]
            ages[asked] = self._oldest(among, self.queue, self.queue[jobs[asked]], moments[asked])
        return ages
