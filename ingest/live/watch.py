"""What a follower remembers of its files from one poll to the next."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from heapq import nlargest
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.ingest.files.discovery import Found, discover
from serfboard.ingest.files.fingerprints import stat_of

_SETTLE_SECONDS = 0.2
_RETRY_SECONDS = 60
_BUSY_PATHS = 50
"""So many files, and so many folders, are looked at in every poll: those that changed last."""
_SURVEY_SHARE = 0.01
"""Of the time goes into looking at all the others."""
CHECKED_BYTES_PER_SECOND = 5 << 20
"""A log that grows is compared in full with what was loaded as often as this allows, and at its ends in between."""


@dataclass(frozen=True)
class _Look:
    stat: list[int]
    time: float
    checked: float
    """When the file was last compared in full."""
    only_grew: bool = False


@dataclass(frozen=True)
class _Survey:
    found: Found
    """With only the busy files."""
    folders: dict[Path, list[int] | None]
    until: float


class Watch:
    def __init__(self) -> None:
        self._surveys: dict[Path, _Survey] = {}
        self._done: dict[Path, _Look] = {}
        self._now: dict[Path, _Look] = {}
        self._failed: dict[Path, tuple[_Look, SourceError]] = {}

    def discover(self, path: Path) -> Found:
        """Only the files that need a look."""
        survey = self._surveys.get(path)
        if survey and time.monotonic() < survey.until and all(_stat(one) == was for one, was in survey.folders.items()):
            return replace(survey.found, files=list(filter(self._has_changed, survey.found.files)))
        began = time.thread_time()
        found = discover(path)
        stats = {one: _stat(one) for one in (*found.folders, *found.files)}
        folders, files = (
            nlargest(_BUSY_PATHS, paths, key=lambda one: (stats[one] or [0])[-1])
            for paths in (found.folders, found.files)
        )
        changed = list(filter(self._has_changed, found.files))
        until = time.monotonic() + (time.thread_time() - began) / _SURVEY_SHARE
        busy = replace(found, files=sorted({*files, *self._failed.keys() & found.files}))
        self._surveys[path] = _Survey(busy, {one: stats[one] for one in folders}, until)
        return replace(found, files=changed)

    def appeared(self, path: Path) -> tuple[int, int] | None:
        """Between which moments the file's new lines were written, if it was being watched."""
        before, now = self._done.get(path), self._now[path]
        if not before or before.stat[0] != now.stat[0]:  # rsync's copy takes a file's place, with lines of any age
            return None
        since, until = int(before.time), int(now.time)
        written = now.stat[2] // 10**9  # by the file server's clock, which is only believed within our own bounds
        return since, written if since <= written <= until else until

    def only_grew(self, path: Path) -> bool:
        return self._now[path].only_grew

    def fail(self, path: Path, error: SourceError) -> None:
        self._failed[path] = (self._now[path], error)

    def recent_failure(self, path: Path) -> SourceError | None:
        """An unchanged file, such as a large broken archive, is not read again at every poll."""
        if path not in self._failed:
            return None
        (then, error), now = self._failed[path], self._now[path]
        return error if then.stat == now.stat and now.time < then.time + _RETRY_SECONDS else None

    def finish(self, path: Path) -> None:
        self._done[path] = self._now[path]
        self._failed.pop(path, None)

    def _has_changed(self, path: Path) -> bool:
        try:
            # A scheduler writes a cycle line by line. A moment's wait keeps half a plan off the page.
            for _ in range(3):
                stat = stat_of(path)
                if not 0 <= time.time() - stat[2] / 1e9 < _SETTLE_SECONDS:
                    break
                time.sleep(_SETTLE_SECONDS)
        except OSError:
            return False
        before, now = self._done.get(path), time.time()
        self._now[path] = _Look(stat, now, now)
        if not before:
            return True
        check_is_due = now > before.checked + stat[1] // CHECKED_BYTES_PER_SECOND
        if before.stat == stat and not (before.only_grew and check_is_due):
            self._done[path] = replace(before, time=now)
            return False
        if before.stat[0] == stat[0] and before.stat[1] < stat[1] and not check_is_due:
            self._now[path] = _Look(stat, now, before.checked, only_grew=True)
        return True


def _stat(path: Path) -> list[int] | None:
    with suppress(OSError):
        return stat_of(path)
    return None
