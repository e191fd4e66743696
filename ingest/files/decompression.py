"""Opens a file as a stream of text bytes, through compression."""

import bz2
import codecs
import lzma
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import zstandard
from zlib_ng import gzip_ng, zlib_ng

from serfboard.errors import SourceError

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": lambda file: gzip_ng.GzipNGFile(fileobj=file),  # type: ignore[no-untyped-call]
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
    # As Windows PowerShell saves a command's output.
    **dict.fromkeys(
        (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), lambda file: codecs.EncodedFile(file, "utf-8", "utf-16", "replace")
    ),
}
_BLOCK = 1 << 20
MOST_PACKING, CHECKED_FROM = 20_000, 256 << 20
"""How many times its size a file may unpack to, once it has given so many bytes. xz packs no log past 7,000."""


class Stream:
    def __init__(self, name: str, file: IO[bytes], unpacked: IO[bytes], origin: int = 0) -> None:
        """With an `origin`, the file lacks that many bytes of the stream's beginning."""
        self._origin = origin
        self.name = name
        self._file = file
        self._unpacked = unpacked
        self._taken = 0
        self._buffer = b""

    @property
    def position_on_disk(self) -> int:
        return self._file.tell()

    @property
    def is_plain(self) -> bool:
        return self._unpacked is self._file

    def read(self, size: int) -> bytes:
        """Fewer bytes than `size` only at the end."""
        data = self._buffer
        while len(data) < size and (more := self._take(size - len(data))):
            data += more
        self._buffer = data[size:]
        return data[:size]

    def read_to_line_end(self, size: int) -> bytes:
        """As `read`, but on to a line's end where that is cheap, since cutting off half a line costs a copy."""
        if self.is_plain:
            self.unread(b"")
            start = self._file.tell()
            self._file.seek(start + size)
            size += len(self._file.readline(_BLOCK))
            self._file.seek(start)
        return self.read(size)

    def peek(self, distance: int, size: int) -> bytes:
        """The bytes that lie so far ahead. Empty unless that is cheap."""
        if not self.is_plain:
            return b""
        self.unread(b"")
        start = self._file.tell()
        self._file.seek(start + distance)
        data = self._file.read(size)
        self._file.seek(start)
        return data

    def unread(self, data: bytes) -> None:
        if self.is_plain:  # so that the next read needs no second copy
            self._file.seek(-len(data) - len(self._buffer), os.SEEK_CUR)
            self._buffer = b""
        else:
            self._buffer = data + self._buffer

    def checksum(self, size: int) -> int:
        """Passes over the next bytes, and gives their CRC-32."""
        value = 0
        while size > 0 and (data := self.read(min(size, _BLOCK))):
            value = zlib_ng.crc32(data, value)
            size -= len(data)
        return value

    def skip_to(self, offset: int) -> None:
        """From the start of the stream."""
        if self.is_plain:
            self._file.seek(offset - self._origin)
            self._buffer = b""
        else:
            self.checksum(offset)

    def _take(self, size: int) -> bytes:
        try:
            data = self._unpacked.read(size)
        except (OSError, EOFError, lzma.LZMAError, zlib_ng.error, zstandard.ZstdError) as error:  # type: ignore[misc]
            raise SourceError(
                f"{self.name}: cannot be read to its end ({error}); load it again when it is whole"
            ) from None
        self._taken += len(data)
        if self._unpacked is not self._file and self._taken > max(CHECKED_FROM, MOST_PACKING * self._file.tell()):
            raise SourceError(
                f"{self.name}: unpacks to over {MOST_PACKING:,} times its size; if it is a log, unpack it first"
            )
        return data


@contextmanager
def open_stream(path: Path) -> Iterator[Stream]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            magic = file.peek(6)
        except OSError as error:
            raise SourceError(f"{path}: cannot be read ({error.strerror}); check the path and permissions") from None
        unpack = next((unpack for mark, unpack in _UNPACKERS.items() if magic.startswith(mark)), None)
        yield Stream(str(path), file, stack.enter_context(unpack(file)) if unpack else file)
