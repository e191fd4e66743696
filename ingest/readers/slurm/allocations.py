"""What a job record says that the job was given and used, from whichever fields the dump has."""

from contextlib import suppress

import polars as pl

from serfboard.ingest.parsing.columns import coded, per_distinct
from serfboard.ingest.reader import Context
from serfboard.ingest.readers.slurm import values
from serfboard.ingest.readers.slurm.values import count, duration, size, tres
from serfboard.store.tables import INT, REAL, SMALL, TEXT

SPANS = {"Elapsed": "elapsed", "Suspended": "suspended", "Timelimit": "limit", "CPUTime": "charged"}
SPANS |= {"TotalCPU": "cpu_seconds", "UserCPU": "user_seconds", "SystemCPU": "system_seconds"}


def with_amounts(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Adds the SPANS in seconds, and the columns of `runs` that say how much: `cores`, `nodes`, `gpus` and so on."""
    gpu, mem = values.resource_name(context.gpu_resource, "gpu"), values.resource_name(context.memory_resource, "mem")
    for theirs, ours in SPANS.items():
        rows = per_distinct(rows, theirs, **{ours: duration})
    rows = per_distinct(
        rows.with_columns(cpus=pl.coalesce("AllocCPUS", "NCPUS"), hosts=pl.coalesce("NNodes", "AllocNodes")),
        "AllocTRES",
        tres_cores=lambda text: count(tres(text, "cpu")),
        tres_nodes=lambda text: count(tres(text, "node")),
        memory=lambda text: size(tres(text, f"(?:gres/)?{mem}")),
        billing=lambda text: count(tres(text, "billing")),
        gpus=lambda text: values.gpus(text, gpu),
        gpu_type=lambda text: values.gpu_type(text, gpu),
        energy=lambda text: values.joules(tres(text, "energy")),
    )
    rows = per_distinct(per_distinct(rows, "cpus", cores=count), "hosts", nodes=count).drop("hosts")
    rows = per_distinct(
        rows,
        "AllocGRES",
        gres=lambda text: values.gres_gpus(text, gpu),
        gres_type=lambda text: values.gpu_type(text, gpu),
    )
    rows = per_distinct(
        per_distinct(rows, "ConsumedEnergyRaw", raw=values.joules), "ConsumedEnergy", rounded=values.joules
    )
    rows = per_distinct(rows, "TRESUsageInTot", used_bytes=lambda text: size(tres(text, "mem"), 1))
    # MaxRSS is one task's peak. Without the step's total, that of all its tasks together is an upper bound.
    bound = size(pl.col("MaxRSS"), 1) * count(pl.col("NTasks")).fill_null(1).clip(1)
    rows = rows.with_columns(
        max_memory_bytes=pl.coalesce("used_bytes", bound).cast(INT, strict=False),
        cpu_seconds=pl.coalesce("cpu_seconds", pl.col("user_seconds") + pl.col("system_seconds")),
        elapsed=pl.coalesce(pl.col("ElapsedRaw").cast(INT, strict=False), "elapsed").cast(INT),
        limit=pl.coalesce(pl.col("TimelimitRaw").cast(SMALL, strict=False).cast(INT) * 60, "limit").cast(INT),
        suspended=pl.col("suspended").cast(INT),
        charged=pl.coalesce(pl.col("CPUTimeRAW").cast(REAL, strict=False), "charged"),
        nodes=pl.coalesce("tres_nodes", "nodes"),
        gpus=pl.max_horizontal("gpus", "gres").abs(),  # a sum of no typed counts is -0.0
        gpu_type=pl.coalesce("gpu_type", "gres_type"),
        energy_joules=pl.coalesce("raw", "energy", "rounded"),
    )
    implied = pl.when(pl.col("charged") == 0).then(0).otherwise(pl.col("charged") / pl.col("elapsed"))
    asked = pl.col("ReqCPUS").cast(SMALL, strict=False)
    rows = rows.with_columns(cores=pl.coalesce("tres_cores", "cores", implied.round().cast(SMALL, strict=False), asked))
    unstated = pl.when(pl.col("memory").is_null()).then("ReqMem")
    rows = per_distinct(rows.with_columns(ReqMem=unstated), "ReqMem", asked_bytes=size)
    asked_memory = values.requested_memory(*map(pl.col, ("ReqMem", "asked_bytes", "cores", "nodes")))
    rows, memory = rows.with_columns(memory=pl.coalesce("memory", asked_memory)), pl.col("memory")
    return rows.with_columns(memory_bytes=pl.when(memory > 0).then(memory).cast(INT, strict=False))


def with_hosts(rows: pl.DataFrame) -> pl.DataFrame:
    """`hosts` is null where there are none, or the list cannot be read."""
    texts, codes = coded(rows["NodeList"])
    # Most are one name.
    lists = texts.str.contains("^[A-Za-z0-9_.-]+$").not_().arg_true()
    spelled = texts.scatter(lists, pl.Series([_spelled_out(text) for text in texts.gather(lists)], dtype=TEXT))
    return rows.with_columns(hosts=spelled.str.split(",").gather(codes))


def _spelled_out(hosts: str) -> str | None:
    with suppress(ValueError):
        return ",".join(values.hosts_in(hosts)) or None
    return None
