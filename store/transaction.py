"""Changes to the store, which become visible all at once or not at all."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import polars as pl

from serfboard.files import make_private, sync
from serfboard.store.manifest import PARTS, Manifest, Part, Source, write_manifest
from serfboard.store.tables import RECORD_TABLES, TABLES

PROVISIONAL = "provisional"
"""The shelf of rows taken from the unsettled end of a source. They are dropped when it is read again."""

MERGE_AT = 8
LARGE_PART_ROWS = MERGE_AT**5
KEEP_RETIRED_SECONDS = 3600

clock = time.time

_SUBMITTED, _STARTED, _ENDED, _SEEN = map(pl.col, ("submitted", "started", "ended", "seen"))
_BEGAN = pl.min_horizontal(_STARTED, _ENDED, _ENDED - pl.col("wall_seconds").ceil().cast(pl.Int64, strict=False))
_LIFETIME = (
    pl.min_horizontal(_SUBMITTED.min(), _BEGAN.min()).alias("earliest"),
    pl.max_horizontal(_SUBMITTED.max(), _STARTED.max(), _ENDED.max(), _SEEN.max()).alias("latest"),
    (_ENDED.is_null() & pl.when(_STARTED.is_null()).then(_SUBMITTED).otherwise(_SEEN).is_null())
    .any()
    .alias("open_ended"),
    (_SUBMITTED - _BEGAN).max().alias("disorder"),
)


class Transaction:
    """Made by `Store.transaction`, which holds the writer lock meanwhile."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.changed = False
        self._written: list[str] = []

    def scan(self, table: str, parts: Iterable[Part] | None = None) -> pl.LazyFrame:
        chosen = self.manifest.parts_of(table) if parts is None else parts
        return scan_parts(self.folder, table, chosen)

    def rows_from(self, table: str, source: int) -> pl.DataFrame:
        parts = [part for part in self.manifest.parts_of(table) if source in part.sources]
        return self.scan(table, parts).filter(source=source).collect()

    def append(self, table: str, frame: pl.DataFrame, shelf: str = "") -> None:
        if frame.is_empty():
            return
        frame = TABLES[table].conform(frame)
        file = f"{table}-{self.manifest.version + 1:08}-{secrets.token_hex(4)}.parquet"
        self._written.append(file)
        if table in RECORD_TABLES:  # these take a third more room so, and are quicker to write and to read
            frame.write_parquet(self.folder / PARTS / file, compression="lz4")
        else:
            frame.write_parquet(self.folder / PARTS / file, compression="zstd", compression_level=1)
        make_private(self.folder / PARTS / file)
        sync(self.folder / PARTS / file)
        sources = _sources(frame["source"]) if "source" in frame.columns else []
        keys = frame.get_column("key_time", default=pl.Series([0]))
        low, high = cast(int, keys.min()), cast(int, keys.max())
        lifetime = _lifetime(frame) if table in RECORD_TABLES else (None, None, None)
        self.manifest.parts.append(Part(table, file, frame.height, sources, shelf, low, high, *lifetime))
        self.changed = True

    def drop(self, part: Part) -> None:
        self.manifest.parts.remove(part)
        self.manifest.retired[part.file] = int(clock())
        self.changed = True

    def replace(self, part: Part, content: pl.LazyFrame) -> None:
        self.drop(part)
        self.append(part.table, content.collect(), part.shelf)

    def put_source(self, source: Source) -> None:
        self.manifest.sources[source.id] = source
        self.manifest.next_source = max(self.manifest.next_source, source.id + 1)
        self.changed = True

    def drop_provisional(self, source: int) -> None:
        for part in [part for part in self.manifest.parts if part.shelf == PROVISIONAL and source in part.sources]:
            self.drop(part)

    def commit(self) -> None:
        self._compact()
        expired = [file for file, at in self.manifest.retired.items() if at < clock() - KEEP_RETIRED_SECONDS]
        for file in expired:
            (self.folder / PARTS / file).unlink(missing_ok=True)
            del self.manifest.retired[file]
        self.manifest.version += 1
        sync(self.folder / PARTS)
        # From here on the manifest may name the new parts, so a failure must leave them for the sweep to judge.
        self._written.clear()
        write_manifest(self.folder, self.manifest)

    def abandon(self) -> None:
        for file in self._written:
            (self.folder / PARTS / file).unlink(missing_ok=True)

    def _compact(self) -> None:
        """Merges small parts of like size, so that each row is rewritten only a few times."""
        alike: dict[tuple[str, str, int], list[Part]] = defaultdict(list)
        for part in self.manifest.parts:
            if part.shelf != PROVISIONAL and part.rows < LARGE_PART_ROWS:
                alike[part.table, part.shelf, (part.rows.bit_length() - 1) // 3].append(part)
        for (table, shelf, _), parts in alike.items():
            # Records are wide, and eight parts of nearly full size would take a fifth more memory than all else.
            is_full = table in RECORD_TABLES and sum(part.rows for part in parts) >= LARGE_PART_ROWS
            if len(parts) >= MERGE_AT or is_full:
                self.append(table, self.scan(table, parts).collect(), shelf)
                for part in parts:
                    self.drop(part)


def _sources(numbers: pl.Series) -> list[int]:
    return [numbers[0]] if numbers.min() == numbers.max() else sorted(numbers.unique())


def _lifetime(records: pl.DataFrame) -> tuple[int | None, int | None, int]:
    bounds = records.select(_LIFETIME).row(0, named=True)
    disorder = max(bounds["disorder"] or 0, 0)
    return (None, None, disorder) if bounds["open_ended"] else (bounds["earliest"], bounds["latest"], disorder)


def scan_parts(folder: Path, table: str, parts: Iterable[Part]) -> pl.LazyFrame:
    paths = [folder / PARTS / part.file for part in parts]
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False) if paths else TABLES[table].empty().lazy()
