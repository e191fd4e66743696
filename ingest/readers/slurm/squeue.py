"""What `squeue` prints: the whole queue, with the starts and nodes that the backfill scheduler plans."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from serfboard.ingest.parsing.columns import parsed
from serfboard.ingest.parsing.listings import add_snapshot, count_tasks, stated_pause
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.slurm.documents import JOBS, Jobs, cluster_in, job_id, text_at
from serfboard.ingest.readers.slurm.listings import Row, headed, table_rows
from serfboard.ingest.readers.slurm.parts import DETAILS, Part, even_parts, stated_parts
from serfboard.ingest.readers.slurm.records import JOB_ID
from serfboard.ingest.readers.slurm.values import duration, gpu_type_of, gpus_of_node, hosts_in, moment, size, tres_of
from serfboard.store.tables import ONLY_WAITING

_STATES = {
    "waiting": "PENDING PD REQUEUED RQ REQUEUE_FED RF EXPEDITING",
    "held": "REQUEUE_HOLD RH RESV_DEL_HOLD RD SPECIAL_EXIT SE",
    "running": "RUNNING R CONFIGURING CF RESIZING RS SIGNALING SI",
    "suspended": "SUSPENDED S STOPPED ST",
    "exiting": "COMPLETING CG STAGE_OUT SO",
    "": "COMPLETED CD CANCELLED CA FAILED F TIMEOUT TO NODE_FAIL NF PREEMPTED PR OUT_OF_MEMORY OOM BOOT_FAIL BF "
    "DEADLINE DL REVOKED RV",
}
_STATE_OF = {code: state for state, codes in _STATES.items() for code in codes.split()}
_HELD = re.compile(r"JobHeld|.*requeued[ _]held")
_UNPLANNED = re.compile(r"BeginTime|Assoc|QOS|Max|Partition\w+Limit")
"""With no nodes planned, the start of a job that waits for its time or on a limit is only when Slurm looks again."""
_IN_JSON = {
    "USER": "user_name",
    "GROUP": "group_name",
    "ACCOUNT": "account",
    "PARTITION": "partition",
    "QOS": "qos",
    "NAME": "name",
    "STATE": "job_state",
    "REASON": "state_reason",
    "SUBMIT_TIME": "submit_time",
    "ELIGIBLE_TIME": "eligible_time",
    "START_TIME": "start_time",
    "END_TIME": "end_time",
    "CPUS": "cpus",
    "NODES": "node_count",
    "NODELIST": "nodes",
    "SCHEDNODES": "scheduled_nodes",
    "PRIORITY": "priority",
    "RESERVATION": "resv_name",
    "DEPENDENCY": "dependency",
    "TRES_PER_NODE": "tres_per_node",
    "TRES_ALLOC": "tres_alloc_str",
}
_IDS = ("job_id", "array_job_id", "array_task_id", "array_task_string", "het_job_id", "het_job_offset")
_SHOWN = ("QOS", "PRIORITY", "NODES", "RESERVATION", "DEPENDENCY", "TRES_PER_NODE")
_OF_START = ["JOBID", "PARTITION", "NAME", "USER", "ST", "START_TIME", "NODES", "SCHEDNODES", "NODELIST(REASON)"]
"""The columns of `squeue --start`, which leaves out the running jobs."""
_USUAL_WIDTH = 8
_OF_SACCT = re.compile(r"\bJobID\b.*\bState\b|\bState\b.*\bJobID\b")
_has_header = headed({"JOBID"}, {"ST", "STATE"}, {"PARTITION", "NODELIST", "NODELIST(REASON)"})


def _is_header(head: str) -> bool:
    """`JobID` is how sacct writes it, whose dump is no listing of the queue."""
    return _has_header(head) and not _OF_SACCT.search(head)


def _printed_id(row: Row) -> str:
    """`%A` gives an array's task a number of its own, which `%F` and `%K` turn into the id that sacct prints."""
    array, tasks = row.get("ARRAY_JOB_ID"), row.get("ARRAY_TASK_ID")
    return job_id(row.get("JOBID"), array, *((tasks, "") if tasks.isdecimal() else ("", tasks)), "", "")


