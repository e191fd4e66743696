"""Open XDMoD's `shredded_job`, which has the jobs of all its schedulers, and `staging_job`, which is alike."""

from collections.abc import Set

import polars as pl

from serfboard.ingest.readers.slurm import values

COLUMNS = {
    **{name: name for name in ("job_id", "exit_code", "source_format", "job_id_raw", "mem_req")},
    **{name: f"{name}_name" for name in ("user", "group", "account", "project", "queue", "qos")},
    "task_id": "job_array_index",
    "name": "job_name",
    "cluster": "resource_name",
    "submitted": "submission_time",
    "eligible": "eligible_time",
    "started": "start_time",
    "ended": "end_time",
    "wall_seconds": "wall_time",
    "status": "exit_state",
    "nodes": "node_count",
    "cores": "cpu_count",
    "gpus": "gpu_count",
    "time_limit_seconds": "timelimit",
    "hosts": "node_list",
}


def is_header(names: Set[str]) -> bool:
    return {"job_id", "user_name", "start_time", "end_time", "cpu_count"} <= names


def as_ours(fields: pl.DataFrame) -> pl.DataFrame:
    """Slurm's rows stay Slurm's, since only its rules can match their ids to those of a dump."""
    fields = fields.with_columns(pl.lit(None, pl.String).alias(name) for name in COLUMNS if name not in fields.columns)
    kind, task, raw = pl.col("source_format").str.to_lowercase(), pl.col("task_id"), pl.col("job_id_raw")
    is_slurm = kind.eq_missing("slurm") | (kind.is_null() & pl.col("exit_code").str.contains(":").fill_null(False))
    no_task = (task == "-1") | ((task == "0") & kind.is_in(["sge", "lsf"]))
    fields = fields.with_columns(
        pl.col("group", "account", "project").replace(["Unknown", "NONE", "None", "_pbs_project_default"], None),
        task_id=pl.when(no_task).then(None).otherwise(task),
    )
    asked = pl.col("mem_req")
    memory = values.requested_memory(
        asked, values.size(asked), *(pl.col(n).cast(pl.Int64, strict=False) for n in ("cores", "nodes"))
    )
    return fields.with_columns(
        # It keeps 6+1 as 6, like every other part of that job, but each has a raw id of its own.
        job_id=pl.when(is_slurm, task.is_null()).then(pl.coalesce(raw, "job_id")).otherwise("job_id"),
        raw_id=pl.when(is_slurm, task.is_not_null()).then(raw),
        scheduler=pl.when(is_slurm).then(pl.lit(values.SCHEDULER)),
        project=pl.when(is_slurm).then("account").otherwise("project"),
        memory_bytes=pl.when(is_slurm, memory > 0).then(memory.cast(pl.Int64, strict=False).cast(pl.String)),
        outcome="status",
    )
