"""Bytes as text."""

import io
import re
from functools import lru_cache

_ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]
_BEYOND_ASCII = re.compile(rb"[\x80-\xff][\x80-\xff]*[\0-\x7f]?")
_BLOCK = 1 << 17


def decode_text(data: bytes) -> str:
    """Of a whole small file, with plain newlines."""
    return io.StringIO(data.decode() if data.isascii() else _decoded(data), newline=None).read()


def clean_lines(data: bytes) -> bytes:
    """Lines of a log as valid UTF-8, and as many as before. A crash leaves NUL bytes before the next record."""
    # Block by block, so that both searches fetch the data from memory only once.
    if any(data.find(code, at, at + _BLOCK) >= 0 for at in range(0, len(data), _BLOCK) for code in b"\0\r"):
        data = data.translate(None, b"\0\r")
    # A scheduler passes each name on as its user typed it, so a log has no one encoding.
    return data if data.isascii() else _BEYOND_ASCII.sub(lambda found: _recoded(found[0]), data)


@lru_cache(1 << 12)
def _recoded(letters: bytes) -> bytes:
    return _decoded(letters).encode()


def _decoded(data: bytes) -> str:
    from bs4 import UnicodeDammit  # 60 ms that ASCII does not need

    return UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
