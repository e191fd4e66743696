"""Bytes as people bring them, turned into text."""

import codecs

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def clean_lines(data: bytes) -> bytes:
    """Valid UTF-8 with plain newlines, and as many of them as before, so that line numbers hold.

    A crash leaves NUL bytes, joined files leave byte-order marks, and one log can hold names in both UTF-8 and Latin-1.
    """
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").removesuffix(b"\r")
        # With no newline at all, carriage returns are the line ends, as in a spreadsheet's "Macintosh" CSV.
        data = data.replace(b"\r", b" " if b"\n" in data else b"\n")
    if data.isascii():
        return data
    data = data.replace(codecs.BOM_UTF8, b"")
    return data if _is_utf8(data) else b"\n".join(map(_as_utf8, data.split(b"\n")))


def decode_text(data: bytes) -> str:
    """The text of a whole small file."""
    if data.startswith(UTF16_MARKS):
        data = data.decode("utf-16", errors="replace").encode()
    return clean_lines(data).decode()


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _as_utf8(line: bytes) -> bytes:
    return line if _is_utf8(line) else line.decode("latin-1").encode()
