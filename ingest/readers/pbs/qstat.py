"""What `qstat` prints: with -f as text or JSON, Torque's -x, and the plain table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.ingest.parsing.columns import with_parts
from serfboard.ingest.parsing.listings import TASK_RANGE, add_snapshot, count_tasks, cut_short, stated_pause
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.pbs.jobs import FROM_LISTING, JOB, RUN, as_finished, described, job_fields
from serfboard.ingest.readers.pbs.placement import with_placement
from serfboard.ingest.readers.pbs.stanzas import Stanza, from_json, from_text, from_xml
from serfboard.ingest.readers.pbs.values import id_parts, stamp_seconds
from serfboard.store.tables import INT, SMALL, TEXT

_HEADING = re.compile(r"Job Id: +(\S+)\s*")
_TABLE = re.compile(r"^Job id +Name +User +Time Use +S +Queue", re.MULTILINE | re.IGNORECASE)
_ROW = re.compile(r"(\d\S*) ++(.*?\S) ++(\S+) ++\S+ ++([A-Z]) ++(\S+)\s*")
# Each letter as the store's state and as PBS's own word. A job that waits for its start time does not starve.
_STATES = {
    "Q": ("waiting", "queued"),
    "B": ("waiting", "queued"),
    "T": ("waiting", "transit"),
    "H": ("held", "held"),
    "W": ("held", "waiting"),
    "R": ("running", "running"),
    "E": ("exiting", "exiting"),
    "S": ("suspended", "suspended"),
    "U": ("suspended", "suspended"),
    **dict.fromkeys("FCX", ("finished", "finished")),
    "M": ("moved", "moved"),
}
# The accounting log's name for each.
_NAMES = {
    "jobname": ("Job_Name",),
    "group": ("egroup", "group_list"),
    "account": ("Account_Name",),
    "Exit_status": ("Exit_status", "exit_status"),
}
_TIMES = {
    "ctime": ("ctime",),
    "qtime": ("qtime",),
    "etime": ("etime",),
    "start": ("stime", "start_time"),
    "end": ("obittime", "comp_time", "history_timestamp"),
    "promised": ("estimated.start_time",),
}
_FACTS = {"line": INT, "id": TEXT, "state": TEXT, "word": TEXT, "comment": TEXT, "tasks": SMALL, "next_task": TEXT}
_FACTS |= {"home": TEXT}


def _fields(job: Stanza, zone: ZoneInfo, moment: int) -> dict[str, str]:
    fields = {key: value for key, names in _NAMES.items() if (value := job.first(*names))}
    fields["user"] = (job.first("euser", "Job_Owner") or "").partition("@")[0]
    # In the hour that comes twice, the time used tells the start of a running job, and the start tells the end.
    used = 0
    with suppress(ValueError):
        for part in job.values.get("resources_used.walltime", "0").split(":"):
            used = used * 60 + int(part)
    running = job.values["job_state"] in "RESU"
    for key, names in _TIMES.items():
        if text := job.first(*names):
            near = {
                "start": moment - used if running else 0,
                "end": int(fields.get("start", 0)) + used,
                "promised": moment,
            }
            fields[key] = str(stamp_seconds(text, zone, near.get(key, 0)))
    if "start" in fields and "end" not in fields and not running:
        fields["end"] = str(int(fields["start"]) + used)
    if "start" in fields and running and used:
        fields |= stated_pause(int(fields["start"]), used, moment)
    return {key: value for key, value in (job.values | fields).items() if value and key != "Variable_List"}


def _waiting_tasks(job: Stanza) -> tuple[int, str | None]:
    """For an array's parent: how many of its tasks wait, and the first of them."""
    text = job.first("array_indices_remaining", "job_array_request", "array_indices_submitted")
    first = TASK_RANGE.search((text or "").partition("%")[0])
    return (count_tasks(text) if text else 1), first[1] if first else None


