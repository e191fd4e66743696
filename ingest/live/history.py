"""Reads a scheduler's past a window at a time: what is new, then what came before, and all of it again later."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from serfboard.errors import SourceError
from serfboard.ingest.files.chunks import CHUNK_BYTES
from serfboard.ingest.live.commands import History, Runner, TooMuchError
from serfboard.periods import DAY, HOUR

REACH = 400 * DAY
"""A year, and the month to compare its last one with."""
OVERLAP = 900
SWEEPS = (HOUR, DAY, 7 * DAY)
"""Records can come late, as when a database was away. So each time is asked for again this long after it first was."""
PROGRESS_NUMBERS = 3 + 2 * len(SWEEPS)
ROUND_SECONDS = 10
"""What was read by then is committed, and the listings get their turn."""
_NARROWEST, _WIDEST = 300, 7 * DAY
_SMALL_BYTES = 1 << 20
_JOBS_PER_CALL = 200


@dataclass(frozen=True)
class Cursor:
    """What the store knows of one history."""

    progress: Sequence[int] = ()
    """As `Progress.numbers`."""
    open_jobs: Sequence[str] = ()
    """Those whose records have no end, and were not in the latest answer."""


@dataclass
class Progress:
    until: int
    first: int
    """All in between has been read."""
    width: int
    """Of the next window."""
    sweeps: list[list[int]]
    """For each of SWEEPS, the start and end of what it will ask for next."""

    @classmethod
    def of(cls, numbers: Sequence[int], history: History, now: int) -> "Progress":
        until, first, width, *edges = numbers or (now, now, history.width, *[now - DAY, now] * len(SWEEPS))
        return cls(
            min(until, now), first, max(width, _NARROWEST), [edges[at : at + 2] for at in range(0, len(edges), 2)]
        )

    @property
    def numbers(self) -> tuple[int, ...]:
        return self.until, self.first, self.width, *(edge for sweep in self.sweeps for edge in sweep)

    def news(self, now: int) -> Iterator[tuple[int, int]]:
        """Here and in `past`, a window counts as read once the next is asked for."""
        start = self.until - OVERLAP
        while start < now:
            yield start, (end := min(self.until + self.width, now))
            start = self.until = end

    def past(self, now: int) -> Iterator[tuple[int, int]]:
        while self.first > now - REACH:
            yield (start := max(self.first - self.width, now - REACH)), self.first
            self.first = start
        for sweep, delay in zip(self.sweeps, SWEEPS, strict=False):
            while now >= sweep[1] + delay:
                yield sweep[0], (end := min(sweep[0] + self.width, sweep[1]))
                sweep[:] = end, sweep[1] if end < sweep[1] else now


@dataclass
class Round:
    """What one turn of asking gave. The answers stand even where a later question failed."""

    progress: Progress
    answers: list[bytes] = field(default_factory=list)
    error: SourceError | None = None
    behind: bool = False


def ask(history: History, runner: Runner, cursor: Cursor, now: int, *, past: bool) -> Round:
    done, deadline = Round(progress := Progress.of(cursor.progress, history, now)), time.monotonic() + ROUND_SECONDS
    try:
        for windows in (progress.news(now), progress.past(now) if past else ()):
            for start, end in windows:
                if done.answers and (time.monotonic() > deadline or sum(map(len, done.answers)) > CHUNK_BYTES):
                    done.behind = True
                    return done
                try:
                    done.answers.append(history.take(runner, start, end))
                except TooMuchError:
                    if progress.width <= _NARROWEST:
                        raise
                    progress.width, done.behind = max(min(progress.width, end - start) // 4, _NARROWEST), True
                    return done
                if len(done.answers[-1]) < _SMALL_BYTES and progress.width < _WIDEST and end - start >= progress.width:
                    progress.width = min(progress.width * 5 // 4, _WIDEST)
        if history.of_jobs:
            for at in range(0, len(cursor.open_jobs), _JOBS_PER_CALL):
                done.answers.append(history.of_jobs(runner, cursor.open_jobs[at : at + _JOBS_PER_CALL]))
    except SourceError as error:
        done.error = error
    return done
