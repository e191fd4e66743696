"""What a follower remembers of its files from one poll to the next."""

import time
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.ingest.files.fingerprints import stat_of

_SETTLE_SECONDS = 0.2
_RETRY_SECONDS = 60


class Watch:
    def __init__(self) -> None:
        self._done: dict[Path, tuple[list[int], int]] = {}
        self._now: dict[Path, tuple[list[int], int]] = {}
        self._failed: dict[Path, tuple[list[int], int, SourceError]] = {}

    def has_changed(self, path: Path) -> bool:
        try:
            # A scheduler writes a cycle line by line. A moment's wait keeps half a plan off the page.
            for _ in range(3):
                stat = stat_of(path)
                if not 0 <= time.time() - stat[2] / 1e9 < _SETTLE_SECONDS:
                    break
                time.sleep(_SETTLE_SECONDS)
        except OSError:
            return False
        self._now[path] = (stat, int(time.time()))
        if path in self._done and self._done[path][0] == stat:
            self.finish(path)
            return False
        return True

    def appeared(self, path: Path) -> tuple[int, int] | None:
        """Between which moments the file's new lines were written, if it was being watched."""
        if path not in self._done:
            return None
        (before, since), (stat, now) = self._done[path], self._now[path]
        if before[0] != stat[0]:  # another file took its place, as rsync's copy does, and its lines can be of any age
            return None
        written = stat[2] // 10**9  # by the file server's clock, which is only believed within our own bounds
        return since, written if since <= written <= now else now

    def only_grew(self, path: Path) -> bool:
        if path not in self._done:
            return False
        before, now = self._done[path][0], self._now[path][0]
        return before[0] == now[0] and before[1] < now[1]

    def fail(self, path: Path, error: SourceError) -> None:
        self._failed[path] = (*self._now[path], error)

    def recent_failure(self, path: Path) -> SourceError | None:
        """An unchanged file, such as a large broken archive, is not read again at every poll."""
        stat, now = self._now[path]
        before, then, error = self._failed.get(path, (None, 0, None))
        return error if before == stat and now < then + _RETRY_SECONDS else None

    def finish(self, path: Path) -> None:
        self._done[path] = self._now[path]
