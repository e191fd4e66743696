"""Tells whether a part is still what was written."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from zlib_ng import zlib_ng

from serfboard.errors import StoreError
from serfboard.store.manifest import PARTS, Part


@dataclass(frozen=True)
class Damage:
    path: Path
    part: Part | None = None
    """None for an archive."""

    def __str__(self) -> str:
        return (
            f"{self.path} {'is damaged: it has changed since it was written' if self.path.exists() else 'is missing'}"
        )

    @property
    def is_in_books(self) -> bool:
        return self.part is not None and self.part.table == "books"

    @property
    def cure(self) -> str:
        if self.part is None:
            return "Copy that file from a backup. If there is none, run `serfboard repair --without-archives`"
        if self.is_in_books:
            return "No log can rebuild the books: copy that file from a backup, or restore the whole backup"
        return "Run `serfboard repair`, or copy that file from a backup"


def checksum_of(path: Path) -> int:
    return zlib_ng.crc32(path.read_bytes())


def content_of(path: Path) -> bytes:
    """Empty if the file is gone or the disk cannot read it, which no checksum then matches."""
    try:
        return path.read_bytes()
    except PermissionError as error:
        raise StoreError(f"{path}: cannot be read ({error.strerror}); check its owner and permissions") from None
    except OSError:
        return b""


def damaged_parts(folder: Path, parts: Iterable[Part]) -> list[Damage]:
    """Those of format 1 have no number and no checksum, and are only looked for."""
    found = []
    for part in parts:
        content = content_of(path := folder / PARTS / part.file)
        if not content or (part.number and zlib_ng.crc32(content) != part.checksum):
            found.append(Damage(path, part))
    return found


def refuse_damage(found: Iterable[Damage]) -> None:
    if faults := [f"{damage}. {damage.cure}" for damage in found]:
        raise StoreError("\n".join(faults))
