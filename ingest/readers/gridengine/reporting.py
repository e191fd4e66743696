"""The `reporting` file: lines of `time:type:fields`."""

import re

import polars as pl

from serfboard.ingest.parsing.columns import with_parts
from serfboard.ingest.parsing.delimited import reject_unless, without_comments
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.gridengine.accounting import parse_lines, with_completeness
from serfboard.ingest.readers.gridengine.record_types import TYPES, add_typed
from serfboard.ingest.readers.gridengine.records import FROM_REPORTING, add_records
from serfboard.ingest.readers.gridengine.values import (
    LAST_TIME,
    seconds,
)

_LINE = re.compile(rf"^\d{{9,16}}:(?:acct|{'|'.join(TYPES)}):", re.MULTILINE)


def read_reporting(chunk: Chunk) -> Batch:
    batch = Batch()
    parts = pl.col("text").str.splitn(":", 3).struct
    lines = without_comments(batch, chunk.lines()).with_columns(
        time=seconds(parts[0].cast(pl.Int64, strict=False)), type=parts[1], record=parts[2]
    )
    sound = (pl.col("time") <= LAST_TIME) & pl.col("record").is_not_null()
    lines = reject_unless(batch, lines, sound, "does not begin with time:type:, as a reporting record does")
    reason = pl.format('"{}" is no type of reporting record', pl.col("type").str.head(40))
    lines = reject_unless(batch, lines, pl.col("type").is_in(["acct", *TYPES]), reason)
    for (name,), rows in lines.partition_by("type", as_dict=True).items():
        if name == "acct":
            add_records(batch, with_completeness(parse_lines(batch, rows, "record")), chunk.context, FROM_REPORTING)
            continue
        names = TYPES[name].names
        rows = with_parts(rows, pl.col("record").str.splitn(":", len(names)), *names)
        reason = pl.lit(f"has fewer than the {len(names)} fields of a {name} record")
        add_typed(batch, name, reject_unless(batch, rows, pl.col(names[-1]).is_not_null(), reason), chunk.context)
    return batch


FORMAT = Format(
    "gridengine-reporting",
    "a Grid Engine reporting file",
    lambda head: bool(_LINE.search(head)),
    read_reporting,
    joinable=True,
)
