"""Turns a job's fields, from the accounting log or from `qstat`, into the store's columns."""

import polars as pl

from serfboard.ingest.parsing.columns import per_distinct
from serfboard.ingest.parsing.durations import clock_seconds
from serfboard.ingest.reader import Context
from serfboard.ingest.readers.pbs.messages import fields_of, text_of
from serfboard.ingest.readers.pbs.placement import with_placement, with_request
from serfboard.ingest.readers.pbs.values import MOST_CORES, SCHEDULER, moment, outcome, size, whole
from serfboard.store.tables import GPU_TYPE

FROM_LISTING, FROM_LOG = 2, 3
"""Ranks. Maui's record of the same run has 1."""

JOB = (
    *("line", "job_id", "task_id", "name", "user", "group", "account", "project", "queue", "category"),
    *("submitted", "eligible", "started", "cores", "time_limit_seconds", "attributes", "qos", "gpus", "gpu_type"),
)
RUN = (
    *JOB,
    *("ended", "outcome", "exit_code", "status", "nodes", "memory_bytes", "max_memory_bytes", "wall_seconds"),
    *(
        "cpu_seconds",
        "host",
        "hosts",
        "host_cores",
        "reservation_id",
        "scheduler",
        "key_time",
        "key_text",
        "completeness",
    ),
    "rank",
    "server",
    "energy_joules",
)

_ASKED = (
    "select",
    "nodes",
    "ncpus",
    "procs",
    "ngpus",
    "gpus",
    "gpu",
    "mem",
    "pmem",
    "walltime",
    "place",
    "naccesspolicy",
    "qos",
    "gpu_type",
)
_SHOWN_ELSEWHERE = (
    *(f"Resource_List.{name}" for name in ("select", "nodes", "neednodes", "nodect", "ncpus", "walltime", "place")),
    *(f"resources_used.{name}" for name in ("walltime", "cput", "mem", "ncpus")),
)
_KEYS = (
    *("user", "group", "account", "project", "jobname", "queue", "owner", "resvID", "run_count", "Exit_status"),
    *("ctime", "qtime", "etime", "start", "end", "exec_host", "exec_vnode", "Resource_Request_2.0"),
    *(f"Resource_List.{name}" for name in _ASKED),
    *(f"resources_used.{name}" for name in ("walltime", "cput", "mem", "ncpus", "energy_used")),
)


def job_fields(words: pl.DataFrame, count: int, context: Context, *more: str) -> pl.DataFrame:
    named = [f"Resource_List.{name}" for name in (context.gpu_resource, context.memory_resource) if name]
    return fields_of(words, count, list(dict.fromkeys([*_KEYS, *named, *more])), _SHOWN_ELSEWHERE)


def _asked(name: str) -> pl.Expr:
    return pl.col(f"Resource_List.{name}")


