"""What `qstat -xml` prints, plain or with -f, -r, -pri, -ext and -g."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element

from serfboard.ingest.parsing.columns import parsed
from serfboard.ingest.parsing.listings import TASK_RANGE, add_snapshot, count_tasks
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.gridengine.documents import Document, documents, opens_xml, value_of
from serfboard.ingest.readers.gridengine.hosts import Instance, add_instances
from serfboard.ingest.readers.gridengine.listings import local_time, seconds_in, whole_number
from serfboard.ingest.readers.gridengine.values import amount, gpu_resources
from serfboard.store.tables import GPU_TYPE

_PENDING = ("waiting", "held", "error")
_PRIORITY_PARTS = {"JAT_ntix": "tickets", "JB_nurg": "urgency", "JB_nppri": "POSIX priority"}


@dataclass
class _Job:
    row: dict[str, Any]
    """Of the table `jobs`."""
    slots: Counter[str] = field(default_factory=Counter)
    """By queue instance."""
    master: str | None = None
    """Under -g t, the instance of the line for the job's own script."""
    placed: bool = False
    """Whether `slots` tells where they all are, rather than giving the total for the master's instance."""

    @property
    def pending(self) -> bool:
        return self.row["state"] in _PENDING


def _tasks(ranges: str) -> int:
    if not all(TASK_RANGE.fullmatch(part.strip()) for part in ranges.split(",")):
        raise ValueError(f'tasks is "{ranges[:40]}", not a list of ranges')
    return count_tasks(ranges)


def _state(letters: str, listed_as: str) -> str:
    if listed_as == "pending" or "q" in letters:
        return "error" if "E" in letters else "held" if "h" in letters else "waiting"
    return "exiting" if "d" in letters else "suspended" if set(letters) & set("sST") else "running"


def _standing(element: Element) -> str | None:
    """Of a job that waits. The parts of its priority are each scaled from 0 to 1, before their weights."""
    if element.get("state") != "pending":
        return None
    parts = {name: float(text) for tag, name in _PRIORITY_PARTS.items() if (text := value_of(element, tag))}
    awaited = " ".join((one.text or "").strip() for one in element.iterfind("predecessor_jobs"))
    found = {"priority": value_of(element, "JAT_prio"), "priority_parts": parts and json.dumps(parts)}
    return json.dumps({name: value for name, value in (found | {"dependency": awaited}).items() if value})


def _row(element: Element, context: Context) -> dict[str, Any]:
    letters, tasks = value_of(element, "state") or "", value_of(element, "tasks")
    stamps = {"submitted": value_of(element, "JB_submission_time"), "started": value_of(element, "JAT_start_time")}
    requests = {request.get("name", ""): (request.text or "").strip() for request in element.iterfind("hard_request")}
    queues = [queue.text.strip() for queue in element.iterfind("hard_req_queue") if queue.text]
    asked, granted = element.find("requested_pe"), element.find("granted_pe")
    pe = next((one.get("name") for one in (granted, asked) if one is not None), None)
    options = {
        "-q": ",".join(queues),
        "-l": ",".join(f"{name}={value}" for name, value in sorted(requests.items())),
        "-pe": "" if asked is None else f"{asked.get('name')} {(asked.text or '').strip()}",
    }
    gpus = next(filter(None, map(requests.get, gpu_resources(context))), "0")
    limit = requests.get("h_rt") or requests.get("s_rt")
    return {
        "seen": context.as_of,
        "job_id": str(whole_number(value_of(element, "JB_job_number"), "JB_job_number")),
        "task_id": tasks,
        "tasks": _tasks(tasks) if tasks else 1,
        "name": value_of(element, "full_job_name") or value_of(element, "JB_name"),
        "user": value_of(element, "JB_owner"),
        "project": value_of(element, "JB_project"),
        "department": value_of(element, "JB_department"),
        "queue": queues[0].partition("@")[0] if len(queues) == 1 else None,
        "pe": pe,
        "category": " ".join(f"{option} {value}" for option, value in options.items() if value) or None,
        "gpus": parsed(amount, gpus) if requests else None,
        "gpu_type": next(iter(re.findall(GPU_TYPE, options["-l"])), None),
        "cores": None if granted is None else whole_number((granted.text or "").strip(), "granted_pe"),
        "time_limit_seconds": seconds_in(limit) if limit else None,
        "state": _state(letters, element.get("state", "")),
        "status": letters,
        "attributes": _standing(element),
        **{name: local_time(stamp, context.zone) if stamp else None for name, stamp in stamps.items()},
    }


