"""Data goes to standard output or a file; messages go to standard error."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING

from serfboard.errors import SerfboardError, UsageError

if TYPE_CHECKING:
    import polars as pl


def printable(message: str) -> str:
    """Messages quote log lines, which must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in message)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def emit(batches: Iterable["pl.DataFrame"], format: str | None, output: Path | None) -> None:
    from serfboard.reports.exports import export_to_file, format_for, write_export

    if output and str(output) != "-":
        export_to_file(batches, format or format_for(output), output)
        return
    if format in ("xlsx", "parquet") and sys.stdout.isatty():
        raise UsageError(f"{format} is not text; name a file with -o")
    _to_stdout(lambda out: write_export(batches, format or ("table" if sys.stdout.isatty() else "csv"), out))


def emit_bytes(content: bytes, output: Path | None) -> None:
    from serfboard.reports.exports import write_file

    if output:
        write_file(output, lambda out: out.write(content))
    else:
        _to_stdout(lambda out: out.write(content))


def _to_stdout(write: Callable[[IO[bytes]], object]) -> None:
    try:
        write(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again when it exits
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has seen enough
            raise SerfboardError(f"cannot write the output ({error.strerror}); check the free space") from None