def described(fields: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Adds the columns of JOB and of a finished RUN, and `fault` where a value that a bill rests on is unreadable."""
    # Only Torque writes `owner`.
    marks = pl.col("run_count", "exec_vnode", "project", "resources_used.ncpus").is_not_null()
    is_pro = pl.col("owner").is_null() & pl.any_horizontal(marks)
    word = pl.when("is_pro").then(8).otherwise(4)
    # In steps, because an expression is evaluated once for each place that it stands in.
    rows = fields.with_columns(is_pro=is_pro).with_columns(
        text_of(pl.col("account", "project")),
        pl.col("exec_host", "exec_vnode").replace("", None),
        request=text_of(pl.coalesce(_asked("select"), _asked("nodes"), "Resource_Request_2.0")),
        submitted=moment(pl.coalesce("ctime", "qtime")),
        eligible=moment(pl.col("etime")),
        started=moment(pl.col("start")),
        ended=moment(pl.col("end")),
        exit_code=pl.col("Exit_status").cast(pl.Int32, strict=False),
        wall_seconds=clock_seconds(pl.col("resources_used.walltime")),
        cpu_seconds=clock_seconds(pl.col("resources_used.cput")),
        max_memory_bytes=size(pl.col("resources_used.mem"), word),
        memory_bytes=size(_asked(context.memory_resource or "mem"), word),
        memory_per_core=size(_asked("pmem"), word),
    )
    rows = per_distinct(rows, "Resource_List.walltime", time_limit_seconds=clock_seconds).cast(
        {"time_limit_seconds": pl.Int64}
    )
    rows = with_request(with_placement(rows))
    # Torque's `ncpus` can be 1 beside a request for several cores.
    asked = pl.coalesce(
        pl.when("is_pro").then(whole(_asked("ncpus"))), whole(_asked("procs")), "asked_cores", whole(_asked("ncpus")), 1
    )
    cores = pl.when(pl.col("placed_cores") > 0).then("placed_cores").otherwise(asked.clip(0, MOST_CORES))
    gpus = [whole(_asked(name)) for name in ("ngpus", "gpus", "gpu")]
    counted = [pl.when(pl.col(name) > 0).then(name) for name in ("placed_gpus", "asked_gpus")]
    named = [whole(_asked(context.gpu_resource))] if context.gpu_resource else []
    limits = [
        pl.lit(f"{name}=") + _asked(name) for name in ("procs", "place", "naccesspolicy", "mem", "pmem", "walltime")
    ]
    energy = whole(pl.col("resources_used.energy_used"))
    return rows.with_columns(cores=cores).with_columns(
        qos=_asked("qos"),
        gpu_type=pl.coalesce(_asked("gpu_type"), pl.col("request").str.extract(GPU_TYPE)),
        energy_joules=pl.when(energy > 0).then(energy),
        name="jobname",
        project=pl.col("project").replace("_pbs_project_default", None),
        category=pl.concat_str("request", *limits, separator=" ", ignore_nulls=True).replace("", None),
        gpus=pl.coalesce(*named, counted[0], *gpus, counted[1], 0).clip(0, MOST_CORES),
        memory_bytes=pl.coalesce("memory_bytes", pl.col("memory_per_core") * pl.col("cores")),
        host=pl.col("hosts").list.first(),
        host_cores=pl.when(pl.col("placed_cores") > 0).then("host_cores"),
        nodes=pl.col("hosts").list.len(),
        reservation_id=pl.col("resvID").str.splitn(".", 2).struct[0],
        outcome=outcome(pl.col("exit_code"), pl.col("is_pro"), pl.col("wall_seconds") >= pl.col("time_limit_seconds")),
        status="Exit_status",
        scheduler=pl.lit(SCHEDULER),
        fault=_fault(),
    )


def _fault() -> pl.Expr:
    def unread(key: str, value: pl.Expr, what: str) -> pl.Expr:
        text = pl.col(key)
        reason = pl.format(f'{key} is "{{}}", not {what}', text.str.head(40))
        return pl.when(text.is_not_null() & (text != "0") & value.is_null()).then(reason)

    return pl.coalesce(
        unread("start", pl.col("started"), "a time"),
        unread("end", pl.col("ended"), "a time"),
        unread("resources_used.walltime", pl.col("wall_seconds"), "a duration"),
        unread("exec_vnode", pl.col("placed_cores"), "a list of vnodes"),
        unread("exec_host", pl.col("placed_cores"), "a list of hosts"),
    )


def as_finished(rows: pl.DataFrame) -> pl.DataFrame:
    """A job that is deleted while it waits ends too: with a start of 0, or an earlier attempt's start and no hosts."""
    started, ran = pl.col("started"), pl.col("ran")
    return (
        rows.with_columns(ran=started.is_not_null() & (pl.col("host").is_not_null() | (pl.col("wall_seconds") > 0)))
        .with_columns(ran.fill_null(False))
        .with_columns(
            started=pl.when(ran).then(started),
            ended=pl.when(ran).then(pl.max_horizontal(started, "ended")),
            outcome=pl.when(ran).then("outcome").otherwise(pl.lit("not_started")),
            key_time=pl.when(ran).then(started).otherwise(pl.coalesce("submitted", "ended", 0)),
            key_text=pl.when(~ran).then(pl.lit("not started")),
        )
    )
