"""A file that names no cluster takes the one name that its scheduler's other files in the same load give."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.files.discovery import discover
from serfboard.ingest.files.fingerprints import SAMPLE, stat_of
from serfboard.ingest.formats import FORMATS, HEAD_BYTES, head_text, recognize
from serfboard.ingest.reader import Format

_OPENING_LINES = 12


def format_of_opening(head: bytes) -> Format | None:
    """A daily log shows its format in its first lines, in a fraction of the time that its whole head would take."""
    format = recognize(b"".join(line + b"\n" for line in head[:SAMPLE].split(b"\n", _OPENING_LINES)[:-1]))
    return format if format and format.joinable else None


def stated_cluster(format: Format, head: bytes) -> str | None:
    return format.cluster_in(head_text(head)) if format.cluster_in else None


@dataclass(frozen=True)
class Neighbors:
    paths: Sequence[Path] = ()

    def cluster_of(self, file: Path, scheduler: str) -> str | None:
        """By the nearest folder in which any file gives a name. None if they give several."""
        if not any(one.cluster_in and one.scheduler == scheduler for one in FORMATS.values()):
            return None
        names = next(filter(None, (self._names.get((scheduler, folder)) for folder in file.parents)), set())
        return min(names) if len(names) == 1 else None

    @cached_property
    def _names(self) -> dict[tuple[str, Path], set[str]]:
        """By scheduler, for each folder, those given anywhere below it."""
        names = defaultdict(set)
        for path in self.paths:
            with suppress(SourceError):  # the load itself reports it
                for file in filter(Path.is_file, discover(path).files):
                    if told := _told_by(file):
                        for folder in file.parents:
                            names[told[0], folder].add(told[1])
        return names


def _told_by(file: Path) -> tuple[str, str] | None:
    """The file's scheduler and cluster."""
    try:
        return _read_head(file, *stat_of(file))
    except (OSError, SourceError):
        return None


@lru_cache(1 << 14)
def _read_head(file: Path, *version: int) -> tuple[str, str] | None:
    with open_stream(file) as stream:
        head = stream.read(HEAD_BYTES)
    format = format_of_opening(head) or recognize(head)
    return (format.scheduler, name) if format and (name := stated_cluster(format, head)) else None
