"""The store as of one commit, as one viewer may see it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

import polars as pl
from cachetools import LRUCache, cached

from serfboard.access import Visibility
from serfboard.settings import Settings
from serfboard.store.manifest import Manifest

T = TypeVar("T")
_CACHE_BYTES = 256 << 20


def _size(value: object) -> int:
    return (1 << 16) + (int(value.estimated_size()) if isinstance(value, pl.DataFrame) else 0)


class _Cache:
    def __init__(self) -> None:
        self.values, self.turn = LRUCache[Hashable, Any](_CACHE_BYTES, _size), threading.Condition()
        self.get = cached(self.values, lambda key, compute: key, condition=self.turn)(lambda key, compute: compute())


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Later commits do not change it. Threads may share one."""

    folder: Path
    manifest: Manifest
    settings: Settings
    visibility: Visibility | None = None
    _cache: _Cache = field(default_factory=_Cache)

    @property
    def unmasked(self) -> "Snapshot":
        """With nothing hidden. Whoever reads this on a viewer's behalf must do the hiding."""
        return self.for_viewer(None)

    def for_viewer(self, visibility: Visibility | None) -> "Snapshot":
        return self if visibility == self.visibility else replace(self, visibility=visibility)

    @property
    def version(self) -> int:
        return self.manifest.version

    @property
    def clusters(self) -> list[str]:
        return sorted({source.cluster for source in self.manifest.sources.values()})

    def rows(self, table: str) -> int:
        return sum(part.rows for part in self.manifest.parts_of(table))

    def peek(self, key: Hashable) -> pl.DataFrame | None:
        with self._cache.turn:
            return self._cache.values.get((self.visibility, key))

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The one cache of answers. It ends with this commit, and viewers share an answer only if they see the same.
        Whoever asks for one that is being computed waits for it."""
        return cast(T, self._cache.get((self.visibility, key), compute))
