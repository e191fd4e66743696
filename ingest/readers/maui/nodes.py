"""Maui's lists of nodes: a resource trace, as `schedctl -n` prints one, and `diagnose -n`."""

import re
from collections.abc import Iterator
from typing import Any

from serfboard.ingest.parsing.listings import mark_all_hosts_listed
from serfboard.ingest.parsing.settings_files import amount, statements
from serfboard.ingest.reader import Batch, Chunk, Format

_TRACE_STATES = {"AVAILABLE": "up", "DEFINED": "down", "DRAINED": "disabled"}
_UNAVAILABLE = {"Down": "down", "None": "down", "Unknown": "down", "Drained": "disabled", "Draining": "disabled"}
_NAME_WIDTH = 20
_DIAGNOSED = re.compile(r"(\S+) +([A-Z][a-z]+) +-?\d+:(\d{1,7}) +-?\d+:(\d{1,9}) .* (\d+\.\d+) +(\d+) (?:.*\s)?(\S+)")


def _sizes(cores: str, megabytes: str) -> Iterator[dict[str, Any]]:
    yield {"fact": "cores", "value": amount(cores, 10**7), "text": "procs"}
    if memory := amount(megabytes.removesuffix("M"), 10**9):
        yield {"fact": "installed_memory", "value": memory * 2**20, "text": "mem"}


def _features(text: str) -> dict[str, Any]:
    return {"name": "properties", "text": ",".join(re.findall(r"\[(?!NONE\])([^\]]+)\]", text)) or None}


def read_nodes(chunk: Chunk) -> Batch:
    batch = Batch()
    facts: list[dict[str, Any]] = []
    loads: list[dict[str, Any]] = []
    for line, text in statements(batch, chunk):
        words, place = text.split(), {"line": line, "time": chunk.context.as_of}
        try:
            if words[0] == "COMPUTENODE":
                if len(words) < 15 or words[1] not in _TRACE_STATES:
                    raise ValueError("is not a node of a resource trace, with its state and 21 fields")
                own = list(_sizes(words[8], words[6]))
                # schedctl calls every node AVAILABLE, so only another word tells anything.
                own += [{"fact": "state", "text": _TRACE_STATES[words[1]]}] if words[1] != "AVAILABLE" else []
                host, measured = words[3], [_features(words[14])]
            elif (node := _DIAGNOSED.fullmatch(text)) and node[1].strip("-"):
                if len(node[1]) == _NAME_WIDTH and len(node[6]) == 3:  # only without -v has that count leading zeros
                    raise ValueError(f"this name may be cut to {_NAME_WIDTH} characters; add -v to diagnose -n")
                own = [*_sizes(node[3], node[4]), {"fact": "state", "text": _UNAVAILABLE.get(node[2], "up")}]
                host, measured = node[1], [_features(node[7]), {"name": "status", "text": node[2]}]
                measured.append({"name": "load_avg", "value": float(node[5])})
            else:
                batch.ignored += 1
                continue
        except ValueError as error:
            batch.reject(line, text, str(error))
            continue
        facts += [row | place | {"host": host} for row in own]
        loads += [row | place | {"host": host} for row in measured]
    batch.add("host_facts", facts)
    batch.add("host_loads", loads)
    mark_all_hosts_listed(batch, chunk, chunk.context.as_of)
    return batch


FORMAT = Format(
    "maui-nodes",
    "Maui's resource trace, or the output of its diagnose -n",
    lambda head: bool(re.search(r"^(?:COMPUTENODE +[A-Z]+ +\d+ |diagnosing node table)", head, re.MULTILINE)),
    read_nodes,
    settled=None,
    undated=True,
)
