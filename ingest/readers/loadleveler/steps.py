"""Job steps as `llq -l` and `llsummary -l` print them: `Key: value` lines, matched by key and not by column."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from serfboard.ingest.parsing.durations import seconds_of
from serfboard.ingest.parsing.exits import exit_code_of
from serfboard.ingest.parsing.stamps import ctime_seconds
from serfboard.ingest.reader import Batch, Chunk

STEP = re.compile(r"^[ \t]*(?:=+ Job Step|-{5,} ?Step) (\S+\.\d+\.\d+) ?[=-]+\s*$", re.MULTILINE)
JOB = re.compile(r"={5} ?Job (?!Step )\S.*=\s*$", re.MULTILINE)
"""Anywhere in a line: where files were joined, a heading can follow a line that has no end."""
_SETTING = re.compile(r"\s*([A-Za-z][\w ./]*?) *:(?: (.*)|$)")
_HOST = re.compile(r"\s*(?:\+ )?([\w.-]+)(?::.*)?\s*")

# By name, because headers number them in different orders. Each has its code in plain `llq`, and its kind. Note that
# Pending means being started; what waits is Idle.
_STATES = {
    "waiting": "Idle I, Unexpanded, Deferred D, NotQueued NQ, Vacated V, Rejected X",
    "held": "Hold, UserHold H, SystemHold S, UserSystemHold HS, UserAndSystemHold, SystemUserHold",
    "running": "Pending P, Starting ST, Running R, Checkpointing CK, PreemptPending EP",
    "suspended": "Preempted E, ResumePending MP",
    "exiting": "CompletePending CP, RejectPending XP, RemovePending RP, VacatePending VP",
    "ended": "Completed C, Removed RM, Canceled CA, Cancelled, Terminated TX, NotRun NR, SubmissionError SX, "
    "SubmissionErr",
}
_KINDS = {word.lower(): kind for kind, words in _STATES.items() for word in re.findall(r"\w+", words)}
_OUTCOMES = dict.fromkeys(("removed", "canceled", "cancelled", "terminated"), "canceled")
_OUTCOMES |= {"vacated": "requeued", "rejected": "requeued"}
_SHOWN = ("Step Name", "Step Type", "Node Usage", "User Priority", "System Priority", "Dependency", "Hold Job Until")
_SHOWN_TOO = ("Requirements", "Resources", "Reservation ID", "Requested Res. ID")


def plain(status: str) -> str:
    return re.sub("[^a-z]", "", status.lower())


def kind_of(status: str) -> str:
    """One of the states of `jobs`, or `ended`. Raises ValueError."""
    if plain(status) not in _KINDS:
        raise ValueError(f'the status is "{status[:40]}", which is no known state of a step')
    return _KINDS[plain(status)]


def seconds_in(text: str) -> float | None:
    """Of `15+00:00:10 (1296010 seconds)` or `00:58:10.25`."""
    found = re.match(r"(?:([0-9]{1,6})\+ ?)?([0-9]{1,6}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?)", text)
    return seconds_of(f"{found[1] or 0}:{found[2]}") if found else None


@dataclass
class Step:
    line: int
    id: str
    values: dict[str, str] = field(default_factory=dict)
    """The first of each key. With -x, those of each machine and dispatch follow the step's own."""
    tasks: Counter[str] = field(default_factory=Counter)
    allocated: Counter[str] = field(default_factory=Counter)
    nodes_asked: int = 0

    def get(self, *keys: str) -> str:
        return next(filter(None, (self.values.get(key) for key in keys)), "")

    def number(self, *keys: str) -> int | None:
        return int(found[0]) if (found := re.match(r"\d{1,9}\b", self.get(*keys))) else None

    def time(self, zone: ZoneInfo, *keys: str, after: int | None = None) -> int | None:
        """An hour that comes twice is read so that it is not before `after`."""
        if not (text := self.get(*keys)):
            return None
        time = ctime_seconds(text, zone)
        if after and time < after:
            time = ctime_seconds(text, zone, after + 3600)
        return time if time > 86400 else None  # a time of 0 prints as a day in 1970

    @property
    def placement(self) -> Counter[str]:
        return self.tasks or self.allocated

    @property
    def is_sized(self) -> bool:
        """Whether its tasks are known, and not only its hosts."""
        return bool(self.tasks or self.number("Total Tasks")) or self.get("Step Type") == "Serial"

    @property
    def cores(self) -> int | None:
        serial = 1 if self.get("Step Type") == "Serial" else None
        hosts = self.allocated.total() or self.number("Alloc. Host Count")
        return self.tasks.total() or serial or self.number("Total Tasks") or hosts or None

    def described(self, zone: ZoneInfo) -> dict[str, Any]:
        """The columns that `jobs` and `runs` share."""
        if not (submitted := self.time(zone, "Queue Date")):
            raise ValueError("this step has no Queue Date; it was cut short")
        limit, group = seconds_in(self.get("Wall Clk Hard Limit")), self.get("LoadLeveler Group")
        shown = {key.lower().replace(".", "").replace(" ", "_"): self.get(key) for key in (*_SHOWN, *_SHOWN_TOO)}
        shown["nodes_asked"] = str(self.nodes_asked or "")
        return {
            "line": self.line,
            "job_id": self.id,
            "name": self.get("Job Name") or None,
            "user": self.get("Owner") or None,
            "group": self.get("Unix Group") or None,
            "account": self.get("Account") or None,
            "project": self.get("Account") or None,
            "department": None if group in ("", "No_Group") else group,
            "queue": self.get("Class") or None,
            "category": "node_usage=not_shared" if self.get("Node Usage") == "not_shared" else None,
            "submitted": submitted,
            "eligible": self.time(zone, "Eligibility Time", after=submitted),
            "started": self.time(zone, "Start Time", "Dispatch Time", after=submitted),
            "cores": self.cores,
            "time_limit_seconds": int(limit) if limit else None,
            "status": self.get("Status"),
            "attributes": json.dumps({key: value for key, value in shown.items() if value}),
        }

    def run(self, zone: ZoneInfo, rank: int) -> dict[str, Any]:
        """Of a step that has ended."""
        row, status = self.described(zone), plain(self.get("Status"))
        started, ended = row["started"], self.time(zone, "Completion Date", after=row["started"])
        if "Completion Date" not in self.values or (started and not ended):
            raise ValueError("this step has no Completion Date; it was cut short")
        waited = self.number("Completion Code")
        code = None if waited is None else exit_code_of(waited)
        by_code = "unknown" if code is None or status != "completed" else "failed" if code else "completed"
        row |= {"scheduler": "loadleveler", "rank": rank, "completeness": int(self.is_sized), "exit_code": code}
        # A vacated step runs again under its id. Every listing gives the dispatch, and only some the start.
        row |= {"key_time": row["submitted"], "key_text": str(self.time(zone, "Dispatch Time", "Start Time"))}
        row |= {"zoneless": True}
        if not (started and ended):
            return row | {"outcome": "not_started", "wall_seconds": 0, "cores": self.cores or 0}
        user, system, total = (seconds_in(self.get(f"Step {kind} Time")) for kind in ("User", "System", "Total"))
        hosts = self.placement
        return row | {
            "ended": max(started, ended),
            "outcome": _OUTCOMES.get(status, by_code),
            "wall_seconds": max(0, ended - started),
            "cores": self.cores or 1,
            "cpu_seconds": total if total is not None or user is None else user + (system or 0),
            "user_seconds": user,
            "system_seconds": system,
            "nodes": len(hosts) or self.number("Alloc. Host Count"),
            "host": next(iter(hosts), None),
            "hosts": list(hosts) or None,
            "host_cores": list(hosts.values()) if hosts.total() == self.cores else None,
            "reservation_id": self.get("Reservation ID") or None,
        }


