"""Keeps the last few answers of a kind, because one page asks for the same plan in several ways."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from serfboard.store import Snapshot

T = TypeVar("T")


def recently(snapshot: Snapshot, kind: str, key: Hashable, compute: Callable[[], T], most: int = 8) -> T:
    kept: dict[Hashable, T] = snapshot.remember(("recent", kind), dict)
    answer = kept.pop(key, None)
    kept[key] = answer = compute() if answer is None else answer
    for oldest in list(kept)[:-most]:
        kept.pop(oldest, None)
    return answer
