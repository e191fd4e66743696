"""What a model is: a table that follows from others, with its inputs, grain and columns declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol

import polars as pl

from serfboard.settings import Settings
from serfboard.store.columns import NUMBER, TIME, Column
from serfboard.store.tables import Table

NO_JOBS = "SELECT NULL WHERE false"
"""As `touches`, where the models by job do not use what changes, or learn of it from another input."""


class Kind(Enum):
    """Which of a model's rows a commit builds again."""

    VIEW = "view"
    """None is stored."""
    WHOLE = "whole"
    """All, whenever an input changed. For small tables."""
    BY_BLOCK = "by block"
    """Those of the blocks that gained or lost a part. Its inputs then hold only these, with their number as `block`."""
    BY_JOB = "by job"
    """Those of the job ids that changed. Its inputs then hold only these."""
    BY_DAY = "by day"
    BY_WEEK = "by week"
    """Those whose `unit` lies in a day or week that changed. The SQL gets some of these as `$lo`, `$hi`, `$edges` and
    `$width`. They are those of UTC, unless the model reads `settings.timezone`."""


BY_TIME = (Kind.BY_DAY, Kind.BY_WEEK)
NARROWING = (Kind.BY_BLOCK, Kind.BY_JOB)
"""While one of these is built, the tables hold only some of their rows, so no other can be."""


class Inputs(Protocol):
    @property
    def settings(self) -> Settings: ...

    def query(self, sql: str, /, **frames: pl.DataFrame) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Effect:
    """What a row means to the models that go by time: the `facts` that they use, from `start` through `end`.

    Where only the `end` of a row moves, as that of a running job does, only the time in between has changed.
    """

    facts: str
    start: str
    end: str
    where: str = "true"


@dataclass(frozen=True, eq=False)
class Model:
    path: str
    """Folder and name. Unless `select` is given, that of its SQL file."""
    kind: Kind
    grain: str
    """What one row is."""
    reads: str
    """Models, `stored.` tables and `settings.`. Some marked `!` say that the model is empty when all of those are."""
    columns: Mapping[Column, str] = field(default_factory=dict)
    """Their names, by kind. A view needs none: it shows only what its inputs do."""
    select: str | Callable[[Inputs], pl.DataFrame] | None = None
    times: tuple[str, ...] = ()
    """With these, `derived.NAME(start, end)` gives the rows whose times reach into a period. A view's SQL is
    given that as `period_start` and `period_end`."""
    is_usage: bool = False
    effect: Effect | None = None
    """Without one, any change of this model is one of all time."""
    touches: str | None = None
    """For a model without job ids, SQL for the jobs that its change bears on, given its `added` and `removed` rows."""

    @cached_property
    def name(self) -> str:
        return self.path.partition("/")[2]

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.reads.replace("!", "").split())

    @cached_property
    def needs(self) -> tuple[str, ...]:
        return tuple(name.removesuffix("!") for name in self.reads.split() if name.endswith("!"))

    @property
    def sql(self) -> str:
        return self.select if isinstance(self.select, str) else sql_file(self.path)

    @cached_property
    def table(self) -> Table:
        declared = {name: column for column, names in self.columns.items() for name in names.split()}
        if self.kind is Kind.BY_BLOCK:
            return Table(self.name, declared | {"block": NUMBER}, "block", is_usage=self.is_usage)
        if self.kind in BY_TIME:
            return Table(self.name, declared | {"unit": TIME}, "unit", self.times or ("unit",), self.is_usage)
        return Table(self.name, declared, None, self.times, self.is_usage)


def columns_of(table: Table, more: Mapping[Column, str]) -> dict[Column, str]:
    """Those of a stored table, and some more."""
    columns = dict(more)
    for name, column in table.declared.items():
        columns[column] = f"{columns.get(column, '')} {name}"
    return columns


@cache
def sql_file(path: str) -> str:
    return (Path(__file__).parent / f"{path}.sql").read_text(encoding="utf-8")
