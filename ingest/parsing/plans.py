"""Stores a log of cycles as changes: each entry once, with its first and last cycle.

Nearly every line repeats one of the cycle before, so each distinct line is parsed once and then stands as a number.
Entries of the last settled cycle are still open: they wait in `reader_state`, and are stored provisionally meanwhile.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from serfboard.ingest.reader import Batch, Chunk, Context
from serfboard.periods import FOREVER
from serfboard.store.tables import TABLES


@dataclass(frozen=True)
class EntrySyntax:
    is_separator: pl.Expr
    time: pl.Expr
    """Of a separator. Both are over the column `text`."""
    parse: Callable[[pl.Series, Context], pl.DataFrame]
    """From lines to columns of `entries`, row by row, with a `reason` where a line is bad."""


@dataclass(frozen=True)
class _Rows:
    """The lines: which each is, as a row of the table of distinct ones, and where it stands."""

    ids: np.ndarray
    lines: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    """Of each cycle's entries; separators lie between. The first is the last settled cycle, or ordinal 0."""

    def cycles(self) -> Iterator[tuple[int, int, int]]:
        return zip(count(), self.starts.tolist(), self.ends.tolist())

    def without(self, places: np.ndarray) -> "_Rows":
        if not len(places):
            return self
        starts, ends = (edges - places.searchsorted(edges) for edges in (self.starts, self.ends))
        return _Rows(np.delete(self.ids, places), np.delete(self.lines, places), starts, ends)


Numbering = Callable[[pl.Series], tuple[pl.Series, np.ndarray, np.ndarray]]
"""Given the carried texts: all distinct texts, and as positions among them, the carried ones and the chunk's lines."""


def read_cycles(
    batch: Batch, chunk: Chunk, number: Numbering, syntax: EntrySyntax, lines: np.ndarray | None = None
) -> None:
    """`lines` has the numbers of the lines, where they are not all of the chunk's."""
    reader_state = TABLES["reader_state"].empty() if chunk.reader_state is None else chunk.reader_state
    # The row with no text holds the ordinal of the last settled cycle.
    base = int(reader_state.filter(pl.col("text").is_null())["number"].sum())
    carried = reader_state.filter(pl.col("text").is_not_null())

    texts, carried_ids, ids = number(carried["text"])
    marks = texts.to_frame("text").with_columns(opens=syntax.is_separator, time=syntax.time)
    opens = np.flatnonzero(marks["opens"].to_numpy()[ids])
    places = np.arange(chunk.first_line, chunk.first_line + len(ids)) if lines is None else lines
    rows = _Rows(ids, places, np.array([0, *(opens + 1)]), np.array([*opens, len(ids)]))
    separators = marks.select("time")[ids[opens]].with_columns(line=places[opens])
    carried = carried.with_columns(id=carried_ids)
    entries = _parsed(texts, syntax, chunk.context)
    rows, repeats = _without_repeats(_sound(batch, rows, entries, marks["opens"]), entries)
    batch.add("cycles", _cycles(separators, rows, entries, base))

    spans = _spans(carried, rows, repeats, base, len(texts))
    spans = spans.hstack(entries.drop("id")[spans["id"]])
    is_open = pl.lit(False) if chunk.provisional else pl.col("last") == base + len(opens)
    batch.add("entries", spans.filter(~is_open).drop("id", "copy", "text", "reason", "digest"))
    still_open = spans.filter(is_open).select("text", "copy", "line", number=pl.col("first").cast(pl.Int64))
    batch.reader_state = pl.concat([still_open, pl.DataFrame({"number": [base + len(opens)]})], how="diagonal")


def _parsed(texts: pl.Series, syntax: EntrySyntax, context: Context) -> pl.DataFrame:
    """One row per text. Each chunk has nearly the same lines as the one before."""
    new, known = texts.to_frame("text").with_row_index("id"), []
    if (earlier := context.parsed.pop("entries", None)) is not None:
        known = [new.join(earlier, on="text")]
        new = new[np.delete(np.arange(new.height), known[0]["id"].to_numpy())]
    # A hash of our own choosing, because it is stored and Polars' may change between versions.
    digests = b"".join(
        [hashlib.blake2b(text, digest_size=5).digest() for text in new["text"].cast(pl.Binary).to_list()]
    )
    numbers = np.frombuffer(digests, np.uint8).reshape(-1, 5) @ 256 ** np.arange(4, -1, -1)
    entries = pl.concat([new.hstack(syntax.parse(new["text"], context)).with_columns(digest=numbers), *known]).sort(
        "id"
    )
    context.parsed["entries"] = entries.drop("id")
    return entries


