"""Backing a store up, checking it, and pruning old plans."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from serfboard.errors import StoreError, UsageError
from serfboard.files import PRIVATE_FOLDER, open_private, sync
from serfboard.store.archives import ARCHIVES
from serfboard.store.audit import AUDIT
from serfboard.store.catalog import publish_catalog
from serfboard.store.keys import PSEUDONYM_KEY
from serfboard.store.manifest import PARTS, write_manifest
from serfboard.store.store import Store
from serfboard.store.tables import TABLES
from serfboard.store.transaction import Transaction, scan_parts


def back_up(store: Store, target: Path) -> int:
    """Copies one commit, while others go on, into a folder that is then a store itself. Gives the bytes copied."""
    manifest = replace(store.manifest(), retired={})
    target = target.absolute()
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise UsageError(f"{target}: exists and is not an empty folder; name a new one")
        target.mkdir(mode=0o750, parents=True, exist_ok=True)
        files = [Path(PARTS, part.file) for part in manifest.all_parts]
        files += [Path(ARCHIVES, path.name) for path in (store.folder / ARCHIVES).glob("*.zip")]
        files += [Path(name) for name in (AUDIT, PSEUDONYM_KEY) if (store.folder / name).exists()]
        for folder in (PARTS, ARCHIVES):
            (target / folder).mkdir(PRIVATE_FOLDER)
        for file in files:
            open(target / file, "x", opener=open_private).close()
            sync(shutil.copyfile(store.folder / file, target / file))
        for folder in (PARTS, ARCHIVES):
            sync(target / folder)
        write_manifest(target, manifest)  # last, so that a backup that was cut short is no store
    except OSError as error:
        raise StoreError(f"{target}: the backup failed ({error}); check the free space and permissions") from None
    publish_catalog(target, manifest)
    return sum((target / file).stat().st_size for file in files)


def damage(store: Store) -> Iterator[str]:
    """Reads every part and archive to its end, and names those that are not what was written."""
    for part in store.manifest().parts:
        try:
            rows = scan_parts(store.folder, TABLES[part.table], [part]).collect().height
            if rows != part.rows:
                yield f"{store.folder / PARTS / part.file} has {rows} rows, not {part.rows}"
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            yield f"{store.folder / PARTS / part.file} cannot be read ({str(error).splitlines()[0]})"
    for path in (store.folder / ARCHIVES).glob("*.zip"):
        if hashlib.sha256(path.read_bytes()).hexdigest() != path.stem:
            yield f"{path} has changed since it was written"


def prune_plans(transaction: Transaction, before: Mapping[int, int]) -> None:
    """Drops each source's cycles below an ordinal, with the entries that stand in no later one."""
    limit = pl.col("source").replace_strict(before, default=0)
    for table, column in (("cycles", "ordinal"), ("cycle_clocks", "ordinal"), ("entries", "last")):
        for part in transaction.manifest.parts_of(table):
            rows, old = transaction.scan(table, [part]), pl.col(column) < limit
            if not before.keys().isdisjoint(part.sources) and rows.select(old.any()).collect().item():
                transaction.replace(part, rows.filter(~old))
