"""Takes back a load, or a cluster's name. The books are never touched."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from serfboard.store.manifest import Part
from serfboard.store.records import merge_records
from serfboard.store.tables import RECORD_TABLES
from serfboard.store.transaction import Transaction


def forget_sources(transaction: Transaction, sources: Collection[int]) -> None:
    for part in _parts_from(transaction, sources):
        transaction.replace(part, transaction.scan(part.table, [part]).filter(~pl.col("source").is_in(list(sources))))
    for source in sources:
        del transaction.manifest.sources[source]
        transaction.changed = True
    # What the forgotten records had beaten competes again.
    for table in RECORD_TABLES:
        for part in transaction.manifest.parts_of(f"shadowed_{table}"):
            transaction.drop(part)
            merge_records(transaction, table, transaction.scan(part.table, [part]).collect())


def rename_cluster(transaction: Transaction, old: str, new: str) -> None:
    """If `new` exists already the two become one, and a run that is in both counts once."""
    sources = [source for source in transaction.manifest.sources.values() if source.cluster == old]
    moved = pl.col("cluster") == old
    parts = _parts_from(transaction, [source.id for source in sources])
    for part in parts:
        rows = transaction.scan(part.table, [part])
        if part.table in RECORD_TABLES:
            transaction.replace(part, rows.filter(~moved))
        else:
            transaction.replace(part, rows.with_columns(pl.col("cluster").replace(old, new)))
    for part in parts:
        if part.table in RECORD_TABLES:
            records = transaction.scan(part.table, [part]).filter(moved).with_columns(cluster=pl.lit(new))
            merge_records(transaction, part.table, records.collect())
    for source in sources:
        transaction.put_source(replace(source, cluster=new))


def _parts_from(transaction: Transaction, sources: Collection[int]) -> list[Part]:
    return [part for part in transaction.manifest.parts if not set(part.sources).isdisjoint(sources)]
