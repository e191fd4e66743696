"""Writes a step of a source that stands where others stood: their successor after a rotation, or a new version."""

import time
from collections.abc import Sequence

import polars as pl

from serfboard.ingest.files.chunks import Step
from serfboard.ingest.files.fingerprints import SAMPLE
from serfboard.ingest.loading.writing import Loaded, write_step
from serfboard.store.manifest import Source
from serfboard.store.transaction import Transaction
from serfboard.store.versions import REWRITE_SECONDS, Rows, drop_repeated, mark_replaced, overlaps

_TELLING_LINES = 1000
"""A follower may find a file when it has only its first lines. If so many repeat nothing, it was rotated."""


def write_version(
    transaction: Transaction,
    here: Sequence[Source],
    source: Source,
    step: Step,
    loaded: Loaded,
    appeared: tuple[int, int] | None,
    *,
    is_new: bool,
) -> bool:
    """`here` are the sources from the same place, oldest first. Says whether rows of theirs gave way to this one's."""

    def rows(table: str) -> pl.DataFrame:
        return pl.concat([step.settled.frame(table), step.provisional.frame(table)])

    stored = transaction.manifest.sources
    before = [stored[one.id] for one in here if one.id in stored and one.id < source.id]
    before = [one for one in before if one.cluster == source.cluster]
    if before and source.as_of:  # a listing from another moment repeats no row, and so replaces none
        versions = [before[-1].id]
    else:
        is_young = is_new or stored[source.id].seen.line < _TELLING_LINES
        if before and is_young and not before[-1].replaced_by and _is_edit(transaction, before[-1], source, rows):
            mark_replaced(transaction, before[-1], source.id)
        since = 0 if is_new else time.time() - REWRITE_SECONDS
        now = [stored[one.id] for one in before]
        versions = [one.id for one in now if one.replaced_by == source.id and one.replaced_at > since]
    write_step(transaction, source, step, loaded, appeared)
    if versions:
        drop_repeated(transaction, versions, source.id, rows)
    return bool(versions)


def _is_edit(transaction: Transaction, earlier: Source, later: Source, rows: Rows) -> bool:
    """A file of which no line could be used has nothing to tell by, but nothing to lose either."""
    is_alike = earlier.seen.offset >= SAMPLE and (earlier.head == later.head or earlier.edge == later.edge)
    return earlier.as_of is None and (is_alike or not earlier.counts.used or overlaps(transaction, earlier, rows))
