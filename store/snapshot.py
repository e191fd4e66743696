"""The store as of one commit, with a DuckDB of its own."""

import atexit
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import duckdb
import polars as pl

from serfboard.access import Visibility
from serfboard.errors import ForbiddenError, StoreError, UsageError
from serfboard.periods import FOREVER
from serfboard.recent import Recent
from serfboard.settings import Settings
from serfboard.store.cache import CACHE
from serfboard.store.catalog import (
    ArrowStream,
    connect,
    create_public_views,
    create_stored_view,
    create_stored_views,
    file_list,
    literal,
    reading,
)
from serfboard.store.manifest import PARTS, Manifest
from serfboard.store.scan_range import ScanRange

T = TypeVar("T")
_MOST_VIEWERS = 32
_SMALL_ROWS = 30_000
_PACK_BYTES = 64 << 20
_TABLE_BYTES = "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE'"
_FROM, _UNTIL = "getvariable('reach').ended_from", "getvariable('reach').submitted_until"
# Each condition is on one column, so that DuckDB applies it while it reads.
_RUNS_IN_REACH = f"""
    {reading("getvariable('reach').files")}
    WHERE getvariable('reach').any_parts
        AND ({_FROM} <= -{FOREVER} OR coalesce(ended, {FOREVER}) >= {_FROM})
        AND ({_UNTIL} >= {FOREVER} OR coalesce(submitted, 0) <= {_UNTIL})
"""


