"""The waits of the earlier jobs that were most like a job, as a range and a median."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from serfboard.queries.forecast.features import Numbers, log_minutes, seconds_of

WINDOW, NEIGHBORS, FEWEST = 5000, 45, 10
"""Of so many latest starts, so many nearest ones count, the nearer the more. With under FEWEST there is no forecast."""
LEVELS = (0.08, 0.5, 0.92)
"""A little wider than the 10th and 90th percentiles that they stand for, since neighbors are no random sample."""
WEIGHTS = {
    "cores": 0.5, "limit": 0.5, "gpus": 2, "user": 1, "queue": 2,
    "fits": 2, "room": 1, "oldest_no_larger": 1, "jobs_ahead": 0.5, "since_a_start": 0.25,
    "own_jobs_ahead": 0.5, "own_cores_ahead": 0.5, "own_oldest": 0.25, "own_starts": 0.5,
    "is_promised": 2, "promised": 1,
}  # fmt: skip
SLOPES = {"own_jobs_ahead": 0.25, "oldest_no_larger": 0.15, "own_last_wait": 0.15}
"""A neighbor's wait is corrected by so much for each difference in these, which carries a trend beyond the history."""
PROMISE_SLOPE = 0.5
"""The same for the promised wait of a job that has one. A neighbor that had none counts as promised its true wait."""
HIGH_PER_BURST, LOW_PER_DISTANCE = 0.5, 0.1
"""The range widens where history has little like the job: upward as far as more of its owner's jobs are ahead of it
than were of its neighbors, and downward with their distance."""
_GRAIN, _PLACES, _BLOCK = 16, 1 << 24, 32


@dataclass(frozen=True)
class Cases:
    """Jobs, each at a moment."""

    features: Mapping[str, Numbers]
    user: Numbers
    queue: Numbers

    def __getitem__(self, rows: Numbers | slice) -> "Cases":
        return Cases({name: values[rows] for name, values in self.features.items()}, self.user[rows], self.queue[rows])

    @property
    def points(self) -> Numbers:
        """In whole numbers, so that distances are exact, and the same in any batch and on any processor."""
        weighted = [values * WEIGHTS[name] for name, values in self.features.items() if name in WEIGHTS]
        return np.asarray(np.rint(np.column_stack(weighted) * _GRAIN))

    @property
    def trend(self) -> Numbers:
        slopes = [self.features[name] * slope for name, slope in SLOPES.items() if name in self.features]
        return np.asarray(sum(slopes, np.zeros(len(self.user))))

    @property
    def promised(self) -> Numbers:
        """NaN without a promise."""
        return np.where(self.features.get("is_promised", 0 * self.user), self.features.get("promised", 0), np.nan)


def likely_waits(asked: Cases, earlier: Cases, waits: Numbers, known: Numbers) -> Numbers:
    """Low, median and high seconds, or NaN. The `earlier` cases are in the order in which their `waits` ended, and each
    asked one may use only the first so many as are `known` to it."""
    found, points, logs = np.full((len(known), 3), np.nan), earlier.points, log_minutes(waits) - earlier.trend
    # One product gives the squared distance. Its last digits tell the place: the later, the nearer.
    theirs = np.column_stack([-2 * points, np.ones(len(points)), (points**2).sum(axis=1)]).T * _PLACES
    theirs[-1] -= np.arange(len(points))
    ours = np.column_stack([own := asked.points, (own**2).sum(axis=1), np.ones(len(known))])
    ahead, were_ahead = (cases.features.get("own_jobs_ahead", 0.0 * cases.user) for cases in (asked, earlier))
    promised, were_promised = asked.promised, np.where(np.isnan(earlier.promised), log_minutes(waits), earlier.promised)
    answerable = np.flatnonzero(known >= FEWEST)
    for first in range(0, len(answerable), _BLOCK):
        block = answerable[first : first + _BLOCK]
        low, high = max(known[block].min() - WINDOW, 0), known[block].max()
        distances = ours[block] @ theirs[:, low:high]
        for name in ("user", "queue"):
            differs = getattr(asked, name)[block, None] != getattr(earlier, name)[low:high]
            np.add(distances, _PLACES * (WEIGHTS[name] * _GRAIN) ** 2, out=distances, where=differs)
        for row, count in zip(distances, known[block].tolist(), strict=True):
            row[: max(count - WINDOW - low, 0)] = row[count - low :] = np.inf
        distances.partition(min(NEIGHBORS, high - low) - 1)
        nearest = np.sort(distances[:, :NEIGHBORS])
        is_known = np.isfinite(nearest)
        squares, places = np.divmod(np.where(is_known, -nearest, 0).astype(np.int64), _PLACES)
        later = PROMISE_SLOPE * np.nan_to_num(promised[block, None] - were_promised[places])
        found[block] = _quantiles(logs[places] + later, is_known * (NEIGHBORS - np.arange(nearest.shape[1])))
        found[block, 0] -= LOW_PER_DISTANCE * np.sqrt(np.mean(-squares, axis=1, where=is_known)) / _GRAIN
        found[block, 2] += HIGH_PER_BURST * (ahead[block] - were_ahead[places].mean(axis=1, where=is_known)).clip(0)
    found += asked.trend[:, None]
    found[:, 2] = np.maximum(found[:, 2], np.nan_to_num(promised))  # no range ends before the promise
    return seconds_of(found)


def _quantiles(values: Numbers, weights: Numbers) -> Numbers:
    order = values.argsort()
    reached = np.take_along_axis(weights, order, 1).cumsum(axis=1)
    places = np.column_stack([(reached < level * reached[:, -1:]).sum(axis=1) for level in LEVELS])
    return np.take_along_axis(values, np.take_along_axis(order, places, 1), 1)
