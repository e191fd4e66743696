"""What `squeue` prints: the whole queue, with the starts and nodes that the backfill scheduler plans."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from serfboard.ingest.parsing.columns import parsed
from serfboard.ingest.parsing.listings import add_snapshot, count_tasks
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.slurm.documents import JOBS, Jobs, cluster_in, job_id, text_at
from serfboard.ingest.readers.slurm.listings import Row, headed, table_rows
from serfboard.ingest.readers.slurm.records import JOB_ID
from serfboard.ingest.readers.slurm.values import duration, hosts_in, moment, split_evenly

_STATES = {
    "waiting": "PENDING PD REQUEUED RQ REQUEUE_FED RF",
    "held": "REQUEUE_HOLD RH RESV_DEL_HOLD RD SPECIAL_EXIT SE",
    "running": "RUNNING R CONFIGURING CF RESIZING RS SIGNALING SI",
    "suspended": "SUSPENDED S STOPPED ST",
    "exiting": "COMPLETING CG STAGE_OUT SO",
    "": "COMPLETED CD CANCELLED CA FAILED F TIMEOUT TO NODE_FAIL NF PREEMPTED PR OUT_OF_MEMORY OOM BOOT_FAIL BF "
    "DEADLINE DL REVOKED RV",
}
_STATE_OF = {code: state for state, codes in _STATES.items() for code in codes.split()}
_HELD = re.compile(r"JobHeld|.*requeued[ _]held")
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
}
_IDS = ("job_id", "array_job_id", "array_task_id", "array_task_string", "het_job_id", "het_job_offset")
_SHOWN = ("QOS", "PRIORITY", "NODES", "RESERVATION", "DEPENDENCY", "TRES_PER_NODE")
_OF_SACCT = re.compile(r"\bJobID\b.*\bState\b|\bState\b.*\bJobID\b")
_has_header = headed({"JOBID"}, {"ST", "STATE"}, {"PARTITION", "NODELIST", "NODELIST(REASON)"})


def _is_header(head: str) -> bool:
    """`JobID` is how sacct writes it, whose dump is no listing of the queue."""
    return _has_header(head) and not _OF_SACCT.search(head)


def _printed_id(row: Row) -> str:
    """`%A` gives an array's task a number of its own, which `%F` and `%K` turn into the id that sacct prints."""
    array, tasks = row.get("ARRAY_JOB_ID"), row.get("ARRAY_TASK_ID")
    return job_id(row.get("JOBID"), array, *((tasks, "") if tasks.isdecimal() else ("", tasks)), "", "")


def _job(row: Row, context: Context) -> tuple[dict[str, Any], list[dict[str, Any]]] | None:
    """Its row of `jobs` and its entries in the plan. None for a job that has ended."""
    ids, code = re.fullmatch(JOB_ID, _printed_id(row)), row.get("STATE", "ST")
    if not ids or code not in _STATE_OF:
        raise ValueError(f'"{row.get("JOBID")[:40]}" in state "{code[:40]}" is no job in a known state')
    if not (state := _STATE_OF[code]):
        return None
    either = row.get("NODELIST(REASON)")
    reason = row.get("REASON") or (either[1:-1] if either.startswith("(") else "")
    pending = state in ("waiting", "held")
    nodes = row.get("SCHEDNODES") if pending else row.get("NODELIST") or ("" if reason else either)
    hosts, cores = hosts_in(nodes), row.number("CPUS")
    submitted, eligible, start, end = (
        moment(row.get(f"{name}_TIME"), context.zone, context.as_of) for name in ("SUBMIT", "ELIGIBLE", "START", "END")
    )
    limit, used = (parsed(duration, row.get(name)) for name in ("TIME_LIMIT", "TIME"))
    if start is None and used is not None and not pending:
        start = context.as_of - int(used)
    job = {
        "line": row.line,
        "seen": context.as_of,
        "job_id": ids[1],
        "task_id": ids[2] or ids[3],
        "tasks": count_tasks(ids[3] or "") or 1,
        **{ours: row.get(ours.upper()) or None for ours in ("name", "user", "group", "account", "qos")},
        "gpu_type": "+".join(sorted(re.findall(r"\bgpu:(?!\d+(?:,|$))([^:,=]+)", row.get("TRES_PER_NODE")))) or None,
        "project": row.get("ACCOUNT") or None,
        "queue": row.get("PARTITION") or None,
        "submitted": submitted,
        "eligible": eligible,
        "started": None if pending else start,
        "cores": cores,
        "time_limit_seconds": int(limit) if limit else None,
        "state": "held" if pending and _HELD.match(reason) else state,
        "status": code,
        "comment": None if reason in ("", "None") else reason,
        "attributes": json.dumps({name.lower(): row.get(name) for name in _SHOWN if row.get(name)}),
    }
    # With no nodes planned, a deferred job's start is only the moment from which it may run.
    if start is None or (pending and not hosts and reason == "BeginTime"):
        return job, []
    # Slurm gives a job with no limit an end in a year's time.
    end = None if row.get("TIME_LIMIT") == "UNLIMITED" else end or (start + int(limit) if limit else None)
    return job, list(_entries(job, start, end, hosts, cores or row.number("NODES") or 1))


