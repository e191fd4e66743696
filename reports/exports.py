"""Writes frames as files, a batch at a time, so that any number of rows fits in bounded memory."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from serfboard.errors import SerfboardError, UsageError, unknown_name
from serfboard.reports.spreadsheets import as_spreadsheet_text, fitting_cells, write_workbook

Batches = Iterable[pl.DataFrame]
"""At least one frame, all with the same columns."""

_TIME = "%Y-%m-%dT%H:%M:%SZ"


@dataclass(frozen=True)
class ExportFormat:
    suffix: str
    media_type: str
    write: Callable[[Batches, IO[bytes]], None]


def _flat(frame: pl.DataFrame, nested: bool = False) -> pl.DataFrame:
    """Only kinds of value that every format has. The others can come from a user's SQL."""
    as_json = (
        pl.Series(name, [None if v is None else json.dumps(v, default=str) for v in frame[name].to_list()], pl.String)
        for name in frame.select(cs.nested()).columns
        if not nested
    )
    return frame.with_columns(as_json).with_columns(
        pl.when(cs.float().is_finite()).then(cs.float()),
        cs.datetime().dt.convert_time_zone("UTC"),
        cs.duration().dt.total_microseconds() / 1e6,
        cs.binary().bin.encode("hex"),
        (cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String),
    )


def _write_csv(batches: Batches, out: IO[bytes]) -> None:
    for number, frame in enumerate(batches):
        text = _flat(frame).write_csv(
            include_header=not number, line_terminator="\r\n", datetime_format=_TIME, float_scientific=False
        )
        out.write(text.encode())


def _write_excel_csv(batches: Batches, out: IO[bytes]) -> None:
    def defused(frame: pl.DataFrame) -> pl.DataFrame:
        names = pl.DataFrame({"name": frame.columns}).select(as_spreadsheet_text(pl.col("name")))["name"]
        return fitting_cells(frame.with_columns(as_spreadsheet_text(cs.string()))).rename(
            dict(zip(frame.columns, names, strict=True))
        )

    out.write("\N{BYTE ORDER MARK}".encode())  # without it, Excel reads the machine's legacy encoding
    _write_csv((defused(_flat(frame)) for frame in batches), out)


def _write_json(batches: Batches, out: IO[bytes]) -> None:
    opening = b"[\n"
    for frame in batches:
        if frame.height:
            lines = _flat(frame, nested=True).with_columns(cs.datetime().dt.strftime(_TIME)).write_ndjson()
            out.write(opening + lines.encode().removesuffix(b"\n").replace(b"\n", b",\n"))
            opening = b",\n"
    out.write(b"[]\n" if opening == b"[\n" else b"\n]\n")


def _write_parquet(batches: Batches, out: IO[bytes]) -> None:
    rest = iter(batches)
    first = next(rest)

    refusals: list[SerfboardError] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], rest)
        except SerfboardError as error:  # Polars would wrap it in one of its own
            refusals.append(error)

    try:
        register_io_source(source, schema=first.schema).sink_parquet(out, row_group_size=100_000)
    except (pl.exceptions.ComputeError, OSError) as error:
        # Polars gives a full disk or a closed pipe only as text.
        if code := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from None
        raise
    if refusals:
        raise refusals[0]


def _write_table(batches: Batches, out: IO[bytes]) -> None:
    """Aligned columns for a terminal. Control characters are shown as marks, so that no name can steer it."""
    for frame in batches:
        frame = _flat(frame).with_columns(cs.datetime().dt.strftime(_TIME), cs.float().round(3))
        columns = []
        for column in frame:
            cells = column.cast(pl.String).str.replace(r"\.0$" if column.dtype.is_float() else "^$", "").fill_null("")
            cells = pl.concat([pl.Series([column.name]), cells]).str.replace_all(r"\p{Cc}", "\ufffd")
            width = max(cells.str.len_chars())
            columns.append(cells.str.pad_start(width) if column.dtype.is_numeric() else cells.str.pad_end(width))
        out.writelines(f"{'  '.join(row).rstrip()}\n".encode() for row in zip(*columns, strict=True))


FORMATS = {
    "csv": ExportFormat(".csv", "text/csv; charset=utf-8", _write_csv),
    "excel-csv": ExportFormat(".csv", "text/csv; charset=utf-8", _write_excel_csv),
    "xlsx": ExportFormat(
        ".xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        lambda batches, out: write_workbook({"serfboard": map(_flat, batches)}, out),
    ),
    "json": ExportFormat(".json", "application/json", _write_json),
    "parquet": ExportFormat(".parquet", "application/vnd.apache.parquet", _write_parquet),
}
_WRITERS = {"table": _write_table} | {name: format.write for name, format in FORMATS.items()}


def write_export(batches: Batches, format: str, out: IO[bytes]) -> None:
    if format not in _WRITERS:
        raise UsageError(unknown_name("format", format, _WRITERS))
    rest = iter(batches)
    _WRITERS[format](chain([next(rest)], rest), out)  # a query that fails does so before anything is written
