"""What the forecast said of each job when it was submitted, and how well that held."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from serfboard.periods import Period
from serfboard.queries.engine import query
from serfboard.queries.forecast.history import POOL, History, first_task, history
from serfboard.queries.jobs.waiting import queued_jobs
from serfboard.queries.keys import check_keys, filtered, natural
from serfboard.queries.limits import counted_time
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.visibility import is_own
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS

KEYS = ("cluster", "queue", "size", "user", "project")
PERCENTILES = {"low": 0.1, "median": 0.5, "high": 0.9}
WAITS = [f"{name}_wait_seconds" for name in PERCENTILES]
RECENT_JOBS = 1000
_LIKE_JOBS, _FEWEST_LIKE_JOBS = 100, 10
_COLUMNS = (
    dict.fromkeys(("job_id", "task_id"), pl.String)
    | dict.fromkeys(("submitted", "started", *WAITS, "wait_seconds"), pl.Int64)
    | dict.fromkeys(("user", "project", "queue"), pl.String)
    | {"cores": pl.Int64, "cluster": pl.String}
)
_CUTS = f"""
    SELECT min(unit) AS unit FROM (
        SELECT unit, sum(starts) OVER (ORDER BY unit) // {3 * POOL} AS batch FROM derived.usage_hours
        WHERE cluster = $cluster AND unit > $lo AND unit < $hi
    )
    WHERE batch > 0 GROUP BY batch ORDER BY unit
"""


def past_forecasts(snapshot: Snapshot, selection: Selection) -> Iterator[pl.DataFrame]:
    """A forecast tells of the other jobs of its owner, so a viewer who may not see all jobs gets only their own."""
    yield filtered(pl.DataFrame(schema=_COLUMNS), selection)
    for _, _, frame in _batches(snapshot, selection):
        yield filtered(frame.filter(is_own(snapshot)).select(*_COLUMNS).cast(pl.Schema(_COLUMNS)), selection)


def forecast_accuracy(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """A loss is the mean pinball loss of the three percentiles on log(1 + minutes). The baseline is the recent waits of
    like jobs. A promise is the scheduler's first, taken for all three."""
    check_keys(selection.keys, KEYS)
    scores = [pl.DataFrame(schema=dict.fromkeys(KEYS, pl.String) | dict.fromkeys(_scores(), pl.Float64))]
    for past, jobs, frame in _batches(snapshot, selection):
        named = pl.when(is_own(snapshot)).then(pl.col("user", "project")).otherwise(pl.lit(OTHERS))
        frame = frame.hstack(_baseline(past, jobs)).with_columns(promised=_first_promises(past, frame))
        scored = frame.drop_nulls(WAITS).with_columns(named, size=_size()).select(*KEYS, **_scores())
        scores.append(filtered(scored, selection))
    loss, promised = pl.col("loss"), pl.col("promise_loss").is_not_null()
    figures = [
        pl.len().alias("jobs"),
        pl.col("covered", "loss", "baseline_loss").mean(),
        promised.sum().alias("promised_jobs"),
        pl.col("promise_loss").mean(),
        loss.filter(promised).mean().alias("loss_where_promised"),
    ]
    if not selection.by:
        return pl.concat(scores).select(figures)
    return pl.concat(scores).group_by(selection.by).agg(figures).sort(map(natural, selection.by), nulls_last=True)


def recent_coverage(past: History) -> tuple[float | None, int]:
    """How many of the latest starts fell within the range given at their submission: as a part, and of how many."""
    jobs = np.sort(past.starts[-RECENT_JOBS:])
    covered = _forecasts(past, jobs).drop_nulls(WAITS).select(_scores()["covered"]).to_series()
    return (float(covered.sum()) / covered.len() if covered.len() else None), covered.len()