def _entries(
    job: dict[str, Any], start: int, end: int | None, hosts: tuple[str, ...], cores: int
) -> Iterator[dict[str, Any]]:
    state = "RESERVING" if job["started"] is None else "SUSPENDED" if job["state"] == "suspended" else "RUNNING"
    # Of an array's waiting tasks, the start is that of the next one.
    task = re.split(r"\D", job["task_id"] or "1")[0]
    entry = {"line": job["line"], "first": 1, "last": 1, "job_id": job["job_id"], "task_id": task, "state": state}
    entry |= {"start": start, "end": end, "resource": "cpus", "kind": "cores"}
    # A waiting job can name several partitions, and squeue does not say in which it is planned.
    queue = None if "," in (job["queue"] or "") else job["queue"]
    if len(hosts) != 1:
        yield entry | {"level": "P", "amount": cores}
    for host, part in split_evenly(max(cores, len(hosts)), hosts).items():
        yield entry | {"level": "Q", "object": f"{queue or ''}@{host}", "queue": queue, "host": host, "amount": part}


def _add_listing(batch: Batch, chunk: Chunk, rows: Iterable[Row]) -> Batch:
    jobs: dict[tuple[str, str | None], tuple[dict[str, Any], list[dict[str, Any]]]] = {}
    for row in rows:
        with batch.rejecting(row.line, row.text):
            if found := _job(row, chunk.context):
                # With -P, a job stands once for each partition that it may run in.
                jobs.setdefault((found[0]["job_id"], found[0]["task_id"]), found)
    entries = [entry for _, own in jobs.values() for entry in own]
    if any(job["cores"] is None for job, _ in jobs.values()):
        batch.notes.append("this listing has no CPU counts, so its plan shows one per node; add %C to squeue's -o")
    batch.add("jobs", [job for job, _ in jobs.values()])
    batch.add("entries", entries)
    add_snapshot(batch, chunk, entries, chunk.context.as_of)
    return batch


def read_squeue(chunk: Chunk) -> Batch:
    batch = Batch()
    return _add_listing(batch, chunk, table_rows(batch, chunk, _is_header, ("NAME", "REASON")))


def _as_row(line: int, job: dict[str, Any]) -> Row:
    cells = {name: text_at(job, key) for name, key in _IN_JSON.items()}
    minutes = text_at(job, "time_limit")
    cells |= {"JOBID": job_id(*(text_at(job, key) for key in _IDS)), "TIME_LIMIT": f"{minutes}:00"}
    return Row(line, f"job {cells['JOBID']}", cells if minutes else cells | {"TIME_LIMIT": "UNLIMITED"})


def read_squeue_json(chunk: Chunk) -> Batch:
    batch = Batch()
    return _add_listing(batch, chunk, (_as_row(line, job) for line, job in Jobs(batch, chunk)))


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
