"""Keeps the last few answers of a kind, because a page, and the steps of a replay, ask for much the same."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import polars as pl

from serfboard.periods import Period
from serfboard.recent import Recent
from serfboard.store import Snapshot

T = TypeVar("T")
_LARGEST_BYTES = 64 << 20


def recently(snapshot: Snapshot, kind: str, key: Hashable, compute: Callable[[], T], most: int = 8) -> T:
    kept: Recent[T] = snapshot.cached(("recent", kind), lambda: Recent(most))
    return kept.get(key, compute)


def covering(
    snapshot: Snapshot, kind: str, key: Hashable, period: Period, make: Callable[[], pl.DataFrame]
) -> pl.DataFrame:
    """What was last made for this key, if its period holds this one."""
    kept: list[tuple[Period, pl.DataFrame]] = recently(snapshot, kind, key, list, most=3)
    for wider, frame in kept[:]:
        if wider.start <= period.start and period.end <= wider.end:
            return frame
    frame = make()
    kept[:] = [(period, frame)] if frame.estimated_size() <= _LARGEST_BYTES else []
    return frame
