"""Maui's fair share: the settings and targets in `maui.cfg`, the `FS.*` windows, and `diagnose -f`."""

import re
from contextlib import suppress
from typing import Any

from serfboard.ingest.parsing.durations import seconds_of
from serfboard.ingest.parsing.listings import is_totals
from serfboard.ingest.parsing.settings_files import add_settings, amount, statements
from serfboard.ingest.parsing.stamps import ctime_seconds
from serfboard.ingest.reader import Batch, Chunk, Context, Format

_KINDS = {"user": "user", "group": "group", "acct": "account", "account": "account", "class": "queue", "qos": "qos"}
_MEASURES = {"DEDICATEDPS": "core", "DEDICATEDPES": "core", "UTILIZEDPS": "cpu"}
_BOUNDS = {"+": "floor", "-": "ceiling", "%": "ceiling"}
_CREDENTIAL = re.compile(r"(USER|GROUP|ACCOUNT|CLASS|QOS)CFG\[([^\]/]+)\].*?\bFSTARGET=(\S+).*", re.IGNORECASE)
_HEADING = re.compile(r"^# *FS Data File \(Duration: *([1-9]\d{0,8}) seconds\)(?: +Starting: *(.*))?", re.MULTILINE)
_SETTINGS = re.compile(r"Depth: *(\d+) intervals +Interval Length: *(\S+) +Decay Rate: *(\S+)")
_MOST_WINDOWS = 24


def _target(text: str) -> dict[str, Any]:
    """`10.00-` is a ceiling. A cap in absolute usage (`^`) is no part of the whole, and so no target."""
    mark = text[-1] if text[-1] in "+-%^" else ""
    percent = amount(text.rstrip("+-%^")) if text.strip("-") else 0
    return {"shares": percent, "target": percent / 100, "bound": _BOUNDS.get(mark)} if percent and mark != "^" else {}


def _setting(name: str, value: str) -> dict[str, object]:
    if name == "FSDEPTH":
        return {"steps": max(1, min(int(amount(value)), _MOST_WINDOWS))}
    return (
        {"step_seconds": max(int(seconds_of(value)), 60)} if name == "FSINTERVAL" else {"step_factor": amount(value, 1)}
    )


def _add_policy(batch: Batch, time: int, policy: str) -> None:
    measure = _MEASURES.get(policy.upper().rstrip("%"))
    if measure is None and policy not in ("", "[NONE]"):
        batch.notes.append(
            f"Maui knows no FSPOLICY {policy[:40]} and leaves fair share off; DEDICATEDPS is one it knows"
        )
    add_settings(batch, time, "fairshare", {"enforced": "true" if measure else "false"})
    for name in ("core", "cpu"):
        add_settings(batch, time, "fairshare", {"weight": int(name == (measure or "core"))}, name)


def read_config(chunk: Chunk) -> Batch:
    """Nothing but fair share is taken from it, since other lines can hold keys."""
    batch, time, policy = Batch(), chunk.context.as_of, ""
    values: dict[str, object] = {}
    nodes: dict[str, dict[str, Any]] = {"/": {"line": chunk.first_line}}
    for line, text in statements(batch, chunk):
        name, value, *_ = *text.upper().split(), ""
        with batch.rejecting(line, text):
            if name == "FSPOLICY":
                policy = value
            elif name in ("FSDEPTH", "FSINTERVAL", "FSDECAY"):
                values |= _setting(name, value)
            elif credential := _CREDENTIAL.fullmatch(text):
                nodes[f"/{_KINDS[credential[1].lower()]}/{credential[2]}"] = {"line": line, **_target(credential[3])}
            else:
                batch.ignored += 1
    add_settings(batch, time, "fairshare", values)
    _add_policy(batch, time, policy)
    batch.add("shares", [node | {"time": time, "path": path} for path, node in nodes.items()])
    return batch


def _written(heading: re.Match[str], context: Context) -> int:
    """A moment within the window: the file's name gives that, and `Starting:` is when the file was last written."""
    length, named = int(heading[1]), re.search(r"FS\.(\d{9,10})(?!\d)[^/]*$", context.name)
    near = int(named[1]) + length if named else context.as_of
    with suppress(ValueError):
        near = ctime_seconds(heading[2] or "", context.zone, near)
    return min(max(near, int(named[1])), int(named[1]) + length - 1) if named else near


