"""Knows a log by its content: it is a known source if it begins with all that was seen of that source."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from zlib_ng import zlib_ng

from serfboard.ingest.files.decompression import open_stream
from serfboard.store.manifest import Source

SAMPLE = 4096


class SourceIndex:
    """Finds sources by path and by their first bytes, at a cost that does not grow with their number."""

    def __init__(self, sources: Iterable[Source] = ()) -> None:
        self._by_path: dict[str, set[int]] = defaultdict(set)
        self._by_head: dict[str, set[int]] = defaultdict(set)
        self._head_sizes: set[int] = set()
        self._cut_sizes = {SAMPLE}
        """Of heads that may end within a line."""
        for source in sources:
            self.add(source)

    def add(self, source: Source) -> None:
        """An entry is never removed, so the caller checks what it is given."""
        for path in (source.path, *source.copies):
            self._by_path[path].add(source.id)
        self._by_head[source.head].add(source.id)
        (self._head_sizes if source.settled == source.seen else self._cut_sizes).add(min(source.seen.offset, SAMPLE))

    def at(self, path: str) -> set[int]:
        return self._by_path.get(path, set())

    def beginning(self, head: bytes) -> set[int]:
        """The sources that a text with this head may continue."""
        head = head[:SAMPLE]
        line_ends = {end.end() for end in re.finditer(b"[\r\n]", head)}
        sizes = {size for size in self._cut_sizes if size < len(head)} | (line_ends & self._head_sizes) | {len(head)}
        return {number for size in sizes for number in self._by_head.get(digest(head[:size]), ())}


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def stat_of(path: Path) -> list[int]:
    """Inode, size, and the times of modification and of change. A program can set back the first, but not both."""
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def starts_alike(source: Source, head: bytes) -> bool:
    return source.head == digest(head[: min(source.seen.offset, SAMPLE)])


def continued_source(sources: Iterable[Source], path: Path, head: bytes, grew: bool = False) -> Source | None:
    """The longest source that this file repeats or continues. With `grew`, only its ends are compared."""
    alike = [source for source in sources if starts_alike(source, head)]
    alike.sort(key=lambda source: (source.seen.offset, source.id), reverse=True)
    return next((source for source in alike if _begins_with(path, source, grew)), None)


def _begins_with(path: Path, source: Source, grew: bool) -> bool:
    edge_start = max(0, source.seen.offset - SAMPLE)
    with open_stream(path) as stream:
        if grew:
            stream.skip_to(edge_start)
        checksum = 0 if grew else stream.checksum(edge_start)
        edge = stream.read(source.seen.offset - edge_start)
    return digest(edge) == source.edge and (grew or zlib_ng.crc32(edge, checksum) == source.seen.checksum)
