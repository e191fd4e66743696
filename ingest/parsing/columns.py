"""Ways to parse and build whole columns, which the readers of several schedulers share."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import polars as pl

Parser = Callable[[pl.Expr], pl.Expr]


def coded(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct texts, and each text as a position among those. A null stays one."""
    categories = pl.Categories.random()
    codes = texts.cast(pl.Categorical(categories))
    return categories.to_series().alias(texts.name), codes.to_physical()


def per_distinct(rows: pl.DataFrame, column: str, **parsers: Parser) -> pl.DataFrame:
    """Adds columns that are parsed once per distinct value, of which there are far fewer than jobs."""
    texts, codes = coded(rows[column])
    parsed = texts.to_frame().select(**{name: parse(pl.col(column)) for name, parse in parsers.items()})
    return rows.with_columns(values.gather(codes) for values in parsed)


def with_parts(rows: pl.DataFrame, parts: pl.Expr, *names: str) -> pl.DataFrame:
    """Adds the fields of a struct as columns. Unnested in an expression, it would be computed once for each."""
    fields = rows.select(parts.struct.rename_fields(names) if names else parts).to_series().struct.unnest()
    return rows.with_columns(fields)


@lru_cache(1 << 14)
def parsed(parse: Parser, text: str) -> Any:
    """What a parser of columns makes of a single value."""
    return pl.select(parse(pl.lit(text))).item()


def json_objects(values: pl.DataFrame) -> pl.Series:
    """For each row, an object of the values that are not null."""
    given = pl.DataFrame([column for column in values if column.count()])
    if not given.width:
        return pl.repeat("{}", values.height, eager=True)
    whole = given.to_struct().struct.json_encode()
    if not any(column.has_nulls() for column in given):
        return whole
    return whole.str.replace_all(r',?"\w+":null', "").str.replace(r"^\{,", "{")
