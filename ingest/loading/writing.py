"""Puts what a reader made of a piece of text into a transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from serfboard.ingest.files.chunks import Step
from serfboard.store.manifest import Counts, Source
from serfboard.store.plausibility import credible, release_due
from serfboard.store.records import merge_records
from serfboard.store.tables import RECORD_TABLES
from serfboard.store.transaction import PROVISIONAL, Transaction

LONGEST_WATCH = 60
"""Seconds between two looks at a log, beyond which what is new in it is a backlog."""
_CLOCK_SKEW = 60


@dataclass
class Loaded:
    """What became of one file, or one request."""

    path: str
    format: str | None = None
    cluster: str | None = None
    counts: Counts = field(default_factory=Counts)
    """Of the whole source, earlier loads included."""
    changed: bool = False
    new_runs: int = 0
    known_runs: int = 0
    suspects: int = 0
    notes: list[str] = field(default_factory=list)
    further_clusters: list[str] = field(default_factory=list)

    @property
    def clusters(self) -> list[str]:
        return [self.cluster, *self.further_clusters] if self.cluster else []

    def describe(self, sources: Sequence[Source]) -> None:
        """Each source of a table with several clusters ignores the lines that the others use."""
        counts = sum((source.counts for source in sources), Counts())
        self.counts = replace(counts, ignored=max(0, counts.ignored - counts.lines + sources[0].counts.lines))
        self.format = sources[0].format
        self.cluster, *self.further_clusters = (source.cluster for source in sources)


def write_step(
    transaction: Transaction, source: Source, step: Step, loaded: Loaded, appeared: tuple[int, int] | None = None
) -> None:
    before = transaction.manifest.sources.get(source.id)
    if appeared:
        step.settled.add("cycle_clocks", _clocks(step, before.seen.line if before else 0, *appeared))
    transaction.drop_provisional(source.id)
    release_due(transaction)
    transaction.put_source(source)
    # A line that is read again replaces its record, so that need not be provisional.
    records: dict[str, list[pl.DataFrame]] = {table: [] for table in RECORD_TABLES}
    for batch, merge_group in ((step.settled, ""), (step.provisional, PROVISIONAL)):
        loaded.notes += [note for note in batch.notes if note not in loaded.notes]
        for table in batch.tables:
            # Rows that were gathered from many small files name their sources already.
            rows = batch.frame(table).with_columns(
                pl.col("source").fill_null(source.id), cluster=pl.lit(source.cluster)
            )
            read, rows = rows.height, credible(transaction, table, rows, merge_group, zoned=bool(source.timezone))
            loaded.suspects += read - rows.height + (rows["suspect"].count() if table in records else 0)
            if table in records:
                records[table].append(rows)
            else:
                transaction.append(table, rows, merge_group)
    if records["runs"]:
        merged = merge_records(transaction, "runs", pl.concat(records["runs"]), "refuse")
        loaded.new_runs += merged.new
        loaded.known_runs += merged.known
        loaded.notes += merged.notes
    if records["steps"]:
        merge_records(transaction, "steps", pl.concat(records["steps"]))
    loaded.describe([source])
    loaded.changed = True


def _clocks(step: Step, lines_before: int, since: int, until: int) -> pl.DataFrame:
    """Times for the cycles that are new, unless they look like a backlog: too many, or from another time."""
    cycles = pl.concat([step.settled.frame("cycles"), step.provisional.frame("cycles")])
    # Where the separator follows its cycle, a cycle appears with its first entry, and the last is still to come.
    filled = pl.col("entries") > 0
    new = cycles.filter(pl.col("line") + filled > lines_before, pl.col("ordinal") > 0, kind="pass")
    new = new.head(-1) if new["entries"].tail(2).sign().to_list() == [1, 0] else new
    belies = (pl.col("time") < since - _CLOCK_SKEW) | (pl.col("not_before") > until + _CLOCK_SKEW)
    if until - since > LONGEST_WATCH or new.height > 2 * (until - since + 1) or new.select(belies.any()).item():
        new = new.clear()
    spread = since + (until - since) * (pl.int_range(pl.len()) + 1) // pl.len().clip(1)
    return new.select("ordinal", "line", time=spread).with_columns(not_before=since, not_after=until)
