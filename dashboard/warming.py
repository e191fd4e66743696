"""Keeps the pages of a large store quick while it is written to.

After a commit, much has to be derived again. So pages go on showing the commit before, while the latest is prepared.
"""

import logging
import threading
import time
from collections.abc import Callable

from serfboard.errors import SerfboardError
from serfboard.store import Snapshot, Store

LARGE_ROWS = 500_000
REST = 2
"""How many times as long as a preparation took there is none, so that a busy store leaves the processor to pages."""

log = logging.getLogger(__name__)


class Warming:
    def __init__(self, store: Store, prepare: Callable[[Snapshot], None]) -> None:
        self._store, self._prepare = store, prepare
        self._shown: Snapshot | None = None
        self._prepared: Snapshot | None = None
        self._not_before = 0.0
        self._busy = threading.Lock()

    @property
    def is_behind(self) -> bool:
        """Whether the latest commit is still to be prepared."""
        latest = self._store.snapshot()
        return _is_large(latest) and self._prepared is not latest

    def snapshot(self) -> Snapshot:
        latest, shown = self._store.snapshot(), self._shown
        # What someone entered in the books must show at once, and the parts of an old commit do not stay forever.
        if shown is None or not _is_large(latest) or _books(shown) != _books(latest) or not shown.is_within(latest):
            self._shown = shown = latest
        if self.is_behind and time.monotonic() >= self._not_before and self._busy.acquire(blocking=False):
            threading.Thread(target=self._warm, args=(latest,), name="warming", daemon=False).start()
        return shown

    def _warm(self, snapshot: Snapshot) -> None:
        began = time.monotonic()
        try:
            snapshot.renew_threads()  # DuckDB starts here, and so its readers of files keep this thread's priority
            # A thread cannot take its priority back, so the work gets one of its own.
            worker = threading.Thread(target=self._work, args=(snapshot,), name="preparing", daemon=False)
            worker.start()
            worker.join()
            snapshot.renew_threads()
        finally:
            if self._shown is None or self._shown.version <= snapshot.version:
                self._shown, before = snapshot, self._shown
                if before and before is not snapshot:
                    before.retire()
            self._prepared = snapshot
            self._not_before = time.monotonic() + REST * (time.monotonic() - began)
            self._busy.release()

    def _work(self, snapshot: Snapshot) -> None:
        try:
            self._prepare(snapshot)
        except SerfboardError:
            pass  # the pages will say it
        except Exception:
            log.exception("cannot prepare the pages")


def _is_large(snapshot: Snapshot) -> bool:
    return sum(part.rows for part in snapshot.manifest.parts) >= LARGE_ROWS


def _books(snapshot: Snapshot) -> int:
    return snapshot.rows("books")
