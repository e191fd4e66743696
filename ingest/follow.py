"""Keeps loading what is added to files and folders. It polls, so that NFS works."""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from serfboard.errors import SerfboardError
from serfboard.ingest.identity import stat_of
from serfboard.ingest.load import Summary, Target, load
from serfboard.store import Store

POLL_SECONDS = 2.0

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, store: Store, targets: Sequence[Target]) -> None:
        self.store = store
        self.targets = [target for target in targets if str(target.path) != "-" and not target.path.is_fifo()]
        self.problems: list[str] = []
        """What went wrong in the latest poll."""
        self._looked_at: dict[Path, list[int]] = {}

    def poll(self) -> Summary:
        """Loads the files that changed since the last poll."""
        stats: dict[Path, list[int]] = {}

        def changed(path: Path) -> bool:
            try:
                stats[path] = stat_of(path)
            except OSError:
                return False
            return stats[path] != self._looked_at.get(path)

        summary = load(self.store, self.targets, wanted=changed)
        done = {Path(file.path) for file in summary.files} | set(summary.skipped)
        self._looked_at = {
            path: stat for path, stat in stats.items() if path in done or stat == self._looked_at.get(path)
        }
        return summary

    def run(self, stop: threading.Event, on_load: Callable[[Summary], None] = lambda summary: None) -> None:
        while not stop.wait(POLL_SECONDS):
            try:
                summary = self.poll()
                problems = [str(error) for error in summary.errors]
                if any(file.changed for file in summary.files):
                    on_load(summary)
            except SerfboardError as error:
                problems = [str(error)]
            for problem in problems:
                if problem not in self.problems:
                    log.warning("%s", problem)
            self.problems = problems
