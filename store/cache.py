"""Files that queries can make again. Each is named by all that it was made from, so none can be stale."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from serfboard.files import PRIVATE_FOLDER, replacing

CACHE = "cache"
KEEP_UNUSED_SECONDS = 3600


def cache_file(folder: Path, name: str, fingerprint: str) -> Path:
    return folder / CACHE / name / f"{fingerprint}.parquet"


def may_write_cache(folder: Path) -> bool:
    """Only the store's owner does, who might be unable to read or replace what root or a colleague had left."""
    return folder.stat().st_uid == os.geteuid() and os.access(folder, os.W_OK)


@contextmanager
def writing_cache(file: Path) -> Iterator[Path]:
    for folder in (file.parent.parent, file.parent):
        folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
    with replacing(file, private=True) as temporary:
        yield temporary


def mark_cache(folder: Path, name: str, mark: str) -> None:
    if may_write_cache(folder):
        with suppress(OSError):
            (folder / CACHE / name / mark).touch(0o660)


def sweep_cache(folder: Path, name: str, wanted: Collection[str], *, at_once: bool = False) -> None:
    """Deletes the other files of this name; unless `at_once`, an hour later, since a reader may be at work on them."""
    if not may_write_cache(folder):
        return
    for file in (folder / CACHE / name).glob("*.parquet"):
        mark = file.with_suffix(".unused")
        with suppress(OSError):  # another process sweeps too
            if file.name in wanted:
                mark.unlink(missing_ok=True)
            elif at_once or _is_old(mark):
                file.unlink()
                mark.unlink(missing_ok=True)
            elif not mark.exists():
                mark.touch(0o660)
    for left in filter(_is_old, (folder / CACHE / name).glob(".*.tmp")):
        left.unlink(missing_ok=True)


def _is_old(path: Path) -> bool:
    try:
        return path.stat().st_mtime < time.time() - KEEP_UNUSED_SECONDS
    except FileNotFoundError:
        return False
