"""The sizes and states of hosts and queue instances, as any listing tells them."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from serfboard.ingest.parsing.delimited import reject_unless
from serfboard.ingest.reader import Batch, Chunk
from serfboard.ingest.readers.gridengine.values import amount, host_state
from serfboard.store.tables import INT, SMALL, TEXT

_LARGEST = {"cores": 10**7, "processors": 10**7, "gpus": 10**7}


class Size(NamedTuple):
    """A fact about a host's size, with its value as it was written."""

    line: int
    host: str
    queue: str | None
    fact: str
    resource: str
    written: str
    rank: int = 0


def add_sizes(batch: Batch, chunk: Chunk, sizes: list[Size]) -> None:
    schema = dict(zip(Size._fields, (INT, TEXT, TEXT, TEXT, TEXT, TEXT, SMALL), strict=True))
    rows = pl.DataFrame(sizes, schema=schema, orient="row").with_columns(value=amount(pl.col("written")))
    rows = rows.filter(pl.col("written").str.to_uppercase() != "INFINITY").join(chunk.lines(), on="line", how="left")
    sound = pl.col("value").is_between(0, pl.col("fact").replace_strict(_LARGEST, default=2**62))
    reason = pl.format('{} is "{}", not an amount', "resource", pl.col("written").str.head(40))
    rows = reject_unless(batch, rows, sound, reason)
    batch.add(
        "host_facts",
        rows.select("line", "host", "queue", "fact", "value", "rank", text="resource", time=chunk.context.as_of),
    )


@dataclass
class Instance:
    """A queue on a host."""

    line: int
    host: str
    queue: str
    slots: str
    letters: str


def add_instances(batch: Batch, chunk: Chunk, instances: list[Instance]) -> None:
    add_sizes(batch, chunk, [Size(one.line, one.host, one.queue, "cores", "slots", one.slots) for one in instances])
    states = pl.DataFrame(
        [(one.line, one.host, one.queue, one.letters) for one in instances],
        schema={"line": INT, "host": TEXT, "queue": TEXT, "text": TEXT},
        orient="row",
    )
    facts = {"text": host_state(pl.col("text")), "fact": pl.lit("state"), "time": pl.lit(chunk.context.as_of)}
    batch.add("host_facts", states.with_columns(**facts))
