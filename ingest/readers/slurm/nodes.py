"""Nodes' sizes and states: now, from `scontrol show node` or `sinfo -N`, and over time, from `sacctmgr show event`."""

import re
from collections.abc import Iterator
from typing import Any

from serfboard.ingest.parsing.columns import parsed
from serfboard.ingest.parsing.listings import mark_all_hosts_listed
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.slurm.listings import Row, cluster_column, headed, keyed_rows, table_rows
from serfboard.ingest.readers.slurm.values import MEBIBYTE, gpu_type_of, gpus_of_node, hosts_in, moment, size, tres_of

# A node that is powered down to save energy still takes jobs, and so is up.
_DOWN = re.compile(r"(?<![A-Z_])(DOWN|UNK|INVAL|ERROR|NOT?_RESPOND)|\*")
_DISABLED = re.compile(r"DRAIN|DRNG|FAIL|MAINT|REBOOT|BOOT")
_SINCE = re.compile(r"\[\S*@([\dT:-]+)\]$")
_is_sinfo = headed({"NODELIST", "HOSTNAMES"}, {"STATE"}, {"CPUS"}, {"MEMORY", "GRES", "AVAIL_FEATURES"})
_is_events = headed({"NodeName"}, {"TimeStart"}, {"TimeEnd"}, {"State"})

Fact = dict[str, Any]


def state_of(text: str) -> str:
    state = text.upper()
    if re.search("POWER(ING|ED)_", state):  # Slurm marks every node that it wakes as not responding
        state = re.sub(r"NOT?_RESPOND|\*", "", state)
    return "down" if _DOWN.search(state) else "disabled" if _DISABLED.search(state) else "up"


def _sizes(cores: float | None, memory: float | None, gres: str | None, tres: str, context: Context) -> Iterator[Fact]:
    cards = None if gres is None else gpus_of_node(gres, tres, context.gpu_resource)
    if kind := gpu_type_of(gres or "", context.gpu_resource) or gpu_type_of(tres, context.gpu_resource):
        yield {"fact": "gpu_type", "text": kind}
    for fact, text, value in (("cores", "cpu", cores), ("memory", "mem", memory), ("gpus", "gres/gpu", cards)):
        # A node whose memory is not configured has one megabyte.
        if value is not None and (fact != "memory" or value > MEBIBYTE):
            yield {"fact": fact, "text": text, "value": value}


def _listed(row: Row, hosts: str, state: str, since: str, sizes: Iterator[Fact], context: Context) -> list[Fact]:
    """The reason that a node is out tells since when it has been."""
    if re.search("FUT", state.upper()):  # configured, but not yet there
        return []
    facts = list(sizes)
    # Each of its partitions reaches the whole node. sinfo marks the default one with a star.
    queues = filter(None, row.get("Partitions", "PARTITION").replace("*", "").split(","))
    facts += [fact | {"queue": queue} for queue in queues for fact in facts if fact["fact"] == "cores"]
    if state:
        facts.append({"fact": "state", "text": state_of(state)})
        began = moment(since, context.zone, context.as_of)
        if began and began < context.as_of and state_of(state) != "up":
            facts.append(facts[-1] | {"time": began})
    return [{"line": row.line, "time": context.as_of, "host": host} | f for host in hosts_in(hosts) for f in facts]


def _note(row: Row) -> Fact:
    """Why a node is out, without who said so and when."""
    return {"name": "note", "text": re.sub(f"^none$|{_SINCE.pattern}", "", row.get("Reason")).strip() or None}


