"""Keeps a model's rows in parts, so that replacing the recent ones rewrites few others."""

from collections.abc import Callable, Iterable

import polars as pl

from serfboard.models.graph import parts_of
from serfboard.models.model import Kind, Model
from serfboard.store.checksums import damaged_parts, refuse_damage
from serfboard.store.manifest import Part
from serfboard.store.tables import job_numbers
from serfboard.store.transaction import Transaction, scan_parts

PART_ROWS = 1 << 17
DATED_JOB_ROWS = 1 << 13
"""For a model by job that is read by period. Its rows can be few and years apart, and a part is read whole."""
KEEP_RETIRED_SECONDS = 1200
"""Less than for stored parts, since a follower replaces some thirty of these at each commit."""


def replace_all(transaction: Transaction, model: Model, rows: pl.DataFrame) -> None:
    """If the rows are the same as before, so are the parts, and no model that follows is built again."""
    old = parts_of(transaction.manifest, model.name)
    if sum(part.rows for part in old) == rows.height:
        stored = scan_parts(transaction.folder, model.table, old).collect()
        if stored.hash_rows().sort().equals(rows.hash_rows().sort()):
            return
    drop(transaction, old)
    if rows.height:
        transaction.manifest.model_parts.append(transaction.write(model.table, rows))


def replace_some(
    transaction: Transaction, model: Model, may_hold: Callable[[Part], bool], replaced: pl.Expr, rows: pl.DataFrame
) -> None:
    """The new rows are the likeliest to be replaced next, so they are kept apart from a larger rest."""

    def scan(parts: Iterable[Part]) -> pl.LazyFrame:
        return scan_parts(transaction.folder, model.table, parts)

    every = parts_of(transaction.manifest, model.name)
    most = DATED_JOB_ROWS if model.kind is Kind.BY_JOB and model.times else PART_ROWS
    near = list(filter(may_hold, every))
    holds = pl.collect_all(scan([part]).select(replaced.any()) for part in near)
    old = [part for part, found in zip(near, holds, strict=True) if found.item()]
    if not (old or rows.height):
        return
    rest = scan(old).filter(~replaced).collect()
    apart = [rows] if rest.height > rows.height or rows.height > most // 8 else []
    together = [rest] if apart else [rest, rows]
    # Taking in the parts that are hardly larger keeps their number logarithmic.
    for part in sorted((part for part in every if part not in old), key=lambda part: part.rows):
        size = sum(frame.height for frame in together)
        if part.rows <= 2 * size and size + part.rows <= most:
            old.append(part)
            together.append(scan([part]).collect())
    refuse_damage(damaged_parts(transaction.folder, old))
    drop(transaction, old)
    for frame in (pl.concat(together), *apart):
        if frame.height > most:
            frame = frame[(frame[model.table.key] if model.table.key else job_numbers(frame["job_id"])).arg_sort()]
        transaction.manifest.model_parts += [transaction.write(model.table, one) for one in frame.iter_slices(most)]


def drop(transaction: Transaction, parts: list[Part]) -> None:
    # A new list, since other threads of a reader that builds for itself may be going through this one.
    numbers, manifest = {part.number for part in parts}, transaction.manifest
    manifest.model_parts = [part for part in manifest.model_parts if part.number not in numbers]
    for part in parts:
        transaction.retire(part, KEEP_RETIRED_SECONDS)
