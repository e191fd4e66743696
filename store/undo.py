"""Takes back a load, or a cluster's name. Nothing is ever taken out of the books."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from serfboard.store.books import write_books
from serfboard.store.manifest import Part
from serfboard.store.records import resolve_again
from serfboard.store.tables import RECORD_TABLES
from serfboard.store.transaction import Transaction


def forget_sources(transaction: Transaction, sources: Collection[int], *, refuse: bool = True) -> None:
    parts, gone = _parts_from(transaction, sources), pl.col("source").is_in(list(sources))
    for part in parts:
        transaction.replace(part, transaction.scan(part.table, [part]).filter(~gone))
    for source in sources:
        del transaction.manifest.sources[source]
        transaction.changed = True
    for part in parts:
        table = part.table.removeprefix("shadowed_")
        if table in RECORD_TABLES and transaction.manifest.parts_of(f"shadowed_{table}"):
            resolve_again(
                transaction, table, transaction.scan(part.table, [part]).filter(gone).collect(), refuse=refuse
            )


def rename_cluster(transaction: Transaction, old: str, new: str) -> None:
    """If `new` exists already the two become one, and a run that is in both counts once."""
    sources = [source for source in transaction.manifest.sources.values() if source.cluster == old]
    # Closed statements know their rates and payers by the old name.
    merged = {source.path for source in transaction.manifest.sources.values() if source.cluster == new}
    paths = sorted({source.path for source in sources if merged and source.path.startswith("/")} - merged)
    body = {"old": old, "new": new, "merged": bool(merged), "sources": [one.id for one in sources], "paths": paths}
    write_books(transaction, "rename", old, "", body)
    parts = _parts_from(transaction, [source.id for source in sources])
    for part in parts:
        rows = transaction.scan(part.table, [part])
        transaction.replace(part, rows.with_columns(pl.col("cluster").replace(old, new)))
    for part in parts:
        if merged and part.table in RECORD_TABLES:
            resolve_again(transaction, part.table, transaction.scan(part.table, [part]).filter(cluster=old).collect())
    for source in sources:
        transaction.put_source(replace(source, cluster=new))


def _parts_from(transaction: Transaction, sources: Collection[int]) -> list[Part]:
    return [part for part in transaction.manifest.parts if not set(part.sources).isdisjoint(sources)]
