"""The job record that Maui's stats file and Moab's events share."""

import polars as pl

from serfboard.ingest.parsing.columns import json_objects
from serfboard.ingest.parsing.delimited import reject_unless
from serfboard.ingest.parsing.stamps import LAST_TIME
from serfboard.ingest.reader import Batch

SCHEDULER = "maui"
RANK = 1
"""Below the resource manager's own records, which know the exit code and each host's cores."""

FIELDS = {
    1: "id",
    2: "nodes_asked",
    3: "tasks_asked",
    4: "user",
    5: "group",
    6: "limit",
    7: "status",
    8: "class",
    9: "submit",
    11: "start",
    12: "end",
    20: "features",
    21: "eligible",
    22: "tasks",
    24: "qos",
    25: "flags",
    26: "account",
    29: "bypassed",
    30: "cpu",
    31: "partition",
    32: "per_task",
    33: "memory",
    38: "host_list",
    41: "reservation",
}
"""By position. 27 and 28 are the command and its options, and are never read."""
_PBS_ID = r"^(?<job_id>\d+)(?:[\[-](?<task_id>\d+)\]?)?(?:\.[A-Za-z]\S*)?$"
_SHOWN = ("flags", "features", "partition", "bypassed")


def job_ids(text: pl.Expr) -> dict[str, pl.Expr]:
    """As the PBS readers give them, so that one job has one id. LoadLeveler's and Moab's own stay whole."""
    parts = text.str.extract_groups(_PBS_ID).struct
    return {"job_id": pl.coalesce(parts["job_id"], text), "task_id": parts["task_id"]}


def described(batch: Batch, fields: pl.DataFrame) -> pl.DataFrame:
    """From the FIELDS as text, with `line` and `text`: the columns of `runs`, as if each record were of a run's end."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    def positive(name: str, most: int = LAST_TIME) -> pl.Expr:
        return pl.when(number(name).is_between(1, most)).then(number(name))

    fields = fields.with_columns(pl.col(*FIELDS.values()).replace(["[NONE]", "-", "[DEFAULT]"], None))
    faults = [
        pl.when(pl.col(name).is_not_null() & ~number(name).is_between(-1, LAST_TIME).fill_null(False)).then(
            pl.format(f'the {what} is "{{}}", not a number', pl.col(name).str.head(40))
        )
        for name, what in (
            *(("submit", "time of submission"), ("start", "start"), ("end", "end")),
            *(("tasks", "count of tasks"), ("per_task", "count of processors per task")),
        )
    ]
    fields = reject_unless(
        batch, fields.with_columns(fault=pl.coalesce(faults)), pl.col("fault").is_null(), pl.col("fault")
    )
    tasks = pl.coalesce(positive("tasks", 10**7), positive("tasks_asked", 10**7), 1)
    named = (
        pl.col("host_list").str.replace_all(r"\*\d+", "").str.extract_all(r"[^:,]+").list.unique(maintain_order=True)
    )
    megabytes = pl.col("memory").str.strip_suffix("M").cast(pl.Int32, strict=False).cast(pl.Int64)
    shown = fields.select(pl.col("qos").str.split(":").list.last().replace("DEFAULT", None), *_SHOWN)
    rows = fields.select(
        *("line", "user", "group", "account", "status"),
        **job_ids(pl.col("id")),
        queue=pl.col("class").str.extract(r"^\[?([^:\]]+)"),
        submitted=positive("submit"),
        eligible=positive("eligible"),
        started=positive("start"),
        ended=positive("end"),
        time_limit_seconds=positive("limit"),
        cores=(tasks * positive("per_task", 10**5).fill_null(1)).clip(upper_bound=10**8),
        memory_bytes=pl.when(megabytes.is_between(1, 10**8)).then(megabytes * 2**20 * tasks),
        cpu_seconds=pl.col("cpu").cast(pl.Float64, strict=False).fill_nan(None),
        hosts=named,
        # Maui 3.0 names only the master.
        nodes=pl.max_horizontal(named.list.len(), positive("nodes_asked", 10**7)),
        reservation_id="reservation",
        qos=shown["qos"],
        attributes=json_objects(shown),
        scheduler=pl.lit(SCHEDULER),
        rank=RANK,
    )
    hosts = pl.col("hosts")
    return rows.with_columns(host=hosts.list.first(), hosts=pl.when(hosts.list.len() >= pl.col("nodes")).then(hosts))


def as_finished(rows: pl.DataFrame) -> pl.DataFrame:
    started, ended, status = pl.col("started"), pl.col("ended"), pl.col("status").fill_null("")
    ran = (status != "NotRun") & ((ended > started) | ((ended == started) & pl.col("host").is_not_null()))
    ran = ran.fill_null(False)
    # No exit code is known, so a job that failed by itself reads as completed.
    outcome = (
        pl.when(~ran)
        .then(pl.lit("not_started"))
        .when(status == "Completed")
        .then(pl.lit("completed"))
        .when((status == "Removed") & (ended - started >= pl.col("time_limit_seconds")))
        .then(pl.lit("timeout"))
        .when(status == "Removed")
        .then(pl.lit("canceled"))
        .otherwise(pl.lit("unknown"))
    )
    return rows.with_columns(
        pl.when(ran).then(pl.col("started", "ended")),
        outcome=outcome,
        wall_seconds=pl.when(ran).then(ended - started),
        key_time=pl.when(ran).then(started).otherwise(pl.coalesce("submitted", 0)),
        key_text=pl.when(~ran).then(pl.lit("not started")),
    )
