"""Maui's plan: `showres -n` gives its hosts, `diagnose -r` its owners, and `showq` the jobs with no reservation.

They can stand in one file or in several. Their dates have no year, and most of their times are relative.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from serfboard.ingest.parsing.durations import seconds_of
from serfboard.ingest.parsing.listings import add_snapshot, cut_short, mark_all_reservations_listed
from serfboard.ingest.parsing.settings_files import statements
from serfboard.ingest.parsing.stamps import ctime_seconds
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.maui.records import job_ids

_SPAN, _DATE = r"(-?[\d:]+|-?INFINIT[YE])", r"(\w{3} \w{3} +\d+ [\d:]{8}(?: \d{4})?)"
_NOW = re.compile(rf"^reservations on {_DATE}", re.MULTILINE)
_ON_NODE = re.compile(rf"(\S+) +(Job|User) +(\S+) +(\S+) +(\d{{1,7}}) +{_SPAN} +{_SPAN} +{_DATE}")
_SUMMARY = re.compile(rf"(\S+) +(Job|User) +(\S) +{_SPAN} +{_SPAN} +{_SPAN} +\d+/(\d{{1,8}}) +{_DATE}")
_DIAGNOSED = re.compile(rf"(\S+) +(Job|User) +\S+ +{_SPAN} +{_SPAN} +{_SPAN} +\d+ +(\d{{1,8}}) +(\d{{1,8}})")
_QUEUED = re.compile(rf"(\S+?)[*+]? +(\S+) +([A-Z][A-Za-z]+) +(\d{{1,8}}) +{_SPAN} +{_DATE}")
_CREDENTIALS = {"USER": "user", "GROUP": "group", "ACCT": "account", "CLASS": "queue"}
_ACTIVE = {"Running": "running", "Starting": "running", "Suspended": "suspended"}
_OVER_A_RESOURCE_MANAGER = 1
"""The rank of its cycles: the manager's own listing shows no promises."""

Row = dict[str, Any]


@dataclass
class _Plan:
    context: Context
    now: int
    jobs: dict[str, Row] = field(default_factory=dict)
    reservations: list[Row] = field(default_factory=list)
    places: list[Row] = field(default_factory=list)
    per_task: dict[str, float] = field(default_factory=dict)
    whole_nodes: set[str] = field(default_factory=set)
    diagnosed: Row = field(default_factory=dict)
    """What the indented lines of `diagnose -r` speak of."""
    blocked: bool = False

    def times(self, start: str, length: str, date: str) -> Row:
        """The date is exact, and the relative start tells which year and which of two equal hours it means."""
        began = ctime_seconds(date, self.context.zone, self.now + (_seconds(start) or 0))
        seconds = _seconds(length)
        return {"start": began, "end": None if seconds is None else began + seconds}

    def take(self, line: int, text: str) -> bool:
        if row := _ON_NODE.fullmatch(text):
            host, kind, name, state, tasks = row.groups()[:5]
            place = {"line": line, "id": name, "host": host, "tasks": int(tasks), **self.times(*row.groups()[5:])}
            if kind == "Job":
                self.job(line, name, _ACTIVE.get(state, "waiting"), state)
                self.places.append(place)
            else:
                self.reservations.append(place)
        elif row := _SUMMARY.fullmatch(text):
            if row[2] == "User":
                self.reservations.append({"line": line, "id": row[1], **self.times(*row.group(4, 6, 8))})
        elif row := _DIAGNOSED.fullmatch(text):
            self.per_task[row[1]] = int(row[7]) / (int(row[6]) or 1)
            if row[2] == "Job":
                state = "waiting" if (_seconds(row[3]) or 0) > 0 or row[3] == "INFINITY" else "running"
                self.diagnosed = self.job(line, row[1], state, "Idle" if state == "waiting" else "Running")
                self.diagnosed |= {"cores": int(row[7]), "time_limit_seconds": _seconds(row[5])}
            else:
                self.reservations.append(diagnosed := {"line": line, "id": row[1]})
                self.diagnosed = diagnosed
        elif row := _QUEUED.fullmatch(text):
            self.take_queued(line, row)
        else:
            return self.take_detail(text)
        return True

    def take_queued(self, line: int, row: re.Match[str]) -> None:
        state = _ACTIVE.get(row[3], "held" if self.blocked else "waiting")
        job, date = self.job(line, row[1], state, row[3]), ctime_seconds(row[6], self.context.zone, self.now)
        job |= {"user": job.get("user") or row[2], "cores": int(row[4]), "state": state, "status": row[3]}
        job |= {"started": date} if row[3] in _ACTIVE else {"submitted": date, "time_limit_seconds": _seconds(row[5])}

    def take_detail(self, text: str) -> bool:
        label, _, rest = text.partition(":")
        is_job = "state" in self.diagnosed
        if label == ("CL" if is_job else "ACL"):
            named = dict(re.findall(r"\b(USER|GROUP|ACCT|CLASS)==([^\s:]*[^\s:+=\-])", rest))
            wanted = _CREDENTIALS if is_job else ("USER", "ACCT")
            self.diagnosed |= {_CREDENTIALS[key]: name for key, name in named.items() if key in wanted}
        elif label == "Task Resources" and "[ALL]" in rest:
            self.whole_nodes.add(self.diagnosed.get("id", ""))
        elif re.match(r"(?i)(active|idle|eligible|blocked) jobs-", text):
            self.blocked = text.lower().startswith("blocked")
        else:
            return False
        return True

    def job(self, line: int, name: str, state: str, status: str) -> Row:
        return self.jobs.setdefault(name, {"line": line, "job_id": name, "state": state, "status": status})

    def entries(self) -> Iterator[Row]:
        for place in {(one["id"], one["host"], one["start"]): one for one in self.places}.values():
            job = self.jobs[place["id"]]
            state = {"running": "RUNNING", "suspended": "SUSPENDED"}.get(job["state"], "RESERVING")
            yield {
                **{name: place[name] for name in ("line", "host", "start", "end")},
                "first": 1,
                "last": 1,
                "level": "Q",
                "resource": "procs",
                "kind": "cores",
                "state": state,
                "job_id": place["id"],
                "queue": job.get("queue"),
                "object": place["host"],
                "amount": place["tasks"] * self.per_task.get(place["id"], 1),
            }

    def advance_reservations(self) -> Iterator[Row]:
        for told in self.reservations:
            name, row = told["id"], {key: value for key, value in told.items() if key not in ("id", "tasks")}
            # A task is a whole node, unless `diagnose -r` says otherwise.
            if "tasks" in told and name in self.per_task and name not in self.whole_nodes:
                row["cores"] = round(told["tasks"] * self.per_task[name])
            # An id is a slot that later reservations use again.
            yield row | {
                "reservation_id": name,
                "occurrence": told.get("start"),
                "name": name.rpartition(".")[0] or name,
            }


