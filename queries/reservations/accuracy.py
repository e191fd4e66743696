"""How well promises were kept, and from that, when a waiting job is likely to start."""

import polars as pl

from serfboard.models.reservations import LEADS
from serfboard.periods import FOREVER, Period
from serfboard.queries.engine import query
from serfboard.queries.keys import check_keys, filtered, natural
from serfboard.queries.schedule.plans import chosen_cycles
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

KEYS = ("cluster", "lead", "queue", "size", "user", "project")
ON_TIME_SECONDS = 300
FEWEST_SAMPLES = 10
_SAMPLES = "FROM derived.promise_samples ORDER BY first, shortest DESC"


def accuracy(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Of the jobs that started in the period. Without the key `lead`, each job's first promise counts.

    An error is the start minus the promise, so it is negative where the job started early.
    """
    check_keys(selection.keys, KEYS)
    samples = _samples(snapshot, selection, selection.period)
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


def likely_starts(snapshot: Snapshot, selection: Selection, current: pl.DataFrame, moment: int) -> pl.DataFrame:
    """For each `reservation` in `current`, a range that should hold four starts in five, by those most like it."""
    samples, error = _samples(snapshot, selection, None), pl.col("error")
    # A further error falls into each of the n + 1 gaps among n earlier ones alike. Each side leaves out a tenth.
    rank = ((pl.len() + 1) // 10).clip(1) - 1
    ahead = pl.col("last_promise") - moment
    waiting = current.join(LEADS, how="cross").filter(ahead >= pl.col("shortest"), ahead < pl.col("longest"))
    found = [
        waiting.join(
            samples.group_by("cluster", "lead", *alike)
            .agg(low=error.sort().get(rank), high=error.sort(descending=True).get(rank), likely_samples=pl.len())
            .filter(pl.col("likely_samples") >= FEWEST_SAMPLES),
            on=["cluster", "lead", *alike],
        )
        for alike in (("queue", "size"), ("queue",), ())
    ]
    return (
        pl.concat(found)
        .unique("reservation", keep="first")
        .select(
            "reservation",
            likely_from=(pl.col("last_promise") + pl.col("low").cast(pl.Int64)).clip(lower_bound=moment),
            likely_until=(pl.col("last_promise") + pl.col("high").cast(pl.Int64)).clip(lower_bound=moment),
            likely_samples="likely_samples",
        )
    )


def _samples(snapshot: Snapshot, selection: Selection, period: Period | None) -> pl.DataFrame:
    every = snapshot.cached("promise samples", lambda: query(snapshot, _SAMPLES))
    chosen, period = chosen_cycles(snapshot, selection), period or Period(0, FOREVER)
    return every.join(chosen.select("cluster", "cycle"), on="cluster", maintain_order="left").filter(
        pl.col("started_in") <= pl.col("cycle"), pl.col("started").is_between(period.start, period.end, closed="left")
    )
