"""What `llq` prints: the steps in the queue, in full with -l, or else one to a line."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from serfboard.ingest.parsing.listings import add_snapshot
from serfboard.ingest.parsing.stamps import local_seconds
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.loadleveler.steps import Step, kind_of, reject, steps_in
from serfboard.periods import DAY

FROM_QUEUE = 1
_LONG = re.compile(r"^[ \t]*=+ Job Step \S+ =+\s*$|^llq: There is currently no job status", re.MULTILINE)
_HEADER = re.compile(r"^Id +Owner +Submitted +ST +PRI +Class", re.MULTILINE)
_ROW = re.compile(r"(\S+\.\d+\.\d+) +(\S+) +(\d\d?)/(\d\d?) +(\d\d):(\d\d) +(\S+) +\d+ +(\S+)")


def _entries(step: Step, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    limit, queue = job["time_limit_seconds"], job["queue"]
    entry = {"line": step.line, "first": 1, "last": 1, "job_id": step.id, "task_id": "1", "kind": "cores"}
    entry |= {"state": "SUSPENDED" if job["state"] == "suspended" else "RUNNING", "resource": "tasks"}
    entry |= {"start": job["started"], "end": limit and job["started"] + limit}
    if (job["cores"] or 1) > 1 or not step.placement:
        yield entry | {"level": "P", "amount": job["cores"] or 1}
    for host, tasks in step.placement.items():
        yield entry | {"level": "Q", "object": f"{queue}@{host}", "queue": queue, "host": host, "amount": tasks}


def read_long(chunk: Chunk) -> Batch:
    batch, zone, now = Batch(), chunk.context.zone, chunk.context.as_of
    jobs, runs = [], []
    entries: list[dict[str, Any]] = []
    for step in {step.id: step for step in steps_in(batch, chunk)}.values():
        try:
            if (state := kind_of(step.get("Status"))) == "ended":
                # Once a step has given its hosts back, only the history can tell its size.
                runs += [step.run(zone, FROM_QUEUE)] if step.is_sized else []
                continue
            job = step.described(zone) | {"seen": now, "state": state, "tasks": 1}
        except ValueError as error:
            reject(batch, step, error)
            continue
        if state in ("waiting", "held"):
            job["started"] = None  # that of a run that was vacated
        jobs.append(job | {"comment": step.get("Negotiator Messages") or None})
        entries += _entries(step, job) if job["started"] else []
    for table, rows in (("jobs", jobs), ("runs", runs), ("entries", entries)):
        batch.add(table, rows)
    add_snapshot(batch, chunk, entries, now)
    return batch


def _submitted(month: int, day: int, hour: int, minute: int, context: Context) -> int:
    """The year is not printed: it is the last in which that date is not in the future."""
    latest = datetime.fromtimestamp(context.as_of + DAY, context.zone).year
    for year in range(latest, latest - 5, -1):
        try:
            time = local_seconds(datetime(year, month, day, hour, minute), context.zone)  # noqa: DTZ001
        except ValueError:
            continue
        if time <= context.as_of + DAY:
            return time
    raise ValueError(f"{month}/{day} {hour}:{minute} is not a time")


def read_short(chunk: Chunk) -> Batch:
    batch, jobs = Batch(notes=["plain llq gives no starts or sizes, so it only counts jobs; llq -l draws them"]), []
    for line, text in chunk.numbered_lines():
        if not re.match(r"\S+\.\d+\.\d+ ", text):
            batch.ignored += 1
            continue
        with batch.rejecting(line, text):
            if not (row := _ROW.match(text)):
                raise ValueError("is cut short")
            month, day, hour, minute = map(int, row.group(3, 4, 5, 6))
            job = {"line": line, "seen": chunk.context.as_of, "job_id": row[1], "user": row[2], "queue": row[8]}
            job |= {"submitted": _submitted(month, day, hour, minute, chunk.context), "tasks": 1}
            jobs.append(job | {"state": kind_of(row[7]), "status": row[7]})
    batch.add("jobs", [job for job in jobs if job["state"] != "ended"])
    return batch


LONG = Format(
    "loadleveler-llq",
    "the output of LoadLeveler's llq -l",
    lambda head: bool(_LONG.search(head)),
    read_long,
    settled=None,
    zoned=True,
    undated=True,
)
SHORT = Format(
    "loadleveler-llq-short",
    "the output of LoadLeveler's llq",
    lambda head: bool(_HEADER.search(head)),
    read_short,
    settled=None,
    zoned=True,
    undated=True,
)
