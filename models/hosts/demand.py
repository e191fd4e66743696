"""For each pool of hosts and each hour: how much work waited, and how much of it while the pool was full."""

import polars as pl

from serfboard.models.hosts.sweep import Sweep
from serfboard.models.model import Inputs, sql_file
from serfboard.periods import HOUR

FULL_BELOW = 0.1
"""With less than this part of a pool free, what is left is too scattered to count as room."""

_POOLS = """
    SELECT *, row_number() OVER () AS place
    FROM (SELECT DISTINCT cluster, queue, gpu_type FROM derived.pool_hosts) JOIN derived.spans USING (cluster)
"""
_HOURS = f"""
    SELECT place, greatest(hour, first) AS start, least(hour + {HOUR}, last + 1) AS "end"
    FROM pools, range($lo, $hi, {HOUR}) hours(hour) WHERE start < "end"
"""
_NAMED = """
    SELECT *, start // 86400 * 86400 AS unit FROM hours JOIN pools USING (place)
    WHERE size + gpu_size + waiting_seconds + starts > 0
"""


def build(inputs: Inputs) -> pl.DataFrame:
    pools = inputs.query(_POOLS)
    spells = inputs.query(sql_file("hosts/demand"), pools=pools)
    if spells.is_empty():
        return pl.DataFrame()
    spells = pl.concat([spells, inputs.query(_HOURS, pools=pools)], how="diagonal_relaxed").fill_null(0)
    sweep, at = Sweep(spells), pl.col
    levels = sweep.stretches().with_columns(**{name: sweep.total(spells[name]) for name in spells.columns[3:]})
    levels = levels.filter(at("place") == at("place").shift(-1)).with_columns(
        free=(at("size") - at("taken")).clip(0), free_gpus=(at("gpu_size") - at("gpus_taken")).clip(0)
    )

    def lacks(size: str, free: str, queued: str, jobs: str) -> pl.Expr:
        """Too little is free, or less than the waiting jobs ask for on average."""
        needed = pl.max_horizontal(at(size) * FULL_BELOW, at(queued) / at(jobs))
        return (at(size) > 0) & (at(jobs) > 0) & (at(free) < needed)

    cores, gpus = lacks("size", "free", "queued", "jobs"), lacks("gpu_size", "free_gpus", "queued_gpus", "gpu_jobs")
    rates = {name: at(name) for name in ("size", "free", "gpu_size", "free_gpus", "queued", "queued_gpus")} | {
        "queued_full": pl.when(cores).then("queued").when(gpus).then("queued_with_gpus").otherwise(0),
        "queued_gpus_full": pl.when(cores | gpus).then("queued_gpus").otherwise(0),
        "waiting_seconds": at("jobs") > 0,
        "full_seconds": cores | gpus,
        "starts": at("starts"),
        "wait": at("wait"),
    }
    sums = {name: (rate * (at("end") - at("start"))).sum() for name, rate in rates.items()}
    hours = levels.group_by("place", hour=at("start") // HOUR).agg(at("start").min(), at("end").max(), **sums)
    return inputs.query(_NAMED, hours=hours, pools=pools)
