"""Changes to the store, which become visible all at once or not at all."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

import polars as pl

from serfboard.files import make_private, sync
from serfboard.store.checksums import checksum_of, damaged_parts, refuse_damage
from serfboard.store.manifest import PARTS, Manifest, Part, Source, write_manifest
from serfboard.store.tables import RECORD_TABLES, TABLES, Table, job_numbers

PROVISIONAL = "provisional"
"""The merge group of rows taken from the unsettled end of a source. They are dropped when it is read again."""

MERGE_AT = 8
LARGE_PART_ROWS = MERGE_AT**5
BLOCK_ROWS = 1 << 20
"""A commit that changes a block reads all of it again, and every commit reads the summaries of all blocks."""
KEEP_RETIRED_SECONDS = 3600
_ROW_GROUP = 1 << 15
"""Rows that a query reads or skips together."""

_JOB_IDS = pl.selectors.by_name("job_id", "raw_id", require_all=False)

clock = time.time


class Transaction:
    """Made by `Store.transaction`, which holds the writer lock meanwhile.

    A process that may not write gives it a `scratch` folder for new parts, reads the result, and never commits.
    """

    def __init__(self, folder: Path, manifest: Manifest, scratch: Path | None = None) -> None:
        self.folder = folder
        self.manifest = manifest
        self.changed = False
        self.built_from = list(manifest.parts)
        """The parts that the models in the manifest are up to date with."""
        self.first_part = manifest.next_part
        self._scratch = scratch
        self._written: list[Path] = []

    @property
    def is_ahead_of_models(self) -> bool:
        return _logged(self.manifest.parts) != _logged(self.built_from)

    def scan(self, table: str, parts: Iterable[Part] | None = None) -> pl.LazyFrame:
        chosen = self.manifest.parts_of(table) if parts is None else parts
        return scan_parts(self.folder, TABLES[table], chosen)

    def rows_from(self, table: str, source: int) -> pl.DataFrame:
        parts = [part for part in self.manifest.parts_of(table) if source in part.sources]
        return self.scan(table, parts).filter(source=source).collect()

    def append(self, table: str, frame: pl.DataFrame, merge_group: str = "") -> None:
        if frame.height:
            part = self.write(TABLES[table], frame, merge_group)
            self.manifest.parts.append(_in_block(part, self.manifest.parts))

    def write(self, table: Table, frame: pl.DataFrame, merge_group: str = "") -> Part:
        """A new part, which the caller lists in the manifest."""
        frame, number = table.conform(frame), self.manifest.next_part
        if len(table.times) > 1:
            # A query opens the parts of the weeks after its period for a few long jobs. Sorted, these lie together.
            frame = frame.sort(table.times[0], maintain_order=True)
        path = (self._scratch or self.folder / PARTS) / f"{table.name}-{number:08}-{secrets.token_hex(4)}.parquet"
        self._written.append(path)
        # Records take a third more room with lz4, and are quicker to write and to read.
        frame.write_parquet(
            path,
            row_group_size=_ROW_GROUP,
            compression="lz4" if table.key else "zstd",
            compression_level=None if table.key else 1,
        )
        make_private(path)
        self.manifest.next_part += 1
        self.changed = True
        low, high = _range([frame[table.key]] if table.key else [])
        lowest_job, highest_job = _range([job_numbers(ids.drop_nulls()) for ids in frame.select(_JOB_IDS)])
        return Part(
            table.name,
            str(path) if self._scratch else path.name,
            frame.height,
            _sources(frame["source"]) if "source" in frame.columns else [],
            number,
            checksum_of(path),
            merge_group,
            low or 0,
            high or 0,
            *_range([frame[name] for name in table.times] if _is_dated(frame, table) else []),
            lowest_job or 0,
            highest_job or 0,
            number,
        )

    def drop(self, part: Part) -> None:
        """Its rows may live on in a new part, where no checksum would show them to be damaged. So it is checked."""
        refuse_damage(damaged_parts(self.folder, [part]))
        self.discard(part)

    def discard(self, part: Part) -> None:
        self.manifest.parts.remove(part)
        self.retire(part)

    def retire(self, part: Part, seconds: int = KEEP_RETIRED_SECONDS) -> None:
        """Its file stays for a time, for readers that are at work."""
        self.manifest.retired[part.file] = int(clock()) + seconds
        self.changed = True

    def replace(self, part: Part, content: pl.LazyFrame) -> None:
        self.drop(part)
        self.append(part.table, content.collect(), part.merge_group)

    def put_source(self, source: Source) -> None:
        self.manifest.sources[source.id] = source
        self.manifest.next_source = max(self.manifest.next_source, source.id + 1)
        self.changed = True

    def drop_provisional(self, source: int) -> None:
        for part in [part for part in self.manifest.parts if part.merge_group == PROVISIONAL]:
            if part.sources == [source]:
                self.drop(part)
            elif source in part.sources:
                self.replace(part, self.scan(part.table, [part]).filter(pl.col("source") != source))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block fails, what it did is undone, and the transaction can go on."""
        manifest, changed, written = self.manifest.copy(), self.changed, len(self._written)
        try:
            yield
        except Exception:
            vars(self.manifest).update(vars(manifest))  # in place, since the caller may hold on to it
            self.changed = changed
            self.abandon(written)
            raise

    def commit(self) -> None:
        if self.is_ahead_of_models:
            self.manifest.recipes = {}
        self.manifest.version += 1
        # No reader has seen the parts that came and went within this transaction.
        fleeting = {path.name for path in self._written} & self.manifest.retired.keys()
        for file in [file for file, at in self.manifest.retired.items() if at < clock() or file in fleeting]:
            (self.folder / PARTS / file).unlink(missing_ok=True)
            del self.manifest.retired[file]
        for path in [*(path for path in self._written if path.name not in fleeting), self.folder / PARTS]:
            sync(path)
        # From here on the manifest may name the new parts, so a failure must leave them for the sweep to judge.
        self._written.clear()
        write_manifest(self.folder, self.manifest)

    def abandon(self, keep: int = 0) -> None:
        while len(self._written) > keep:
            self._written.pop().unlink(missing_ok=True)

    def compact(self) -> None:
        for parts in mergeable(part for part in self.manifest.parts if part.merge_group != PROVISIONAL):
            if damaged_parts(self.folder, parts):  # they wait for a repair, and need not hold up the commit
                continue
            self.append(parts[0].table, self.scan(parts[0].table, parts).collect(), parts[0].merge_group)
            for part in parts:
                self.discard(part)


