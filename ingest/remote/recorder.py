"""Reports a scheduler's events from Python."""

import atexit
import json
import logging
import math
import os
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self
from weakref import WeakSet

from serfboard.errors import SourceError, UsageError, unknown_name
from serfboard.ingest.loading.appending import GapError
from serfboard.ingest.options import DEFAULT_CLUSTER, Options
from serfboard.ingest.readers.events import COMPLETION_KEYS
from serfboard.ingest.remote.client import Remote
from serfboard.ingest.remote.receive import receive
from serfboard.settings import load_settings
from serfboard.store import Store

_PIECE_BYTES = 8 << 20
_LINGER_SECONDS = 5
_COMPLETION = b'{"event": "job_completed"'

log = logging.getLogger(__name__)


class Recorder:
    """Collects events, and commits them at each `new_interval`, on `flush`, and when its `with` block or Python ends.

    The target is a store's folder, by default the usual store, or the address of a dashboard with its `token`.
    If a commit fails the error is raised, and the events are kept for the next. Threads may share a recorder.
    """

    def __init__(self, target: str | Path | None = None, cluster: str = DEFAULT_CLUSTER, *, token: str = "") -> None:
        self._sink: Remote | Store
        if isinstance(target, str) and "://" in target:
            self._sink = Remote(target, token)
        else:
            self._sink = Store(load_settings(store=Path(target) if target else None))
        self._options = Options(cluster=cluster, format="events")
        self._begin()
        _RECORDERS.add(self)
        atexit.register(self.flush)

    def new_interval(self, time: float | None = None) -> None:
        """Begins a cycle, by default now."""
        with self._lock:
            complete = len(self._waiting)
            self._add("new_interval", time=_now() if time is None else time)
            self._send(complete)

    def record_entry(
        self,
        job_id: int,
        ja_taskid: int,
        state: str,
        start_time: float,
        end_time: float,
        level_char: str,
        object_name: str,
        name: str,
        utilization: float,
    ) -> None:
        """As Grid Engine's `serf_record_entry`. `end_time` may be a duration."""
        self._add(
            "record_entry",
            job_id=job_id,
            ja_taskid=ja_taskid,
            state=state,
            start_time=start_time,
            end_time=end_time,
            level_char=level_char,
            object_name=object_name,
            name=name,
            utilization=utilization,
        )

    def job_completed(
        self,
        job_id: int | str,
        user: str | None = None,
        queue: str | None = None,
        submitted: float | None = None,
        started: float | None = None,
        ended: float | None = None,
        cores: int = 1,
        hosts: Sequence[str] | Mapping[str, int] = (),
        exit_code: int | None = None,
        **more: str | float | None,
    ) -> None:
        """`hosts` may give the cores on each. `ended` is by default now. `more` takes the event's other keys."""
        for key in more.keys() - set(COMPLETION_KEYS):
            raise UsageError(unknown_name("key of job_completed", key, COMPLETION_KEYS))
        self._add(
            "job_completed",
            job_id=job_id,
            user=user,
            queue=queue,
            submitted=submitted,
            started=started,
            ended=_now() if ended is None else ended,
            cores=cores,
            hosts=hosts,
            exit_code=exit_code,
            **more,
        )
        with self._lock:  # where there are no cycles, nothing else would commit it
            if b'"record_entry"' not in self._waiting and time.monotonic() > self._sent + _LINGER_SECONDS:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            self._send(len(self._waiting))

    def close(self) -> None:
        atexit.unregister(self.flush)
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _add(self, event: str, **values: object) -> None:
        line = json.dumps({"event": event} | {key: value for key, value in values.items() if value is not None})
        with self._lock:
            self._waiting += f"{line}\n".encode()

    def _begin_stream(self) -> None:
        self._stream, self._offset, self._rejected = f"recorder {secrets.token_hex(6)}", 0, 0

    def _begin(self) -> None:
        """Also in a forked process, which leaves to its parent what that has collected."""
        self._waiting, self._lock, self._sent = bytearray(), threading.RLock(), -math.inf
        self._begin_stream()

    def _send(self, size: int) -> None:
        """A piece that is refused goes again line by line, so that one job does not hold up all others for good."""
        refusal = None
        while size:
            piece = bytes(self._waiting[: min(size, _PIECE_BYTES)])
            if refusal and (at := piece.find(_COMPLETION)) >= 0:
                piece = piece[: at or piece.find(b"\n") + 1 or None]
            try:
                self._commit(piece)
            except GapError:  # the store was restored from a backup, or told to forget us
                self._begin_stream()
                continue
            except SourceError as error:
                is_one_job = piece.startswith(_COMPLETION) and piece.count(b"\n") == 1
                if refusal and not is_one_job:
                    raise
                refusal = error
                if not is_one_job:
                    continue
            del self._waiting[: len(piece)]
            size -= len(piece)
        if refusal:
            raise refusal

    def _commit(self, piece: bytes) -> None:
        if isinstance(self._sink, Remote):
            rejected = self._sink.send(piece, self._options, self._stream, self._offset)["rejected"]
        else:
            rejected = receive(self._sink, piece, self._options, self._stream, self._offset).counts.rejected
        if rejected > self._rejected:
            log.warning("serfboard rejected an event of %s; `serfboard export rejects` says why", self._stream)
        self._offset, self._rejected, self._sent = self._offset + len(piece), rejected, time.monotonic()


_RECORDERS: WeakSet[Recorder] = WeakSet()


def _after_fork() -> None:
    for recorder in _RECORDERS:
        recorder._begin()


os.register_at_fork(after_in_child=_after_fork)


def _now() -> int:
    return int(time.time())
