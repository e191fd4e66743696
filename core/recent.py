"""Keeps the last few values of a kind."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

V = TypeVar("V")


class Recent(Generic[V]):
    """Threads may share one. With a `size`, the sizes add up to `most`, and a value that is too large is not kept."""

    def __init__(self, most: int, size: Callable[[V], int] | None = None) -> None:
        self._values: LRUCache[Hashable, V] = LRUCache(most, size)
        self._turn = threading.Condition()
        keeping = cached(self._values, key=lambda key, compute: key, condition=self._turn)
        self._get: Callable[[Hashable, Callable[[], V]], V] = keeping(lambda key, compute: compute())

    def get(self, key: Hashable, compute: Callable[[], V]) -> V:
        """Whoever asks for a value that is being computed waits for it."""
        return self._get(key, compute)

    def peek(self, key: Hashable) -> V | None:
        with self._turn:
            return self._values.get(key)

    def put(self, key: Hashable, value: V) -> None:
        with self._turn:
            self._values[key] = value

    def pop(self, key: Hashable) -> V | None:
        with self._turn:
            return self._values.pop(key, None)
