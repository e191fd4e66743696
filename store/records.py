"""Keeps one row for each attempt in `runs` and `steps`, and every other record in their shadow tables.

A write resolves its records together with the stored ones of the same jobs, and rewrites only what that changes.
"""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from serfboard.store.identity.attempts import with_attempts
from serfboard.store.identity.ends import with_overruled
from serfboard.store.identity.jobs import CONTENT, HAS_OTHER_ID, UNMATCHED, refuse_unmatched, with_jobs, without_copies
from serfboard.store.identity.lookup import REACH, has_namesakes, named_like, namesakes, parts_near, rivals
from serfboard.store.identity.rows import in_precedence, rows_of, with_standing
from serfboard.store.identity.zones import WITNESSES, on_one_clock
from serfboard.store.tables import TABLES
from serfboard.store.transaction import LARGE_PART_ROWS, Transaction

Doubt = Literal["refuse", "keep", "join"]
"""What to do with records that may, or may not, repeat others. Only those from a file can be refused."""

UNENDED = "unended"
_COLUMNS = list(TABLES["runs"].columns)
_LINE = ["source", "line", "step"]


@dataclass
class Merged:
    new: int = 0
    known: int = 0
    notes: list[str] = field(default_factory=list)


def merge_records(transaction: Transaction, table: str, records: pl.DataFrame, doubt: Doubt = "keep") -> Merged:
    """A refusal is a SourceError, after which the transaction must not commit."""
    records = TABLES[table].conform(records)
    merged, near = Merged(records.height), namesakes(transaction, [table], records)
    contested = has_namesakes(records)
    if near.height:
        contested |= records.select(named_like(near)).to_series()
    if contested.any():
        new = records.filter(contested).with_columns(content=CONTENT)
        stored = rivals(transaction, table, new, new.clear(), near)
        rows = _resolve(transaction, table, new, stored, merged, doubt, unstored=records)
        _append(transaction, table, pl.concat([records.filter(~contested), rows]))
    else:
        _append(transaction, table, records)
    if doubt == "refuse" and records.select(UNMATCHED.any()).item():
        _check_ids(transaction, records, records["source"].unique().to_list())
    return merged


def resolve_again(transaction: Transaction, table: str, changed: pl.DataFrame, *, refuse: bool = True) -> None:
    """Makes the rows again to which these records belonged, now that they are forgotten or of another cluster."""
    if (near := namesakes(transaction, [table, f"shadowed_{table}"], changed)).height:
        new = changed.clear().with_columns(content=CONTENT)
        stored = rivals(transaction, table, new, changed, near)
        _append(
            transaction, table, _resolve(transaction, table, new, stored, Merged(), "keep", unstored=changed.clear())
        )
        if refuse and table == "runs" and changed.select(HAS_OTHER_ID.any()).item():
            _check_ids(transaction, changed, list(transaction.manifest.sources))


def _check_ids(transaction: Transaction, records: pl.DataFrame, sources: list[int]) -> None:
    runs = transaction.scan("runs", parts_near(transaction, "runs", records, REACH))
    refuse_unmatched(runs, sources, transaction.manifest.sources)


def _resolve(
    transaction: Transaction,
    table: str,
    new: pl.DataFrame,
    stored: pl.DataFrame,
    merged: Merged,
    doubt: Doubt,
    *,
    unstored: pl.DataFrame,
) -> pl.DataFrame:
    """Stores all that follows but the rows to add to the table, which it returns. `new` are some of the `unstored`."""
    sources = transaction.manifest.sources
    paths = {number: sources.get(one.replaced_by, one).path for number, one in sources.items() if one.path != "-"}
    path = pl.col("source").replace_strict(paths, default=pl.format("input {}", "source"), return_dtype=pl.String)
    read = (
        pl.concat([new.with_columns(at_stake=True), stored.filter(pl.col("composed").is_null())], how="diagonal")
        .unique([*_LINE, "job_id", "task_id"], keep="first", maintain_order=True)  # a line can be read again
        .with_row_index("index")
        .with_columns(new=pl.col("part").is_null(), path=path)
    )
    records = without_copies(with_jobs(read), sources, refuse=doubt == "refuse")
    witnesses = 1 if doubt == "join" else WITNESSES
    records = on_one_clock(transaction, records, merged.notes, refuse=doubt == "refuse", witnesses=witnesses)
    records = with_attempts(in_precedence(records, sources))
    records = with_standing(records.filter(pl.col("at_stake").any().over("attempt")), sources)
    rows = rows_of(with_overruled(transaction, table, records, unstored))
    losers = records.filter(~pl.col("redundant")).select("index")
    losers = losers.join(rows.select(pl.col("index").filter(pl.col("composed").is_null())), on="index", how="anti")
    before = stored.select("part", "row", "shadowed", "content", *_LINE)
    before = before.join(records.select(_LINE), on=_LINE, how="semi", nulls_equal=True)
    same = ["content", "source", "line", "shadowed"]
    after = [rows.with_columns(shadowed=False), read[losers["index"]].with_columns(shadowed=True)]
    _remove(transaction, table, before.join(pl.concat(one.select(same) for one in after), on=same, how="anti"))
    added, shadows = (one.join(before, on=same, how="anti").sort("key_time", *_LINE).select(_COLUMNS) for one in after)
    transaction.append(f"shadowed_{table}", shadows)
    merged.known = min(new.height, new.height - rows.height + before.height - int(before["shadowed"].sum()))
    merged.new -= merged.known
    return added


def _remove(transaction: Transaction, table: str, places: pl.DataFrame) -> None:
    """Each commit ends runs from many of the small parts with no end, so what is left of those becomes one."""
    parts, going = {part.number: part for part in transaction.manifest.parts}, []
    for number, rows in places.group_by("part").agg("row").sort("part").iter_rows():
        part = parts[number]
        rest = transaction.scan(part.table, [part]).filter(~pl.int_range(pl.len()).is_in(rows))
        if part.merge_group and part.rows < LARGE_PART_ROWS:
            transaction.drop(part)
            going.append(rest)
        else:
            transaction.replace(part, rest)
    if going:
        transaction.append(table, pl.concat(going).collect(), UNENDED)


def _append(transaction: Transaction, table: str, records: pl.DataFrame) -> None:
    # Runs that are going get replaced, and have keys from all over time, as do records that state no time. Kept apart,
    # they neither widen the ranges of the large parts nor cause those to be rewritten.
    untimed = pl.col("started").is_null() & pl.all_horizontal(pl.col("outcome", "submitted").is_not_null())
    settled = pl.col("ended").is_not_null() | untimed
    transaction.append(table, records.filter(settled))
    transaction.append(table, records.filter(~settled), merge_group=UNENDED)
