"""Turns accounting records, from any of the files that hold them, into runs and steps."""

from functools import cache

import polars as pl

from serfboard.ingest.gridengine.values import (
    SCHEDULER,
    amount,
    duration,
    given,
    gpu_resources,
    memory_resources,
    requested,
    seconds,
)
from serfboard.ingest.reader import Batch, Context
from serfboard.store.tables import INTERIM, REMAINDER

FROM_REPORTING, FROM_ACCOUNTING = REMAINDER, REMAINDER + 1

# Values of `failed`, from sge_status(5).
_DID_NOT_START = [*range(1, 12), *range(26, 30), *range(31, 37), 38]
_LOST = list(range(18, 23))
_REQUEUED = [24, 25]
_LIMIT_ENFORCED, _KILLED = 37, 100
_STOPPED_BY_A_PERSON = [128 + 2, 128 + 9, 128 + 15]
_TEXTS = {name: name for name in ("account", "project", "department", "category")} | {
    "queue": "qname",
    "host": "hostname",
    "pe": "granted_pe",
}


def add_records(batch: Batch, fields: pl.DataFrame, context: Context, rank: int) -> None:
    """`fields` has Grid Engine's own column names, with `line` and `fullness`."""
    if fields.is_empty():
        return
    # In steps, because an expression is evaluated once for each place that it stands in.
    ran = pl.col("start").is_not_null() & ~(pl.col("failed").is_in(_DID_NOT_START) & (pl.col("ru_wallclock") == 0))
    records = (
        fields.join(_requests(fields, context), on="category", how="left", maintain_order="left")
        .with_columns(**{name: seconds(pl.col(f"{name}_time")) for name in ("submission", "start", "end")})
        .with_columns(ran=ran, interim=(pl.col("exit_status") == -1) & (rank == FROM_REPORTING))
        .select("line", "fullness", "time_limit_seconds", rank=pl.lit(rank), **_columns())
    )
    batch.add("runs", records.filter(pl.col("step").is_null()))
    batch.add("steps", records.filter(pl.col("step").is_not_null()))


@cache
def _columns() -> dict[str, pl.Expr | str]:
    start, end, wall = pl.col("start"), pl.col("end"), pl.col("ru_wallclock")
    return {
        "job_id": "job_number",
        "task_id": pl.when(pl.col("task_number") > 0).then("task_number"),
        "step": pl.when("interim").then(pl.lit(INTERIM)).otherwise(given(pl.col("pe_taskid"))),
        "name": "job_name",
        "user": "owner",
        "group": "group",
        **{ours: given(pl.col(theirs)) for ours, theirs in _TEXTS.items()},
        "submitted": "submission",
        "started": pl.when("ran").then(start),
        # A clock that was set back can put the end before the start.
        "ended": pl.when("ran").then(pl.max_horizontal(start, end.fill_null(start + wall.cast(pl.Int64)))),
        "outcome": pl.when("ran").then(_outcome()).otherwise(pl.lit("not_started")),
        "exit_code": "exit_status",
        "status": "failed",
        "cores": "slots",
        "gpus": pl.col("gpus").fill_null(0),
        "memory_bytes": (pl.col("memory") * pl.col("slots")).cast(pl.Int64, strict=False),
        "max_memory_bytes": pl.col("maxvmem").cast(pl.Int64, strict=False),
        "wall_seconds": wall,
        "cpu_seconds": "cpu",
        "user_seconds": "ru_utime",
        "system_seconds": "ru_stime",
        "memory_gb_seconds": "mem",
        "io_gb": "io",
        "io_wait_seconds": "iow",
        "reservation_id": pl.when(pl.col("arid") > 0).then("arid"),
        "scheduler": pl.lit(SCHEDULER),
        # The start is left out of the key, because `reporting` cuts it at midnight.
        "key_time": pl.coalesce(end, "submission", 0),
        "key_text": pl.when("interim").then("pe_taskid").otherwise("hostname"),
    }


def _requests(fields: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Parsed once per category, of which there are far fewer than jobs."""
    category = pl.col("category")
    hard = fields.select(category.unique()).with_columns(hard=category.str.splitn(" -soft", 2).struct[0])
    # In two steps, because an expression is evaluated once for each place that it stands in.
    texts = hard.select(
        category,
        time_limit_seconds=requested(pl.col("hard"), "h_rt", "s_rt"),
        gpus=requested(pl.col("hard"), *gpu_resources(context)),
        memory=requested(pl.col("hard"), *memory_resources(context)),
    )
    # There are fewer values still.
    parsers = {"time_limit_seconds": duration, "gpus": amount, "memory": amount}
    for name, parse in parsers.items():
        values = texts.select(text=pl.col(name).unique().drop_nulls()).with_columns(value=parse(pl.col("text")))
        texts = texts.with_columns(pl.col(name).replace_strict(values["text"], values["value"], default=None))
    return texts


def _outcome() -> pl.Expr:
    failed, exit_status = pl.col("failed"), pl.col("exit_status")
    # The limit is enforced from dispatch, which is a little before the start.
    out_of_time = pl.col("ru_wallclock") >= pl.col("time_limit_seconds") - 3
    out_of_memory = pl.col("maxvmem") >= 0.98 * pl.col("memory") * pl.col("slots")
    return (
        pl.when((failed == 0) & (exit_status == 0))
        .then(pl.lit("completed"))
        .when(failed.is_in(_REQUEUED))
        .then(pl.lit("requeued"))
        .when(failed.is_in(_LOST))
        .then(pl.lit("node_failure"))
        .when(failed.is_in([_LIMIT_ENFORCED, _KILLED]) & out_of_time)
        .then(pl.lit("timeout"))
        .when((failed == _LIMIT_ENFORCED) & out_of_memory)
        .then(pl.lit("out_of_memory"))
        .when(failed == _LIMIT_ENFORCED)
        .then(pl.lit("timeout"))
        .when((failed == _KILLED) & exit_status.is_in(_STOPPED_BY_A_PERSON))
        .then(pl.lit("canceled"))
        .otherwise(pl.lit("failed"))
    )
