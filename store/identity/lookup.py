"""Finds the stored records that could be of one attempt with others, reading as little as it can."""

import numpy as np
import polars as pl

from serfboard.periods import DAY
from serfboard.store.identity.jobs import CONTENT, ID, OTHER_ID, START, UNTIL
from serfboard.store.manifest import Part
from serfboard.store.tables import TABLES, job_numbers
from serfboard.store.transaction import Transaction

REACH = 2 * DAY
"""Records that are further apart than this are not of one attempt, whatever their clocks."""

_KEYS = ["job_id", "task_id", "step", "raw_id", "scheduler", "submitted", "started", "ended", "seen", "key_time"]
_SINCE = pl.min_horizontal("submitted", "key_time", START)
_TILL = pl.max_horizontal("submitted", "key_time", UNTIL)
_PLACE = {"part": pl.Int64(), "row": pl.UInt32(), "shadowed": pl.Boolean()}


def parts_near(transaction: Transaction, table: str, records: pl.DataFrame, reach: int) -> list[Part]:
    since, till = records.select(since=_SINCE.min() - reach, till=_TILL.max() + reach).row(0)
    return [
        part
        for part in transaction.manifest.parts_of(table)
        if records.height
        and min(part.low, part.earliest or part.low) <= till
        and (part.merge_group or since <= max(part.high, part.latest or 0))  # a run with no end can reach any time
    ]


def namesakes(transaction: Transaction, tables: list[str], records: pl.DataFrame, reach: int = REACH) -> pl.DataFrame:
    """The ids, times and places of the stored records that share an id with one of these, and are near it in time."""
    found = [TABLES["runs"].empty().select(_KEYS).hstack(pl.DataFrame(schema=_PLACE))]
    if not (parts := [part for table in tables for part in parts_near(transaction, table, records, reach)]):
        return found[0]
    ids = pl.concat([records["job_id"], records["raw_id"].drop_nulls()])
    numbers = job_numbers(ids).to_numpy()
    for part in parts:
        within = np.flatnonzero((part.lowest_job <= numbers) & (numbers <= part.highest_job))
        if len(within):
            wanted = ids.gather(within).implode()
            rows = transaction.scan(part.table, [part]).select(_KEYS).with_row_index("row")
            rows = rows.filter(pl.col("job_id").is_in(wanted) | pl.col("raw_id").is_in(wanted))
            place = {
                "part": pl.lit(part.number, pl.Int64),
                "row": pl.col("row"),
                "shadowed": pl.lit("shadowed" in part.table),
            }
            found.append(rows.select(*_KEYS, **place).collect())
    stored = pl.concat(found)
    if stored.height:
        records = records.select(_KEYS).filter(named_like(stored))
        stored = stored.filter(_overlapping(stored, _SINCE, _TILL, _spans(records, _SINCE - reach, _TILL + reach)))
    return stored


def rivals(
    transaction: Transaction, table: str, new: pl.DataFrame, gone: pl.DataFrame, near: pl.DataFrame
) -> pl.DataFrame:
    """The records that are `at_stake`, and enough of those around them to make each of their attempts whole."""
    rows = _read(transaction, near).with_columns(at_stake=True)
    if near.is_empty():
        return rows
    # Most overlaps only repeat the row as it stands, and then its earlier copies, which can be many, stay unread.
    repeats = pl.col("content").is_in(rows["content"].implode())
    changed = pl.concat([new.filter(~repeats).select(_KEYS), gone.select(_KEYS)])
    unsettled = named_like(pl.concat([changed, rows.filter("composed").select(_KEYS)]))
    near = near.filter(unsettled)
    changed = pl.concat([new.select(_KEYS), gone.select(_KEYS)]).filter(unsettled)
    around = namesakes(transaction, [table, f"shadowed_{table}"], pl.concat([changed, near.select(_KEYS)]), 2 * REACH)
    around = around.join(rows, on=["part", "row"], how="anti")
    spans = pl.concat([_spans(changed, _SINCE - REACH, _TILL + REACH), _spans(near, START, UNTIL)])
    others = _read(transaction, around)
    return pl.concat([rows, others.with_columns(at_stake=_overlapping(others, START, UNTIL, spans))])


def has_namesakes(records: pl.DataFrame) -> pl.Series:
    """For each record, whether another of these shares an id with it."""
    if not records["raw_id"].count() and records.select(ID.n_unique()).item() == records.height:
        return pl.repeat(False, records.height, eager=True)
    shared = _ids(records, at=pl.int_range(pl.len())).filter(pl.col("id").is_duplicated())
    return pl.int_range(records.height, eager=True).is_in(shared["at"].implode())


def named_like(records: pl.DataFrame) -> pl.Expr:
    """Whether a record shares an id with one of these."""
    ids = _ids(records)["id"].implode()
    return ID.is_in(ids) | OTHER_ID.is_in(ids).fill_null(False)


def _ids(records: pl.DataFrame, **columns: pl.Expr) -> pl.DataFrame:
    """A row for each id of each record."""
    ids = records.select(id=ID, other=OTHER_ID, **columns)
    return pl.concat([ids.drop("other"), ids.drop_nulls("other").select(id="other", **{n: n for n in columns})])


def _spans(records: pl.DataFrame, since: pl.Expr, till: pl.Expr) -> pl.DataFrame:
    return _ids(records, since=since, till=till).group_by("id").agg(pl.min("since"), pl.max("till"))


def _overlapping(records: pl.DataFrame, start: pl.Expr, until: pl.Expr, spans: pl.DataFrame) -> pl.Series:
    pairs = _ids(records, at=pl.int_range(pl.len()), start=start, until=until).join(spans, on="id")
    inside = pairs.filter(pl.col("start") < pl.col("till"), pl.col("since") < pl.col("until"))
    return pl.int_range(records.height, eager=True).is_in(inside["at"].implode())


def _read(transaction: Transaction, places: pl.DataFrame) -> pl.DataFrame:
    parts = {part.number: part for part in transaction.manifest.parts}
    read = [TABLES["runs"].empty().hstack(pl.DataFrame(schema=_PLACE))]
    for (number,), own in places.select(*_PLACE).sort("row").partition_by("part", as_dict=True).items():
        first, rows = own["row"][0], transaction.scan(parts[number].table, [parts[number]])
        read.append(rows.slice(first, own["row"][-1] - first + 1).collect()[own["row"] - first].hstack(own))
    return pl.concat(read).with_columns(content=CONTENT)
