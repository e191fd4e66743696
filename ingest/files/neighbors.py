"""A file that names no cluster takes the one name that its scheduler's other files in the same load give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.files.discovery import discover
from serfboard.ingest.files.fingerprints import stat_of
from serfboard.ingest.formats import FORMATS, HEAD_BYTES, head_text, recognize
from serfboard.ingest.reader import Format


def stated_cluster(format: Format, head: bytes) -> str | None:
    return format.cluster_in(head_text(head)) if format.cluster_in else None


@dataclass(frozen=True)
class Neighbors:
    paths: Sequence[Path]

    def cluster_of(self, file: Path) -> str | None:
        """By the nearest folder in which any file gives a name. None if they give several."""
        scheduler, own = _told_by(file)
        if own or not any(one.cluster_in and one.scheduler == scheduler for one in FORMATS.values()):
            return own
        named = [(other, name) for other, (of, name) in self._told.items() if name and of == scheduler]
        for folder in file.parents:
            if names := {name for other, name in named if other.is_relative_to(folder)}:
                return names.pop() if len(names) == 1 else None
        return None

    @cached_property
    def _told(self) -> dict[Path, tuple[str | None, str | None]]:
        told: dict[Path, tuple[str | None, str | None]] = {}
        for path in self.paths:
            try:
                told |= {file: _told_by(file) for file in discover(path).files}
            except SourceError:
                continue  # the load itself reports it
        return told


def _told_by(file: Path) -> tuple[str | None, str | None]:
    """The file's scheduler and cluster."""
    try:
        return _read_head(file, *stat_of(file)) if file.is_file() else (None, None)
    except (OSError, SourceError):
        return None, None


@lru_cache(1 << 14)
def _read_head(file: Path, *version: int) -> tuple[str | None, str | None]:
    with open_stream(file) as stream:
        head = stream.read(HEAD_BYTES)
    format = recognize(head)
    return (format.scheduler, stated_cluster(format, head)) if format else (None, None)
