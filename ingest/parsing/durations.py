"""Lengths of time as `[[[D:]H:]M:]S`, to which each reader brings its scheduler's spelling."""

import re
from operator import mul

import polars as pl

_UNITS = (1, 60, 3600, 86400)
_FORM = r"^(?:[0-9]{1,9}:){0,3}[0-9]{1,13}(?:\.[0-9]+)?$"


def clock_seconds(text: pl.Expr) -> pl.Expr:
    """Null for any other form."""
    parts = [pl.field(f"field_{at}") for at in range(len(_UNITS))]
    total = pl.coalesce(sum(map(mul, parts[:count], _UNITS[count - 1 :: -1])) for count in range(len(parts), 0, -1))
    split = pl.when(text.str.contains(_FORM)).then(text).str.splitn(":", len(parts))
    numbers = split.struct.with_fields(part.cast(pl.Float64, strict=False) for part in parts)
    return numbers.struct.with_fields(seconds=total).struct.field("seconds")


def seconds_of(text: str) -> float:
    """The same for one value, for which Polars would take a millisecond. Raises ValueError."""
    if not re.fullmatch(_FORM, text):
        raise ValueError(f'"{text[:40]}" is not a duration')
    return float(sum(map(mul, map(float, reversed(text.split(":"))), _UNITS)))
