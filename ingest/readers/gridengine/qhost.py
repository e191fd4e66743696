"""What `qhost` prints, as text or XML, with or without -q, -F and -j."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from serfboard.ingest.parsing.listings import is_totals, mark_all_hosts_listed
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.gridengine.documents import documents, opens_xml
from serfboard.ingest.readers.gridengine.hosts import Instance, Size, add_instances, add_sizes
from serfboard.ingest.readers.gridengine.listings import ListingLine, is_comment, numbered
from serfboard.ingest.readers.gridengine.values import MEASURED_SIZES, amount
from serfboard.store.tables import INT, TEXT

_HEADER = re.compile(r"^[ \t]*HOSTNAME[ \t]+ARCH[ \t]+NCPU\b", re.MULTILINE)
_COLUMNS = {"NCPU": "num_proc", "LOAD": "load_avg", "NLOAD": "np_load_avg", "MEMTOT": "mem_total", "MEMUSE": "mem_used"}
_LOADS = ("load_avg", "np_load_avg", "mem_used")
_QUEUE = re.compile(r"\s+(\S+)\s+[BIPCTN]+\s+(?:\d+/)?\d+/(\d+)(?:\s+([A-Za-z]+))?\s*")
_RESOURCE = re.compile(r"\s*(?:Host Resource\(s\):)?\s+([ghq][a-zA-Z]):([^=\s]+)=(.*)")
_JOB = re.compile(r"\s*-+\s*$|\s+job-ID\s|\s+\d+\s+-?\d+\.\d+\s|.*\s(?:MASTER|SLAVE)\b")
_ROUNDED = -1
"""The rank of a size that `qconf` gives with more digits."""


@dataclass
class _Host:
    line: int
    name: str
    values: dict[str, ListingLine]
    queues: list[Instance] = field(default_factory=list)

    def measured(self, line: int, origin: str, name: str, value: str) -> None:
        # A consumable (hc:) shows what is left of it, which says nothing of the host's size.
        if origin == "hl" and self.values.get(name, ListingLine(0, "")).text != "-":
            self.values[name] = ListingLine(line, value.strip())


def _from_text(batch: Batch, chunk: Chunk) -> list[_Host]:
    hosts: list[_Host] = []
    columns: list[str] = []
    host = None
    for line, text in numbered(chunk):
        words = text.split()
        if _HEADER.match(text):
            columns, host = words, None
            batch.ignored += 1
        elif host and (resource := _RESOURCE.fullmatch(text)):
            host.measured(line, *resource.groups())
        elif host and (queue := _QUEUE.fullmatch(text)):
            host.queues.append(Instance(line, host.name, queue[1], queue[2], queue[3] or ""))
        elif not columns or is_comment(text) or _JOB.match(text) or is_totals(text):
            batch.ignored += 1
        elif len(words) == len(columns):
            values = {
                _COLUMNS.get(name, name): ListingLine(line, word) for name, word in zip(columns, words, strict=True)
            }
            hosts.append(host := _Host(line, words[0], values))
        elif text[0].isspace():
            batch.reject(line, text, "is no queue, resource or job of a host above it")
        else:
            # The queues that follow are not those of the host before.
            host = None
            batch.reject(line, text, f"has {len(words)} of the {len(columns)} columns that the header names")
    return hosts


def _from_xml(batch: Batch, chunk: Chunk) -> Iterator[_Host]:
    for document in documents(batch, chunk, "qhost"):
        for element in document.root.iterfind("host[@name]"):
            values = {
                value.get("name", ""): ListingLine(document.lines[value].number, (value.text or "-").strip())
                for value in element.iterfind("hostvalue")
            }
            host = _Host(document.lines[element].number, element.get("name", ""), values)
            for value in element.iterfind("resourcevalue"):
                line = document.lines[value].number
                host.measured(line, value.get("dominance", ""), value.get("name", ""), value.text or "-")
            for queue in element.iterfind("queue[@name]"):
                told = {value.get("name"): (value.text or "").strip() for value in queue.iterfind("queuevalue")}
                slots, letters = told.get("slots", ""), told.get("state_string", "")
                host.queues.append(
                    Instance(document.lines[queue].number, host.name, queue.attrib["name"], slots, letters)
                )
            yield host


def read_qhost(chunk: Chunk) -> Batch:
    batch, time = Batch(), chunk.context.as_of
    listed = _from_xml(batch, chunk) if opens_xml(chunk.text, "qhost") else _from_text(batch, chunk)
    hosts = [host for host in listed if host.name != "global"]
    values = [(line, host.name, name, text) for host in hosts for name, (line, text) in host.values.items()]
    sizes = [
        Size(line, host, None, MEASURED_SIZES[name], name, text, _ROUNDED)
        for line, host, name, text in values
        if name in MEASURED_SIZES and text != "-"
    ]
    add_sizes(batch, chunk, sizes)
    loads = pl.DataFrame(values, schema={"line": INT, "host": TEXT, "name": TEXT, "value": TEXT}, orient="row")
    loads = loads.filter(pl.col("name").is_in(_LOADS)).with_columns(value=amount(pl.col("value")), time=time)
    batch.add("host_loads", loads.drop_nulls("value"))
    add_instances(batch, chunk, [queue for host in hosts for queue in host.queues])
    # Where no queue tells a host's state, its load does: one that does not answer reports none.
    states = (
        loads.filter(pl.col("name").str.ends_with("load_avg"))
        .filter(pl.col("host").is_in([host.name for host in hosts if not host.queues]))
        .group_by("host", "time", maintain_order=True)
        .agg(
            pl.col("line").min(), text=pl.when(pl.col("value").count() > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
        )
    )
    batch.add("host_facts", states.with_columns(fact=pl.lit("state")))
    mark_all_hosts_listed(batch, chunk, time)
    return batch


FORMAT = Format(
    "gridengine-qhost",
    "the output of Grid Engine's qhost",
    lambda head: bool(_HEADER.search(head)) or opens_xml(head, "qhost"),
    read_qhost,
    settled=None,
    undated=True,
)
