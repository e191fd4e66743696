"""Turns accounting records, from any of the files that hold them, into runs and steps."""

from functools import cache

import polars as pl

from serfboard.ingest.reader import Batch, Context
from serfboard.ingest.readers.gridengine.values import (
    SCHEDULER,
    amount,
    duration,
    given,
    gpu_resources,
    memory_resources,
    requested,
    seconds,
)
from serfboard.store.tables import GPU_TYPE, INTERIM, REMAINDER, SMALL, TABLES

FROM_REPORTING, FROM_ACCOUNTING = REMAINDER, REMAINDER + 1

# Values of `failed`, from sge_status(5), and 22 from the source: the execution daemon lost a running job.
_DID_NOT_START = [*range(1, 12), *range(26, 30), *range(31, 37), 38]
_LOST = list(range(18, 23))
_REQUEUED = [24, 25]
_LIMIT_ENFORCED, _KILLED = 37, 100
_UNIVA_TIME_LIMIT, _UNIVA_MEMORY_LIMIT = 44, 52
_STOPPED_BY_A_PERSON = [128 + 2, 128 + 9, 128 + 15]
_TEXTS = {name: name for name in ("account", "project", "department", "category")} | {
    "queue": "qname",
    "host": "hostname",
    "pe": "granted_pe",
}


def add_records(batch: Batch, fields: pl.DataFrame, context: Context, rank: int, only: pl.Expr | bool = True) -> None:
    """`fields` has Grid Engine's own column names, with `line` and `completeness`.

    Rows that fail `only` can hold anything. Each filter copies every column, so the usual rows pass just one.
    """
    if fields.is_empty():
        return
    # In steps, because an expression is evaluated once for each place that it stands in.
    ran = pl.col("start").is_not_null() & ~(pl.col("failed").is_in(_DID_NOT_START) & (pl.col("ru_wallclock") == 0))
    records = (
        fields.hstack(_requests(fields["category"], context))
        .lazy()
        .with_columns(**{name: seconds(pl.col(f"{name}_time")) for name in ("submission", "start", "end")})
        # Some versions print it unsigned, the -1 of an interim record too.
        .with_columns(pl.col("exit_status").cast(SMALL, wrap_numerical=True))
        .with_columns(ran=ran, interim=(pl.col("exit_status") == -1) & (rank == FROM_REPORTING))
        .select(*_columns(), rank=pl.lit(rank, SMALL), wanted=only)
        .collect(engine="in-memory")
    )
    wanted, is_run = records.drop_in_place("wanted"), pl.col("step").is_null()
    usual = records["step"].is_null() & records["ended"].is_not_null()
    others = records.filter(wanted & ~usual).rechunk()
    batch.add("runs", records.filter(wanted & usual))
    batch.add("runs", others.filter(is_run))
    batch.add("steps", others.filter(~is_run))