def read_nodes(chunk: Chunk) -> Batch:
    batch, facts, loads = Batch(), [], []
    tells_partitions = " Partitions=" in chunk.text
    for row in keyed_rows(batch, chunk, "NodeName"):
        with batch.rejecting(row.line, row.text):
            cores = row.number("CPUEfctv", "CPUTot")
            if cores is None or not row.get("State"):
                raise ValueError("this node has no CPUTot or no State; it was cut short")
            memory = ((row.number("RealMemory") or 0) - (row.number("MemSpecLimit") or 0)) * MEBIBYTE
            since = found[1] if (found := _SINCE.search(row.get("Reason"))) else ""
            sizes = _sizes(cores, memory, row.get("Gres"), row.get("CfgTRES"), chunk.context)
            facts += _listed(row, row.get("NodeName"), row.get("State"), since, sizes, chunk.context)
            place = {"line": row.line, "time": chunk.context.as_of, "host": row.get("NodeName")}
            is_full = MEBIBYTE < memory <= (row.number("AllocMem") or 0) * MEBIBYTE
            is_closed = is_full or (tells_partitions and not row.get("Partitions"))
            loads += [
                place | _note(row),
                place | {"name": "status", "text": row.get("State")},
                place | {"name": "properties", "text": row.get("AvailableFeatures") or None},
                place | {"name": "stranded", "value": cores - (row.number("CPUAlloc") or 0) if is_closed else 0},
            ]
            if re.fullmatch(r"\d+\.\d+", row.get("CPULoad")):
                loads.append(place | {"name": "load_avg", "value": float(row.get("CPULoad"))})
    batch.add("host_facts", facts)
    batch.add("host_loads", loads)
    mark_all_hosts_listed(batch, chunk, chunk.context.as_of)
    return batch


def read_sinfo(chunk: Chunk) -> Batch:
    """A node stands once for each of its partitions. Its size is its own, so they do not add up."""
    batch, facts, notes = Batch(), {}, dict[str, Fact]()
    for row in table_rows(batch, chunk, _is_sinfo, ("REASON",)):
        with batch.rejecting(row.line, row.text):
            gres = row.get("GRES") if row.has("GRES") else None
            sizes = _sizes(row.number("CPUS"), (row.number("MEMORY") or 0) * MEBIBYTE, gres, "", chunk.context)
            if not ((hosts := row.get("NODELIST", "HOSTNAMES")) and row.get("STATE")):
                raise ValueError("names no node, or no STATE")
            for fact in _listed(row, hosts, row.get("STATE"), row.get("TIMESTAMP"), sizes, chunk.context):
                facts[fact["host"], fact.get("queue"), fact["fact"], fact["time"]] = fact
            if row.has("REASON"):
                notes |= dict.fromkeys(hosts_in(hosts), _note(row) | {"line": row.line, "time": chunk.context.as_of})
    batch.add("host_facts", facts.values())
    batch.add("host_loads", [note | {"host": host} for host, note in notes.items()])
    mark_all_hosts_listed(batch, chunk, chunk.context.as_of)
    return batch


def read_events(chunk: Chunk) -> Batch:
    batch, facts, zone = Batch(), [], chunk.context.zone
    for row in table_rows(batch, chunk, _is_events, ("Reason",)):
        if not row.get("NodeName"):  # the size of the whole cluster, which its nodes give too
            batch.ignored += 1
            continue
        with batch.rejecting(row.line, row.text):
            if (start := moment(row.get("TimeStart"), zone)) is None:
                raise ValueError("this event has no TimeStart")
            end = moment(row.get("TimeEnd"), zone)
            end = moment(row.get("TimeEnd"), zone, start + 3600) if end and end < start else end
            tres, place = tres_of(row.get("TRES")), {"line": row.line, "host": row.get("NodeName"), "time": start}
            if "cpu" in tres:
                sizes = _sizes(int(tres["cpu"]), parsed(size, tres.get("mem", "")), "", row.get("TRES"), chunk.context)
                facts += [place | fact for fact in sizes]
            # One outage can be several rows, so at one moment a start beats an end.
            if end != start:
                facts.append(place | {"fact": "state", "text": state_of(row.get("State")), "rank": 2})
            if end:
                facts.append(place | {"fact": "state", "text": "up", "time": end, "rank": 1})
    batch.add("host_facts", facts)
    return batch


NODES = Format(
    "slurm-nodes",
    "the output of Slurm's scontrol show node",
    lambda head: bool(re.search(r"^NodeName=\S+ [^\n]*(\n +)?CPUAlloc=", head, re.MULTILINE)),
    read_nodes,
    settled=None,
    zoned=True,
    undated=True,
)
SINFO = Format("slurm-sinfo", "the output of Slurm's sinfo -N", _is_sinfo, read_sinfo, None, zoned=True, undated=True)
EVENTS = Format(
    "slurm-events",
    "the output of Slurm's sacctmgr -P show event",
    _is_events,
    read_events,
    settled=None,
    zoned=True,
    cluster_in=cluster_column,
)
