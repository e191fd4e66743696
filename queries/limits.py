"""A time limit on the queries of one request."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import duckdb
import polars as pl

from serfboard.errors import LimitError


class _Allowance:
    def __init__(self, seconds: float) -> None:
        self.seconds = self.left = seconds

    def refusal(self) -> LimitError:
        return LimitError(
            f"this takes over {self.seconds:g} seconds, the limit for one request; choose a shorter period or fewer "
            "keys, use `serfboard export`, or raise query_timeout under [server]"
        )


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """The queries in this block may take so long together."""
    token = _allowance.set(_Allowance(seconds))
    try:
        yield
    finally:
        _allowance.reset(token)


@contextmanager
def counted_time() -> Iterator[None]:
    """For a step that computes more than it queries. It is not interrupted, but the next query is refused."""
    began, left = time.monotonic(), allowance.left if (allowance := _allowance.get()) else 0
    yield
    if allowance:
        allowance.left = left - (time.monotonic() - began)


@contextmanager
def within_limit(cursor: duckdb.DuckDBPyConnection) -> Iterator[None]:
    if (allowance := _allowance.get()) is None:
        yield
        return
    if allowance.left <= 0:
        raise allowance.refusal()
    began, done = time.monotonic(), threading.Event()

    def watch(wait: float) -> None:
        # An interrupt that comes while the query is still being planned is lost, so it is repeated.
        while not done.wait(wait):
            cursor.interrupt()
            wait = 0.05

    watcher = threading.Thread(target=watch, args=(allowance.left,), daemon=True)
    watcher.start()
    try:
        yield
    except (duckdb.Error, pl.exceptions.ComputeError):
        if time.monotonic() - began < allowance.left:
            raise
        raise allowance.refusal() from None
    finally:
        done.set()
        watcher.join()
        allowance.left -= time.monotonic() - began
