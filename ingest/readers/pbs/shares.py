"""The fair-share tree and its usage: `resource_group`, the binary `usage` file, and what `pbsfs` prints."""

import re
import struct
from collections import defaultdict
from typing import Any

from serfboard.ingest.parsing.settings_files import add_settings, statements
from serfboard.ingest.reader import Batch, Chunk, Format

_GROUP = re.compile(r"([^\s/]+)\s+-?\d+\s+(\S+)\s+(\d{1,10})")
_VERTEX = re.compile(
    r"(\S+?) *: Grp: (-?\d+) +cgrp: (-?\d+) +Shares: (-?\d{1,10}) +Usage: (\d{1,20}(?:\.\d+)?) +Perc: +[\d.]+%"
)
_ROOTS = ("root", "TREEROOT")
_MAGIC = b"PBS_MAG!\0"
_NAME = re.compile(rb"[A-Za-z0-9_][\w.:@$\-]*")
# Torque's whole numbers and PBS's fractions fill records of one size. Read as the other, either is absurd.
_HEADERLESS = ("<9s7xq", "<9s7xd", "<9s3xi")
_MEASURES = {"cput": "cpu", "walltime": "wall", "ncpus*walltime": "core", "walltime*ncpus": "core"}


def add_measure(batch: Batch, time: int, formula: str) -> None:
    """What `fairshare_usage_res` charges, as near as runs can tell it."""
    measure = _MEASURES.get(formula.replace(" ", ""))
    if measure is None:
        batch.notes.append(f"fair share charges {formula[:80]}; where it is estimated, core-seconds stand in for that")
    for name in dict.fromkeys(_MEASURES.values()):
        add_settings(batch, time, "fairshare", {"weight": int(name == (measure or "core"))}, name)


def read_groups(chunk: Chunk) -> Batch:
    """Targets are left to the query, since they also depend on `unknown_shares`."""
    batch, time = Batch(), chunk.context.as_of
    paths = dict.fromkeys(_ROOTS, "") | {"unknown": "/unknown"}
    rows: list[dict[str, Any]] = [{"line": chunk.first_line, "time": time, "path": "/"}]
    for line, text in statements(batch, chunk, "*"):
        if not (group := _GROUP.fullmatch(text)):
            batch.reject(line, text, "is not NAME ID PARENT SHARES")
        elif group[1] in paths:
            batch.reject(line, text, f"{group[1]} is already in the tree, so the scheduler skips this line")
        elif group[2] not in paths:
            batch.reject(line, text, f"its parent {group[2]} is not defined above it")
        else:
            paths[group[1]] = f"{paths[group[2]]}/{group[1]}"
            rows.append({"line": line, "time": time, "path": paths[group[1]], "shares": float(group[3])})
    batch.add("shares", rows)
    return batch


def read_pbsfs(chunk: Chunk) -> Batch:
    batch, time = Batch(), chunk.context.as_of
    groups: dict[str, dict[str, Any]] = {}
    children: dict[str, list[dict[str, Any]]] = defaultdict(list)
    rows: list[dict[str, Any]] = []
    for line, text in statements(batch, chunk):
        vertex = _VERTEX.fullmatch(text)
        if vertex and vertex[2] == "-1":  # of several listings in one file, the last holds
            groups, children, rows = {}, defaultdict(list), []
        if text.startswith("Fairshare usage units are in:"):
            add_measure(batch, time, text.partition(":")[2].strip())
        elif vertex and (vertex[2] in groups or not rows):
            path = f"{groups[vertex[2]]['path'].rstrip('/')}/{vertex[1]}" if rows else "/"
            row = {"line": line, "time": time, "path": path, "usage": float(vertex[5]), "target": 1.0}
            if rows:
                row |= {"shares": float(vertex[4]), "user": vertex[1] if path != "/unknown" else None}
                children[vertex[2]].append(row)
            if vertex[3] != "-1":  # the id of all who are not listed
                groups[vertex[3]] = row
            rows.append(row)
        elif "Grp:" in text:
            batch.reject(line, text, "is no vertex of a group above it")
        else:
            batch.ignored += 1
    # The printed percentage is rounded, so it is worked out again.
    for number, group in groups.items():
        whole = sum(child["shares"] for child in children[number])
        group["user"] = None if children[number] else group.get("user")
        for child in children[number]:
            child["target"] = group["target"] * child["shares"] / (whole or 1)
    batch.add("shares", [row | {"actual": row["usage"] / (rows[0]["usage"] or 1)} for row in rows])
    unknown = next((row["shares"] for row in rows if row["path"] == "/unknown"), None)
    add_settings(batch, time, "fairshare", {"unknown_shares": unknown})
    return batch