def mergeable(parts: Iterable[Part]) -> list[list[Part]]:
    """Small parts are merged with those of about their size, so that each row is rewritten only a few times."""
    alike: dict[tuple[str, str, int], list[Part]] = defaultdict(list)
    full = []
    for part in parts:
        if part.rows < LARGE_PART_ROWS:
            size_class = part.table, part.merge_group, (part.rows.bit_length() - 1) // 3
            alike[size_class].append(part)
            # A merge is made in memory, and records are wide.
            most_rows = LARGE_PART_ROWS if part.table in RECORD_TABLES else MERGE_AT * LARGE_PART_ROWS
            if sum(one.rows for one in alike[size_class]) >= most_rows:
                full.append(alike.pop(size_class))
    return full + [group for group in alike.values() if len(group) >= MERGE_AT]


def _in_block(part: Part, others: list[Part]) -> Part:
    """A part that is there to stay joins the latest block of its table, unless that is full."""

    def stays(one: Part) -> bool:
        return one.table == part.table and not one.merge_group and one.rows >= LARGE_PART_ROWS

    if not (stays(part) and (large := list(filter(stays, others)))):
        return part
    latest = max(one.block for one in large)
    is_full = sum(one.rows for one in large if one.block == latest) >= BLOCK_ROWS
    return part if is_full else replace(part, block=latest)


def scan_parts(folder: Path, table: Table, parts: Iterable[Part]) -> pl.LazyFrame:
    paths = [folder / PARTS / part.file for part in parts]
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False) if paths else table.empty().lazy()


def _logged(parts: list[Part]) -> set[int]:
    return {part.number for part in parts if part.table != "books"}


def _sources(numbers: pl.Series) -> list[int]:
    return [numbers[0]] if numbers.min() == numbers.max() else sorted(numbers.unique())


def _is_dated(frame: pl.DataFrame, table: Table) -> bool:
    return any(not frame[name].has_nulls() for name in table.times) or not (
        table.times and frame.select(pl.all_horizontal(pl.col(table.times).is_null()).any()).item()
    )


def _range(columns: list[pl.Series]) -> tuple[int | None, int | None]:
    ends = [cast(int, end) for column in columns for end in (column.min(), column.max()) if end is not None]
    return min(ends, default=None), max(ends, default=None)
