"""Columns of text, for the generators of logs."""

import polars as pl


def numbered(prefix: str, number: pl.Expr, digits: int) -> pl.Expr:
    return prefix + number.cast(pl.String).str.zfill(digits)


def clock(seconds: pl.Expr) -> pl.Expr:
    return numbered("", seconds // 3600, 2) + numbered(":", seconds // 60 % 60, 2) + numbered(":", seconds % 60, 2)


def when(condition: pl.Expr, text: pl.Expr | str, otherwise: pl.Expr | str = "") -> pl.Expr:
    """A string is that text, and not a column's name."""
    chosen, other = (pl.lit(value) if isinstance(value, str) else value for value in (text, otherwise))
    return pl.when(condition).then(chosen).otherwise(other)
