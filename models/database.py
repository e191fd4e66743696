"""A DuckDB database over the parts of one manifest. A table on disk is `stored.NAME`, and a model `derived.NAME`."""

import json
import re
import secrets
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from serfboard.errors import StoreError
from serfboard.files import temporary_folder
from serfboard.models.graph import MODELS, parts_of, table_of
from serfboard.models.model import Kind, sql_file
from serfboard.models.references import parsed, references
from serfboard.store.columns import COUNT, LABEL, NUMBER, NUMBERED_RESERVATION, PRIVATE, TIME
from serfboard.store.manifest import PARTS, Counts, Manifest, Part
from serfboard.store.tables import Table

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "enable_external_file_cache": False,  # the system keeps files in memory by itself, and gives that memory back
    "async_threads": 0,  # handing reads of local files to other threads adds a tenth to a short query
    # Joins run as written. Parquet does not say that `cluster` has one value, and the optimizer would join on it first.
    "disabled_optimizers": "join_order",
    "asof_loop_join_threshold": 0,  # without that optimizer every input counts as tiny, and would get a nested loop
}
_DATABASES_PER_INSTANCE = 64
"""Starting DuckDB takes longer than a small query. An instance is replaced after so many databases, and then ends with
the last of them, which frees their definitions and the footers of parts that are gone."""
_NUMBERS = count()
_SALT = secrets.token_hex(16)
_SQL_TYPES: dict[pl.DataType, str] = {
    pl.String(): "VARCHAR",
    pl.Int64(): "BIGINT",
    pl.Int32(): "INTEGER",
    pl.Float64(): "DOUBLE",
    pl.Boolean(): "BOOLEAN",
    pl.Decimal(38, 0): "DECIMAL(38, 0)",
    pl.List(pl.String): "VARCHAR[]",
    pl.List(pl.Int32): "INTEGER[]",
}
SOURCES = Table(
    "sources",
    {"id": COUNT, "path": PRIVATE}
    | dict.fromkeys(("format", "cluster", "timezone"), LABEL)
    | dict.fromkeys(("as_of", "loaded"), TIME)
    | dict.fromkeys(("bytes", "lines", *vars(Counts())), NUMBER)
    | {"assumed": LABEL},
)
_spill_folder = cache(temporary_folder)
"""DuckDB's default is the current folder, where a reader may not be able to write, and others may read."""


class Scope:
    """Narrows the tables that a model is built from. This one leaves them whole."""

    def parts(self, name: str, parts: list[Part]) -> list[Part]:
        return parts

    def rows(self, name: str, parts: Sequence[Part], rows: str) -> str:
        return rows


EVERYTHING = Scope()


@dataclass(frozen=True)
class _Arrow:
    """Hands a Polars frame to DuckDB. Given the frame itself, DuckDB would import pyarrow."""

    frame: pl.DataFrame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)


def new_instance(*, masked: bool = False, file: Path | None = None) -> duckdb.DuckDBPyConnection:
    """A DuckDB with our macros. A `file` gets them too, under the name by which clients will open it."""
    spill = _spill_folder() / secrets.token_hex(8)
    connection = duckdb.connect(config=_CONFIG | {"temp_directory": str(spill), "threads": pl.thread_pool_size()})
    connection.execute(
        "SET enable_progress_bar = false; SET python_enable_replacements = false;"
        "SET GLOBAL parquet_metadata_cache = true"
    )
    if file:
        connection.execute(f"ATTACH {literal(str(file))} AS serfboard (BLOCK_SIZE 16384); USE serfboard")
    masks = sql_file("masks").format(salt=_SALT, numbered=NUMBERED_RESERVATION) if masked else ""
    return connection.execute(f"BEGIN; {sql_file('macros')} {masks} COMMIT")


@lru_cache(2)
def _shared_instance(generation: int, masked: bool) -> duckdb.DuckDBPyConnection:
    return new_instance(masked=masked)


