"""Where a collector's outputs go, which also says how far it has come."""

from dataclasses import dataclass
from typing import Protocol

import polars as pl

from serfboard.errors import SourceError
from serfboard.ingest.formats import format_named
from serfboard.ingest.live.history import OVERLAP, Cursor
from serfboard.ingest.loading.appending import PROGRESS, append_listing, find_source
from serfboard.ingest.loading.loader import Outcome
from serfboard.ingest.options import Options
from serfboard.models.writer import committing
from serfboard.store import Store
from serfboard.store.records import UNENDED
from serfboard.store.tables import TABLES
from serfboard.store.transaction import scan_parts


@dataclass(frozen=True)
class Output:
    name: str
    """Of the series that it continues."""
    text: bytes
    options: Options
    due: float | None
    """When to take the next, if this one is accepted. None where the taking broke off."""


class Destination(Protocol):
    def cursor(self, cluster: str, name: str) -> Cursor: ...

    def deliver(self, outputs: list[Output]) -> list[Outcome]: ...


@dataclass(frozen=True)
class StoreDestination:
    store: Store

    def cursor(self, cluster: str, name: str) -> Cursor:
        manifest = self.store.create().manifest()
        if not (source := find_source(manifest, cluster, name)):
            return Cursor()

        def rows(table: str, merge_group: str | None = None) -> pl.LazyFrame:
            parts = [part for part in manifest.parts_of(table) if merge_group in (None, part.merge_group)]
            return scan_parts(self.store.folder, TABLES[table], parts).filter(cluster=cluster)

        kept = rows("reader_state").filter(pl.col("text").str.starts_with(PROGRESS), source=source.id)
        if not (progress := kept.sort("text").collect()["number"].to_list()):
            return Cursor()
        stale = rows("runs", UNENDED).filter(pl.col("outcome").is_null(), pl.col("seen") < progress[0] - OVERLAP)
        jobs = stale.select(pl.concat_str("job_id", "task_id", separator="_", ignore_nulls=True).unique().sort())
        return Cursor(progress, jobs.collect().to_series().to_list())

    def deliver(self, outputs: list[Output]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        with committing(self.store.create()) as transaction:
            for one in outputs:
                format = format_named(one.options.format or "")
                try:
                    with transaction.savepoint():
                        outcomes.append(
                            append_listing(self.store, transaction, one.name, format, one.text, one.options)
                        )
                except SourceError as error:
                    outcomes.append(error)
        return outcomes
