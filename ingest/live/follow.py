"""Keeps taking in what is added to files and folders, and what collectors find. It polls, so that NFS works."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from serfboard.errors import SerfboardError
from serfboard.ingest.live.collect import Collection
from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading.targets import Summary, Target, load
from serfboard.store import Store

POLL_SECONDS = 0.5
_RETRY_SECONDS = 3

log = logging.getLogger(__name__)

Poll = Callable[[], Summary]


class Follower:
    """Runs each poll in a thread of its own, so that a command that hangs does not hold up the logs."""

    def __init__(self, on_load: Callable[[Summary], None] = lambda summary: None) -> None:
        self._on_load = on_load
        self._problems: dict[int, list[str]] = {}
        self._threads: list[threading.Thread] = []
        self.stopping = threading.Event()

    @property
    def problems(self) -> list[str]:
        """What went wrong in the latest polls."""
        return [problem for problems in list(self._problems.values()) for problem in problems]

    def add(self, poll: Poll, seconds: float = POLL_SECONDS) -> None:
        self.run(partial(self._repeat, len(self._threads), poll, seconds))

    def run(self, work: Callable[[], None]) -> None:
        """The work must end soon after `stopping` is set."""
        self._threads.append(thread := threading.Thread(target=work))
        thread.start()

    def follow(self, store: Store, targets: Sequence[Target], collections: Sequence[Collection] = ()) -> None:
        if lasting := lasting_targets(targets):
            self.add(partial(load, store, lasting, self.end_if_stopping, Watch()))
        for collection in collections:
            self.add(partial(collection.into_store, store, self.end_if_stopping), collection.every)

    def end_if_stopping(self, *progress: object) -> None:
        """For a long poll to call now and then. What it had not committed is read again at the next start."""
        if self.stopping.is_set():
            raise SystemExit

    def close(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, number: int, poll: Poll, seconds: float) -> None:
        while not self.stopping.is_set():
            began, rest = time.monotonic(), seconds / 2
            try:
                summary = poll()
                problems = [str(error) for error in summary.errors]
                if any(file.changed for file in summary.files):
                    self._on_load(summary)
            except SerfboardError as error:
                problems, rest = [str(error)], _RETRY_SECONDS
            except Exception as error:  # a follower that runs for months must outlive a fault of ours
                problems = [f"a fault in serfboard: {error!r}"]
                if problems != self._problems.get(number):
                    log.exception("this is a fault in serfboard; please report it")
            for problem in set(problems) - set(self._problems.get(number, ())):
                log.warning("%s", problem)
            self._problems[number] = problems
            self.stopping.wait(max(rest, seconds - (time.monotonic() - began)))


def lasting_targets(targets: Sequence[Target]) -> list[Target]:
    """Those that can be read again, unlike a pipe."""
    return [target for target in targets if not target.is_stream]
