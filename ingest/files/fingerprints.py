"""Knows a log by its content: it is a known source if it begins with all that was seen of that source."""

import hashlib
import zlib
from collections.abc import Iterable
from pathlib import Path

from serfboard.ingest.files.decompression import open_stream
from serfboard.store.manifest import Source

SAMPLE = 4096


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def stat_of(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def continued_source(sources: Iterable[Source], path: Path, head: bytes, grew: bool = False) -> Source | None:
    """The longest source that this file repeats or continues. `grew` says that it was only added to."""
    alike = [source for source in sources if source.head == digest(head[: min(source.seen.offset, SAMPLE)])]
    alike.sort(key=lambda source: source.seen.offset, reverse=True)
    return next((source for source in alike if _begins_with(path, source, grew)), None)


def _begins_with(path: Path, source: Source, grew: bool) -> bool:
    inode, size, _ = stat_of(path)
    edge_start = max(0, source.seen.offset - SAMPLE)
    with open_stream(path) as stream:
        # A log that grew in place is not read again from its start; a file from anywhere else is.
        grew = grew or (bool(source.stat) and source.stat[0] == inode and size > source.stat[1])
        if grew:
            stream.skip_to(edge_start)
        checksum = 0 if grew else stream.checksum(edge_start)
        edge = stream.read(source.seen.offset - edge_start)
    return digest(edge) == source.edge and (grew or zlib.crc32(edge, checksum) == source.seen.checksum)
