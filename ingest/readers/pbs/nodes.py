"""What `pbsnodes` prints: -a or -av as text or JSON, -aSj, and Torque's -x."""

import re
from collections.abc import Iterator

import polars as pl

from serfboard.ingest.parsing.listings import mark_all_hosts_listed
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.pbs.stanzas import Stanza, from_json, from_text, from_xml
from serfboard.ingest.readers.pbs.values import MOST_CORES, size, whole
from serfboard.store.tables import INT, REAL, TEXT

_HEADING = re.compile(r"([^\s=]+)\s*")
_TEXT = re.compile(
    r"^\S+ *\n(?: +\S+ = .*\n){0,6}? +state = .*\n(?: +\S+ = .*\n){0,6}? +(?:np|pcpus|resources_av)", re.MULTILINE
)
_TABLE = re.compile(r"^vnode +state +njobs +run +susp\b", re.MULTILINE)
_ROW = re.compile(r"(\S+) +(\S+)(?: +\d+){3} +\S+/(\S+) +(\d{1,18})/(\d{1,18}) +\S+ +\d+/(\d+)(?: .*)?")
_DOWN = {"down", "state-unknown", "stale", "unresolvable", "initializing"}
_DISABLED = {"offline", "maintenance", "sleep"}
_SIZES = ("cores", "gpus", "processors", "memory", "installed_memory")
_TEXTS = ("status", "properties", "note")
_COLUMNS = {"line": INT, "busy": INT} | dict.fromkeys(("host", "state", "load", "gpu_type", *_SIZES, *_TEXTS), TEXT)


def _state(node: Stanza) -> str:
    """A node's state is a set. One that is `free` can be partly busy, and one that is `offline` can run jobs."""
    states = set(re.split(r"[, ]+", node.values["state"].lower()))
    asleep = node.values.get("power_state", "Running") != "Running"
    return "down" if states & _DOWN else "disabled" if states & _DISABLED or asleep else "up"


def _busy(node: Stanza) -> int:
    """Torque writes `0-8,18/123.server`, and PBS Pro `123.server/0`."""
    if re.fullmatch("[0-9]{1,18}", assigned := node.values.get("resources_assigned.ncpus", "")):
        return min(int(assigned), MOST_CORES)
    jobs = node.values.get("jobs", "")
    if "np" not in node.values:
        return len(re.findall(r"/\d+", jobs))
    slots = re.findall(r"(?:^|,) ?(\d{1,6})(?:-(\d{1,6}))?(?=[,/])", jobs)
    return sum(int(high or low) - int(low) + 1 for low, high in slots)


def _row(node: Stanza) -> dict[str, object]:
    # Torque's `status` has a `state` and `jobs` of its own, and free text with commas.
    status = dict(re.findall(r"(?:^|,)(loadave|physmem|ncpus)=([^,]*)", node.values.get("status", "")))
    available = {
        name.partition(".")[2]: value for name, value in node.values.items() if name.startswith("resources_available.")
    }
    common = ("ncpus", "ngpus", "mem", "vmem", "host", "vnode")
    custom = ",".join(f"{name}={value}" for name, value in available.items() if name not in common)
    return {
        "line": node.line,
        "host": available.get("host") or re.sub(r"\[\d+\]$", "", node.name),
        "state": _state(node),
        "busy": _busy(node),
        "load": status.get("loadave"),
        "cores": node.first("np", "resources_available.ncpus"),
        "gpus": node.first("gpus", "resources_available.ngpus"),
        "gpu_type": node.first(*(f"resources_available.gpu{name}" for name in ("_type", "type", "_model", "model"))),
        "processors": node.first("pcpus") or status.get("ncpus"),
        "memory": available.get("mem"),
        "installed_memory": status.get("physmem"),
        "status": node.values["state"],
        "properties": node.first("properties") or custom or None,
        "note": node.first("note", "comment"),
    }


