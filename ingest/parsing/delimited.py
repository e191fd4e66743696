"""Lines of separated fields, read so that row N is line N."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import polars as pl

from serfboard.ingest.reader import Batch, Chunk


def read_fields(
    data: bytes, separator: str, fields: Mapping[int, tuple[str, pl.DataType]], shifting: int | None = None
) -> pl.DataFrame:
    """The fields at these positions, counted from 1. One that is absent, empty or not of its type is null.

    Where, as a rule, only those from `shifting` on are ever of another type, saying so saves a seventh of the time.
    """
    wanted = dict(fields.values())
    schema = dict(fields.get(at, (f"unused_{at}", pl.String())) for at in range(1, max(fields) + 1))
    # Polars guesses at compression from the first bytes, and passes over blank lines at the start.
    ruler = b"" if re.match(rb"[0-9a-wyzA-Z]", data) else (separator * len(schema)).encode() + b"\n"
    scan = partial(
        pl.scan_csv,
        ruler + data,
        separator=separator,
        has_header=False,
        quote_char=None,
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
    )
    if shifting:
        # When it is to pass over errors, Polars checks the encoding of each text again.
        loose = {name: kind for at, (name, kind) in fields.items() if at >= shifting}
        rows = scan(schema=schema | dict.fromkeys(loose, pl.String())).select(list(wanted))
        with suppress(pl.exceptions.ComputeError):
            return rows.cast(pl.Schema(loose), strict=False).collect().slice(1 if ruler else 0)
    return scan(schema=schema, ignore_errors=True).select(list(wanted)).collect().slice(1 if ruler else 0)


def lines_at(chunk: Chunk, numbers: pl.Series) -> pl.DataFrame:
    """`text` and `line` of some of a chunk's lines."""
    if len(numbers) > 2000:
        return chunk.lines()[numbers - chunk.first_line]
    texts = chunk.some_lines(numbers)
    return pl.DataFrame({"text": pl.Series(texts, dtype=pl.String), "line": numbers})


def without_comments(batch: Batch, lines: pl.DataFrame, mark: str = "#") -> pl.DataFrame:
    """The lines that are neither blank nor comments. The others are counted as ignored."""
    kept = lines.filter(~pl.col("text").str.contains(rf"^\s*(?:{mark}|$)"))
    batch.ignored += lines.height - kept.height
    return kept


RUN_TOGETHER = "holds the beginning of a second record; put a line break before that, and load the file again"


def reject_unless(batch: Batch, rows: pl.DataFrame, sound: pl.Expr, reason: pl.Expr | str) -> pl.DataFrame:
    """The sound rows. The others, which need `line` and `text`, are rejected."""
    passed = rows.with_columns(passed=sound.fill_null(False))["passed"]
    if passed.all():
        return rows
    why = pl.lit(reason) if isinstance(reason, str) else reason
    batch.add("rejects", rows.filter(~passed).with_columns(reason=why).select("line", "text", "reason"))
    return rows.filter(passed)
