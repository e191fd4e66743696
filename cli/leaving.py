"""Ending a process whose background threads may still be at work."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def leaving_cleanly() -> Iterator[None]:
    """A thread that comes back from DuckDB while Python shuts down aborts the process. So once the exit handlers
    that are registered within this block have run, the rest of the shutdown is skipped."""
    status = 1

    def leave() -> None:
        if any(thread.daemon for thread in threading.enumerate()):
            with suppress(OSError, ValueError):
                sys.stderr.flush()
                sys.stdout.flush()
            os._exit(status)

    atexit.register(leave)
    try:
        yield
        status = 0
    except SystemExit as asked:
        status = asked.code if isinstance(asked.code, int) else int(asked.code is not None)
        raise
