"""What `sacct --json` prints. It is read job by job, so its size does not matter."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.slurm.documents import JOBS, Jobs, cluster_in, job_id, text_at, value_at
from serfboard.ingest.readers.slurm.records import EXACT, FIELDS, add_records, first_cluster
from serfboard.store.tables import INT, TEXT

_END_OF_JOB = re.compile(rb"\n {4}\},\r?\n")
_PLACES = {
    "JobIDRaw": "job_id",
    "JobName": "name",
    "Cluster": "cluster",
    "User": "user",
    "Group": "group",
    "Account": "account",
    "Partition": "partition",
    "QOS": "qos",
    "WCKey": "wckey.wckey",
    "Priority": "priority",
    "Constraints": "constraints",
    "State": "state.current",
    "Reason": "state.reason",
    "NodeList": "nodes",
    "NNodes": "allocation_nodes",
    "ReqCPUS": "required.CPUs",
    "ReservationId": "reservation.id",
    "Submit": "time.submission",
    "Eligible": "time.eligible",
    "TimelimitRaw": "time.limit",
}
_CPU = {"TotalCPU": "total", "UserCPU": "user", "SystemCPU": "system"}
_ARRAY = ("job_id", "array.job_id", "array.task_id", "array.task", "het.job_id", "het.job_offset")


def _clock(seconds: float) -> str:
    whole, micro = divmod(round(seconds * 1e6), 10**6)
    return f"{whole // 86400}-{whole // 3600 % 24}:{whole // 60 % 60}:{whole % 60:02}.{micro:06}"


def _cpu_seconds(record: Any, kind: str) -> float:
    seconds, micro = (value_at(record, "time", kind, unit) or 0 for unit in ("seconds", "microseconds"))
    return float(seconds + micro / 1e6)


def _tres(record: Any, *path: str) -> dict[str, int]:
    listed = value_at(record, "tres", *path) or ()
    return {"/".join(filter(None, (one["type"], one.get("name")))): one["count"] for one in listed}


def _spelled(tres: dict[str, int]) -> str:
    return ",".join(f"{name}={count}{'M' if name == 'mem' else ''}" for name, count in sorted(tres.items()))


def _shared(record: Any) -> dict[str, str]:
    """What jobs and steps state alike."""
    signal = text_at(record, "exit_code", "signal", "signal_id") or text_at(record, "exit_code", "signal", "id")
    code = value_at(record, "exit_code", "return_code") or 0
    # Version 22.05 gives 0 for whatever code a job failed with.
    lost = not code and "FAILED" in (text_at(record, "state", "current"), text_at(record, "state"))
    return {
        "Start": text_at(record, "time", "start"),
        "End": text_at(record, "time", "end"),
        "ElapsedRaw": text_at(record, "time", "elapsed"),
        "Suspended": _clock(value_at(record, "time", "suspended") or 0),
        "ExitCode": f"0:{signal}" if signal else "" if lost else f"{code}:0",
        "AllocTRES": _spelled(_tres(record, "allocated")),
    }


def _rows(job: dict[str, Any]) -> Iterator[dict[str, str]]:
    """The job and its steps, as `sacct -P` would print them."""
    steps = job.get("steps") or ()
    own = job_id(*(text_at(job, *place.split(".")) for place in _ARRAY))
    # Version 22.05 leaves the job's own CPU time at 0.
    cpu = {name: _cpu_seconds(job, k) or sum(_cpu_seconds(step, k) for step in steps) for name, k in _CPU.items()}
    yield {
        **{name: text_at(job, *place.split(".")) for name, place in _PLACES.items()},
        **{name: _clock(seconds) for name, seconds in cpu.items()},
        **_shared(job),
        "JobID": own,
        "ReqTRES": _spelled(_tres(job, "requested")),
    }
    for step in steps:
        name = value_at(step, "step", "id")
        name = name.get("step_id") if isinstance(name, dict) else name
        yield {
            **{name: _clock(_cpu_seconds(step, kind)) for name, kind in _CPU.items()},
            **_shared(step),
            "JobID": f"{own}.{str(name).rpartition('.')[2]}",
            "JobName": text_at(step, "step", "name"),
            "Submit": text_at(step, "time", "start") or text_at(job, "time", "submission"),
            "State": text_at(step, "state"),
            "NodeList": text_at(step, "nodes", "range"),
            "NCPUS": "0",
            "MaxRSS": str(_tres(step, "requested", "max").get("mem", "")),
            "NTasks": text_at(step, "tasks", "count"),
            "TRESUsageInTot": f"mem={_tres(step, 'requested', 'total').get('mem', '')}",
        }


def read_sacct_json(chunk: Chunk) -> Batch:
    batch = Batch()
    cluster, inside = (None, 0) if chunk.reader_state is None else chunk.reader_state.select("text", "number").row(0)
    jobs, rows = Jobs(batch, chunk, bool(inside)), []
    for line, job in jobs:
        try:
            rows += [{**row, "line": line, "text": f"job {row['JobID']}"} for row in _rows(job)]
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            jobs.reject(line, "this job is not laid out as any known version of sacct does it; use sacct -P")
    fields = pl.DataFrame(rows, schema={"line": INT, "text": TEXT} | dict.fromkeys(FIELDS, TEXT))
    cluster = cluster or first_cluster(fields)
    add_records(batch, fields, chunk.context, EXACT, cluster)
    batch.reader_state = pl.DataFrame({"text": [cluster], "number": [int(jobs.inside)]}, {"text": TEXT, "number": INT})
    return batch


FORMAT = Format(
    "slurm-sacct-json",
    "the output of Slurm's sacct --json",
    lambda head: bool(JOBS.search(head)) and bool(re.search(r'"allocation_nodes"|openapi\\?/(dbv|slurmdbd)', head)),
    read_sacct_json,
    lambda data: max((job.end() for job in _END_OF_JOB.finditer(data)), default=0),
    cluster_in=cluster_in,
    headed=True,
)
