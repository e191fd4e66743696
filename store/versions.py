"""A log that was edited, trimmed or written again is a new source, which replaces the earlier version.

What both versions tell counts once, as the later has it. What only the earlier tells stays, since a trimmed log or a
narrower dump does not say that it never happened.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import quote

import polars as pl

from serfboard.store.manifest import Manifest, Source
from serfboard.store.tables import TABLES
from serfboard.store.transaction import Transaction, scan_parts
from serfboard.words import listing

REWRITE_SECONDS = 600
"""For so long after a new version was first seen, a follower may still find it growing by what the earlier one held."""
_JOB = ["job_id", "task_id"]
_SAME = {
    "jobs": ["seen", *_JOB],
    "events": ["time", *_JOB, "event"],
    "host_facts": ["time", "host", "queue", "fact"],
    "host_groups": ["time", "name"],
    "host_loads": ["time", "host", "queue", "name"],
    "shares": ["time", "path"],
    "advance_reservations": ["time", "reservation_id"],
    "configuration": ["time", "kind", "object", "name"],
}
"""The columns by which a row is a version of another. Records are resolved by their identity instead."""
_FINISHED = pl.col("outcome").is_not_null()
_ANCHOR = pl.col("time").is_not_null() & (pl.col("ordinal") > 0)

Rows = Callable[[str], pl.DataFrame]
"""What was just read of the later version, by table."""


def overlaps(transaction: Transaction, earlier: Source, rows: Rows) -> bool:
    """Whether both tell of one thing that happens only once, which a rotated log and its successor never do."""

    def shares(table: str, once: pl.Expr, *same: str) -> bool:
        if (own := rows(table.removeprefix("shadowed_")).filter(once)).is_empty():
            return False
        stored = _stored(transaction.folder, transaction.manifest, table, [earlier.id]).filter(once)
        return (
            not stored.join(own.lazy(), on=same, how="semi", nulls_equal=True).select(same).head(1).collect().is_empty()
        )

    return (
        any(
            shares(table, _FINISHED & pl.col(moment).is_not_null(), *_JOB, moment)
            for table in ("runs", "shadowed_runs")
            for moment in ("started", "ended")
        )
        or shares("events", pl.col("event").is_in(["pending", "sent"]), *_SAME["events"], "host")
        or shares("cycles", _ANCHOR, "time")
    )


def mark_replaced(transaction: Transaction, earlier: Source, later: int) -> None:
    """Whatever is still wrong in the file, or dated in the future, is found again in the later version."""
    for table in ("rejects", "held"):
        _rewrite(transaction, table, [earlier.id], lambda rows: rows.filter(pl.col("source") != earlier.id))
    settled, counts = (
        replace(c, ignored=c.ignored + c.rejected, rejected=0) for c in (earlier.settled_counts, earlier.counts)
    )
    older = [source for source in transaction.manifest.sources.values() if source.replaced_by == earlier.id]
    for source in [
        *older,
        replace(earlier, settled_counts=settled, counts=counts),
    ]:
        transaction.put_source(replace(source, replaced_by=later, replaced_at=int(time.time())))


def drop_repeated(transaction: Transaction, earlier: Sequence[int], later: int, rows: Rows) -> None:
    """Of the earlier versions' rows, those of which the later one has just given its own."""

    def without(keys: pl.DataFrame, stored: pl.LazyFrame) -> pl.LazyFrame:
        marked = stored.with_columns(is_earlier=pl.col("source").is_in(earlier))
        kept = marked.join(keys.lazy(), on=keys.columns, how="anti", nulls_equal=True, maintain_order="left")
        return kept.drop("is_earlier")

    for table, same in _SAME.items():
        if (own := rows(table)).height:
            _rewrite(transaction, table, earlier, partial(without, own.select(*same, is_earlier=True)))
    for number in earlier if rows("cycles").height else ():
        _drop_repeated_plans(transaction, number, later)


def _drop_repeated_plans(transaction: Transaction, earlier: int, later: int) -> None:
    """From where the later version begins, once it reaches as far as the earlier. Cycles with a time align them."""
    old, new = (transaction.rows_from("cycles", number).filter(_ANCHOR) for number in (earlier, later))
    pairs = old.join(new, on="time").sort("ordinal").select("time", shift=pl.col("ordinal") - pl.col("ordinal_right"))
    if pairs.is_empty() or new.filter(pl.col("time") >= old["time"].max()).is_empty():
        return
    shift, own = pairs["shift"][0], pl.col("source") == earlier
    last = shift if shift > 0 else -1
    if pairs["shift"].n_unique() == 1:  # the times at which a follower saw the cycles appear are in no file
        clocks = transaction.rows_from("cycle_clocks", earlier).filter(pl.col("ordinal") > last)
        transaction.append("cycle_clocks", clocks.with_columns(ordinal=pl.col("ordinal") - shift, source=later))
    for table in ("cycles", "cycle_clocks"):
        _rewrite(transaction, table, [earlier], lambda rows: rows.remove(own, pl.col("ordinal") > last))
    cut = pl.when(own).then(pl.col("last").clip(upper_bound=last)).otherwise("last")
    _rewrite(
        transaction, "entries", [earlier], lambda rows: rows.remove(own, pl.col("first") > last).with_columns(last=cut)
    )


def leftover_runs(
    folder: Path, manifest: Manifest, sources: Iterable[Source], during: pl.Expr = _FINISHED
) -> list[str]:
    """A sentence for each file whose earlier versions, among these sources, alone hold runs that still count."""
    paths = {source.id: source.path for source in sources if source.replaced_by}
    if not paths:
        return []
    same = ["cluster", *_JOB, "started"]
    elsewhere = scan_parts(folder, TABLES["shadowed_runs"], manifest.parts_of("shadowed_runs"))
    replaced = [source.id for source in manifest.sources.values() if source.replaced_by]
    left = (
        _stored(folder, manifest, "runs", list(paths))
        .filter(_FINISHED, during)
        .join(elsewhere.remove(pl.col("source").is_in(replaced)), on=same, how="anti", nulls_equal=True)
        .group_by(path=pl.col("source").replace_strict(paths, default=None))
        .agg(pl.col("job_id").sort_by("source", "line").unique(maintain_order=True))
        .sort("path")
    )
    return [
        f"{path} was changed. {'Job' if len(jobs) == 1 else 'Jobs'} {listing(jobs)} "
        f"{'is no longer in it, and still counts' if len(jobs) == 1 else 'are no longer in it, and still count'}. "
        f"If that is wrong, run `serfboard forget --source {quote(path)} --replaced --yes`."
        for path, jobs in left.collect().iter_rows()
    ]


def _stored(folder: Path, manifest: Manifest, table: str, sources: Sequence[int]) -> pl.LazyFrame:
    parts = [part for part in manifest.parts_of(table) if not set(sources).isdisjoint(part.sources)]
    return scan_parts(folder, TABLES[table], parts).filter(pl.col("source").is_in(sources))


def _rewrite(
    transaction: Transaction, table: str, sources: Sequence[int], change: Callable[[pl.LazyFrame], pl.LazyFrame]
) -> None:
    for part in transaction.manifest.parts_of(table):
        if not set(sources).isdisjoint(part.sources):
            before = transaction.scan(table, [part]).collect()
            if not (after := change(before.lazy()).collect()).equals(before):
                transaction.replace(part, after.lazy())
