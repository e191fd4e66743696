"""Bytes as people bring them, turned into text."""

import codecs
import re

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
NO_BREAK_SPACES = ("\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}")
_BLOCK = 1 << 17
# Colors, what a shell switches on around a prompt, and the title that it gives its window.
_TERMINAL_CODE = re.compile(rb"\x1b(?:\[[0-9;?]{0,40}[mKJHhl]|\(B|\][0-2];[^\x07\n]{0,200}\x07)")
# Where Latin-1 has control codes, Windows has the euro sign, dashes and quotes.
_WINDOWS = {code: bytes([code]).decode("cp1252", errors="replace") for code in range(0x80, 0xA0)}


def clean_lines(data: bytes, *, keep_spaces: bool = False) -> bytes:
    """Valid UTF-8 with plain newlines, and as many of them as before, so that line numbers hold.

    A crash leaves NUL bytes, joined files leave byte-order marks, a terminal leaves color codes, a web page leaves
    no-break spaces, and one log can hold names in both UTF-8 and Latin-1.
    """
    if _has_controls(data):
        data = _without_controls(data)
    if data.isascii():
        return data
    data = data.replace(codecs.BOM_UTF8, b"")
    if not _is_utf8(data):
        data = b"\n".join(map(_as_utf8, data.split(b"\n")))
    for space in () if keep_spaces else NO_BREAK_SPACES:
        data = data.replace(space.encode(), b" ")
    return data


def from_utf16(data: bytes) -> bytes:
    """As UTF-8, if it begins with the mark of UTF-16, as the output of a redirect in Windows PowerShell does."""
    return data.decode("utf-16", errors="replace").encode() if data.startswith(UTF16_MARKS) else data


def decode_text(data: bytes) -> str:
    """The text of a whole small file."""
    return clean_lines(from_utf16(data), keep_spaces=True).decode()


def _has_controls(data: bytes) -> bool:
    """Block by block, so that the three searches fetch the data from memory only once."""
    return any(data.find(code, at, at + _BLOCK) >= 0 for at in range(0, len(data), _BLOCK) for code in b"\0\r\x1b")


def _without_controls(data: bytes) -> bytes:
    data = _TERMINAL_CODE.sub(b"", data.replace(b"\0", b""))
    ends_a_line = b"\n" in data
    # A file that was converted twice has two carriage returns to a line.
    data = data.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\n\r", b"\n")
    # With no newline at all, carriage returns are the line ends, as in a spreadsheet's "Macintosh" CSV.
    return data.removesuffix(b"\r").replace(b"\r", b" ") if ends_a_line else data.replace(b"\r", b"\n")


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _as_utf8(line: bytes) -> bytes:
    return line if _is_utf8(line) else line.decode("latin-1").translate(_WINDOWS).encode()
