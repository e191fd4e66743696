"""An administrator's own SELECT, over the public tables."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl

from serfboard.errors import ForbiddenError, UsageError
from serfboard.models.catalog import create_public_views
from serfboard.models.database import Database, literal, new_instance
from serfboard.queries.engine import manifest_for
from serfboard.store import Snapshot
from serfboard.store.manifest import PARTS


def run_user_sql(snapshot: Snapshot, sql: str) -> Iterator[pl.DataFrame]:
    """It can read no other file, and write none."""
    if snapshot.visibility:
        raise ForbiddenError("only an administrator may run SQL")
    # It is not closed, which would fail while Polars reads ahead for a caller that has stopped. It goes with the
    # last reference.
    database = Database(snapshot.folder, manifest_for(snapshot, "FROM derived.runs(0, 0)"), own=new_instance())
    folders = {(snapshot.folder / PARTS / part.file).parent for part in database.manifest.all_parts}
    with database.naming_damage():
        create_public_views(database)
        connection = database.connection.execute(
            f"SET TimeZone = 'UTC'; SET allowed_directories = [{', '.join(literal(f'{one}/') for one in folders)}];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )
        try:
            statements = connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise UsageError("the store is read-only here; give one SELECT statement (try: SHOW TABLES)")
            yield from _stoppable(connection, _batches(_readable(connection.sql(sql))))
        except (duckdb.Error, pl.exceptions.ComputeError) as error:
            raise UsageError(f"{error}\nSHOW TABLES lists the tables, and DESCRIBE runs its columns") from None


def _readable(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Intervals as seconds, and as text the other types that Polars cannot take. Column names become unique."""
    columns, taken = [], set()
    for position, (name, kind) in enumerate(zip(relation.columns, map(str, relation.types), strict=True), 1):
        value = f"epoch(#{position})" if kind == "INTERVAL" else f"#{position}"
        if kind != "INTERVAL" and re.search("INTERVAL|UNION|BIT|BIGNUM|VARIANT|GEOMETRY|UHUGEINT|^TIME WITH", kind):
            value += "::VARCHAR"
        unique = f"{name}_{position}" if name in taken else name
        taken.add(unique)
        columns.append(duckdb.SQLExpression(value).alias(unique))
    return relation.select(*columns)


def _batches(relation: duckdb.DuckDBPyRelation) -> Iterator[pl.DataFrame]:
    """A result in pieces of bounded size. There is always a first piece, to give the columns."""
    scan = pl.scan_arrow_c_stream(relation)
    batches = scan.collect_batches(chunk_size=100_000)
    yield next(batches, pl.DataFrame(schema=scan.collect_schema()))
    yield from batches


def _stoppable(connection: duckdb.DuckDBPyConnection, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A thread that waits for a piece of a stream takes no signal, so another one does the waiting."""
    with ThreadPoolExecutor(1) as pool:
        try:
            while (batch := pool.submit(lambda: next(batches, None)).result()) is not None:
                yield batch
        finally:
            connection.interrupt()
            # Polars reads ahead, and a thread that came back from DuckDB while Python shuts down would abort it.
            pool.submit(deque, batches, 0)