def _records(data: bytes, layout: str) -> dict[str, float] | None:
    """None unless every record makes sense. A name ends at its first NUL, and rubbish can follow."""
    found = {}
    for field, usage in struct.iter_unpack(layout, data[: len(data) - len(data) % struct.calcsize(layout)]):
        name = field.partition(b"\0")[0]
        if not (_NAME.fullmatch(name) and (usage == 0 or 1e-3 < usage < 1e17)):
            return None
        found[name.decode()] = float(usage)
    return found


def _headerless(data: bytes, *, is_whole: bool) -> dict[str, float] | None:
    fitting = (layout for layout in _HEADERLESS if not (is_whole and len(data) % struct.calcsize(layout)))
    return next(filter(None, (_records(data, layout) for layout in fitting)), None) if b"\0" in data[:24] else None


def read_usage(chunk: Chunk) -> Batch:
    """The file lists only leaves, so the rows have no `actual`, and the query finds each one's place in the tree."""
    batch, data, time = Batch(), chunk.data, chunk.context.as_of
    if data.startswith(_MAGIC):
        order = "<" if data[16:24] == struct.pack("<d", 2.0) else ">"
        is_whole = len(data) % 64 == 32 and data[16:24] == struct.pack(f"{order}d", 2.0)
        usage = _records(data[32:], f"{order}50s6xd") if is_whole else None
        if usage is not None and 0 < (decayed := struct.unpack_from(f"{order}q", data, 24)[0]) < 2**32:
            add_settings(batch, time, "fairshare", {"last_step": decayed})
    else:
        usage = _headerless(data, is_whole=True)
    if usage is None:
        batch.reject(chunk.first_line, "", "the usage file is cut short or of an unknown version; load `pbsfs` instead")
        return batch
    rows: list[dict[str, Any]] = [{"path": "/", "usage": sum(usage.values())}]
    rows += [{"path": f"/{name}", "user": name, "usage": used} for name, used in usage.items()]
    batch.add("shares", [row | {"line": 1, "time": time} for row in rows])
    return batch


def _is_groups(head: str) -> bool:
    lines = [text for line in head.split("\n") if (text := line.partition("#")[0].strip()) and text[0] != "*"]
    parents = [group[2] for line in lines if (group := _GROUP.fullmatch(line))]
    return 2 * len(parents) >= len(lines) and any(parent in _ROOTS for parent in parents)


def _is_usage(head: str) -> bool:
    data = head.encode("latin-1")
    return data.startswith(_MAGIC) or bool(_headerless(data, is_whole=False))


GROUPS = Format("pbs-resource-group", "PBS's resource_group file", _is_groups, read_groups, settled=None)
USAGE = Format(
    "pbs-usage", "PBS's fair-share usage file", _is_usage, read_usage, settled=None, undated=True, binary=True
)
PBSFS = Format(
    "pbs-pbsfs",
    "the output of PBS's pbsfs",
    lambda head: bool(re.search(r"^(?:TREEROOT|root) *: Grp: -1 ", head, re.MULTILINE)),
    read_pbsfs,
    settled=None,
    undated=True,
)
