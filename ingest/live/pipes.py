"""Follows a pipe: what comes is committed as it comes, and not only when the pipe closes."""

import secrets
import select
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import IO

from serfboard.ingest.formats import HEAD_BYTES, UnknownFormatError, format_of
from serfboard.ingest.loading.targets import Target
from serfboard.ingest.loading.writing import Loaded
from serfboard.ingest.options import Options
from serfboard.ingest.reader import Format
from serfboard.ingest.remote.receive import receive
from serfboard.store import Store

_PIECE_BYTES = 8 << 20
_PIECE_SECONDS = 1.0


def load_as_it_comes(store: Store, target: Target) -> Loaded:
    """What was taken from a pipe cannot be read again, so it is loaded in a thread, where no signal ends its commit."""
    file, stopping = sys.stdin.fileno() if str(target.path) == "-" else target.path, threading.Event()
    with open(file, "rb", buffering=0) as pipe, ThreadPoolExecutor(1) as pool:  # noqa: PTH123  (a descriptor is no path)
        try:
            return pool.submit(_load, store, pipe, target.options, stopping).result()
        finally:
            stopping.set()


def _load(store: Store, pipe: IO[bytes], given: Options, stopping: threading.Event) -> Loaded:
    total, name, offset, waiting = Loaded("-"), f"pipe {secrets.token_hex(6)}", 0, b""
    format: Format | None = None
    is_open = True
    while is_open and not stopping.is_set():
        since = int(time.time())
        piece, is_open = _next_piece(pipe)
        waiting += piece
        with suppress(UnknownFormatError):  # `receive` says so, once no more can be waited for
            format = format or format_of(name, waiting, given.format)
        # A listing is only whole at the end, and the first bytes of a log may not yet tell its format.
        can_wait = format.settled is None if format else len(waiting) < HEAD_BYTES
        if not waiting or (is_open and can_wait):
            continue
        options = replace(given, format=format.name if format else None, appeared=(since, int(time.time())))
        loaded = receive(store, waiting, options, name, offset)
        loaded.new_runs += total.new_runs
        loaded.known_runs += total.known_runs
        total, offset, waiting = loaded, offset + len(waiting), b""
    return total


def _next_piece(pipe: IO[bytes]) -> tuple[bytes, bool]:
    """What comes within a moment, and whether more may."""
    piece, deadline = bytearray(), time.monotonic() + _PIECE_SECONDS
    while len(piece) < _PIECE_BYTES and select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]:
        if not (data := pipe.read(1 << 20)):
            return bytes(piece), False
        piece += data
        if time.monotonic() > deadline:
            break
    return bytes(piece), True