def _jobs(batch: Batch, document: Document, context: Context) -> list[_Job]:
    """One per task or range of tasks. A parallel job is listed once per queue instance, or with -g t, per slot."""
    lists = list(document.root.iter("Queue-List"))
    inside = {job: value_of(queue, "name") for queue in lists for job in queue.iterfind("job_list")}
    jobs: dict[tuple[str, str | None], _Job] = {}
    for element in document.root.iter("job_list"):
        line = document.lines[element]
        try:
            row = _row(element, context)
            slots = whole_number(value_of(element, "slots"), "slots")
        except ValueError as error:
            batch.reject(line.number, line.text, f"in this job, {error}")
            continue
        if element.get("state") == "zombie" or "z" in row["status"]:
            continue
        job = jobs.setdefault((row["job_id"], row["task_id"]), _Job(row | {"line": line.number}))
        instance, role = inside.get(element) or value_of(element, "queue_name") or "", value_of(element, "master")
        job.slots[instance] += slots
        job.master = instance if role == "MASTER" else job.master
        job.placed = element in inside or role is not None
    _drop_idle_masters(batch, list(jobs.values()), {value_of(q, "name"): value_of(q, "slots_used") for q in lists})
    return list(jobs.values())


def _drop_idle_masters(batch: Batch, jobs: list[_Job], used: dict[str | None, str | None]) -> None:
    """With job_is_first_task FALSE, -g t lists the job's script beside its slots, although it takes none."""
    parallel = [(job, job.master) for job in jobs if job.master and job.slots[job.master] > 1]
    masters = Counter(master for _, master in parallel)
    listed: Counter[str] = Counter()
    for job in jobs:
        listed.update(job.slots)
    for job, master in parallel:
        if job.row["cores"]:
            job.slots[master] -= job.slots.total() == job.row["cores"] + 1
        elif used.get(master) == str(listed[master] - masters[master]):
            job.slots[master] -= 1
        elif used.get(master) != str(listed[master]):
            batch.notes.append("qstat -g t can list one slot too many for a parallel job; add -r, or use -f without it")


def _instances(document: Document) -> Iterator[Instance]:
    for element in document.root.iter("Queue-List"):
        queue, _, host = (value_of(element, "name") or "").partition("@")
        if host:
            slots, letters = value_of(element, "slots_total") or "", value_of(element, "state") or ""
            yield Instance(document.lines[element].number, host, queue, slots, letters)


def _entries(running: list[_Job]) -> Iterator[dict[str, Any]]:
    line = 0
    for job in running:
        row = job.row
        # A dispatch is known by its line, so jobs must not share one even where the XML has no line breaks.
        line = max(line + 1, row["line"])
        entry = {
            "line": line,
            "first": 1,
            "last": 1,
            "job_id": row["job_id"],
            "task_id": row["task_id"] or "1",
            "state": "SUSPENDED" if row["state"] == "suspended" else "RUNNING",
            "start": row["started"],
            "end": row["time_limit_seconds"] and row["started"] + row["time_limit_seconds"],
            "resource": "slots",
            "kind": "cores",
        }
        if row["cores"] > 1:
            yield entry | {"level": "P", "object": row["pe"], "amount": row["cores"]}
        for instance, slots in job.slots.items():
            queue, _, host = instance.partition("@")
            if host:
                yield entry | {"level": "Q", "object": instance, "queue": queue, "host": host, "amount": slots}
        if row["gpus"] and (host := (job.master or next(iter(job.slots))).partition("@")[2]):
            cards = {"resource": "gpu", "kind": "gpus", "amount": row["gpus"]}
            yield entry | {"level": "H", "object": host, "host": host} | cards


def read_qstat(chunk: Chunk) -> Batch:
    batch, any_read = Batch(), False
    jobs: dict[tuple[str, str | None], _Job] = {}
    for document in documents(batch, chunk, "job_info"):
        any_read = True
        add_instances(batch, chunk, list(_instances(document)))
        for job in _jobs(batch, document, chunk.context):
            # Listings with different options complete each other.
            known = jobs.setdefault((job.row["job_id"], job.row["task_id"]), job)
            known.row = job.row | {name: value for name, value in known.row.items() if value is not None}
            if job.placed and not known.placed:
                known.slots, known.placed = job.slots, True
    for job in jobs.values():
        job.row["cores"] = job.row["cores"] or job.slots.total()
        job.row["queue"] = (job.master or next(iter(job.slots))).partition("@")[0] or job.row["queue"]
    batch.add("jobs", [job.row for job in jobs.values()])
    running = [job for job in jobs.values() if not job.pending]
    # With -ext there are no start times.
    if any_read and all(job.row["started"] for job in running):
        batch.add("entries", entries := list(_entries(running)))
        knows_limits = any(entry["end"] for entry in entries)
        add_snapshot(batch, chunk, entries, chunk.context.as_of, preferred=knows_limits)
        if any(job.row["cores"] > 1 and not job.placed for job in running):
            batch.notes.append("without -f, qstat shows all slots of a parallel job on its master host; add -f")
    return batch


FORMAT = Format(
    "gridengine-qstat",
    "the output of Grid Engine's qstat -xml",
    lambda head: opens_xml(head, "job_info") and "<queue_info" in head,
    read_qstat,
    settled=None,
    zoned=True,
    undated=True,
)
