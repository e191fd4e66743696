"""Work that `serve` does again and again in a thread."""

import logging
import threading
from collections.abc import Callable

from serfboard.errors import SerfboardError

log = logging.getLogger(__name__)


def repeat(name: str, work: Callable[[], list[str]], stop: threading.Event, seconds: float) -> None:
    """Each of the work's messages is logged once, for as long as it stays the same."""
    said: list[str] = []
    while not stop.is_set():
        try:
            messages = work()
        except SerfboardError as error:
            messages = [f"{name} cannot run: {error}"]
        except Exception as error:  # nothing else would start this thread again
            messages = [f"{name} cannot run, through a fault in serfboard: {error!r}"]
        for message in messages:
            if message not in said:
                log.warning("%s", message)
        said = messages
        stop.wait(seconds)
