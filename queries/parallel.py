"""DuckDB plans a query on one core, which is much of a short query's time. So unrelated ones are asked side by side."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def meanwhile(work: Callable[[], T]) -> Iterator[Future[T]]:
    """Works in another thread, under this request's time limit."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(copy_context().run, work)


def side_by_side(*works: Callable[[], T]) -> list[T]:
    if len(works) < 2:
        return [work() for work in works]
    with meanwhile(works[0]) as first:
        others = side_by_side(*works[1:])
    return [first.result(), *others]
