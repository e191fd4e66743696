"""Data goes to standard output or a file; messages go to standard error."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING

from serfboard.errors import SerfboardError, UsageError
from serfboard.files import write_file

if TYPE_CHECKING:
    import polars as pl

_BINARY = ("pdf", "xlsx", "parquet")
_NEVER_CSV = (".pdf", ".xls", ".ods", ".html", ".tsv", ".gz", ".zip")


def printable(message: str) -> str:
    """Messages quote log lines, which must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in message)


def say(*lines: str) -> None:
    """A message that cannot be written, as to a log on a full disk, must not change the exit status."""
    try:
        sys.stderr.writelines(f"{printable(line)}\n" for line in lines)
        sys.stderr.flush()
    except OSError:
        _discard(sys.stderr)


def emit(batches: Iterable["pl.DataFrame"], format: str | None, output: Path | None) -> None:
    from serfboard.reports.exports import FORMATS, write_export

    chosen = chosen_format(format, output, {name: known.suffix for name, known in FORMATS.items()})
    write_output(lambda out: write_export(batches, chosen, out), output)


def chosen_format(format: str | None, output: Path | None, suffixes: Mapping[str, str]) -> str:
    """The one asked for; else by the file's ending; else a table on a terminal, and CSV elsewhere."""
    if output and str(output) != "-":
        ending = output.suffix.lower()
        if chosen := format or next((name for name, suffix in suffixes.items() if suffix == ending), None):
            return chosen
        if ending in _NEVER_CSV:
            say(f"note: {output} gets CSV; the other endings are {', '.join(sorted({*suffixes.values()} - {'.csv'}))}")
        return "csv"
    if format in _BINARY and sys.stdout.isatty():
        raise UsageError(f"{format} is not text; name a file with -o")
    return format or ("table" if sys.stdout.isatty() else "csv")


def write_output(write: Callable[[IO[bytes]], object], output: Path | None) -> None:
    if output and str(output) != "-":
        write_file(output, write)
    else:
        _to_stdout(write)


def _to_stdout(write: Callable[[IO[bytes]], object]) -> None:
    try:
        write(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has seen enough
            raise SerfboardError(f"cannot write the output ({error.strerror}); check the free space") from None


def _discard(stream: IO[str]) -> None:
    """What it still holds, or Python would fail again when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
