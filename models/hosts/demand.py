"""For each pool of hosts and each hour: how much work waited, and how much of it while the pool was full.

That is judged by the averages of every five minutes, which costs a fraction of a sweep over each start and end.
"""

from typing import Any

import numpy as np
import polars as pl

from serfboard.models.model import Inputs, sql_file
from serfboard.periods import DAY, HOUR

FULL_BELOW = 0.1
"""With less than this part of a pool free, what is left is too scattered to count as room."""

_SLOT = 300
_POOLS = """
    SELECT *, row_number() OVER () AS place, $lo AS lo, $hi AS hi
    FROM (SELECT DISTINCT cluster, queue, gpu_type FROM derived.pool_hosts) JOIN derived.spans USING (cluster)
"""
_KEYS = ("cluster", "queue", "gpu_type")


def build(inputs: Inputs) -> pl.DataFrame:
    pools = inputs.query(_POOLS)
    classes = inputs.query(sql_file("hosts/demand_classes"), pools=pools)
    use = inputs.query(sql_file("hosts/demand_use"), classes=classes.drop("places")).fill_null(0)
    waits, hours = inputs.query(sql_file("hosts/demand_waits")).fill_null(0), [pl.DataFrame()]
    for pool in pools.iter_rows(named=True):
        own = classes.filter(pl.col("places").list.contains(pool["place"]))["class"]
        waited = waits.filter(**{key: pool[key] for key in _KEYS if pool[key] is not None}).drop(_KEYS)
        rows = _hours(pool, use.filter(pl.col("class").is_in(own.implode())).drop("class"), waited)
        hours.append(rows.with_columns(pl.lit(pool[key], pl.String).alias(key) for key in _KEYS))
    return pl.concat(hours, how="diagonal_relaxed")


def _hours(pool: dict[str, Any], *changes: pl.DataFrame) -> pl.DataFrame:
    starts = np.arange(pool["lo"], pool["hi"], HOUR)
    edges = (pool["lo"] + _SLOT * np.arange(len(starts) * HOUR // _SLOT + 1)).clip(pool["first"], pool["last"])
    seconds = np.diff(edges)
    at = {name: amounts for frame in changes for name, amounts in _per_slot(frame, len(seconds)).items()}
    at["free"], at["free_gpus"] = (at["size"] - at["taken"]).clip(0), (at["gpu_size"] - at["gpus_taken"]).clip(0)

    def lacks(size: str, free: str, queued: str, jobs: str) -> np.ndarray:
        """Too little is free, or less than the waiting jobs ask for on average."""
        is_short = (at[free] < at[size] * FULL_BELOW) | (at[free] * at[jobs] < at[queued] * seconds)
        return np.asarray((at[size] > 0) & (at[jobs] > 0) & is_short)

    no_cores, no_gpus = (
        lacks("size", "free", "queued", "jobs"),
        lacks("gpu_size", "free_gpus", "queued_gpus", "gpu_jobs"),
    )
    at["waiting_seconds"] = np.minimum(at["jobs"], seconds)
    at["full_seconds"] = np.where(no_cores | no_gpus, at["waiting_seconds"], 0)
    at["queued_full"] = np.select([no_cores, no_gpus], [at["queued"], at["queued_with_gpus"]])
    at["queued_gpus_full"] = np.where(no_cores | no_gpus, at["queued_gpus"], 0)
    hours = pl.DataFrame({name: amounts.reshape(len(starts), -1).sum(axis=1) for name, amounts in at.items()})
    return hours.with_columns(
        start=starts.clip(pool["first"]), end=(starts + HOUR).clip(max=pool["last"] + 1), unit=starts // DAY * DAY
    ).filter(pl.sum_horizontal("size", "gpu_size", "waiting_seconds", "starts") > 0)


def _per_slot(changes: pl.DataFrame, slots: int) -> dict[str, np.ndarray]:
    """An amount that holds for a time becomes that of each whole slot, such as core-seconds."""
    numbers = changes["slot"].to_numpy()
    sums = {column.name: np.bincount(numbers, column.to_numpy(), slots) for column in changes.drop("slot")}
    return {
        name: (amounts.cumsum() * _SLOT - sums[f"late_{name}"]).round(3) if f"late_{name}" in sums else amounts
        for name, amounts in sums.items()
        if not name.startswith("late_")
    }