def _batches(snapshot: Snapshot, selection: Selection) -> Iterator[tuple[History, np.ndarray, pl.DataFrame]]:
    for cluster in [selection.cluster] if selection.cluster else snapshot.clusters:
        if not (span := data_span(snapshot, cluster)):
            continue
        window, now = replace(selection, cluster=cluster).window(snapshot), Selection(cluster=cluster)
        waiting = queued_jobs(snapshot.unmasked, now)
        cuts = query(snapshot.unmasked, _CUTS, cluster=cluster, lo=window.start, hi=window.end)["unit"]
        for lo, hi in pairwise([window.start, *cuts, window.end]):
            with counted_time():
                past = history(snapshot, cluster, Period(lo, hi), span.end, waiting)
                jobs = np.sort(past.starts)
                jobs = jobs[(past.jobs.submitted[jobs] >= lo) & (past.jobs.submitted[jobs] < hi)]
                frame = _forecasts(past, jobs).with_columns(cluster=pl.lit(cluster))
            yield past, jobs, frame


def _forecasts(past: History, jobs: np.ndarray) -> pl.DataFrame:
    waits = as_columns(past.remaining(jobs, past.jobs.submitted[jobs])[0], WAITS)
    return past.jobs.frame[jobs].hstack(waits).with_columns(wait_seconds=pl.col("started") - pl.col("submitted"))


def as_columns(waits: np.ndarray, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, waits.T, strict=True))).fill_nan(None).cast(pl.Int64)


def _scores() -> dict[str, pl.Expr]:
    def loss(*forecasts: pl.Expr) -> pl.Expr:
        errors = [(pl.col("wait_seconds") / 60).log1p() - (seconds.clip(0) / 60).log1p() for seconds in forecasts]
        low, median, high = (
            error * (level - (error < 0).cast(float)) for error, level in zip(errors, PERCENTILES.values(), strict=True)
        )
        return (low + median + high) / 3

    return {
        "covered": pl.col("wait_seconds").is_between(WAITS[0], WAITS[2]).cast(pl.Float64),
        "loss": loss(*map(pl.col, WAITS)),
        "baseline_loss": loss(*map(pl.col, PERCENTILES)),
        "promise_loss": loss(*[pl.col("promised") - pl.col("submitted")] * 3),
    }


def _size() -> pl.Expr:
    """As the key of that name has it."""
    most = (2 ** pl.col("cores").log(2).round(9).ceil()).cast(pl.Int64)
    return pl.when(most <= 2).then(most.cast(pl.String)).otherwise(pl.format("{}-{}", most // 2 + 1, most))


def _baseline(past: History, jobs: np.ndarray) -> pl.DataFrame:
    """The percentiles of the last waits in the job's queue and class of size (1, 2-4, 5-16 and so on); where those are
    too few, in its queue, or in the cluster."""
    like = (pl.col("cores").log(4).round(9).ceil()).alias("like")
    frame = past.jobs.frame.select("submitted", "started", like, queue=past.jobs.queue, everyone=0)
    asked, wait = frame[jobs].drop("started"), pl.col("started") - pl.col("submitted")
    found = pl.DataFrame(schema=dict.fromkeys(PERCENTILES, pl.Float64)).clear(len(jobs))
    for by, fewest in ((["queue", "like"], _FEWEST_LIKE_JOBS), (["queue"], _FEWEST_LIKE_JOBS), (["everyone"], 1)):
        recent = {
            name: wait.rolling_quantile(level, "linear", _LIKE_JOBS, min_samples=fewest).over(by)
            for name, level in PERCENTILES.items()
        }
        known = frame[past.starts].select(*by, submitted=pl.col("started") + 1, **recent)
        more = asked.join_asof(known, on="submitted", by=by, check_sortedness=False)
        found = found.with_columns(pl.col(name).fill_null(more[name]) for name in PERCENTILES)
    return found


def _first_promises(past: History, frame: pl.DataFrame) -> pl.Series:
    asked = frame.select("job_id", "started", task=first_task(), moment=pl.col("submitted") - 5)
    promises = past.promises.with_columns(given="moment")
    found = asked.join_asof(promises, on="moment", by=["job_id", "task"], strategy="forward", check_sortedness=False)
    return found.select(pl.when(pl.col("given") < pl.col("started")).then("promised")).to_series()