def _add_nodes(batch: Batch, chunk: Chunk, nodes: list[Stanza], time: int) -> None:
    listed = []
    for node in {node.name: node for node in nodes}.values():
        for usual, named in (("ngpus", chunk.context.gpu_resource), ("mem", chunk.context.memory_resource)):
            if value := named and node.first(f"resources_available.{named}"):
                node.values[f"resources_available.{usual}"] = value
        if "state" in node.values:
            listed.append(_row(node))
        elif node.values:
            node.reject(batch, "this node has no state; was the listing cut?")
    rows = pl.DataFrame(listed, schema=_COLUMNS)
    sound = pl.col("cores").is_null() | whole(pl.col("cores")).is_between(0, MOST_CORES).fill_null(False)
    reason = pl.format('this node has "{}" cores, which is no number', pl.col("cores").str.head(20))
    batch.add("rejects", rows.filter(~sound).select("line", text="host", reason=reason))
    rows = rows.filter(sound).with_columns(
        whole(pl.col("cores", "gpus", "processors")),
        *(size(pl.col(name)).alias(name) for name in ("memory", "installed_memory")),
        pl.col("load").cast(REAL, strict=False),
    )
    # The vnodes of one host add up. It is as available as the best of those that have cores.
    free, is_up = (pl.col("cores") - pl.col("busy")).clip(0), pl.col("state") == "up"
    is_reserved = is_up & pl.col("status").str.contains("resv-exclusive")
    hosts = rows.group_by("host", maintain_order=True).agg(
        pl.col("line").min(),
        *(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in ("cores", "gpus", "memory", "busy")),
        pl.col("processors", "installed_memory", "load").max(),
        pl.col("state").sort_by(pl.col("cores").fill_null(0) > 0, "state").last(),
        pl.col(_TEXTS).drop_nulls().unique(maintain_order=True).str.join(",").replace("", None),
        pl.col("gpu_type").drop_nulls().unique().sort().str.join("+").replace("", None),
        offline=pl.when(pl.len() > 1).then(pl.when(is_up.any()).then(free.filter(~is_up).sum()).otherwise(0)),
        # What a reservation has counts as assigned, so the free cores are not all that other jobs cannot get.
        stranded=pl.when((is_reserved | (pl.col("cores") == 0)).all())
        .then(pl.col("cores").sum())
        .otherwise(free.filter(is_up & pl.col("status").str.contains("-exclusive")).sum()),
    )
    place = ("line", "host", pl.lit(time).alias("time"))
    for fact, resource in zip(_SIZES, ("ncpus", "ngpus", "pcpus", "mem", "physmem"), strict=True):
        known = hosts.filter(pl.col(fact) >= (0 if fact == "cores" else 1))
        batch.add("host_facts", known.select(*place, fact=pl.lit(fact), value=fact, text=pl.lit(resource)))
    batch.add("host_facts", hosts.select(*place, fact=pl.lit("state"), text="state"))
    batch.add("host_facts", hosts.drop_nulls("offline").select(*place, fact=pl.lit("offline"), value="offline"))
    batch.add("host_facts", hosts.drop_nulls("gpu_type").select(*place, fact=pl.lit("gpu_type"), text="gpu_type"))
    mark_all_hosts_listed(batch, chunk, time)
    batch.add("host_loads", hosts.select(*place, name=pl.lit("stranded"), value="stranded"))
    batch.add("host_loads", hosts.select(*place, name=pl.lit("slots"), value="busy", capacity="cores"))
    batch.add("host_loads", hosts.drop_nulls("load").select(*place, name=pl.lit("load_avg"), value="load"))
    for name in _TEXTS:
        batch.add("host_loads", hosts.select(*place, name=pl.lit(name), text=name))


def _from_table(batch: Batch, chunk: Chunk) -> Iterator[Stanza]:
    """Its amounts read free/total."""
    for line, text in chunk.numbered_lines():
        if row := _ROW.fullmatch(text):
            available = dict(zip(("mem", "ncpus", "ngpus"), row.group(3, 5, 6), strict=True))
            values = {f"resources_available.{name}": value for name, value in available.items()}
            yield Stanza(
                line, row[1], values | {"state": row[2], "resources_assigned.ncpus": str(int(row[5]) - int(row[4]))}
            )
        else:
            batch.ignored += 1


def read_nodes(chunk: Chunk) -> Batch:
    batch, text = Batch(), chunk.text
    if _is_xml(text):
        nodes = from_xml(batch, chunk, "name") or []
    else:
        nodes = list(_from_table(batch, chunk)) if _TABLE.search(text) else from_text(batch, chunk, _HEADING)
    _add_nodes(batch, chunk, nodes, chunk.context.as_of)
    return batch


def read_json(chunk: Chunk) -> Batch:
    batch = Batch()
    if listing := from_json(batch, chunk, "nodes"):
        _add_nodes(batch, chunk, listing[1], listing[0])
    return batch


def _is_xml(head: str) -> bool:
    return bool(re.search(r"<Data>\s*<Node>", head))


FORMAT = Format(
    "pbs-nodes",
    "the output of PBS's or Torque's pbsnodes",
    lambda head: _is_xml(head) or bool(_TEXT.search(head) or _TABLE.search(head)),
    read_nodes,
    settled=None,
    undated=True,
)
JSON = Format(
    "pbs-nodes-json",
    "the output of PBS's pbsnodes -a -F json",
    lambda head: '"pbs_server"' in head and bool(re.search(r'"nodes" ?: ?\{', head)),
    read_json,
    settled=None,
)
