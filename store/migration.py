"""Brings a store of an older format up to today's, in one commit. No old part is touched before that."""

import polars as pl

from serfboard.store.manifest import FORMAT_VERSION, PARTS
from serfboard.store.plausibility import credible
from serfboard.store.transaction import Transaction

_TABLES = {"carry": "reader_state"}
_COLUMNS = {"fullness": "completeness"}


def migrate(transaction: Transaction) -> None:
    if transaction.manifest.format == FORMAT_VERSION:
        return
    for part in list(transaction.manifest.parts):
        rows = pl.read_parquet(transaction.folder / PARTS / part.file, glob=False, hive_partitioning=False)
        transaction.drop(part)
        table, rows = _TABLES.get(part.table, part.table), rows.rename(_COLUMNS, strict=False)
        transaction.append(table, credible(transaction, table, rows, part.merge_group, zoned=True), part.merge_group)
    transaction.manifest.format, transaction.changed = FORMAT_VERSION, True
