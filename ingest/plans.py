"""Stores a log of cycles as changes: each entry once, with its first and last cycle.

Nearly every line repeats one of the cycle before, so each distinct line is parsed once and then stands as a number.
Entries of the last settled cycle are still open: they wait in `carry`, and are stored provisionally meanwhile.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from serfboard.ingest.reader import Batch, Chunk, Context
from serfboard.store.tables import TABLES


@dataclass(frozen=True)
class EntrySyntax:
    is_separator: pl.Expr
    """Over the column `text`."""
    parse: Callable[[pl.Series, Context], pl.DataFrame]
    """From lines to columns of `entries`, row by row, with a `reason` where a line is bad."""


def read_cycles(batch: Batch, chunk: Chunk, lines: pl.DataFrame, syntax: EntrySyntax) -> None:
    """Where separators state their time, `lines` has it as `time`."""
    carry = TABLES["carry"].empty() if chunk.carry is None else chunk.carry
    # The row with no text holds the ordinal of the last settled cycle.
    base = carry.filter(pl.col("text").is_null())["number"].sum()
    carried = carry.filter(pl.col("text").is_not_null())
    lines = lines.with_columns(opens=syntax.is_separator).with_columns(
        ordinal=(pl.col("opens").cum_sum() + base).cast(pl.Int32)
    )
    newest = lines["ordinal"][-1] if lines.height else base

    content = lines.filter(~pl.col("opens"))
    texts = pl.concat([carried["text"], content["text"]]).unique(maintain_order=True)
    entries = syntax.parse(texts, chunk.context).with_columns(text=texts).with_row_index("id")
    numbering = entries.select("text", "id")
    rows = _sound(batch, content.join(numbering, on="text", maintain_order="left"), entries)
    rows = _without_repeats(rows.select("id", "ordinal", "line"), entries)
    batch.add("cycles", _cycles(lines, rows, entries))

    resumed = carried.join(numbering, on="text").select(
        "id", pl.lit(base, pl.Int32).alias("ordinal"), "line", "copy", first=pl.col("number").cast(pl.Int32)
    )
    spans = _spans(pl.concat([resumed, rows.with_columns(first="ordinal")])).join(entries, on="id")
    is_open = pl.lit(False) if chunk.provisional else pl.col("last") == newest
    batch.add("entries", spans.filter(~is_open).sort("last", "line").drop("id", "copy", "text", "reason"))
    still_open = spans.filter(is_open).select("text", "copy", "line", number=pl.col("first").cast(pl.Int64))
    batch.carry = pl.concat([still_open, pl.DataFrame({"number": [newest]})], how="diagonal")


def _sound(batch: Batch, rows: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    faulty = entries.filter(pl.col("reason").is_not_null()).select("id", "reason")
    if faulty.is_empty():
        return rows
    bad = rows.join(faulty, on="id", maintain_order="left")
    rejected = bad.filter(~pl.col("text").str.contains(r"^\s*(#|$)"))
    batch.ignored += bad.height - rejected.height
    batch.add("rejects", rejected.select("line", "text", "reason"))
    return rows.join(faulty, on="id", how="anti", maintain_order="left")


def _without_repeats(rows: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """Drops the second listing of a job within a cycle, and numbers in `copy` the equal lines that are real.

    Granting an advance reservation writes the running jobs again. A listing has each P and Q line once, but a parallel
    job can have the same H, G or L line once for each of its queue instances. Only the first listing has L lines.
    """
    job = ["job_id", "task_id"]
    about = entries.select(
        *job,
        "level",
        subject=pl.col("id").min().over(*job, "level", "object", "resource"),
        parallel=(pl.col("level") == "P").any().over(job),
    )
    rows = rows.with_columns(copy=pl.lit(0, pl.Int32))
    twice = (rows["ordinal"].cast(pl.Int64) * 2**32 + about["subject"].gather(rows["id"])).is_duplicated()
    if not twice.any():
        return rows
    doubtful = rows.filter(twice)
    listings = pl.when(level="L").then(1).otherwise((pl.col("level") == "P").sum().over("ordinal", *job).clip(1))
    written = pl.len().over("ordinal", "subject")
    allowed = pl.when(pl.col("parallel") & (pl.col("level") != "Q")).then(written / listings).otherwise(1)
    real = (
        doubtful.hstack(about[doubtful["id"]])
        .filter(pl.col("job_id").is_null() | (pl.int_range(pl.len()).over("ordinal", "subject") < allowed))
        .with_columns(copy=pl.int_range(pl.len(), dtype=pl.Int32).over("ordinal", "id"))
    )
    return pl.concat([rows.filter(~twice), real.select(rows.columns)])


def _spans(rows: pl.DataFrame) -> pl.DataFrame:
    """Joins the rows of one entry in consecutive cycles."""
    # An advance reservation's lines are events, but equal ones in neighboring cycles still make a span that counts
    # once per cycle, so nothing is lost.
    place = (pl.col("id").cast(pl.Int64) * 2**12 + pl.col("copy")) * 2**27 + pl.col("ordinal")
    ordered = rows.with_columns(place=place).sort("place")
    begins = (ordered["place"].diff() != 1).fill_null(True)
    ends = begins.shift(-1, fill_value=True)
    return (
        ordered.filter(begins).select("id", "copy", "line", "first").with_columns(last=ordered["ordinal"].filter(ends))
    )


def _cycles(lines: pl.DataFrame, rows: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """Each cycle with what it shows of its time: a job that starts in it, or that started before or will after."""
    start, state = pl.when(pl.col("job_id").is_not_null()).then("start"), pl.col("state")
    clues = entries.select(
        time=pl.when(state == "STARTING").then(start),
        not_before=pl.when(state != "RESERVING").then(start),
        not_after=pl.when(state == "RESERVING").then(start),
        # A hash of our own choosing, because it is stored and Polars' may change between versions.
        digest=pl.Series([_hash(text) for text in entries["text"]], dtype=pl.Int64),
    )
    summary = (
        clues[rows["id"]]
        .with_columns(rows["ordinal"])
        .group_by("ordinal")
        .agg(pl.col("time", "not_before").max(), pl.col("not_after").min(), pl.col("digest").sum(), entries=pl.len())
    )
    return (
        lines.group_by("ordinal")
        .agg(pl.col("line").min(), stated=pl.col("time").first() if "time" in lines.columns else None)
        .join(summary, on="ordinal", how="left")
        .with_columns(time=pl.coalesce("stated", "time"))
        .drop("stated")
        .with_columns(pl.col("entries", "digest").fill_null(0), kind=pl.lit("pass"))
        .filter((pl.col("ordinal") > 0) | (pl.col("entries") > 0))
        .sort("ordinal")
    )


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=5).digest())
