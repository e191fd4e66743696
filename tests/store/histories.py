"""Loads, and the table `runs` as they leave it."""

import polars as pl

from serfboard.models.writer import committing
from serfboard.store.tables import TABLES
from serfboard.store.transaction import scan_parts
from serfboard.store.undo import forget_sources


def stored(store, table="runs"):
    return scan_parts(store.folder, TABLES[table], store.manifest().parts_of(table)).collect()


def core_seconds(store, by=None):
    runs, used = stored(store), (pl.col("cores") * pl.col("wall_seconds")).sum()
    return dict(runs.group_by(by).agg(used).rows()) if by else runs.select(used).item()


def forget(store, path):
    with committing(store) as transaction:
        sources = transaction.manifest.sources.values()
        forget_sources(transaction, [source.id for source in sources if source.path == str(path)])
