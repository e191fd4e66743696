"""The steps of a replay ask for periods that mostly overlap, and so share what was read for a wider one."""

from collections.abc import Callable, Hashable

import polars as pl

from serfboard.periods import Period
from serfboard.store import Snapshot


def covering(snapshot: Snapshot, key: Hashable, period: Period, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """The cached frame of this key whose period holds this one, or else a new one."""
    latest: list[Period] = snapshot.cached((key, "latest period"), list)
    for wider in latest[:]:
        if (
            wider.start <= period.start
            and period.end <= wider.end
            and (frame := snapshot.peek((key, wider))) is not None
        ):
            return frame
    latest[:] = [period]
    return snapshot.cached((key, period), make)