class Database:
    """Threads may share one. If it is `masked`, it is for restricted viewers, and its DuckDB has only masked tables."""

    def __init__(
        self, folder: Path, manifest: Manifest, *, masked: bool = False, own: duckdb.DuckDBPyConnection | None = None
    ) -> None:
        """It is attached to the process's DuckDB, unless it is given its `own`, which is then its one connection."""
        self.folder, self.manifest, self._masked = folder, manifest, masked
        _spill_folder().mkdir(0o700, exist_ok=True)  # a cleaner may have removed it
        self._defined: dict[tuple[str, bool], Hashable] = {}
        self._defining, number = threading.RLock(), next(_NUMBERS)
        self._opening = f"SET search_path = 'database_{number}.main,memory.main'"
        self._instance = own or _shared_instance(number // _DATABASES_PER_INSTANCE, masked)  # its cursors end with it
        self.connection = own or self._instance.cursor().execute(
            f"ATTACH ':memory:' AS database_{number}; {self._opening}"
        )
        self.connection.execute("CREATE SCHEMA stored; CREATE SCHEMA derived")

    def query(self, sql: str, **frames: pl.DataFrame) -> pl.DataFrame:
        with self.cursor(sql, frames) as cursor:
            return fetch(cursor, sql, {})

    @contextmanager
    def cursor(
        self, sql: str, frames: Mapping[str, pl.DataFrame], scope: Scope = EVERYTHING
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection for one thread, with the tables that the SQL reads, and the frames under their names."""
        with self.naming_damage(), self.connection.cursor() as cursor:
            cursor.execute(self._opening)
            for name, frame in frames.items():
                cursor.register(name, _Arrow(frame))
            self.define(cursor, sql, scope)
            yield cursor

    def define(self, cursor: duckdb.DuckDBPyConnection, sql: str, scope: Scope = EVERYTHING) -> None:
        """Tables are defined as they are needed, since defining them all takes longer than most queries."""
        with self._defining:
            for name, for_period in sorted(references(cursor, sql).tables):
                self._define(cursor, name, for_period, scope)

    def reading(self, name: str, parts: Sequence[Part]) -> str:
        """A SELECT of these parts of a table."""
        if parts:
            return _read(f"[{', '.join(map(literal, self._patterns(parts)))}]")
        nulls = (f'NULL::{_SQL_TYPES[kind]} AS "{column}"' for column, kind in table_of(name).columns.items())
        return f"SELECT {', '.join(nulls)} WHERE false"

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pl.exceptions.ComputeError) as error:
            if ".parquet" not in str(error):
                raise
            detail = str(error).partition("\n")[0]
            raise StoreError(
                f"{self.folder}: a part is damaged or missing ({detail}); run `serfboard repair`"
            ) from None

    def _define(self, cursor: duckdb.DuckDBPyConnection, name: str, for_period: bool, scope: Scope) -> None:
        key = (name, for_period)
        qualified = name if name.startswith("stored.") else f"derived.{name}"
        view = f"VIEW {qualified} WITH (DEFER_BINDING) AS"  # or it would be planned now, and again in each query
        head = f"MACRO {qualified}(period_start, period_end) AS TABLE" if for_period else view
        state: Hashable = None
        if name == "stored.sources":
            if key not in self._defined:
                cursor.register("listed_sources", _Arrow(_sources(self.manifest)))
                cursor.execute(f"CREATE TABLE {name} AS {self._shown(SOURCES, 'FROM listed_sources')}")
        elif name in MODELS and MODELS[name].kind is Kind.VIEW:
            self.define(cursor, MODELS[name].sql, scope)
            if key not in self._defined:
                cursor.execute(parsed(cursor, f"CREATE OR REPLACE {head} {MODELS[name].sql}"))
        else:  # the builder changes a table's parts and scope as it goes
            table, parts = table_of(name), scope.parts(name, parts_of(self.manifest, name))
            if self._masked and table.own:
                self.define(cursor, f"SELECT {table.own}")
            state = (scope.rows(name, parts, ""), *(part.number for part in parts))
            if self._defined.get(key) != state:
                rows = self._during(table, parts) if for_period and parts else self.reading(name, parts)
                shown = self._shown(table, scope.rows(name, parts, rows))
                cursor.execute(parsed(cursor, f"CREATE OR REPLACE {head} {shown}"))
        self._defined[key] = state

    def _during(self, table: Table, parts: Sequence[Part]) -> str:
        """The rows whose times reach into the period, ends included, or that have none. Other parts are not opened."""
        times = [quoted(name) for name in table.times]
        if len(times) <= 2:  # a start and an end, or one moment; DuckDB applies these conditions while it reads
            within = f"{times[0]} <= period_end AND {times[-1]} >= period_start"
        else:
            listed_times = ", ".join(times)
            within = f"coalesce(least({listed_times}) <= period_end AND greatest({listed_times}) >= period_start, true)"
        return f"{_read(self._files_during(parts))} WHERE {within}"

    def _files_during(self, parts: Sequence[Part]) -> str:
        spare = literal(self._patterns([min(parts, key=lambda part: part.rows)])[0])  # one is needed for its columns
        if len(parts) == 1:  # choosing among files is a tenth of the time to plan a small query
            return spare
        listed = [
            {"file": file, "earliest": part.earliest, "latest": part.latest}
            for part, file in zip(parts, self._patterns(parts), strict=True)
        ]
        # As one text, this is parsed several times faster than a list of structs.
        every = f"{literal(json.dumps(listed))}::JSON::STRUCT(file VARCHAR, earliest BIGINT, latest BIGINT)[]"
        reaches = "p['earliest'] <= period_end AND p['latest'] >= period_start"
        return f"coalesce(nullif([p['file'] FOR p IN {every} IF coalesce({reaches}, true)], []), [{spare}])"

    def _shown(self, table: Table, rows: str) -> str:
        if not self._masked:
            return rows
        owners = (f'"{name}"' if name in table.columns else "NULL" for name in ("user", "project"))
        own = table.own or f"is_own({', '.join(owners)})"
        billed = "(is_own OR getvariable('viewer_usage')::BOOLEAN)" if table.is_usage else "is_own"
        columns = (
            f'{column.masked.format(it=f"t.{quoted(name)}", own="is_own", billed=billed)} AS "{name}"'
            for name, column in table.declared.items()
        )
        judged = f"SELECT *, {own} AS is_own FROM ({rows}) t WHERE {table.shown}"
        return f"SELECT {', '.join(columns)} FROM ({judged}) t"

    def _patterns(self, parts: Iterable[Part]) -> list[str]:
        """DuckDB reads every path as a pattern."""
        folder = _pattern(f"{self.folder / PARTS}/")
        return [_pattern(part.file) if part.file.startswith("/") else folder + part.file for part in parts]


def fetch(cursor: duckdb.DuckDBPyConnection, sql: str, values: Mapping[str, object]) -> pl.DataFrame:
    """Values that the SQL does not use are ignored."""
    return frame_of(cursor, sql, {name: values[name] for name in references(cursor, sql).parameters})


def frame_of(cursor: duckdb.DuckDBPyConnection, sql: str, values: dict[str, object]) -> pl.DataFrame:
    """Read at once as a relation, it would be planned twice."""
    cursor.execute(parsed(cursor, f"CREATE OR REPLACE TEMP TABLE fetched AS {sql}"), values)
    return pl.DataFrame(cursor.table("fetched"))


def literal(text: str) -> str:
    """Text as SQL, for the statements that take no bound values."""
    return "'" + text.replace("'", "''") + "'"


def quoted(name: str) -> str:
    return f'"{name}"'


def _pattern(path: str) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", path)


def _read(files: str) -> str:
    return f"FROM read_parquet({files}, hive_partitioning = false)"


def _sources(manifest: Manifest) -> pl.DataFrame:
    rows = [
        {**vars(source), **vars(source.counts), "lines": source.counts.lines, "bytes": source.seen.offset}
        for source in manifest.sources.values()
    ]
    return pl.DataFrame({name: [row[name] for row in rows] for name in SOURCES.columns}, schema=SOURCES.columns)
