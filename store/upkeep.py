"""Backing a store up, checking it, and pruning old plans."""

import hashlib
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import polars as pl

from serfboard.errors import StoreError, UsageError
from serfboard.files import PRIVATE_FOLDER, open_private, sync
from serfboard.store.archives import ARCHIVES
from serfboard.store.audit import AUDIT
from serfboard.store.checksums import Damage, content_of, damaged_parts, refuse_damage
from serfboard.store.keys import PSEUDONYM_KEY
from serfboard.store.manifest import PARTS, Manifest, write_manifest
from serfboard.store.repair import ARCHIVE_LOST
from serfboard.store.store import Store
from serfboard.store.tables import TABLES
from serfboard.store.transaction import Transaction, scan_parts


def back_up(store: Store, target: Path) -> int:
    """Copies one commit, while others go on, into a folder that is then a store itself. Gives the bytes copied."""
    manifest = replace(store.manifest(), retired={})
    target = target.absolute()
    refuse_damage(_damage(store.folder, manifest))
    files = [Path(ARCHIVES, path.name) for path in _archives(store.folder, manifest)]
    # The parts of a store that was migrated only for this reader lie outside it.
    originals = {Path(PARTS, Path(part.file).name): Path(PARTS, part.file) for part in manifest.all_parts}
    for parts in (manifest.parts, manifest.model_parts):
        parts[:] = [replace(part, file=Path(part.file).name) for part in parts]
    files += originals
    files += [Path(name) for name in (AUDIT, PSEUDONYM_KEY) if (store.folder / name).exists()]
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise UsageError(f"{target}: exists and is not an empty folder; name a new one")
        target.mkdir(mode=0o750, parents=True, exist_ok=True)
        with ExitStack() as unfinished:
            for folder in (PARTS, ARCHIVES):
                (target / folder).mkdir(PRIVATE_FOLDER)
                unfinished.callback(shutil.rmtree, target / folder)
            for file in files:
                open(target / file, "x", opener=open_private).close()
                unfinished.callback((target / file).unlink)
                sync(shutil.copyfile(store.folder / originals.get(file, file), target / file))
            for folder in (PARTS, ARCHIVES):
                sync(target / folder)
            if faults := _damage(target, manifest):
                raise OSError(f"{faults[0].path} differs from its original")
            write_manifest(target, manifest)  # last, so that a backup that was cut short is no store
            unfinished.pop_all()
    except OSError as error:
        raise StoreError(f"{target}: the backup failed ({error}); check the free space and permissions") from None
    return sum((target / file).stat().st_size for file in files)


def damage(store: Store) -> list[Damage]:
    """Reads every part and archive, and names those that are not what was written."""
    return _damage(store.folder, store.manifest())


def _damage(folder: Path, manifest: Manifest) -> list[Damage]:
    found = damaged_parts(folder, manifest.all_parts)
    whole = replace(manifest, parts=[part for part in manifest.parts if all(part is not one.part for one in found)])
    archives = _archives(folder, whole)
    return found + [Damage(path) for path in archives if hashlib.sha256(content_of(path)).hexdigest() != path.stem]


def _archives(folder: Path, manifest: Manifest) -> list[Path]:
    """Those that the books name, and have not given up."""
    books = scan_parts(folder, TABLES["books"], manifest.parts_of("books"))
    named = books.select(pl.col("body").str.json_path_match("$.archive")).drop_nulls().collect().to_series()
    lost = books.filter(kind=ARCHIVE_LOST).select("key").collect().to_series()
    return [folder / ARCHIVES / f"{digest}.zip" for digest in sorted({*named} - {*lost})]


def prune_plans(transaction: Transaction, before: Mapping[int, int], dispatches: pl.DataFrame) -> None:
    """Drops each source's cycles below an ordinal, with the entries that stand in no later one. `dispatches` stay."""
    transaction.append("pruned_dispatches", dispatches)
    limit = pl.col("source").replace_strict(before, default=0)
    for table, column in (("cycles", "ordinal"), ("cycle_clocks", "ordinal"), ("entries", "last")):
        for part in transaction.manifest.parts_of(table):
            rows, old = transaction.scan(table, [part]), pl.col(column) < limit
            if not before.keys().isdisjoint(part.sources) and rows.select(old.any()).collect().item():
                transaction.replace(part, rows.filter(~old))