def _job(row: Row, context: Context) -> dict[str, Any] | None:
    """Its row of `jobs`. None for a job that has ended."""
    ids, code = re.fullmatch(JOB_ID, _printed_id(row)), row.get("STATE", "ST")
    if not ids or code not in _STATE_OF:
        raise ValueError(f'"{row.get("JOBID")[:40]}" in state "{code[:40]}" is no job in a known state')
    if not (state := _STATE_OF[code]):
        return None
    either = row.get("NODELIST(REASON)")
    reason = row.get("REASON") or (either[1:-1] if either.startswith("(") else "")
    pending = state in ("waiting", "held")
    submitted, eligible, start = (
        moment(row.get(f"{name}_TIME"), context.zone, context.as_of) for name in ("SUBMIT", "ELIGIBLE", "START")
    )
    limit, used = (parsed(duration, row.get(name)) for name in ("TIME_LIMIT", "TIME"))
    if start is None and used is not None:
        start = context.as_of - int(used)
    pause = stated_pause(start, used, context.as_of) if start and used and not pending else {}
    # A request for `gpu` with no number is for one.
    per_node = re.sub(
        r"(^|,)([^,]*[^,\d]|[^,]*:[A-Za-z][^,:]*)(?=,|$)", r"\1\2:1", row.get("TRES_PER_NODE").replace("=", ":")
    )
    gpus = gpus_of_node("", tres := row.get("TRES_ALLOC"), context.gpu_resource)
    gpus = gpus or (gpus_of_node(per_node, "", context.gpu_resource) or 0) * (row.number("NODES") or 1)
    return {
        "line": row.line,
        "seen": context.as_of,
        "job_id": ids[1],
        "task_id": ids[2] or ids[3],
        "tasks": count_tasks(ids[3] or "") or 1,
        **{ours: row.get(ours.upper()) or None for ours in ("name", "user", "group", "account", "qos")},
        "project": row.get("ACCOUNT") or None,
        "queue": row.get("PARTITION") or None,
        "submitted": submitted,
        "eligible": eligible,
        "started": None if pending else start,
        "cores": row.number("CPUS"),
        "gpus": gpus if row.has("TRES_ALLOC") or row.has("TRES_PER_NODE") else None,
        "gpu_type": gpu_type_of(tres, context.gpu_resource) or gpu_type_of(per_node, context.gpu_resource),
        "category": ",".join(sorted(tres.split(","))) or None,  # in the order in which sacct prints it
        "time_limit_seconds": int(limit) if limit else None,
        "state": "held" if pending and _HELD.match(reason) else state,
        "status": code,
        "comment": None if reason in ("", "None") else reason,
        "attributes": json.dumps({name.lower(): row.get(name) for name in _SHOWN if row.get(name)} | pause),
    }


def _entries(row: Row, job: dict[str, Any], stated: dict[str, Part], context: Context) -> Iterator[dict[str, Any]]:
    pending, reason, limit = job["state"] in ("waiting", "held"), job["comment"] or "", job["time_limit_seconds"]
    nodes = row.get("SCHEDNODES") if pending else row.get("NODELIST") or ("" if reason else row.get("NODELIST(REASON)"))
    start, end = (moment(row.get(name), context.zone, context.as_of) for name in ("START_TIME", "END_TIME"))
    hosts, start = hosts_in(nodes), start or job["started"]
    if start is None or (pending and not hosts and _UNPLANNED.match(reason)):
        return
    # Slurm gives a job with no limit an end in a year's time.
    end = None if row.get("TIME_LIMIT") == "UNLIMITED" else end or (start + limit if limit else None)
    state = "RESERVING" if pending else "SUSPENDED" if job["state"] == "suspended" else "RUNNING"
    # Of an array's waiting tasks, the start is that of the next one.
    task = re.split(r"\D", job["task_id"] or "1")[0]
    entry = {"line": job["line"], "first": 1, "last": 1, "job_id": job["job_id"], "task_id": task, "state": state}
    entry |= {"start": start, "end": end, "resource": "cpus", "kind": "cores"}
    # A waiting job can name several partitions, and squeue does not say in which it is planned.
    queue = None if "," in (job["queue"] or "") else job["queue"]
    memory = parsed(size, tres_of(row.get("TRES_ALLOC")).get("mem", ""))
    whole = Part(job["cores"] or row.number("NODES") or 1, memory or 0, job["gpus"] or 0)
    parts = {host: stated[host] for host in hosts if host in stated and not pending}
    # A job that is ending has given some of its nodes back.
    adds_up = job["state"] == "exiting" or sum(part.cores for part in parts.values()) == whole.cores
    if not (hosts and len(parts) == len(hosts) and adds_up):
        parts = even_parts(whole, hosts)
        if len(hosts) != 1:  # this line is also what marks the parts as an estimate
            yield entry | {"level": "P", "amount": whole.cores}
    for host, part in parts.items():
        own = entry | {"host": host, "object": host, "level": "H"}
        yield own | {"level": "Q", "object": f"{queue or ''}@{host}", "queue": queue, "amount": part.cores}
        for kind, resource, amount in (("memory", "mem", part.memory), ("gpus", "gres/gpu", part.gpus)):
            if amount:
                yield own | {"kind": kind, "resource": resource, "amount": amount}


