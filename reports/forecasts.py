"""Forecasts in words, alike on the terminal and on the pages. They are rounded, since they are no appointments."""

from collections.abc import Mapping
from typing import Any

from serfboard.periods import DAY, HOUR
from serfboard.queries.forecast.reasons import NOT_ELIGIBLE
from serfboard.words import duration, percent

Row = Mapping[str, Any]
TOO_LITTLE = "Too few jobs have started here to tell."
NO_QUEUE = "no queue is known to take such a job; ask for fewer cores or GPUs or a shorter time, or load more history"
UNKNOWN_QUEUE = "No listing tells how full the queue is now, so this follows from the size and time limit alone."


def rough(seconds: float) -> str:
    if seconds < 10 * 60:
        return f"{max(round(seconds / 60), 1)} min"
    if seconds < 87.5 * 60:
        return f"{5 * round(seconds / 300)} min"
    return f"{round(seconds / HOUR)} h" if seconds < 47.5 * HOUR else f"{round(seconds / DAY)} days"


def wait_range(low: float, high: float) -> str:
    if low < 30:
        return f"within {rough(high)}"
    return f"in about {rough(high)}" if rough(low) == rough(high) else f"in {rough(low)} to {rough(high)}"


def start_range(job: Row) -> str | None:
    """Of a row of the view `forecast`."""
    return job["low_start"] and wait_range(job["low_start"] - job["as_of"], job["high_start"] - job["as_of"])


def likely_start(job: Row) -> str:
    if job["reason"] in NOT_ELIGIBLE:
        return "There is no forecast while it cannot be scheduled."
    if job["low_start"] is None:
        return TOO_LITTLE
    return _likely(*(job[f"{name}_start"] - job["as_of"] for name in ("low", "median", "high")))


def likely_wait(queue: Row) -> str:
    """Of a row of the view `likely_waits`."""
    waits = [queue[f"{name}_wait_seconds"] for name in ("low", "median", "high")]
    return TOO_LITTLE if None in waits else _likely(*waits)


def promise(job: Row) -> str | None:
    if job["promised_start"] is None:
        return None
    ahead = duration(max(job["promised_start"] - job["as_of"], 0))
    return f"The scheduler plans it in {ahead}, if all jobs run to their limits."


def shorter_limit(queue: Row) -> str | None:
    if queue["fits_now_seconds"]:
        return f"With a limit under {duration(queue['fits_now_seconds'])}, the plan has room for it now."
    if queue["shorter_limit_seconds"]:
        sooner = rough(queue["shorter_median_wait_seconds"])
        return f"With a limit of {duration(queue['shorter_limit_seconds'])}, half start within {sooner}."
    return None if queue["median_wait_seconds"] is None else "A shorter limit is unlikely to help."


def held_how_often(row: Row) -> str | None:
    if row["covered"] is None or (row.get("low_start") is None and "reason" in row):
        return None
    return f"Here such ranges held for {percent(row['covered'])} of the last {row['covered_jobs']:,} jobs."


def _likely(low: float, median: float, high: float) -> str:
    return f"Likely {wait_range(low, high)}; half of such jobs start within {rough(median)}."
