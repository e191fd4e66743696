"""Kinds of columns: each a type, and what a restricted viewer gets in its place.

In that SQL `{it}` is the column, `{own}` tells whether the row is the viewer's or their project's, and `{billed}`
whether they may see whose usage it is.
"""

from dataclasses import dataclass

import polars as pl

OTHERS = "(others)"
"""Stands for every user, group, account, project and department that the viewer may not see."""
NUMBERED_RESERVATION = r"[RSM]?\d+(\[\d+\])?"
"""An id that Grid Engine or PBS gave out. Any other was chosen by a person, and can hold a name."""


@dataclass(frozen=True, eq=False)
class Column:
    kind: pl.DataType
    masked: str = "if({own}, {it}, NULL)"


# Sizes, times and places are public, which keeps the cluster's totals right.
LABEL, LABELS = Column(pl.String(), "{it}"), Column(pl.List(pl.String), "{it}")
COUNT, COUNTS = Column(pl.Int32(), "{it}"), Column(pl.List(pl.Int32), "{it}")
TIME, NUMBER = Column(pl.Int64(), "{it}"), Column(pl.Int64(), "{it}")
AMOUNT, EXACT, TRUTH = (Column(kind, "{it}") for kind in (pl.Float64(), pl.Decimal(38, 0), pl.Boolean()))

PRIVATE = Column(pl.String())
OWNER = Column(pl.String(), f"if({{billed}} OR {{it}} IS NULL, {{it}}, '{OTHERS}')")
BILLED = Column(pl.String(), "if({billed}, {it}, NULL)")
STATUS = Column(pl.String(), "if({own}, {it}, regexp_replace({it}, ' by .*', ''))")  # Slurm: CANCELLED by 1042
RESERVATION = Column(pl.String(), "anonymous_reservation({it})")
UNLESS_QUOTA = Column(pl.String(), "if(level = 'L', '(quota)', {it})")
"""At the level of a quota, an entry names its rule, and the user or project that it limits."""


def text(masked: str) -> Column:
    return Column(pl.String(), masked)
