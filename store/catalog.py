"""The live parts as DuckDB views: for our queries, for `serfboard sql`, and in `serfboard.duckdb` for any client."""

import re
import threading
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from serfboard.files import replacing
from serfboard.store.manifest import PARTS, Counts, Manifest
from serfboard.store.tables import PRIVATE_TABLES, TABLES, TIME_COLUMNS, Table

CATALOG = "serfboard.duckdb"

_SQL_TYPES: dict[pl.DataType, str] = {
    pl.String(): "VARCHAR",
    pl.Int64(): "BIGINT",
    pl.Int32(): "INTEGER",
    pl.Float64(): "DOUBLE",
    pl.Boolean(): "BOOLEAN",
    pl.List(pl.String): "VARCHAR[]",
    pl.List(pl.Int32): "INTEGER[]",
}
# The system keeps files in memory by itself, and gives that memory back.
_CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "enable_external_file_cache": False}
_ALONE: dict[str, Any] = {"threads": 1, "async_threads": 0}
_publishing = threading.Lock()
_VISIBLE = {name: table for name, table in TABLES.items() if name not in PRIVATE_TABLES}
_INTERNAL = ("key_time", "key_text", "rank", "completeness", "digest", "raw_id", "server", "zoneless", "composed")


class ArrowStream:
    """Hands a Polars frame to DuckDB. Given the frame itself, DuckDB would import pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


class _Submitted:
    def __init__(self, result: Any) -> None:
        self._result = result

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._result.arrow_capsule()


def connect(*, alone: bool = False) -> duckdb.DuckDBPyConnection:
    """If `alone`, it has no threads of its own. On little data those finish no sooner, and cost a quarter more."""
    connection = duckdb.connect(config=_CONFIG | _ALONE if alone else _CONFIG)
    connection.execute("SET GLOBAL parquet_metadata_cache = true; SET enable_progress_bar = false")
    return connection


def fetch(cursor: duckdb.DuckDBPyConnection, sql: str, values: dict[str, object]) -> pl.DataFrame:
    """The public way to Arrow binds the statement twice, which is a third of a small query's time."""
    if not duckdb.__version__.startswith("2.0."):
        return pl.DataFrame(cursor.sql(sql, params=values))
    return pl.DataFrame(_Submitted(cursor._submit(sql, values or None, "stream", 2**17)))


def create_stored_views(connection: duckdb.DuckDBPyConnection, folder: Path, manifest: Manifest) -> None:
    """The schema `stored`: every table as it lies on disk, and the sources."""
    connection.execute("CREATE SCHEMA IF NOT EXISTS stored")
    for name in (*_VISIBLE, "sources"):
        create_stored_view(connection, folder, manifest, name)


def create_stored_view(connection: duckdb.DuckDBPyConnection, folder: Path, manifest: Manifest, name: str) -> None:
    if name != "sources":
        connection.execute(f"CREATE VIEW stored.{name} AS {_reading(_VISIBLE[name], folder, manifest)}")
        return
    connection.register("listing", ArrowStream(_sources(manifest)))
    connection.execute("CREATE TABLE stored.sources AS FROM listing")
    connection.unregister("listing")


def create_public_views(connection: duckdb.DuckDBPyConnection) -> None:
    """The tables as people query them: times as UTC timestamps, and sources by path."""
    times = ", ".join(map(_public_column, ("as_of", "loaded")))
    connection.execute(f"CREATE VIEW sources AS SELECT * REPLACE ({times}) FROM stored.sources t")
    for table in _VISIBLE.values():
        columns = [_public_column(name) for name in table.columns if name not in _INTERNAL]
        if table.name == "runs":
            columns += [
                f"CASE WHEN t.ended IS NOT NULL THEN t.{resource}s * t.wall_seconds END AS {resource}_seconds"
                for resource in ("core", "gpu")
            ]
        join = "LEFT JOIN stored.sources s ON s.id = t.source" if "source" in table.columns else ""
        connection.execute(f"CREATE VIEW {table.name} AS SELECT {', '.join(columns)} FROM stored.{table.name} t {join}")


def publish_catalog(folder: Path, manifest: Manifest) -> None:
    with _publishing, replacing(folder / CATALOG, private=True) as temporary, _publisher().cursor() as cursor:
        # The alias is the name under which clients will open the file.
        cursor.execute(f"ATTACH {literal(str(temporary))} AS serfboard (BLOCK_SIZE 16384); USE serfboard; BEGIN")
        try:
            create_stored_views(cursor, folder, manifest)
            create_public_views(cursor)
            cursor.execute("COMMIT; USE memory; DETACH serfboard")
        except BaseException:
            _publisher.cache_clear()  # it still has the file attached
            raise


@cache
def _publisher() -> duckdb.DuckDBPyConnection:
    """Kept, because starting DuckDB takes a third of a small commit's time. It must not remember the parts."""
    return duckdb.connect(config=_CONFIG | _ALONE)


def literal(text: str) -> str:
    """Text as SQL, for the statements that take no bound values."""
    return "'" + text.replace("'", "''") + "'"


def file_list(folder: Path, names: Iterable[str]) -> str:
    # DuckDB reads every path as a pattern.
    return "[" + ", ".join(literal(re.sub(r"[*?\[]", r"[\g<0>]", str(folder / name))) for name in names) + "]"


def reading(files: str) -> str:
    return f"FROM read_parquet({files}, hive_partitioning = false)"


def _public_column(name: str) -> str:
    if name in TIME_COLUMNS:
        return f'make_timestamp(t."{name}" * 1000000) AS "{name}"'
    return "s.path AS source" if name == "source" else f't."{name}"'


def _reading(table: Table, folder: Path, manifest: Manifest) -> str:
    if parts := manifest.parts_of(table.name):
        return reading(file_list(folder / PARTS, (part.file for part in parts)))
    columns = ", ".join(f'NULL::{_SQL_TYPES[kind]} AS "{name}"' for name, kind in table.columns.items())
    return f"SELECT {columns} WHERE false"


def _sources(manifest: Manifest) -> pl.DataFrame:
    texts = dict.fromkeys(("path", "format", "cluster", "timezone"), pl.String)
    numbers = dict.fromkeys(("as_of", "loaded", "bytes", "lines", *vars(Counts())), pl.Int64)
    rows = [
        {**vars(source), **vars(source.counts), "lines": source.counts.lines, "bytes": source.seen.offset}
        for source in manifest.sources.values()
    ]
    schema = {"id": pl.Int32, **texts, **numbers, "assumed": pl.String}
    return pl.DataFrame({name: [row[name] for row in rows] for name in schema}, schema=schema)
