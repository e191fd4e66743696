"""Output for spreadsheets, in which no user's text can become a formula or lose its zeros."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import IO, Any

import polars as pl
import polars.selectors as cs

from serfboard.hostlists import fold_hosts

SHEET_ROWS = 1_048_576
"""Excel's limit, the header included. Longer tables go on in further sheets."""
CELL_CHARACTERS = 32_767
_CUT = " … (cut to fit a cell; plain CSV has all of it)"


def fitting_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """A host list that is too long for a cell is folded, and what is still too long is marked as cut."""

    def fitted(text: str, name: str) -> str:
        text = fold_hosts(text.split(" ")) if name == "hosts" else text
        return text if len(text) <= CELL_CHARACTERS else text[: CELL_CHARACTERS - len(_CUT)] + _CUT

    for column in frame.select(cs.string()):
        if len(long := (column.str.len_chars() > CELL_CHARACTERS).arg_true()):
            frame = frame.with_columns(
                column.clone().scatter(long, [fitted(text, column.name) for text in column[long]])
            )
    return frame


def as_spreadsheet_text(text: pl.Expr) -> pl.Expr:
    """For CSV, which has no types: an apostrophe before whatever a spreadsheet would compute or turn into a number."""
    # Where the list separator is a semicolon, a cell also begins after one, quotes or no quotes.
    text = text.str.replace_all(r'(^|[;\t\r\n])([ "]*[=+\-@＝＋－＠])', "${1}'${2}")
    return text.str.replace(r"^([\t\r]|0\d+(?:\.\d+)?$|\d*\.\d*0$|\d{16,}$|\d+[eE]\d+$)", "'${1}")


def write_workbook(sheets: Mapping[str, Iterable[pl.DataFrame]], out: IO[bytes]) -> None:
    """The same rows give the same bytes."""
    import xlsxwriter  # 50 ms that the other formats do not need

    # XlsxWriter hides a failure of its file in an error of its own, and fails once more when it is collected.
    with tempfile.TemporaryFile() as whole:
        with xlsxwriter.Workbook(whole, {"constant_memory": True, "use_zip64": True, "remove_timezone": True}) as book:
            book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})
            for title, batches in sheets.items():
                _write_sheets(book, title, batches)
        whole.seek(0)
        shutil.copyfileobj(whole, out)


def _write_sheets(book: Any, title: str, batches: Iterable[pl.DataFrame]) -> None:
    sheet, row, count = None, 0, 0
    for frame in batches:
        frame = fitting_cells(frame).with_columns(pl.when(cs.float().is_finite()).then(cs.float()))
        if sheet is None:
            sheet, row, count = _new_sheet(book, title, frame), 1, 1
        writers = _writers(sheet, frame)
        for values in frame.iter_rows():
            if row == SHEET_ROWS:
                count += 1
                sheet, row = _new_sheet(book, f"{title[:25]} {count}", frame), 1
                writers = _writers(sheet, frame)
            for column, value in enumerate(values):
                if value is not None:
                    writers[column](row, column, value)
            row += 1


def _new_sheet(book: Any, title: str, frame: pl.DataFrame) -> Any:
    sheet = book.add_worksheet(title[:31])
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True, "bottom": 1})
    for column, values in enumerate(frame.head(200)):
        style = _number_format(values.dtype)
        longest = 19 if values.dtype.is_temporal() else max((len(str(value)) for value in values), default=0)
        width = min(max(longest, len(values.name)) + 2, 40)
        sheet.set_column(column, column, width, style and book.add_format({"num_format": style}))
        sheet.write_string(0, column, values.name, bold)
    return sheet


def _number_format(kind: pl.DataType) -> str | None:
    if isinstance(kind, pl.Decimal):
        return f"0.{'0' * kind.scale}".rstrip(".")
    return {pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Date: "yyyy-mm-dd", pl.Time: "hh:mm:ss"}.get(type(kind))


def _writers(sheet: Any, frame: pl.DataFrame) -> list[Any]:
    """A cell's type comes from its column, never from what its text looks like."""

    def text(row: int, column: int, value: object) -> None:
        string = str(value)
        # XlsxWriter takes a string between these tags as its own rich-text XML, and writes it unescaped.
        sheet.write_string(row, column, f"{string} " if string.startswith("<r>") else string)

    def writer(kind: pl.DataType) -> Any:
        if kind.is_numeric():
            return sheet.write_number
        if kind.is_temporal():
            return sheet.write_datetime
        return sheet.write_boolean if kind == pl.Boolean else text

    return [writer(kind) for kind in frame.dtypes]