@cache
def _columns() -> list[pl.Expr]:
    start, end, wall = pl.col("start"), pl.col("end"), pl.col("ru_wallclock")
    # Only the host knows a run's times. The qmaster writes none when it ends a job whose host no longer answers.
    lost = pl.col("failed").is_in([*_LOST, _LIMIT_ENFORCED])
    columns: dict[str, pl.Expr | str] = {
        **{name: name for name in ("line", "completeness", "time_limit_seconds", "gpu_type")},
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
        "ended": pl.when("ran").then(
            pl.max_horizontal(start, end.fill_null(start + wall.cast(pl.Int64, strict=False)))
        ),
        "outcome": pl.when("ran")
        .then(_outcome())
        .when(lost)
        .then(pl.lit("node_failure"))
        .otherwise(pl.lit("not_started")),
        "exit_code": "exit_status",
        "status": "failed",
        "cores": "slots",
        "gpus": pl.col("gpus").fill_null(0) + pl.col("slave_gpus").fill_null(0) * (pl.col("slots") - 1),
        "memory_bytes": _memory(),
        "slave_gpus": "slave_gpus",
        "slave_memory_bytes": "slave_memory",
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
    kinds = TABLES["runs"].columns
    values = {name: pl.col(value) if isinstance(value, str) else value for name, value in columns.items()}
    return [value.cast(kinds[name], strict=False).alias(name) for name, value in values.items()]


def _memory() -> pl.Expr:
    return pl.col("memory") + pl.coalesce("slave_memory", "memory") * (pl.col("slots") - 1)


def _requests(categories: pl.Series, context: Context) -> pl.DataFrame:
    """A row for each category. Without the part that tells who asked, few differ, and each of those is parsed once."""
    lists = categories.str.slice(categories.str.find("-(?:l|soft|scope) ").fill_null(0)).to_frame("list")
    parsed = lists.unique()
    # In steps, because an expression is evaluated once for each place that it stands in.
    for step in _request_steps(gpu_resources(context), memory_resources(context)):
        parsed = parsed.with_columns(**step)
    parsed = parsed.select("list", "time_limit_seconds", "gpus", "memory", "slave_gpus", "slave_memory", "gpu_type")
    return lists.join(parsed, on="list", how="left", maintain_order="left").drop("list")


@cache
def _request_steps(gpus: tuple[str, ...], memory: tuple[str, ...]) -> list[dict[str, pl.Expr]]:
    """Open Cluster Scheduler lets a job ask for its master task and for the others apart, each under a `-scope`."""
    hard, wanted = pl.col("hard"), {"gpus": gpus, "memory": memory}
    scopes = {scope: hard.str.extract(f"-scope {scope}( .*?)(?: -scope |$)") for scope in ("master", "slave")}
    asked = {
        f"{of}_{name}": amount(requested(pl.col(of), *resources))
        for of in ("hard", *scopes)
        for name, resources in wanted.items()
    }
    amounts = {}
    for name in wanted:
        master, slave = pl.col(f"master_{name}"), pl.col(f"slave_{name}")
        apart = master.is_not_null() | slave.is_not_null()
        amounts[name] = pl.when(apart).then(master.fill_null(0)).otherwise(f"hard_{name}")
        amounts[f"slave_{name}"] = pl.when(apart).then(slave.fill_null(0))
    return [
        {"hard": pl.col("list").str.replace_all(r"(?:^| )-soft.*?( -scope |$)", "${1}")},
        scopes,
        asked | {"time_limit_seconds": duration(requested(hard, "h_rt", "s_rt"))},
        amounts | {"gpu_type": hard.str.extract(GPU_TYPE)},
    ]


def _outcome() -> pl.Expr:
    failed, exit_status = pl.col("failed"), pl.col("exit_status")
    # The limit is enforced from dispatch, which is a little before the start.
    out_of_time = pl.col("ru_wallclock") >= pl.col("time_limit_seconds") - 3
    out_of_memory = pl.col("maxvmem") >= 0.98 * _memory()
    return (
        pl.when((failed == 0) & (exit_status == 0))
        .then(pl.lit("completed"))
        .when(failed.is_in(_REQUEUED))
        .then(pl.lit("requeued"))
        .when(failed.is_in(_LOST))
        .then(pl.lit("node_failure"))
        .when((failed.is_in([_LIMIT_ENFORCED, _KILLED]) & out_of_time) | (failed == _UNIVA_TIME_LIMIT))
        .then(pl.lit("timeout"))
        .when(((failed == _LIMIT_ENFORCED) & out_of_memory) | (failed == _UNIVA_MEMORY_LIMIT))
        .then(pl.lit("out_of_memory"))
        .when(failed == _LIMIT_ENFORCED)
        .then(pl.lit("timeout"))
        .when((failed == _KILLED) & exit_status.is_in(_STOPPED_BY_A_PERSON))
        .then(pl.lit("canceled"))
        .otherwise(pl.lit("failed"))
    )
