"""Notices a dump that is read in another zone than the records that the store already has of its jobs."""

import polars as pl

from serfboard.periods import DAY, HOUR
from serfboard.store.transaction import Transaction

_SAMPLE_RUNS = 500
_QUARTER_HOUR = HOUR // 4


def zone_warnings(transaction: Transaction, cluster: str, runs: pl.DataFrame) -> list[str]:
    same = ["job_id", "task_id", "user", "wall_seconds"]
    sample = runs.head(_SAMPLE_RUNS).filter(pl.col("wall_seconds") > 0, scheduler="slurm").select(*same, "key_time")
    if sample.is_empty():
        return []
    low, high = sample.select(low=pl.min("key_time") - DAY, high=pl.max("key_time") + DAY).row(0)
    near = [part for part in transaction.manifest.parts_of("runs") if part.low <= high and part.high >= low]
    stored = transaction.scan("runs", near).filter(cluster=cluster, scheduler="slurm")
    pairs = stored.join(sample.lazy(), on=same, nulls_equal=True)
    shifts = pairs.select(pl.col("key_time_right") - pl.col("key_time")).collect().to_series()
    shift = shifts.mode().max()
    if not isinstance(shift, int) or not 0 < abs(shift) < DAY or shift % _QUARTER_HOUR:
        return []
    return [
        f"its jobs are already loaded, with times {abs(shift) / HOUR:g} h {'earlier' if shift > 0 else 'later'}, so "
        "one dump was read in the wrong zone; `serfboard forget` that one, and load it with --timezone"
    ]
