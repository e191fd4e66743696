"""Undoes the quoting in a table that a spreadsheet saved again, and keeps its lines apart."""

import csv

import polars as pl

HIDDEN = "\x1e"
"""Stands for a delimiter within a cell, until the line is split."""
_MOST_LINES_IN_A_ROW = 50


def without_quotes(lines: pl.DataFrame, delimiter: str, width: int, padding: str = "") -> pl.DataFrame:
    """A line whose quotes are not as a spreadsheet writes them stays as it is: they are part of a name.

    With a `padding`, the spreadsheet split the lines at that and not at their delimiter, so its cells are joined again.
    """
    texts, separator = lines["text"].to_list(), padding or delimiter[0]
    done = 0
    for at in lines["text"].str.contains('"', literal=True).arg_true():
        if at < done:
            continue
        rows = csv.reader(
            (f"{text}\n" for text in texts[at : at + _MOST_LINES_IN_A_ROW]),
            delimiter=separator,
            strict=True,
        )
        try:
            cells = next(rows)
        except csv.Error:
            continue
        if padding or len(cells) == 1:
            joined = separator.join(cells)
        else:
            joined = delimiter.join(cell.replace(delimiter, HIDDEN) for cell in cells)
        if joined.count(HIDDEN) >= width - 1:  # a whole row stands between the quotes of two names
            continue
        done = at + rows.line_num
        texts[at:done] = joined.split("\n")
    return lines.with_columns(pl.Series("text", texts, pl.String).str.strip_chars_end(padding))
