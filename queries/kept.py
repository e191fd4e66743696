"""Derived tables that one process leaves on disk for others: whole until the next commit, or in lasting pieces."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

from serfboard.store import Snapshot
from serfboard.store.cache import CACHE, cache_file, may_write_cache, sweep_cache, writing_cache


def fingerprint(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]


def kept_rows(snapshot: Snapshot, name: str) -> pl.DataFrame | None:
    return _read(_file(snapshot, name)) if (snapshot.folder / CACHE / name).exists() else None


def keep(snapshot: Snapshot, name: str, rows: pl.DataFrame) -> None:
    _write(snapshot, file := _file(snapshot, name), rows)
    sweep_cache(snapshot.folder, name, [file.name], at_once=True)


def in_pieces(snapshot: Snapshot, name: str, pieces: Mapping[str, Callable[[], pl.DataFrame]]) -> pl.DataFrame:
    """Each piece goes by a fingerprint of all that it is made from, and is made only if it has no file yet."""
    found = {}
    for inputs, make in pieces.items():
        file = cache_file(snapshot.folder, name, inputs)
        if (rows := _read(file)) is None:
            _write(snapshot, file, rows := make())
        found[file.name] = rows
    sweep_cache(snapshot.folder, name, found, at_once=True)
    return pl.concat(found.values())


def _read(file: Path) -> pl.DataFrame | None:
    try:
        return pl.read_parquet(file.read_bytes())
    except (OSError, pl.exceptions.PolarsError):
        return None


def _write(snapshot: Snapshot, file: Path, rows: pl.DataFrame) -> None:
    if may_write_cache(snapshot.folder):
        with suppress(OSError, pl.exceptions.ComputeError), writing_cache(file) as temporary:
            rows.write_parquet(temporary, compression="lz4")


def _file(snapshot: Snapshot, name: str) -> Path:
    def state() -> str:
        parts = [part.file for part in snapshot.manifest.parts if part.table != "books"]
        sources = [(one.id, one.cluster, one.as_of) for one in snapshot.manifest.sources.values()]
        return fingerprint(parts, sources, snapshot.settings.timezone.key, snapshot.settings.capacity, _code())

    return cache_file(snapshot.folder, name, snapshot.cached("state", state))


@cache
def _code() -> str:
    files = sorted(file for ending in ("py", "sql") for file in Path(__file__).parent.rglob(f"*.{ending}"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
