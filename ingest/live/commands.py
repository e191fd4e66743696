"""What a collector is: a list of a scheduler's read-only commands, and the format that reads each one's output."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.ingest.files.chunks import LARGEST_PIECE
from serfboard.periods import DAY

TIME_LIMIT = 60.0


class TooMuchError(SourceError):
    """A smaller question may get an answer."""


@dataclass(frozen=True)
class Runner:
    """Runs programs directly, so that no shell ever reads their arguments."""

    environment: Mapping[str, str]
    while_waiting: Callable[[], None] = lambda: None
    """May raise, which ends the program."""

    def has(self, program: str) -> bool:
        return bool(shutil.which(program, path=self.environment.get("PATH")))

    def run(self, *command: str, harmless: str | None = None, too_much: str | None = None) -> bytes:
        """The program's output. A failure whose message matches `harmless` gives none."""
        shown = " ".join(command[:6])
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
            try:
                process = subprocess.Popen(
                    command,
                    env=self.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=messages,
                    start_new_session=True,
                )
            except OSError as error:
                raise SourceError(f"`{shown}` cannot be run ({error.strerror})") from None
            try:
                deadline = time.monotonic() + TIME_LIMIT
                while process.returncode is None:
                    self.while_waiting()
                    if time.monotonic() > deadline:
                        raise TooMuchError(f"`{shown}` gave no answer in {TIME_LIMIT:g} s")
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.2)
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)  # with its children, if it is a site's wrapper script
                    process.wait()
            output.seek(0)
            messages.seek(0)
            data, message = output.read(LARGEST_PIECE), messages.read(300)
        if len(data) == LARGEST_PIECE:
            raise TooMuchError(f"`{shown}` printed over {LARGEST_PIECE >> 20} MB")
        if not process.returncode:
            return data
        text = " ".join((message or data[:300]).decode(errors="replace").split())
        if harmless and re.search(harmless, text):
            return b""
        kind = TooMuchError if too_much and re.search(too_much, text) else SourceError
        raise kind(f"`{shown}` failed with status {process.returncode}: {text or 'no message'}")


@dataclass(frozen=True)
class Listing:
    name: str
    format: str
    take: Callable[[Runner], bytes]
    rest_seconds: int = 0
    """For what seldom changes: the least time between two takings."""


@dataclass(frozen=True)
class History:
    """What a scheduler can tell of any time that has passed."""

    name: str
    format: str
    take: Callable[[Runner, int, int], bytes]
    """From a start to an end."""
    rest_polls: int
    width: int = DAY
    """Of the first window."""
    of_jobs: Callable[[Runner, Sequence[str]], bytes] | None = None


def output_of(*command: str, harmless: str | None = None) -> Callable[[Runner], bytes]:
    return lambda runner: runner.run(*command, harmless=harmless)


def if_available(take: Callable[[Runner], bytes]) -> Callable[[Runner], bytes]:
    """For what only explains the other listings, and which a site may not have, or not allow."""

    def tried(runner: Runner) -> bytes:
        with suppress(SourceError):
            return take(runner)
        return b""

    return tried


@dataclass(frozen=True)
class Collector:
    name: str
    program: str
    """If this is on the PATH, the others should be."""
    listings: tuple[Listing, ...]
    cure: str
    environment: Mapping[str, str] = field(default_factory=dict)
    environment_at: Callable[[Path], dict[str, str] | None] = lambda folder: None
    """For a folder that is this scheduler's own: the variables that point its commands at it."""
    sources_here: Callable[[], list[dict[str, str]]] = list
    """The `[[source]]` settings for the scheduler that this machine's environment shows, if any."""
    cluster_here: Callable[[], str | None] = lambda: None
    """The name that this machine's scheduler gives its cluster, and so the one that its records state."""
    histories: tuple[History, ...] = ()
    preferences: str = ""
    """A pattern for the variables by which a user narrows or reshapes what the commands print. None is passed on."""