def read_window(chunk: Chunk) -> Batch:
    """The rows have no `actual`: that takes several windows, and the query adds them up."""
    batch, rows = Batch(), []
    heading = _HEADING.search(chunk.text)
    for line, text in statements(batch, chunk):
        kind, *words = text.split()
        with batch.rejecting(line, text):
            # The name on the line of the total is left over from the line before.
            if kind.lower() in ("sched", "total") and words:
                rows.append({"line": line, "path": "/", "usage": amount(words[-1])})
            elif len(words) == 2 and (known := _KINDS.get(kind.lower())):
                node = {"path": f"/{known}/{words[0]}", "user": words[0], "project": known}
                rows.append({"line": line, "usage": amount(words[1]), **node})
            else:
                raise ValueError("is not KIND NAME USAGE")
    if heading is None or (rows and not any(row["path"] == "/" for row in rows)):
        batch.reject(chunk.first_line, "", "this window has no heading or no total, so it was not read; was it cut?")
        return batch
    time = _written(heading, chunk.context)
    batch.add("shares", [row | {"time": time} for row in rows or [{"line": 1, "path": "/", "usage": 0.0}]])
    add_settings(batch, time, "fairshare", {"step_seconds": heading[1]})
    return batch


def read_diagnosis(chunk: Chunk) -> Batch:
    batch, time, kind = Batch(), chunk.context.as_of, None
    weights: list[float] = []
    rows: list[dict[str, Any]] = []
    for line, text in statements(batch, chunk):
        first, *words = text.split()
        name = first.rstrip("*")
        with batch.rejecting(line, text):
            if settings := _SETTINGS.match(text):
                kind = None
                for setting, value in zip(("FSDEPTH", "FSINTERVAL", "FSDECAY"), settings.groups(), strict=True):
                    add_settings(batch, time, "fairshare", _setting(setting, value))
            elif text.startswith("FS Policy:") and len(words) > 1:
                _add_policy(batch, time, words[1])
            elif first == "FSWeight":
                weights = [amount(word) for word in words[2:]]
            elif first == "TotalUsage":  # in hours; a window with no usage has no column in any row
                total = 3600 * sum(weight * amount(word) for weight, word in zip(weights, words[2:], strict=False))
                rows = [{"line": line, "path": "/", "usage": total, "actual": 1.0}]
            elif not words and first.isupper() and first.lower() in _KINDS:
                kind = _KINDS[first.lower()]
            elif kind and rows and len(words) > 1 and name != "DEFAULT" and not is_totals(text):
                actual = amount(words[0]) / 100 if words[0].strip("-") else 0.0
                node = {"path": f"/{kind}/{name}", "user": name if kind == "user" else None, **_target(words[1])}
                rows.append({"line": line, "usage": actual * rows[0]["usage"], "actual": actual, **node})
            else:
                batch.ignored += 1
    batch.add("shares", [row | {"time": time} for row in rows])
    return batch


def _is_config(head: str) -> bool:
    known = (
        r"^[ \t]*(?:SERVERHOST|FSPOLICY|FSDEPTH|RMPOLLINTERVAL|BACKFILLPOLICY|SCHEDCFG\[\w+\])[ \t]+\S|CFG\[.*FSTARGET="
    )
    return bool(re.search(known, head, re.MULTILINE))


CONFIG = Format("maui-config", "Maui's maui.cfg or Moab's moab.cfg", _is_config, read_config, settled=None)
WINDOW = Format(
    "maui-fs", "one of Maui's FS files", lambda head: bool(_HEADING.search(head)), read_window, settled=None, zoned=True
)
DIAGNOSIS = Format(
    "maui-diagnose-f",
    "the output of Maui's diagnose -f",
    lambda head: "FairShare Information" in head and bool(_SETTINGS.search(head)),
    read_diagnosis,
    settled=None,
    undated=True,
)
