"""Lets only so many costly requests work at once, so that nobody's take all the threads or all the memory."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from serfboard.errors import SerfboardError

PLACES, PLACES_EACH = 64, 32
"""How many requests may work or wait in one line: in all, and of one person."""


class BusyError(SerfboardError):
    """Trying again later will do."""


class RequestQueue:
    """One person never gets all the turns, so another's request need not wait for theirs."""

    def __init__(self, turns: int, turns_each: int, patience: float) -> None:
        self._turns, self._turns_each, self._patience = turns, turns_each, patience
        self._present: Counter[str] = Counter()
        self._working: Counter[str] = Counter()
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, person: str) -> Iterator[None]:
        def free() -> bool:
            return self._working.total() < self._turns and self._working[person] < self._turns_each

        with self._changed:
            if self._present[person] >= PLACES_EACH:
                raise BusyError(f"you have {PLACES_EACH} requests under way, which is the limit; wait for them to end")
            if self._present.total() >= PLACES:
                raise BusyError("the server is busy; try again in a moment")
            self._present[person] += 1
            if not self._changed.wait_for(free, self._patience):
                self._present -= Counter([person])
                raise BusyError("the server is busy; try again in a moment")
            self._working[person] += 1
        try:
            yield
        finally:
            with self._changed:
                self._present -= Counter([person])
                self._working -= Counter([person])
                self._changed.notify_all()
