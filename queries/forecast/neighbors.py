"""The waits of the earlier jobs that were most like a job, as a range and a median."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from serfboard.queries.forecast.features import Numbers, log_minutes, seconds_of

NEIGHBORS = 45
LEVELS = (0.08, 0.5, 0.92)
"""A little wider than the 10th and 90th percentiles that they stand for, since neighbors are no random sample."""
WEIGHTS = {
    "cores": 0.5, "limit": 0.5, "gpus": 2, "user": 1, "queue": 2, "waited": 1,
    "busy": 1.5, "room": 1, "room_after_own": 1, "jobs_ahead": 0.5, "last_waits": 1, "since_a_start": 0.25,
    "own_jobs_ahead": 0.5, "own_cores_ahead": 0.25, "own_starts": 0.5, "own_standstill": 0.5,
    "is_promised": 2, "promised": 1,
}  # fmt: skip
BURST_SLOPE, HIGH_PER_BURST = 0.25, 0.5
"""A neighbor's wait is corrected by so much of the difference in `own_jobs_ahead`, which carries a trend beyond the
history. The range reaches further up as far as more jobs are ahead than were of the neighbors."""
PROMISE_SLOPE = 0.5
"""The same for the promised wait of a job that has one. A neighbor that had none counts as promised its true wait."""
BEYOND = (0, 1, 2)
"""A percentile that falls among neighbors that still wait lies so far above the longest wait."""
LOW_PER_DISTANCE, FAR = 0.1, 6
"""With the neighbors' distance the range reaches further down, and moves toward `_as_long_again`: half way at FAR."""
_GRAIN, _PLACES, _BLOCK = 16, 1 << 24, 32


@dataclass(frozen=True)
class Cases:
    """Jobs, each at a moment."""

    features: Mapping[str, Numbers]
    user: Numbers
    queue: Numbers
    moments: Numbers
    started: Numbers

    def __getitem__(self, rows: Numbers | slice) -> "Cases":
        features = {name: values[rows] for name, values in self.features.items()}
        return Cases(features, self.user[rows], self.queue[rows], self.moments[rows], self.started[rows])

    def get(self, name: str) -> Numbers:
        return self.features.get(name, np.zeros(len(self.user)))

    @property
    def points(self) -> Numbers:
        """In whole numbers, so that distances are exact, and the same in any batch and on any processor."""
        weighted = [values * WEIGHTS[name] for name, values in self.features.items() if name in WEIGHTS]
        return np.asarray(np.rint(np.column_stack(weighted) * _GRAIN))


def likely_waits(asked: Cases, earlier: Cases, first: Numbers, end: Numbers) -> Numbers:
    """Low, median and high seconds. Each asked case may use the earlier ones from its `first` to before its `end`."""
    squares, places = _nearest(asked, earlier, first, end)
    is_known, moments, started = squares >= 0, asked.moments[:, None], earlier.started[places]
    waits = log_minutes(np.minimum(started, moments) - earlier.moments[places])
    if (is_promised := asked.get("is_promised")).any():
        were_promised = np.where(earlier.get("is_promised")[places], earlier.get("promised")[places], waits)
        waits += PROMISE_SLOPE * is_promised[:, None] * (asked.get("promised")[:, None] - were_promised)
    more_ahead = asked.get("own_jobs_ahead")[:, None] - earlier.get("own_jobs_ahead")[places]
    waits = np.where(is_known, waits + BURST_SLOPE * more_ahead, -np.inf)
    found = _percentiles(waits, started < moments, weights := is_known * np.arange(NEIGHBORS, 0, -1) ** 2)
    square = squares.mean(axis=1, where=is_known) / _GRAIN**2
    found[:, 0] -= LOW_PER_DISTANCE * np.sqrt(square)
    found[:, 2] += HIGH_PER_BURST * more_ahead.mean(axis=1, where=is_known).clip(0)
    # The rule counts as far as the neighbors are distant or, once a job has waited, still wait themselves. It lowers
    # nothing for a new job, of which it knows too little, and never the high end.
    has_waited = asked.get("waited") > np.log(2)
    unsettled = has_waited * np.average(started >= moments, axis=1, weights=weights)
    doubt, gap = 1 - (1 - unsettled**2) / (1 + square / FAR**2), _as_long_again(asked) - found.clip(0)
    found = found.clip(0) + doubt[:, None] * np.where(np.outer(has_waited, (1, 1, 0)), gap, gap.clip(0))
    found[:, 2] = np.maximum(found[:, 2], asked.get("promised"))  # no range ends before the promise
    return seconds_of(np.sort(found))


def _as_long_again(cases: Cases) -> Numbers:
    """Knowing nothing else, what has lasted for a time lasts as long again, and in four cases of five from a ninth of
    that to nine times. That holds of a job's wait, and of its queue's standstill. Each of its owner's jobs ahead adds a
    doubt of a minute."""
    lasted = np.maximum.accumulate([cases.get(name) for name in ("waited", "standstill", "own_jobs_ahead")])
    return np.asarray(np.log1p(np.expm1(lasted.T) * (1 / 9, 1, 9)))


def _nearest(asked: Cases, earlier: Cases, first: Numbers, end: Numbers) -> tuple[Numbers, Numbers]:
    """The squared distances and the places of the neighbors, the nearest first. Where too few are known, -1 and 0."""
    # One product gives the squared distance. Its last digits tell the place: the later, the nearer.
    points, own = earlier.points, asked.points
    theirs = np.vstack([-2 * points.T, np.ones(len(points)), (points**2).sum(axis=1)]) * _PLACES
    theirs[-1] -= np.arange(len(points))
    ours = np.column_stack([own, (own**2).sum(axis=1), np.ones(len(own))])
    found = np.full((len(own), NEIGHBORS), np.inf)
    for start in range(0, len(own), _BLOCK):
        block = slice(start, start + _BLOCK)
        low, high = first[block].min(), end[block].max()
        distances = ours[block] @ theirs[:, low:high]
        user, queue = (
            (getattr(asked, name)[block, None] != getattr(earlier, name)[low:high]) * np.uint8(WEIGHTS[name] ** 2)
            for name in ("user", "queue")
        )
        distances += (user + queue) * float(_PLACES * _GRAIN**2)
        for row in np.flatnonzero(end[block] - first[block] < high - low):
            distances[row, : first[start + row] - low] = distances[row, end[start + row] - low :] = np.inf
        distances.partition((count := min(NEIGHBORS, high - low)) - 1)
        found[block, :count] = distances[:, :count]
    found.sort()
    squares, places = np.divmod(np.where(np.isfinite(found), -found, _PLACES).astype(np.int64), _PLACES)
    return -squares, places


def _percentiles(waits: Numbers, has_started: Numbers, weights: Numbers) -> Numbers:
    """By Kaplan and Meier: a neighbor that still waits hands its weight on to those that waited longer."""
    order = waits.argsort(kind="stable") + np.arange(len(waits))[:, None] * NEIGHBORS
    waits, has_started, weights = (values.take(order) for values in (waits, has_started, weights))
    waiting = (1 - has_started * weights / weights[:, ::-1].cumsum(axis=1)[:, ::-1]).cumprod(axis=1)
    places = np.column_stack([(waiting > 1 - level).sum(axis=1) for level in LEVELS])
    return np.asarray(np.take_along_axis(waits, places.clip(max=NEIGHBORS - 1), 1) + (places == NEIGHBORS) * BEYOND)
