"""What the JSON of `sacct` and `squeue` share: a list of jobs, in a schema that changes with the version."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from serfboard.ingest.parsing.escapes import without_half_characters
from serfboard.ingest.reader import Batch, Chunk
from serfboard.ingest.readers.slurm.values import LAST_TIME

JOBS = re.compile(r'"jobs"\s*:\s*\[')
_BETWEEN = re.compile(r"[\s,]*")
_NEXT_JOB = re.compile(r"\n {4}\{\n")
_NOT_KEPT = "(not kept: a job's JSON can hold its command line)"


@dataclass
class Jobs:
    """Gives the jobs one by one, each with a line of its own even where the text has no line breaks."""

    batch: Batch
    chunk: Chunk
    inside: bool = False
    """Whether reading stands within the list."""

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        text, decoder = without_half_characters(self.chunk.text), json.JSONDecoder(strict=False)
        at = counted = given = 0
        line = self.chunk.first_line
        while True:
            if not self.inside:
                if not (opening := JOBS.search(text, at)):
                    return
                at, self.inside = opening.end(), True
            at = between.end() if (between := _BETWEEN.match(text, at)) else at
            if at == len(text):
                return
            if text[at] == "]":
                self.inside = False
                continue
            line, counted = line + text.count("\n", counted, at), at
            try:
                job, at = decoder.raw_decode(text, at)
            except (ValueError, RecursionError):
                self.reject(line, "this job's JSON is broken or cut short; save it again")
                at = following.start() if (following := _NEXT_JOB.search(text, at)) else len(text)
                continue
            given = max(line, given + 1)
            yield given, job

    def reject(self, line: int, reason: str) -> None:
        self.batch.reject(line, _NOT_KEPT, reason)


def value_at(node: Any, *path: str) -> Any:
    """None where it is absent, unset or infinite. From 23.02 on, numbers come wrapped and states as lists."""
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    if isinstance(node, dict) and "number" in node:
        return node["number"] if node.get("set", True) and not node.get("infinite") else None
    return None if isinstance(node, int) and node in (LAST_TIME + 1, LAST_TIME + 2) else node


def text_at(node: Any, *path: str) -> str:
    value = value_at(node, *path)
    value = next(iter(value), None) if isinstance(value, list) else value
    return "" if value is None else str(value)


def job_id(number: str, array: str, task: str, tasks: str, leader: str, offset: str) -> str:
    """As the commands print it in text."""
    if array not in ("", "0") and (task or tasks):
        return f"{array}_{task}" if task else f"{array}_[{tasks}]"
    return f"{leader}+{offset or 0}" if leader not in ("", "0") else number


def cluster_in(head: str) -> str | None:
    found = re.search(r'"cluster"\s*:\s*"([^"\\]+)"', head)
    return found[1] if found else None
