"""Runs SQL on a snapshot, first making whichever derived tables it names.

`stored.NAME` is a table on disk. `derived.NAME` is made by `derived/NAME.sql`, or by `build` in `derived/NAME.py`.
A line `-- during: SELECT start, end` in a derived table's SQL does what `during` does for a query.
Values are bound as `$name`; what a user typed never becomes SQL text. For a restricted viewer each table
is read through a mask; see `visibility.py`.
"""

import re
from collections.abc import Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import cast

import polars as pl

from serfboard.periods import Period
from serfboard.queries.kept import kept_rows
from serfboard.queries.limits import time_limit, within_limit
from serfboard.queries.visibility import PERSON, masked, restriction
from serfboard.store import Snapshot
from serfboard.store.catalog import fetch
from serfboard.store.scan_range import ScanRange

_HERE = Path(__file__).parent
_READS_RUNS = re.compile(r"\b(stored\.runs|stored\.events|derived\.runs|derived\.(named_)?placements)\b")
"""The views over `runs`, and the table whose mask reads them."""
_COMMENT_OR_TEXT = re.compile(r"--.*|'[^']*'")


@cache
def sql_file(name: str) -> str:
    return (_HERE / f"{name}.sql").read_text(encoding="utf-8")


def query(
    snapshot: Snapshot, sql: str, frames: Mapping[str, pl.DataFrame] | None = None, /, **values: object
) -> pl.DataFrame:
    """The `frames` are tables for this query. Values that the SQL does not use are ignored.

    The value `during`, a Period or a Reach, says that the SQL needs no run outside it. Those are then not read.
    The value `files`, a list in SQL, is for `query_rollup`.
    """
    with time_limit(None):  # what is made here serves every later request
        _prepare(snapshot.unmasked, sql)
    used = {name: values[name] for name in _names(r"\$", sql)}
    during = values.get("during")
    reach = (
        ScanRange.during(snapshot.manifest, during) if isinstance(during, Period) else cast(ScanRange | None, during)
    )
    with snapshot.cursor(frames, _reach_of(snapshot, sql, reach)) as cursor:
        if visibility := restriction(snapshot):
            sql = masked(snapshot, visibility, sql, cursor)
        if files := values.get("files"):
            cursor.execute(f"SET VARIABLE files = {files}::VARCHAR[]")
        with within_limit(cursor):
            frame = fetch(cursor, sql, used)
    return frame.drop(PERSON, strict=False) if visibility else frame


def execute(
    snapshot: Snapshot, sql: str, frames: Mapping[str, pl.DataFrame] | None = None, reach: ScanRange | None = None
) -> None:
    """For statements that make derived tables and caches."""
    _prepare(snapshot, sql)
    _execute(snapshot, sql, frames, reach)
    snapshot.pack()


def _names(after: str, sql: str) -> set[str]:
    """Not those in texts, such as the path of a store."""
    return set(re.findall(rf"{after}(\w+)", _COMMENT_OR_TEXT.sub("", sql)))


def _reach_of(snapshot: Snapshot, sql: str, reach: ScanRange | None) -> ScanRange | None:
    """Telling DuckDB which parts to read takes the longer the more there are, so only SQL that reads runs does."""
    return (reach or ScanRange(snapshot.manifest.parts_of("runs"))) if _READS_RUNS.search(sql) else None


def _prepare(snapshot: Snapshot, sql: str) -> None:
    snapshot.cached("macros", partial(_execute, snapshot, sql_file("macros")))
    for name in _names(r"\bstored\.", sql):
        snapshot.open_table(name)
    for name in sorted(_names(r"\bderived\.", sql) - _names(r"CREATE (?:TABLE|VIEW) derived\.", sql)):
        snapshot.cached(("derived", name), partial(_make, snapshot, name))


def _make(snapshot: Snapshot, name: str) -> None:
    if (kept := kept_rows(snapshot, name)) is not None:
        execute(snapshot, f"CREATE TABLE derived.{name} AS FROM kept", {"kept": kept})
    elif (_HERE / "derived" / f"{name}.sql").exists():
        sql, reach = sql_file(f"derived/{name}"), None
        if bounds := re.search(r"^-- during: (.*)", sql, re.MULTILINE):
            reach = ScanRange.during(snapshot.manifest, Period(*query(snapshot, bounds[1]).row(0)))
        execute(snapshot, sql, reach=reach)
    else:
        built = import_module(f"{__package__}.derived.{name}").build(snapshot)
        execute(snapshot, f"CREATE TABLE derived.{name} AS FROM built", {"built": built})


def _execute(
    snapshot: Snapshot, sql: str, frames: Mapping[str, pl.DataFrame] | None = None, reach: ScanRange | None = None
) -> None:
    with snapshot.cursor(frames, _reach_of(snapshot, sql, reach)) as cursor:
        cursor.execute(sql)