def _add_listing(batch: Batch, chunk: Chunk, rows: Iterable[Row], parts: Mapping[str, dict[str, Part]]) -> Batch:
    jobs: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {}
    is_whole = False
    for row in rows:
        is_whole |= list(row.cells) != _OF_START or row.get("ST") != "PD"
        with batch.rejecting(row.line, row.text):
            # With -P, a job stands once for each partition that it may run in.
            if (job := _job(row, chunk.context)) and (printed := _printed_id(row)) not in jobs:
                jobs[printed] = job, list(_entries(row, job, parts.get(printed, {}), chunk.context))
    entries = [entry for _, own in jobs.values() for entry in own]
    if any(job["cores"] is None for job, _ in jobs.values()):
        batch.notes.append("this listing has no CPU counts, so its plan shows one per node; add %C to squeue's -o")
    batch.add("jobs", [job for job, _ in jobs.values()])
    batch.add("entries", entries)
    add_snapshot(batch, chunk, entries, chunk.context.as_of, None if is_whole or not jobs else ONLY_WAITING)
    return batch


def read_squeue(chunk: Chunk) -> Batch:
    """The lines of `scontrol -d -o show job` may stand before or after the table."""
    batch, parts, lines = Batch(), {}, chunk.text.split("\n")
    for at, text in enumerate(lines):
        if text.startswith(DETAILS):
            lines[at] = ""
            with suppress(ValueError):  # they only refine the table
                printed, parts[printed] = stated_parts(text, chunk.context.gpu_resource)
    table = replace(chunk, data="\n".join(lines).encode())
    rows = list(table_rows(batch, table, _is_header, ("NAME", "REASON")))
    if any(len(row.get("USER")) == _USUAL_WIDTH and "|" not in row.text for row in rows):
        batch.notes.append("squeue's usual columns cut a user's name to 8 characters; to be sure, give %u in its -o")
    return _add_listing(batch, chunk, rows, parts)


def _as_row(line: int, job: dict[str, Any]) -> Row:
    cells = {name: text_at(job, key) for name, key in _IN_JSON.items()}
    cells["TRES_ALLOC"] = cells["TRES_ALLOC"] or text_at(job, "tres_req_str")
    cells["REASON"] = text_at(job, "state_description") or cells["REASON"]  # as the table has it
    minutes = text_at(job, "time_limit")
    cells |= {"JOBID": job_id(*(text_at(job, key) for key in _IDS)), "TIME_LIMIT": f"{minutes}:00"}
    return Row(line, f"job {cells['JOBID']}", cells if minutes else cells | {"TIME_LIMIT": "UNLIMITED"})


def read_squeue_json(chunk: Chunk) -> Batch:
    batch = Batch()
    return _add_listing(batch, chunk, (_as_row(line, job) for line, job in Jobs(batch, chunk)), {})


TEXT = Format("slurm-squeue", "the output of Slurm's squeue", _is_header, read_squeue, None, zoned=True, undated=True)
JSON = Format(
    "slurm-squeue-json",
    "the output of Slurm's squeue --json",
    lambda head: bool(JOBS.search(head)) and bool(re.search(r'"accrue_time"|"last_backfill"|openapi\\?/v0', head)),
    read_squeue_json,
    settled=None,
    undated=True,
    cluster_in=cluster_in,
)