class Snapshot:
    """Later commits do not change it. Threads may share one."""

    def __init__(self, folder: Path, manifest: Manifest, settings: Settings) -> None:
        self.folder = folder
        self.manifest = manifest
        self.settings = settings
        self.visibility: Visibility | None = None
        self._unmasked: Snapshot | None = None
        self._narrowed: Recent[Snapshot] = Recent(_MOST_VIEWERS)
        self._packed_bytes = 0
        self._remembered: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.RLock] = {}

    @property
    def unmasked(self) -> "Snapshot":
        """With nothing hidden. Whoever reads this on a viewer's behalf must do the hiding."""
        return self._unmasked or self

    def for_viewer(self, visibility: Visibility | None) -> "Snapshot":
        """The same commit and the same DuckDB, for a viewer. What it remembers is its own."""
        whole = self.unmasked

        def narrow() -> Snapshot:
            made = Snapshot(self.folder, self.manifest, self.settings)
            made.visibility, made._unmasked = visibility, whole
            return made

        return whole if visibility is None else whole._narrowed.get(visibility, narrow)

    def retire(self) -> None:
        """Lets go of the viewers' snapshots, which refer back to this one and would keep its memory in use."""
        self._narrowed.clear()

    @property
    def version(self) -> int:
        return self.manifest.version

    @property
    def is_small(self) -> bool:
        """Whether planning a query takes longer than reading the data does."""
        return sum(part.rows for part in self.manifest.parts) < _SMALL_ROWS

    @property
    def clusters(self) -> list[str]:
        return sorted({source.cluster for source in self.manifest.sources.values()})

    def is_within(self, later: "Snapshot") -> bool:
        """Whether its sources and the files of its parts are all still there at a later commit."""
        files = {part.file for part in later.manifest.parts} | later.manifest.retired.keys()
        kept = self.manifest.sources.keys() <= later.manifest.sources.keys()
        return kept and all(part.file in files for part in self.manifest.parts)

    def rows(self, table: str) -> int:
        return sum(part.rows for part in self.manifest.parts_of(table))

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Computes something once for the life of this snapshot."""
        if key not in self._remembered:
            # A lock for each key, so that a slow answer holds up only those who wait for it.
            with self._locks.setdefault(key, threading.RLock()):
                if key not in self._remembered:
                    self._remembered[key] = compute()
        return cast(T, self._remembered[key])

    def remembers(self, key: Hashable) -> bool:
        return key in self._remembered

    @contextmanager
    def cursor(
        self, frames: Mapping[str, pl.DataFrame] | None = None, reach: ScanRange | None = None
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection for one thread, on which opened tables are `stored.NAME` and the frames go by their names.

        `stored.runs` can be read only with a `reach`, and may lack all other runs. SQL has it as the variable `reach`.
        """
        whole = self.unmasked
        with self._naming_damage(), whole.cached("connection", self._workspace).cursor() as cursor:
            cursor.execute(f"USE workspace; {self._reaching(reach) if reach else ''}")
            for name, frame in (frames or {}).items():
                cursor.register(name, ArrowStream(frame))
            yield cursor

    def pack(self) -> None:
        """Compresses the tables in memory, to about a sixth, once there is enough that is new."""
        if self.is_small:
            return
        with self.cursor() as cursor, suppress(duckdb.TransactionException):  # another thread is making one
            if cursor.execute(_TABLE_BYTES).fetchall()[0][0] > self._packed_bytes + _PACK_BYTES:
                self._packed_bytes = cursor.execute(f"CHECKPOINT; {_TABLE_BYTES}").fetchall()[0][0]

    def renew_threads(self) -> None:
        """DuckDB's workers have the priority of the thread that started them. This makes that the caller's."""
        with self.cursor() as cursor:
            cursor.execute("SET threads = 1; RESET threads")

    def open_table(self, name: str) -> None:
        """Tables are opened as they are needed, since opening them all takes longer than most queries."""

        def create() -> None:
            with self.cursor(reach=ScanRange([]) if name == "runs" else None) as cursor:
                if name == "runs" and self.rows(name):
                    cursor.execute(f"CREATE VIEW stored.runs AS {_RUNS_IN_REACH}")
                else:
                    create_stored_view(cursor, self.folder, self.manifest, name)

        self.unmasked.cached(("stored", name), create)

    def run_user_sql(self, query: str) -> Iterator[pl.DataFrame]:
        """A user's SELECT over the public tables. It can read no other file, and write none."""
        if self.visibility:
            raise ForbiddenError("only an administrator may run SQL")
        # It is not closed, which would fail while Polars reads ahead for a caller that has stopped. It goes with the
        # last reference.
        connection = self._connect()
        with self._naming_damage():
            create_stored_views(connection, self.folder, self.manifest)
            create_public_views(connection)
            connection.execute(
                f"SET TimeZone = 'UTC'; SET allowed_directories = [{literal(f'{self.folder / PARTS}/')}];"
                "SET enable_external_access = false; SET lock_configuration = true"
            )
            try:
                statements = connection.extract_statements(query)
                if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                    raise UsageError("the store is read-only here; give one SELECT statement (try: SHOW TABLES)")
                yield from _batches(_readable(connection.sql(query)))
            except (duckdb.Error, pl.exceptions.ComputeError) as error:
                raise UsageError(f"{error}\nSHOW TABLES lists the tables, and DESCRIBE runs its columns") from None

    def _connect(self) -> duckdb.DuckDBPyConnection:
        connection = connect(alone=self.is_small)
        spill = _spill_folder() / secrets.token_hex(8)
        spill.parent.mkdir(0o700, exist_ok=True)  # a cleaner may have removed it
        connection.execute(f"SET temp_directory = {literal(str(spill))}")
        return connection

    def _workspace(self) -> duckdb.DuckDBPyConnection:
        return self._connect().execute("ATTACH ':memory:' AS workspace (COMPRESS); CREATE SCHEMA workspace.stored")

    def _reaching(self, reach: ScanRange) -> str:
        # With no part in reach, one is still needed for its columns.
        files = file_list(
            self.folder / PARTS, (part.file for part in reach.parts or self.manifest.parts_of("runs")[:1])
        )
        # The keys of records with no end lie all over time, and nothing is looked up by them.
        ended = [part for part in reach.parts if not part.merge_group]
        return f"""SET VARIABLE reach = {{
            files: {files}::VARCHAR[], any_parts: {bool(reach.parts)},
            low: {min((part.low for part in ended), default=0)},
            high: {max((part.high for part in ended), default=0)},
            ended_from: {reach.ended_from}, submitted_until: {reach.submitted_until}
        }}"""

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pl.exceptions.ComputeError) as error:
            if ".parquet" not in str(error):
                raise
            detail = str(error).splitlines()[0]
            if f"{self.folder / CACHE}/" in str(error):
                raise StoreError(
                    f"{self.folder / CACHE}: is damaged ({detail}); delete it, which loses nothing"
                ) from None
            raise StoreError(f"{self.folder}: a part is damaged or missing ({detail}); restore a backup") from None


@cache
def _spill_folder() -> Path:
    """DuckDB's default is the current folder, where a reader may not be able to write, and others may read."""
    folder = tempfile.mkdtemp(prefix="serfboard-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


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
    empty = True
    for batch in scan.collect_batches(chunk_size=100_000):
        empty = False
        yield batch
    if empty:
        yield pl.DataFrame(schema=scan.collect_schema())
