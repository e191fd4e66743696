"""How well promises were kept."""

import polars as pl

from serfboard.models.reservations import LEADS
from serfboard.queries.engine import query
from serfboard.queries.keys import check_keys, filtered, natural
from serfboard.queries.schedule.plans import chosen_cycles
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

KEYS = ("cluster", "lead", "queue", "size", "user", "project")
ON_TIME_SECONDS = 300
_SAMPLES = "FROM derived.promise_samples ORDER BY first, shortest DESC"


def accuracy(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Of the jobs that started in the period. Without the key `lead`, each job's first promise counts.

    An error is the start minus the promise, so it is negative where the job started early.
    """
    check_keys(selection.keys, KEYS)
    samples = _samples(snapshot, selection)
    if "lead" not in selection.keys:
        samples = samples.unique("reservation", keep="first")
    samples, error = filtered(samples, selection), pl.col("error")
    figures = {
        "jobs": pl.len(),
        "early": (error < -ON_TIME_SECONDS).mean(),
        "on_time": (error.abs() <= ON_TIME_SECONDS).mean(),
        "late": (error > ON_TIME_SECONDS).mean(),
        "p10_error_seconds": error.quantile(0.1, "linear"),
        "median_error_seconds": error.median(),
        "p90_error_seconds": error.quantile(0.9, "linear"),
    }
    if not selection.by:
        return samples.select(**figures)
    order = [pl.col(key).cast(pl.Enum(LEADS["lead"])) if key == "lead" else natural(key) for key in selection.by]
    return samples.group_by(selection.by).agg(**figures).sort(order, nulls_last=True)


def _samples(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    every = query(snapshot, _SAMPLES)
    chosen, period = chosen_cycles(snapshot, selection), selection.bounds
    return every.join(chosen.select("cluster", "cycle"), on="cluster", maintain_order="left").filter(
        pl.col("started_in") <= pl.col("cycle"), pl.col("started").is_between(period.start, period.end, closed="left")
    )
