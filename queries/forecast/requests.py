"""How long a job would wait that has not been submitted yet."""

import re

import numpy as np
import polars as pl

from serfboard.errors import UsageError
from serfboard.periods import DAY, HOUR, parse_duration
from serfboard.queries.forecast.circumstances import longest_limits, room
from serfboard.queries.forecast.explanations import explained_jobs
from serfboard.queries.forecast.forecast import current_history
from serfboard.queries.forecast.history import WAITING
from serfboard.queries.forecast.scores import WAITS, as_columns, recent_coverage
from serfboard.queries.hosts.queues import hosts_by_queue
from serfboard.queries.jobs.waiting import waiting_moments
from serfboard.queries.keys import check_keys, filtered, natural
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.visibility import restriction
from serfboard.store import Snapshot

_REQUEST = ("cores", "time", "gpus", "user")
_SHORTER = (1, 2, 4, 8)
"""The time limit is tried divided by each."""
_WORTH_SECONDS = 300
_COLUMNS = (
    {"queue": pl.String}
    | dict.fromkeys((*WAITS, "shorter_limit_seconds", "shorter_median_wait_seconds", "fits_now_seconds"), pl.Int64)
    | {"samples": pl.Int64, "covered": pl.Float64, "covered_jobs": pl.Int64, "knows_queue": pl.Boolean}
    | {"as_of": pl.Int64, "cluster": pl.String}
)


def likely_waits(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """For each queue that could take a job of the `cores`, `time`, `gpus` and `user` that the conditions give, the
    soonest first. A shorter limit is named if it would halve the median. With one under `fits_now_seconds`, the plan
    has room for the job at once."""
    check_keys(selection.keys, (*_REQUEST, "queue", "cluster"))
    request, frames = _request(snapshot, selection), [pl.DataFrame(schema=_COLUMNS)]
    whole, now = snapshot.unmasked, Selection(cluster=selection.cluster, at=selection.at)
    for cluster, as_of in waiting_moments(whole, now).select("cluster", "as_of").rows():
        if span := data_span(snapshot, cluster):
            moment, only = as_of or selection.at or span.end, Selection(cluster=cluster, at=selection.at)
            found = _in_cluster(whole, only, request, moment, knows_queue=as_of is not None)
            frames.append(found.select(*_COLUMNS).cast(pl.Schema(_COLUMNS)))
    frame = pl.concat(frames).sort("median_wait_seconds", "cluster", natural("queue"), nulls_last=True)
    return filtered(frame, selection.without(*_REQUEST))


def _request(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    given = {key: values[-1].strip() for key in _REQUEST if (values := selection.values(key))}
    for key, least in (("cores", 1), ("gpus", 0)):
        if not ((text := given.setdefault(key, str(least))).isascii() and text.isdigit() and least <= int(text) < 1e9):
            raise UsageError(f'{key} is "{text}"; give a whole number from {least}')
    if viewer := restriction(snapshot):  # the answer would tell how many jobs another user has waiting
        given["user"] = viewer.user or ""
    limit = given.get("time") or "1h"
    if clock := re.fullmatch(r"(?:(\d{1,4})-)?(\d{1,6}):(\d\d):(\d\d)", limit):  # as schedulers spell it
        limit = f"{sum(int(part) * unit for part, unit in zip(clock.groups('0'), (DAY, HOUR, 60, 1), strict=True))}s"
    seconds = parse_duration(limit)
    row = {
        "cores": int(given["cores"]),
        "gpus": float(given["gpus"]),
        "seconds": seconds,
        "user": given.get("user", ""),
    }
    return pl.DataFrame([row])


def _in_cluster(
    snapshot: Snapshot, only: Selection, request: pl.DataFrame, moment: int, *, knows_queue: bool
) -> pl.DataFrame:
    cluster, waiting = str(only.cluster), explained_jobs(snapshot, only).select(*WAITING, "reason")
    past = current_history(snapshot, cluster, moment, waiting)
    covered, covered_jobs = recent_coverage(past)
    # With no tasks, these take no place in the queue.
    trials = (
        _able_queues(snapshot, only, past.jobs.frame, request)
        .join(pl.DataFrame({"divisor": _SHORTER}), how="cross")
        .with_columns(time_limit_seconds=pl.col("seconds") // pl.col("divisor"), submitted=moment + 1, tasks=0)
    )
    past = current_history(snapshot, cluster, moment, pl.concat([trials, waiting], how="diagonal_relaxed"))
    positions = past.jobs.frame["row"].arg_sort(nulls_last=True).head(trials.height).to_numpy()
    waits, samples = past.remaining(positions, np.full(trials.height, moment + 1), knows_queue=knows_queue)
    median, asked = pl.col("median_wait_seconds"), pl.col("median_wait_seconds").first()
    is_worth = (2 * median <= asked) & (asked - median >= _WORTH_SECONDS)
    found = (
        trials.hstack(as_columns(waits, WAITS))
        .with_columns(samples=samples)
        .sort("divisor")
        .group_by("queue")
        .agg(
            pl.col(*WAITS, "samples").first(),
            shorter_limit_seconds=pl.col("time_limit_seconds").filter(is_worth).first(),
            shorter_median_wait_seconds=median.filter(is_worth).first(),
        )
    )
    fitting = room(snapshot, only).filter(pl.col("cores") >= request["cores"].item()).unique("queue", keep="first")
    fitting = fitting.filter(pl.col("seconds") < request["seconds"].item()).select("queue", fits_now_seconds="seconds")
    return found.join(fitting, on="queue", how="left", nulls_equal=True).with_columns(
        covered=covered, covered_jobs=covered_jobs, knows_queue=knows_queue, as_of=moment, cluster=pl.lit(cluster)
    )


def _able_queues(snapshot: Snapshot, only: Selection, jobs: pl.DataFrame, request: pl.DataFrame) -> pl.DataFrame:
    """By their hosts and configuration. Where those are not known, by the most that a job was lately given there."""
    runs = jobs.filter(pl.col("row").is_null()).group_by("queue")
    seen = runs.agg(pl.col("cores", "gpus", "time_limit_seconds").max().name.prefix("seen_"))
    sizes = hosts_by_queue(snapshot, only).group_by("queue").agg(pl.col("cores", "gpus").sum().name.prefix("all_"))
    limits = longest_limits(snapshot).filter(cluster=only.cluster).drop("cluster")
    longest = pl.coalesce("longest_seconds", "seen_time_limit_seconds")
    return (
        seen.join(sizes, on="queue", how="full", coalesce=True, nulls_equal=True)
        .join(limits, on="queue", how="left")
        .join(request, how="cross")
        .filter(
            pl.col("cores") <= pl.max_horizontal("all_cores", "seen_cores"),
            pl.col("gpus") <= pl.max_horizontal("all_gpus", "seen_gpus", 0),
            (pl.col("seconds") <= longest).fill_null(True),
        )
        .select("queue", *request.columns)
    )
