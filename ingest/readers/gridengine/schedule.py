"""The `schedule` file: one line per `serf_record_entry`, and a separator between cycles."""

import re
from functools import partial

import polars as pl

from serfboard.ingest.parsing.delimited import read_fields
from serfboard.ingest.parsing.plans import EntrySyntax, read_cycles
from serfboard.ingest.parsing.repeats import numbered_lines
from serfboard.ingest.reader import Batch, Chunk, Context, Format, after_last_line
from serfboard.ingest.readers.gridengine.values import LAST_TIME, resource_kinds
from serfboard.store.tables import TEXT

SEPARATOR = "::::::::"
STATES = ("RUNNING", "SUSPENDED", "STARTING", "RESERVING", "MIGRATING")
_NAMES = ("job", "task", "state", "start", "length", "level", "object", "resource", "amount", "surplus")
_ENTRY = re.compile(rf"^(?:{SEPARATOR}$|\d+:\d+:(?:{'|'.join(STATES)}):\d+:\d+:[A-Z]:)", re.MULTILINE)
_EARLIEST_START = 10**8
"""A reservation can state a start of 0 or a few seconds, which means that it has none."""


def entries_from(fields: pl.DataFrame, context: Context) -> pl.DataFrame:
    """The nine values of `serf_record_entry`, as text, made into an entry. `reason` says what is wrong with one."""
    # Floats, because an endless job of Open Cluster Scheduler ends at 2^64 - 1 microseconds.
    start, length, amount = (pl.col(name).cast(pl.Float64, strict=False) for name in ("start", "length", "amount"))
    job, task = (pl.col(name).str.strip_suffix(".0").cast(pl.UInt64, strict=False) for name in ("job", "task"))
    unit = pl.when(start >= 1e14).then(1e6).when(start >= 1e11).then(1e3).otherwise(1.0)
    known = start >= _EARLIEST_START
    # The header calls the fifth value an end time, and the scheduler passes a duration. A value not below the start
    # is an end time, once an endless job is ruled out: its duration, what remains of time, is as large.
    endless = (start + length).is_between(LAST_TIME, LAST_TIME + 3600) | (length >= 2.0**62)
    end = pl.when(length >= start).then(length).otherwise(start + length) // unit
    instance = pl.col("object").str.split_exact("@", 1).struct
    level = pl.col("level")
    faults = {
        "has other than the 9 fields of a schedule entry": pl.col("amount").is_null() | pl.col("surplus").is_not_null(),
        "the job or the task is not a number": job.is_null() | task.is_null(),
        f"the state is none of {', '.join(STATES)}": ~pl.col("state").is_in(STATES),
        "the start or the duration is not a time": ~((start // unit).is_between(0, LAST_TIME) & (length >= 0)),
        "the level is none of P, G, H, Q and L": ~level.is_in(list("PGHQL")),
        "the object or the resource is empty": pl.col("object").is_null() | pl.col("resource").is_null(),
        "the amount is not a number": ~amount.is_finite(),
        "the amount is impossibly large": amount.abs() > pl.when(resource="slots").then(10**7).otherwise(10**18),
    }
    return fields.select(
        "state",
        "level",
        "object",
        "resource",
        job_id=pl.when(job > 0).then(job.cast(pl.String)),
        task_id=pl.when(job > 0).then(task.cast(pl.String)),
        start=pl.when(known).then(start // unit).cast(pl.Int64, strict=False),
        end=pl.when(known & ~endless & (end < LAST_TIME)).then(end).cast(pl.Int64, strict=False),
        amount=amount,
        queue=pl.when(level == "Q").then(instance[0]),
        host=pl.when(level == "Q").then(instance[1]).when(level == "H").then("object"),
        kind=pl.when(level != "L").then(pl.col("resource").replace_strict(resource_kinds(context), default=None)),
        reason=pl.coalesce(pl.when(fault.fill_null(True)).then(pl.lit(why)) for why, fault in faults.items()),
    )


def _parse(texts: pl.Series, context: Context) -> pl.DataFrame:
    data = (texts.str.strip_chars() + "\n").str.join().item().encode()
    return entries_from(read_fields(data, ":", {at: (name, TEXT) for at, name in enumerate(_NAMES, 1)}), context)


def read_schedule(chunk: Chunk) -> Batch:
    batch, data = Batch(), chunk.data
    if chunk.cut:
        number = chunk.first_line + chunk.line_count - 1
        # Half of `16.000000` is also a number; only the six decimals show that the line is whole.
        if not re.search(rf"\.\d{{6}}$|^{SEPARATOR}$", text := chunk.some_lines([number])[0]):
            batch.reject(number, text, "is half written")
            data = data[: after_last_line(data[:-1])]
    syntax = EntrySyntax(pl.col("text").str.strip_chars_end() == SEPARATOR, pl.lit(None, pl.Int64), _parse)
    read_cycles(batch, chunk, partial(numbered_lines, data=data, separator=f"{SEPARATOR}\n".encode()), syntax)
    # Open Cluster Scheduler, which counts microseconds, writes the separator after each cycle from 9.0.6 on.
    if chunk.first_line == 1 and re.search(rb":[A-Z]+:\d{15}", data[:4096]):
        whole = pl.when(ordinal=0).then(pl.lit(1, pl.Int32))
        batch.tables["cycles"] = [batch.frame("cycles").with_columns(rank=whole)]
    return batch


def _before_last_cycle(data: bytes) -> int:
    """Lines are appended one at a time, so a cycle is only complete once the next has begun."""
    plain = data.rfind(f"\n{SEPARATOR}\n".encode())
    return max(plain, data.rfind(f"\n{SEPARATOR}\r\n".encode(), plain + 1)) + 1


FORMAT = Format(
    "gridengine-schedule",
    "a Grid Engine schedule file",
    lambda head: bool(_ENTRY.search(head)),
    read_schedule,
    _before_last_cycle,
    chunk_scale=3,  # each commit writes a whole plan
)
