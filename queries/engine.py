"""Runs SQL on a snapshot, first making whichever derived tables it names.

`stored.NAME` is a table on disk. `derived.NAME` is made by `derived/NAME.sql`, or by `build` in `derived/NAME.py`.
Values are bound as `$name`; what a user typed never becomes SQL text. For a restricted viewer each table
is read through a mask; see `visibility.py`.
"""

import re
from collections.abc import Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import polars as pl

from serfboard.queries.limits import time_limit, within_limit
from serfboard.queries.visibility import PERSON, masked, restriction
from serfboard.store import Snapshot

_HERE = Path(__file__).parent


@cache
def sql_file(name: str) -> str:
    return (_HERE / f"{name}.sql").read_text(encoding="utf-8")


def query(
    snapshot: Snapshot, sql: str, frames: Mapping[str, pl.DataFrame] | None = None, /, **values: object
) -> pl.DataFrame:
    """The `frames` are tables for this query. Values that the SQL does not use are ignored."""
    with time_limit(None):  # what is made here serves every later request
        _prepare(snapshot.whole, sql)
    used = {name: values[name] for name in re.findall(r"\$(\w+)", sql)}
    with snapshot.cursor(frames) as cursor:
        if sight := restriction(snapshot):
            sql = masked(snapshot, sight, sql, cursor)
        with within_limit(cursor):
            frame = pl.DataFrame(cursor.sql(sql, params=used))
    return frame.drop(PERSON, strict=False) if sight else frame


def _prepare(snapshot: Snapshot, sql: str, making: str = "") -> None:
    snapshot.remember("macros", partial(_execute, snapshot, sql_file("macros")))
    for name in sorted(set(re.findall(r"\bderived\.(\w+)", sql)) - {making}):
        snapshot.remember(("derived", name), partial(_make, snapshot, name))


def _make(snapshot: Snapshot, name: str) -> None:
    if (_HERE / "derived" / f"{name}.sql").exists():
        sql = sql_file(f"derived/{name}")
        _prepare(snapshot, sql, making=name)
        _execute(snapshot, sql)
    else:
        built = import_module(f"{__package__}.derived.{name}").build(snapshot)
        _execute(snapshot, f"CREATE TABLE derived.{name} AS FROM built", {"built": built})


def _execute(snapshot: Snapshot, sql: str, frames: Mapping[str, pl.DataFrame] | None = None) -> None:
    with snapshot.cursor(frames) as cursor:
        cursor.execute(sql)