def steps_in(batch: Batch, chunk: Chunk) -> Iterator[Step]:
    """A job's own lines, such as its owner, stand before its steps and hold for each of them."""
    job, step, key = Step(0, ""), None, ""
    for line, text in chunk.numbered_lines():
        opening = STEP.match(text)
        if opening or JOB.search(text):
            if step:
                yield step
            job, key = job if opening else Step(line, ""), ""
            step = Step(line, opening[1]) if opening else None
            if step:
                step.values |= job.values
        elif setting := _SETTING.fullmatch(text):
            key = setting[1]
            _note(step or job, key, (setting[2] or "").strip())
        elif step and key in ("Allocated Host", "Allocated Hosts") and _HOST.fullmatch(text):
            _note(step, key, text)
        else:
            batch.ignored += 1
            key = key if text.strip() else ""
    if step:
        yield step


def _note(step: Step, key: str, value: str) -> None:
    if key == "Task Instance":
        # The master task has rank -1, and takes no core.
        if task := re.match(r"([\w.-]+):\d+", value):
            step.tasks[task[1]] += 1
    elif key in ("Allocated Host", "Allocated Hosts"):
        if host := _HOST.fullmatch(value):
            step.allocated[host[1]] += 1
    elif key == "Node minimum" and re.fullmatch("[0-9]{1,9}", value):
        step.nodes_asked += int(value)
    elif not step.values.get(key):
        step.values[key] = value


def reject(batch: Batch, step: Step, error: ValueError) -> None:
    batch.reject(step.line, f"step {step.id}", str(error))