def _sound(batch: Batch, rows: _Rows, entries: pl.DataFrame, separates: pl.Series) -> _Rows:
    faulty = entries["reason"].is_not_null() & ~separates
    if not faulty.any():
        return rows
    places = np.flatnonzero(faulty.to_numpy()[rows.ids])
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
    # A file can begin within a job, after the P line that would show it to be parallel.
    first = entries.select(job).row(int(rows.ids[0]), named=True)
    is_first = pl.all_horizontal(pl.col(name).eq_missing(value) for name, value in first.items())
    parallel = pl.col("parallel") | (is_first & (pl.col("cycle") == 1))
    listings = pl.when(level="L").then(1).otherwise((pl.col("level") == "P").sum().over("cycle", *job).clip(1))
    written = pl.len().over("cycle", "subject")
    allowed = pl.when(parallel & (pl.col("level") != "Q")).then(written / listings).otherwise(1)
    doubtful = (
        about[rows.ids[places]]
        .with_columns(line=rows.lines[places], cycle=rows.starts.searchsorted(places, side="right"))
        .with_columns(real=pl.col("job_id").is_null() | (pl.int_range(pl.len()).over("cycle", "subject") < allowed))
    )
    repeats = doubtful.filter("real").select("line", copy=pl.int_range(pl.len(), dtype=pl.Int32).over("cycle", "id"))
    return rows.without(places[~doubtful["real"].to_numpy()]), repeats.filter(pl.col("copy") > 0)


def _doubtful(rows: _Rows, subjects: np.ndarray) -> np.ndarray:
    """The places of the rows that share their subject with another in their cycle."""
    found, holder = [np.empty(0, np.intp)], np.empty_like(subjects)
    counting = np.arange((rows.ends - rows.starts).max())
    for _, start, end in rows.cycles():
        own = subjects[rows.ids[start:end]]
        holder[own] = counting[: len(own)]
        if (lost := holder[own] != counting[: len(own)]).any():
            holder[own[lost]] = -1
            found.append(start + np.flatnonzero(holder[own] < 0))
    return np.concatenate(found)


def _spans(carried: pl.DataFrame, rows: _Rows, repeats: pl.DataFrame, base: int, plain: int) -> pl.DataFrame:
    """Joins the rows of one entry in consecutive cycles. In the order of `last` and `line`."""
    # An advance reservation's lines are events, but equal ones in neighboring cycles still make a span that counts
    # once per cycle, so nothing is lost.
    before, keys = carried["id"].to_numpy().copy(), rows.ids.copy() if repeats.height else rows.ids
    # Each copy of a line gets a key of its own, beyond those of the plain lines.
    old, places = np.flatnonzero(carried["copy"].to_numpy()), rows.lines.searchsorted(repeats["line"])
    copies = np.concatenate([carried["copy"].to_numpy()[old], repeats["copy"].to_numpy()]).astype(np.int64)
    extra, numbers = np.unique(copies * plain + np.concatenate([before[old], keys[places]]), return_inverse=True)
    before[old], keys[places] = np.split(plain + numbers, [len(old)])
    meanings = np.concatenate([np.arange(plain), extra])

    seen, (first, line) = np.full(len(meanings), -2, np.int32), np.zeros((2, len(meanings)), np.int64)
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
    ended.append((before, first[before], line[before], np.full(len(before), base + len(rows.starts) - 1)))
    key, first, line, last = map(np.concatenate, zip(*ended, strict=True))
    copy, ids = np.divmod(meanings[key], max(plain, 1))
    spans = pl.DataFrame({"id": ids, "copy": copy, "line": line, "first": first, "last": last})
    return spans.with_columns(pl.col("copy", "first", "last").cast(pl.Int32)).sort("last", "line")


def _cycles(separators: pl.DataFrame, rows: _Rows, entries: pl.DataFrame, base: int) -> pl.DataFrame:
    """Each cycle with what it shows of its time: a job that starts in it, or that started before or will after."""
    start, state = pl.when(pl.col("job_id").is_not_null()).then("start"), pl.col("state")
    shown, not_before, not_after, digest = (
        entries.select(
            shown=pl.when(state == "STARTING").then(start).fill_null(0),
            not_before=pl.when(state != "RESERVING").then(start).fill_null(0),
            not_after=pl.when(state == "RESERVING").then(start).fill_null(FOREVER),
            digest="digest",
        )
        .to_numpy(order="fortran")
        .T
    )
    telling = (shown > 0) | (not_after < FOREVER)
    found = []
    for _, first, end in rows.cycles():
        own = rows.ids[first:end]
        few = own[telling[own]]
        found.append(
            (
                shown[few].max(initial=0) or None,
                not_before[own].max(initial=0) or None,
                not_after[few].min(initial=FOREVER),
                digest[own].sum(),
                len(own),
            )
        )
    names = ("shown", "not_before", "not_after", "digest", "entries")
    opening = pl.DataFrame({"time": [None], "line": rows.lines[:1].sum(keepdims=True)}, schema=separators.schema)
    return (
        pl.DataFrame(found, schema=dict.fromkeys(names, pl.Int64), orient="row")
        .hstack(pl.concat([opening, separators]))
        .with_row_index("ordinal", base)
        .with_columns(
            pl.col("not_after").replace(FOREVER, None), time=pl.coalesce("time", "shown"), kind=pl.lit("pass")
        )
        .drop("shown")
        .slice(0 if rows.ends[0] else 1)
    )
