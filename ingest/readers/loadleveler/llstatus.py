"""What `llstatus -l` prints: the machines, as `Key = value`. No real output was at hand to test this on."""

import re
from collections.abc import Iterator
from typing import Any

from serfboard.ingest.parsing.listings import mark_all_hosts_listed
from serfboard.ingest.reader import Batch, Chunk, Format

_SETTING = re.compile(r"^ *([A-Za-z]\w*) *= *+((?:.*\S)?)", re.MULTILINE)
_STATES = dict.fromkeys(("idle", "running", "busy"), "up") | dict.fromkeys(("down", "none"), "down")
_STATES |= dict.fromkeys(("drain", "drained", "draining", "flush", "suspend", "suspended"), "disabled")
_UNITS = {"kb": 2**10, "mb": 2**20, "gb": 2**30, "tb": 2**40}


def _machines(batch: Batch, chunk: Chunk) -> list[tuple[int, dict[str, str]]]:
    machines: list[tuple[int, dict[str, str]]] = []
    for line, text in chunk.numbered_lines():
        setting = _SETTING.match(text)
        if setting and setting[1] == "Name":
            machines.append((line, {}))
        if setting and machines:
            machines[-1][1].setdefault(setting[1], setting[2])
        else:
            batch.ignored += 1
    return machines


def _facts(machine: dict[str, str]) -> Iterator[dict[str, Any]]:
    # A job is counted in tasks, and a machine takes as many of those as it has starters.
    for fact, key in (("cores", "Max_Starters"), ("processors", "Cpus")):
        if re.fullmatch(r"[1-9]\d{0,5}", machine.get(key, "")):
            yield {"fact": fact, "text": key, "value": int(machine[key])}
    if memory := re.fullmatch(r"([1-9]\d{0,11}(?:\.\d+)?) *([kmgt]b)?", machine.get("Memory", "").lower()):
        yield {"fact": "installed_memory", "text": "Memory", "value": float(memory[1]) * _UNITS[memory[2] or "mb"]}
    if state := _STATES.get(machine.get("State", "").lower()):
        yield {"fact": "state", "text": state}


def read_llstatus(chunk: Chunk) -> Batch:
    batch, facts, loads = Batch(notes=["reading llstatus -l is experimental; check the hosts' sizes"]), [], []
    for line, machine in _machines(batch, chunk):
        place = {"line": line, "time": chunk.context.as_of, "host": machine["Name"]}
        if not (machine["Name"] and (own := list(_facts(machine)))):
            batch.reject(line, f"Name = {machine['Name']}", "this machine has no Cpus, Max_Starters or State")
            continue
        facts += [place | fact for fact in own]
        if re.fullmatch(r"\d+(\.\d+)?", machine.get("LoadAvg", "")):
            loads.append(place | {"name": "load_avg", "value": float(machine["LoadAvg"])})
    batch.add("host_facts", facts)
    batch.add("host_loads", loads)
    mark_all_hosts_listed(batch, chunk, chunk.context.as_of)
    return batch


def _is_llstatus(head: str) -> bool:
    keys = dict(_SETTING.findall(head)).keys()
    return "Name" in keys and bool(keys & {"Max_Starters", "ConfiguredClasses", "StartdAvail", "AvailableClasses"})


FORMAT = Format(
    "loadleveler-llstatus", "the output of LoadLeveler's llstatus -l", _is_llstatus, read_llstatus, None, undated=True
)
