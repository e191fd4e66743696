"""Stores a log of cycles as changes: each entry once, with its first and last cycle.

Nearly every line repeats one of the cycle before, so each distinct line is parsed once and then stands as a number.
Entries of the last settled cycle are still open: they wait in `carry`, and are stored provisionally meanwhile.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from serfboard.ingest.reader import Batch, Chunk, Context
from serfboard.periods import FOREVER
from serfboard.store.tables import TABLES


@dataclass(frozen=True)
class EntrySyntax:
    is_separator: pl.Expr
    """Over the column `text`."""
    parse: Callable[[pl.Series, Context], pl.DataFrame]
    """From lines to columns of `entries`, row by row, with a `reason` where a line is bad."""


@dataclass(frozen=True)
class _Rows:
    """Each line that is an entry: which one, as a row of the table of distinct lines, and where it stands."""

    ids: np.ndarray
    lines: np.ndarray
    bounds: np.ndarray
    """Where each cycle's rows begin, and the last one's end. The first is the last settled cycle, or ordinal 0."""

    def cycles(self) -> Iterator[tuple[int, int, int]]:
        return ((number, *ends) for number, ends in enumerate(pairwise(self.bounds.tolist())))

    def without(self, places: np.ndarray) -> "_Rows":
        if not len(places):
            return self
        return _Rows(
            np.delete(self.ids, places), np.delete(self.lines, places), self.bounds - places.searchsorted(self.bounds)
        )


def read_cycles(batch: Batch, chunk: Chunk, lines: pl.DataFrame, syntax: EntrySyntax) -> None:
    """Where separators state their time, `lines` has it as `time`."""
    carry = TABLES["carry"].empty() if chunk.carry is None else chunk.carry
    # The row with no text holds the ordinal of the last settled cycle.
    base = int(carry.filter(pl.col("text").is_null())["number"].sum())
    carried = carry.filter(pl.col("text").is_not_null())

    texts, (carried_ids, ids) = _numbered(carried["text"], lines["text"])
    opens = np.flatnonzero(lines.select(syntax.is_separator).to_series().to_numpy())
    rows = _Rows(ids, lines["line"].to_numpy(), np.array([0, *opens, len(ids)])).without(opens)
    carried = carried.with_columns(id=carried_ids)
    entries = _parsed(texts, carried, syntax, chunk.context)
    rows, repeats = _without_repeats(_sound(batch, rows, entries), entries)
    batch.add("cycles", _cycles(lines[opens], rows, entries, base))

    spans = _spans(carried, rows, repeats, base)
    spans = spans.hstack(entries.drop("id")[spans["id"]])
    is_open = pl.lit(False) if chunk.provisional else pl.col("last") == base + len(opens)
    batch.add("entries", spans.filter(~is_open).drop("id", "copy", "text", "reason", "digest"))
    still_open = spans.filter(is_open).with_columns(number=pl.col("first").cast(pl.Int64)).drop("id", "first", "last")
    batch.carry = pl.concat([still_open, pl.DataFrame({"number": [base + len(opens)]})], how="diagonal")


def _numbered(*columns: pl.Series) -> tuple[pl.Series, list[np.ndarray]]:
    """The distinct texts, and each column as positions among them."""
    texts = pl.concat(columns)
    ids = texts.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy().astype(np.intp)
    example = np.zeros(ids.max(initial=-1) + 1, np.intp)
    example[ids] = np.arange(len(ids))
    return texts.gather(example), np.split(ids, np.cumsum([len(column) for column in columns[:-1]]))


def _parsed(texts: pl.Series, carried: pl.DataFrame, syntax: EntrySyntax, context: Context) -> pl.DataFrame:
    """One row per text. A carry that comes straight from the chunk before still has its lines parsed."""
    known = carried.unique("id") if "digest" in carried.columns else carried.clear()
    ids = np.delete(np.arange(len(texts)), known["id"].to_numpy())
    new = texts.gather(ids)
    # A hash of our own choosing, because it is stored and Polars' may change between versions.
    digests = b"".join([hashlib.blake2b(text, digest_size=5).digest() for text in new.cast(pl.Binary).to_list()])
    numbers = np.frombuffer(digests, np.uint8).reshape(-1, 5) @ 256 ** np.arange(4, -1, -1)
    entries = syntax.parse(new, context).with_columns(id=ids, text=new, digest=numbers)
    return pl.concat([entries, known.select(entries.columns)]).sort("id") if known.height else entries


def _sound(batch: Batch, rows: _Rows, entries: pl.DataFrame) -> _Rows:
    places = np.flatnonzero(entries["reason"].is_not_null().to_numpy()[rows.ids])
    if len(places):
        bad = entries.select("text", "reason")[rows.ids[places]].with_columns(line=rows.lines[places])
        rejected = bad.filter(~pl.col("text").str.contains(r"^\s*(#|$)"))
        batch.ignored += bad.height - rejected.height
        batch.add("rejects", rejected)
    return rows.without(places)


def _without_repeats(rows: _Rows, entries: pl.DataFrame) -> tuple[_Rows, pl.DataFrame]:
    """Drops the second listing of a job within a cycle. Equal lines that are real are numbered, as `line` and `copy`.

    Granting an advance reservation writes the running jobs again. A listing has each P and Q line once, but a parallel
    job can have the same H, G or L line once for each of its queue instances. Only the first listing has L lines.
    """
    job = ["job_id", "task_id"]
    subjects = entries.select(pl.col("id").min().over(*job, "level", "object", "resource")).to_series()
    places = _doubtful(rows, subjects.to_numpy().astype(np.intp))
    if not len(places):
        return rows, pl.DataFrame(schema={"line": pl.Int64, "copy": pl.Int32})
    about = entries.select("id", *job, "level", subject=subjects, parallel=(pl.col("level") == "P").any().over(job))
    listings = pl.when(level="L").then(1).otherwise((pl.col("level") == "P").sum().over("cycle", *job).clip(1))
    written = pl.len().over("cycle", "subject")
    allowed = pl.when(pl.col("parallel") & (pl.col("level") != "Q")).then(written / listings).otherwise(1)
    doubtful = (
        about[rows.ids[places]]
        .with_columns(line=rows.lines[places], cycle=rows.bounds.searchsorted(places, side="right"))
        .with_columns(real=pl.col("job_id").is_null() | (pl.int_range(pl.len()).over("cycle", "subject") < allowed))
    )
    repeats = doubtful.filter("real").select("line", copy=pl.int_range(pl.len(), dtype=pl.Int32).over("cycle", "id"))
    return rows.without(places[~doubtful["real"].to_numpy()]), repeats.filter(pl.col("copy") > 0)


def _doubtful(rows: _Rows, subjects: np.ndarray) -> np.ndarray:
    """The places of the rows that share their subject with another in their cycle."""
    found, holder = [np.empty(0, np.intp)], np.empty_like(subjects)
    counting = np.arange(np.diff(rows.bounds).max())
    for _, start, end in rows.cycles():
        own = subjects[rows.ids[start:end]]
        holder[own] = counting[: len(own)]
        if (lost := holder[own] != counting[: len(own)]).any():
            holder[own[lost]] = -1
            found.append(start + np.flatnonzero(holder[own] < 0))
    return np.concatenate(found)


def _spans(carried: pl.DataFrame, rows: _Rows, repeats: pl.DataFrame, base: int) -> pl.DataFrame:
    """Joins the rows of one entry in consecutive cycles. In the order of `last` and `line`."""
    # An advance reservation's lines are events, but equal ones in neighboring cycles still make a span that counts
    # once per cycle, so nothing is lost.
    keys = np.concatenate([carried["id"].to_numpy(), rows.ids])
    plain = int(keys.max(initial=-1)) + 1
    # Each copy of a line gets a key of its own.
    copies = np.concatenate([carried["copy"].to_numpy(), repeats["copy"].to_numpy()]).astype(np.int64)
    places = np.concatenate([np.arange(carried.height), rows.lines.searchsorted(repeats["line"]) + carried.height])
    places, copies = places[copies > 0], copies[copies > 0]
    extra, numbers = np.unique(copies * plain + keys[places], return_inverse=True)
    keys[places] = plain + numbers
    meanings = np.concatenate([np.arange(plain), extra])

    seen, (first, line) = np.full(len(meanings), -2, np.int32), np.zeros((2, len(meanings)), np.int64)
    before, keys = keys[: carried.height], keys[carried.height :]
    first[before], line[before] = carried["number"].to_numpy(), carried["line"].to_numpy()
    ended = []
    for number, start, end in rows.cycles():
        own = keys[start:end]
        if number == 0 and len(before):
            seen[before] = 0
            continue
        new = np.flatnonzero(seen[own] != number - 1)
        seen[own] = number
        gone = before[seen[before] != number]
        ended.append((gone, first[gone], line[gone], np.full(len(gone), base + number - 1)))
        first[own[new]], line[own[new]], before = base + number, rows.lines[start + new], own
    ended.append((before, first[before], line[before], np.full(len(before), base + len(rows.bounds) - 2)))
    key, first, line, last = map(np.concatenate, zip(*ended, strict=True))
    copy, ids = np.divmod(meanings[key], max(plain, 1))
    spans = pl.DataFrame({"id": ids, "copy": copy, "line": line, "first": first, "last": last})
    return spans.with_columns(pl.col("copy", "first", "last").cast(pl.Int32)).sort("last", "line")


def _cycles(separators: pl.DataFrame, rows: _Rows, entries: pl.DataFrame, base: int) -> pl.DataFrame:
    """Each cycle with what it shows of its time: a job that starts in it, or that started before or will after."""
    sizes = np.diff(rows.bounds)
    cycles = pl.concat(
        [pl.DataFrame({"line": rows.lines[:1] if sizes[0] else [0]}), separators], how="diagonal_relaxed"
    )
    cycles = cycles.with_row_index("ordinal", base).with_columns(entries=sizes, kind=pl.lit("pass"))
    start, state = pl.when(pl.col("job_id").is_not_null()).then("start"), pl.col("state")
    clues = entries.select(
        shown=pl.when(state == "STARTING").then(start),
        not_before=pl.when(state != "RESERVING").then(start),
        not_after=pl.when(state == "RESERVING").then(start),
        digest="digest",
    )
    ways = {"shown": (np.maximum, -1), "not_before": (np.maximum, -1), "not_after": (np.minimum, FOREVER)}
    for name, (combine, nothing) in (ways | {"digest": (np.add, 0)}).items():
        values = np.full(len(sizes), nothing)
        if len(rows.ids):
            each = clues[name].fill_null(nothing).to_numpy()[rows.ids]
            values[sizes > 0] = combine.reduceat(each, rows.bounds[:-1][sizes > 0])
        cycles = cycles.with_columns(pl.Series(name, values).replace(nothing, None if name in ways else 0))
    return (
        cycles.with_columns(time=pl.coalesce(pl.col("^time$"), "shown"))
        .drop("text", "shown")
        .slice(0 if sizes[0] else 1)
    )