def _rows(batch: Batch, chunk: Chunk, jobs: list[Stanza], moment: int) -> pl.DataFrame:
    facts: list[tuple[object, ...]] = []
    words: list[tuple[int, str, str]] = []
    for job in {job.name: job for job in jobs}.values():
        letter = job.values.get("job_state")
        try:
            if letter is None or letter not in _STATES:
                raise ValueError(f'job_state is "{(letter or "")[:20]}", which is no state; was the listing cut?')
            words += [(len(facts), key, value) for key, value in _fields(job, chunk.context.zone, moment).items()]
        except ValueError as error:
            job.reject(batch, f"in this job, {error}")
            continue
        # Torque's parent of a running array names every task, and not how many of them run.
        tasks = _waiting_tasks(job) if "[]" in job.name and letter != "R" else (1, None)
        facts.append((job.line, job.name, *_STATES[letter], job.first("comment"), *tasks, job.first("server")))
    listed = pl.DataFrame(words, schema={"row": pl.UInt32, "key": TEXT, "value": TEXT}, orient="row")
    fields = job_fields(listed, len(facts), chunk.context, "promised", "estimated.exec_vnode")
    rows = described(pl.DataFrame(facts, schema=_FACTS, orient="row").hstack(fields), chunk.context)
    rows = with_parts(rows, id_parts(pl.col("id")))
    # Hosts that cannot be read do not hide a job that is listed: it has the cores that it asked for.
    rows = rows.with_columns(fault=pl.when(~pl.col("fault").str.starts_with("exec_")).then("fault"))
    batch.add("rejects", rows.drop_nulls("fault").select("line", text="id", reason="fault"))
    return rows.filter(pl.col("fault").is_null()).with_columns(
        pl.col("job_id").fill_null(pl.col("id")),
        pl.col("task_id").replace("", None),
        is_parent=pl.col("id").str.contains("[]", literal=True),
        # A job in a reservation stands in that reservation's queue.
        reservation_id=pl.col("queue").str.extract(r"^([RSM]\d+)$"),
    )


def _add_jobs(batch: Batch, chunk: Chunk, jobs: list[Stanza], moment: int, *, placed: bool = True) -> None:
    rows, state, parent = _rows(batch, chunk, jobs, moment), pl.col("state"), pl.col("is_parent")
    finished = rows.filter(~parent, pl.col("submitted").is_not_null(), state="finished")
    # A job that is deleted while it waits has no exit status, and the log may never mention its end either.
    finished = finished.filter(pl.col("exit_code").is_not_null())
    batch.add("runs", as_finished(finished).with_columns(rank=FROM_LISTING).select(*RUN, zoneless=True))
    present = rows.filter(~state.is_in(["finished", "moved"]))
    # A job that is pulled from a peer keeps the id of its first server, and can meet one of ours with that number.
    server = pl.col("server")
    is_guest = (server.n_unique().over("job_id") > 1) & server.ne_missing(pl.col("home").str.extract("^[^.]+", 0))
    present = present.with_columns(
        job_id=pl.concat_str("job_id", pl.when(is_guest).then(server), separator=".", ignore_nulls=True)
    )
    pending = state.is_in(["waiting", "held"])
    # With -t the tasks stand for themselves.
    spelled_out = pl.col("task_id").is_not_null().any().over("job_id")
    batch.add(
        "jobs",
        present.filter(~parent | (~spelled_out & (pl.col("tasks") > 0)))
        .with_columns(
            started=pl.when(~pending).then("started"),
            task_id=pl.coalesce("task_id", "next_task"),
            cores=pl.col("cores") if placed else None,
        )
        .select(*JOB, "state", "tasks", "comment", status="word", seen=moment),
    )
    if placed:
        running = present.filter(~pending, ~parent, pl.col("started").is_not_null())
        promised = present.filter(pl.col("promised").cast(INT, strict=False) > 0, state="waiting")
        entries = pl.concat(_entries(running, promised), how="diagonal_relaxed")
        batch.add("entries", entries.with_columns(first=1, last=1))
        add_snapshot(batch, chunk, entries, moment)


