"""Keeps one record per run, whatever the order of arrival.

Records with equal KEY describe one run. A reader picks `key_time` and `key_text` so that they stay the same in every
record of an attempt. The key holds a time so that only parts whose range covers it need a look.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce
from operator import xor

import numpy as np
import polars as pl

from serfboard.recent import Recent
from serfboard.store.manifest import Part
from serfboard.store.tables import TABLES
from serfboard.store.transaction import LARGE_PART_ROWS, Transaction

KEY = ["key_time", "job_id", "cluster", "task_id", "user", "step", "key_text"]

# Finished over unfinished, then the better source, the later sight and the fuller record. The remaining values
# only make the choice the same on every load.
_PRECEDENCE = [
    pl.col("outcome").is_not_null(),
    *map(pl.col, ("rank", "seen", "completeness")),
    *(pl.col(name) for name, kind in TABLES["runs"].columns.items() if not kind.is_nested() and name not in KEY),
]
_PRECEDENCE = [value for value in _PRECEDENCE if value.meta.output_name() not in ("source", "line")]

_UNENDED = "unended"

# Sorted, by file. Each commit to a log reaches back into the same few parts, and parts never change.
_recent_marks: Recent[np.ndarray] = Recent(48)


@dataclass(frozen=True)
class Merged:
    new: int
    known: int


def merge_records(transaction: Transaction, table: str, records: pl.DataFrame) -> Merged:
    records = TABLES[table].conform(records)
    marks = _hashes(records, KEY[:2])
    duplicates = _duplicates(transaction, table, records, marks)
    if not duplicates and _all_differ(records, marks):
        _append(transaction, table, records, marks)
        return Merged(records.height, 0)

    contest = pl.concat(
        [rows.with_columns(file=pl.lit(part.file)) for part, rows in duplicates]
        + [records.with_columns(file=pl.lit(None, pl.String))]
    ).sort(_PRECEDENCE, descending=True, nulls_last=True, maintain_order=True)
    contest = contest.with_columns(wins=pl.struct(KEY).is_first_distinct())
    winners, losers = contest.filter("wins"), contest.filter(~pl.col("wins"))
    _drop_beaten(transaction, table, [part for part, _ in duplicates], losers)
    _append(transaction, table, winners.filter(pl.col("file").is_null()).drop("file", "wins").sort("key_time"))
    # A loser is kept in case the winner's source is forgotten; one from the same source would go with it.
    losers = losers.join(winners, on=[*KEY, "source"], how="anti", nulls_equal=True)
    transaction.append(f"shadowed_{table}", losers.drop("file", "wins"))
    new = winners.height - sum(rows.height for _, rows in duplicates)
    return Merged(new, records.height - new)


def _drop_beaten(transaction: Transaction, table: str, parts: list[Part], losers: pl.DataFrame) -> None:
    """Each commit ends runs from many of the small parts with no end, so what is left of those becomes one."""
    going = []
    for part in parts:
        if (beaten := losers.filter(file=part.file)).height:
            rest = transaction.scan(table, [part]).join(beaten.lazy(), on=KEY, how="anti", nulls_equal=True)
            if part.merge_group and part.rows < LARGE_PART_ROWS:
                transaction.drop(part)
                going.append(rest)
            else:
                transaction.replace(part, rest)
    if going:
        transaction.append(table, pl.concat(going).collect(), _UNENDED)


def cluster_holding(transaction: Transaction, records: pl.DataFrame) -> str | None:
    """Another cluster that already has every one of these runs, if there is one."""
    same = ["key_time", "job_id", "task_id", "key_text", "name", "user", "submitted", "cores", "wall_seconds"]
    wanted = records.lazy().select(same).unique()
    stored = transaction.scan("runs", _covering(transaction, "runs", records))
    others = stored.filter(pl.col("cluster") != records["cluster"][0]).join(
        wanted, on=same, how="semi", nulls_equal=True
    )
    holders = others.group_by("cluster").len().filter(len=wanted.collect().height).collect()
    return holders["cluster"][0] if holders.height else None


def _all_differ(records: pl.DataFrame, marks: pl.Series) -> bool:
    """Hashes can only err toward False. The first columns of the key nearly always settle it."""
    finer = marks ^ records["task_id"].hash(len(KEY))
    return finer.n_unique() == records.height or _hashes(records, KEY).n_unique() == records.height


def _hashes(records: pl.DataFrame, columns: Iterable[str]) -> pl.Series:
    """Column by column, which takes half the time of hashing whole rows."""
    return reduce(xor, (records[name].hash(seed) for seed, name in enumerate(columns)))


def _append(transaction: Transaction, table: str, records: pl.DataFrame, marks: pl.Series | None = None) -> None:
    # Records with no end have keys from all over time, and are the ones that get replaced. Kept apart, they
    # neither widen the ranges of the large parts nor cause those to be rewritten.
    ended = records["ended"].is_not_null()
    count = int(ended.sum())
    in_order = ended.head(count).all()  # then they can be parted without a copy
    transaction.append(table, records.head(count) if in_order else records.filter(ended))
    if count and marks is not None:
        _recent_marks.put(transaction.manifest.parts[-1].file, np.sort(marks.filter(ended).to_numpy()))
    transaction.append(table, records.slice(count) if in_order else records.filter(~ended), merge_group=_UNENDED)


def _covering(transaction: Transaction, table: str, records: pl.DataFrame) -> list[Part]:
    times = np.sort(records["key_time"].to_numpy())
    return [
        part
        for part in transaction.manifest.parts_of(table)
        if times.searchsorted(part.low) < times.searchsorted(part.high, side="right")
    ]


def _duplicates(
    transaction: Transaction, table: str, records: pl.DataFrame, marks: pl.Series
) -> list[tuple[Part, pl.DataFrame]]:
    """The stored rows that share a key with one of the records, part by part."""
    found = []
    for part in _covering(transaction, table, records):
        within = records["key_time"].is_between(part.low, part.high)
        # Two narrow columns nearly always show that there is none.
        stored = _recent_marks.get(part.file, partial(_stored_marks, transaction, part))
        own = marks.filter(within).to_numpy()
        if (stored.take(stored.searchsorted(own), mode="clip") == own).any():
            keys = records.lazy().select(KEY).filter(within)
            rows = transaction.scan(table, [part]).join(keys, on=KEY, how="semi", nulls_equal=True).collect()
            found += [(part, rows)] if rows.height else []
    return found


def _stored_marks(transaction: Transaction, part: Part) -> np.ndarray:
    return np.sort(_hashes(transaction.scan(part.table, [part]).select(KEY[:2]).collect(), KEY[:2]).to_numpy())