def _seconds(text: str) -> int | None:
    return None if "INFINIT" in text else int(seconds_of(text.removeprefix("-"))) * (-1 if text[0] == "-" else 1)


def _with_ids(batch: Batch, table: str, rows: list[Row]) -> pl.DataFrame:
    return batch.fitting(table, rows).with_columns(**job_ids(pl.col("job_id")))


def read_plan(chunk: Chunk) -> Batch:
    batch, context = Batch(), chunk.context
    plan, heading = _Plan(context, context.as_of), _NOW.search(chunk.text)
    for line, text in statements(batch, chunk):
        with batch.rejecting(line, text):
            if stated := _NOW.match(text):
                plan.now = ctime_seconds(stated[1], context.zone, context.as_of)
            elif not plan.take(line, text):
                if re.match(r"\S+ +(?:Job|User) ", text):
                    raise ValueError("has not all the columns of a reservation")
                batch.ignored += 1
    if heading and batch.frame("rejects").height and not re.search(r"(?m)^\d+ nodes? reserved", chunk.text):
        return cut_short(chunk)
    cores: dict[str, float] = defaultdict(float)
    entries = list(plan.entries())
    for entry in entries:
        cores[entry["job_id"]] += entry["amount"]
    jobs = [
        {"cores": round(cores[name]) or None, "seen": plan.now, "tasks": 1} | job for name, job in plan.jobs.items()
    ]
    batch.add("jobs", _with_ids(batch, "jobs", jobs))
    batch.add("advance_reservations", [row | {"time": plan.now} for row in plan.advance_reservations()])
    if heading or re.search(r"(?m)^0 nodes reserved", chunk.text):
        batch.add("entries", _with_ids(batch, "entries", entries).with_columns(pl.col("task_id").fill_null("1")))
        add_snapshot(batch, chunk, entries, plan.now, _OVER_A_RESOURCE_MANAGER)
        mark_all_reservations_listed(batch, chunk, plan.now)
    return batch


def _is_plan(head: str) -> bool:
    headings = r"^(?:Diagnosing Reservations|ReservationID +Type +S +Start|ACTIVE JOBS-{5}|active jobs-{5})"
    return bool(_NOW.search(head) or re.search(headings, head, re.MULTILINE))


FORMAT = Format(
    "maui-plan",
    "the output of Maui's showres, diagnose -r or showq",
    _is_plan,
    read_plan,
    settled=None,
    zoned=True,
    undated=True,
)
