"""Tells whether a part is still what was written."""

from pathlib import Path

from zlib_ng import zlib_ng


def checksum_of(path: Path) -> int:
    return zlib_ng.crc32(path.read_bytes())
