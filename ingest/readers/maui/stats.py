"""Maui's stats file, or workload trace: one line of 44 fields for each job that leaves."""

import re

import polars as pl

from serfboard.ingest.parsing.delimited import RUN_TOGETHER, reject_unless, without_comments
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.maui.records import FIELDS, as_finished, described

_WIDTH, _COMMAND = 44, 27
_OPENING = r"\S+ +\d+ +\d+ +\S+ +\S+ +\d+ +[A-Z][A-Za-z]+ +\S+(?: +\d+){4}(?: +\S+){3} +[<>=]"
# A blank in the command shifts fields 29 to 43, and a line can end early or late, so they are known by their form.
_THROUGH_43 = r"^.*\s-?\d+(?:\s+\S+){2}\s+-?\d+(?:\s+-?\d+M?){3}(?:\s+-?\d+){2}(?:\s+\S+){6}"
_RECORD = re.compile(f"^{_OPENING}", re.MULTILINE)


def read_stats(chunk: Chunk) -> Batch:
    batch, words, shift = Batch(), pl.col("words"), pl.col("shift")
    lines = without_comments(batch, chunk.lines())
    rows = lines.filter(~pl.col("text").str.starts_with("VERSION ")).with_columns(
        words=pl.col("text").str.extract_all(r"\S+"),
        shift=pl.col("text").str.extract_all(_THROUGH_43).list.first().str.count_matches(r"\S+").cast(pl.Int64) - 43,
        alone=~pl.col("text").str.contains(rf"\S +{_OPENING}"),
    )
    batch.ignored += lines.height - rows.height
    # What is kept of a rejected line stops before the command.
    rows = rows.with_columns(text=words.list.head(_COMMAND - 1).list.join(" "), width=words.list.len().cast(pl.Int64))
    rows = reject_unless(batch, rows, pl.col("width") >= _WIDTH - 1, pl.format(f"has {{}} of {_WIDTH} fields", "width"))
    rows = reject_unless(batch, rows, pl.col("alone"), RUN_TOGETHER)
    rows = reject_unless(batch, rows, shift.is_not_null(), "lacks fields 29 to 43; if it was cut, load a whole copy")
    fields = {name: words.list.get(at - 1 + (shift if at > _COMMAND else 0)) for at, name in FIELDS.items()}
    batch.add("runs", as_finished(described(batch, rows.select("line", "text", **fields))))
    return batch


FORMAT = Format(
    "maui-stats",
    "Maui's stats file",
    lambda head: head.startswith("VERSION 230") or bool(_RECORD.search(head)),
    read_stats,
    joinable=True,
)