def _entries(running: pl.DataFrame, promised: pl.DataFrame) -> Iterator[pl.DataFrame]:
    shared = ("line", "job_id", "queue", "cores", "gpus", "time_limit_seconds")
    task = pl.coalesce("task_id", "next_task", pl.lit("1")).alias("task_id")
    state = pl.when(state="suspended").then(pl.lit("SUSPENDED")).otherwise(pl.lit("RUNNING"))
    jobs = pl.concat(
        [
            running.select(*shared, task, "exec_host", "exec_vnode", state=state, start="started"),
            promised.select(
                *shared,
                task,
                exec_host=pl.lit(None, TEXT),
                exec_vnode="estimated.exec_vnode",
                state=pl.lit("RESERVING"),
                start=pl.col("promised").cast(INT),
            ),
        ]
    )
    jobs = with_placement(jobs).with_columns(end=pl.col("start") + pl.col("time_limit_seconds"))
    entry = ("line", "job_id", "task_id", "state", "start", "end")
    cores = {"resource": pl.lit("ncpus"), "kind": pl.lit("cores")}
    yield jobs.filter(pl.col("hosts").is_null()).select(*entry, level=pl.lit("P"), amount="cores", **cores)
    hosts = (
        jobs.drop_nulls("hosts").explode("hosts", "host_cores", "host_memory", "host_gpus").rename({"hosts": "host"})
    )
    instance = pl.concat_str("queue", "host", separator="@", ignore_nulls=True)
    yield hosts.select(*entry, "queue", "host", level=pl.lit("Q"), object=instance, amount="host_cores", **cores)
    memory = {"resource": pl.lit("mem"), "kind": pl.lit("memory"), "level": pl.lit("H")}
    yield hosts.filter(pl.col("host_memory") > 0).select(*entry, "host", object="host", amount="host_memory", **memory)
    # Torque tells a job's GPUs, and not how many are on each host.
    gpus = pl.when(pl.col("placed_gpus") > 0).then("host_gpus").otherwise(pl.col("gpus") / pl.len().over("line"))
    cards = {"resource": pl.lit("ngpus"), "kind": pl.lit("gpus"), "level": pl.lit("H")}
    yield hosts.select(*entry, "host", object="host", amount=gpus, **cards).filter(pl.col("amount") > 0)


def read_qstat(chunk: Chunk) -> Batch:
    batch, text, moment = Batch(), chunk.text, chunk.context.as_of
    if _is_full(text) or not (_is_xml(text) or _TABLE.search(text)):
        listed = from_text(batch, chunk, _HEADING)
        if listed and "job_state" not in listed[-1].values:
            return cut_short(chunk)
        _add_jobs(batch, chunk, listed, moment)
    elif _TABLE.search(text):
        _add_jobs(batch, chunk, list(_from_table(batch, chunk)), moment, placed=False)
    elif (jobs := from_xml(batch, chunk, "Job_Id")) is not None:
        _add_jobs(batch, chunk, jobs, moment)
    return batch


def _from_table(batch: Batch, chunk: Chunk) -> Iterator[Stanza]:
    for line, text in chunk.numbered_lines():
        if row := _ROW.fullmatch(text):
            yield Stanza(
                line, row[1], dict(zip(("Job_Name", "euser", "job_state", "queue"), row.groups()[1:], strict=True))
            )
        elif text[:1].isdigit():
            batch.reject(line, text, "has not the six columns that the header names")
        else:
            batch.ignored += 1


def read_json(chunk: Chunk) -> Batch:
    batch = Batch()
    if listing := from_json(batch, chunk, "Jobs"):
        _add_jobs(batch, chunk, listing[1], listing[0])
    return batch


def _is_full(head: str) -> bool:
    return bool(re.search(r"^Job Id: +\S+\s*\n +\w+ = ", head, re.MULTILINE))


def _is_xml(head: str) -> bool:
    return bool(re.search(r"<Data>\s*<Job>", head))


def _is_json(head: str) -> bool:
    """With no jobs, only the header is printed."""
    return '"pbs_server"' in head and bool(re.search(r'"Jobs" ?:|"pbs_server" ?: ?"[^"]*"\s*\}', head))


FORMAT = Format(
    "pbs-qstat",
    "the output of PBS's or Torque's qstat",
    lambda head: _is_full(head) or _is_xml(head) or bool(_TABLE.search(head) and not _is_json(head)),
    read_qstat,
    settled=None,
    zoned=True,
    undated=True,
)
JSON = Format("pbs-qstat-json", "the output of PBS's qstat -f -F json", _is_json, read_json, settled=None, zoned=True)
