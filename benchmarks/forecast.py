"""Scores the forecast on the later half of public traces, beside two peers, and times it.

python -m benchmarks.forecast [--samples FOLDER]

The peers are the recent waits of like jobs, from `forecast_baseline.py` in the folder of tools beside the samples, and
a plan from time limits: conservative backfill on as many cores as were ever busy at once.
"""

import argparse
import resource
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.generate import FIRST_END, write_accounting
from serfboard.queries.engine import query
from serfboard.queries.forecast.forecast import forecast
from serfboard.queries.forecast.scores import WAITS, past_forecasts
from serfboard.queries.selection import Selection, data_span, parse_selection
from tests.support import ROOT, ingest, loaded_store, write

TRACES = {
    "KTH SP2": "swf/KTH-SP2-1996-2.1-cln.swf.gz",
    "HPC2N, an excerpt": "swf/HPC2N-2002-excerpt.swf.gz",
    "Torque, 20 days": "pbs/accounting/torque5-month",
    "Slurm, phillips": "slurm/public/xdmod-phillips.psv",
    "Slurm, pozidriv": "slurm/public/xdmod-pozidriv.psv",
}
_ENDS = "SELECT job_id, task_id, started, until, time_limit_seconds AS limit FROM derived.runs(-forever(), forever())"
WAITING, PAST, JOBS_A_DAY = 10_000, 30_000, 2_000


def planned_waits(jobs: pl.DataFrame, asked: list[int]) -> list[float]:
    """Each job is put at the first time at which it fits, after those that run and those that waited before it."""
    submitted, started, until, cores, limit = (
        jobs[name].to_numpy() for name in ("submitted", "started", "until", "cores", "limit")
    )
    order = np.lexsort((np.r_[cores, -cores], np.r_[started, until]))
    capacity, waits, last = np.r_[cores, -cores][order].cumsum().max(), [], None
    for job in asked:
        now = submitted[job]
        if now != last:
            running = np.flatnonzero((started < now) & (until >= now))
            ends = np.maximum(started[running] + limit[running], now + 1)
            times = np.r_[now, np.sort(ends)]
            free = capacity - cores[running].sum() + np.r_[0, cores[running][ends.argsort()].cumsum()]
            last, placed = now, 0
        for one in np.flatnonzero(started[placed : job + 1] >= now) + placed:
            blocked = np.r_[np.flatnonzero(free < cores[one]), len(times)]
            next_blocked = np.r_[times, np.inf][blocked[blocked.searchsorted(np.arange(len(times)))]]
            first = (next_blocked >= times + limit[one]).argmax()
            beyond = times.searchsorted(times[first] + limit[one])
            times, free = np.insert(times, beyond, times[first] + limit[one]), np.insert(free, beyond, free[beyond - 1])
            free[first:beyond] -= cores[one]
        waits.append(float(times[first] - now))
        placed = job + 1
    return waits


def score(samples: Path, folder: Path) -> None:
    peer = runpy.run_path(str(samples.parent / "tools/forecast_baseline.py"))
    print("| Trace | Jobs | Loss ÷ the baseline's | Loss ÷ the plan's | Covered |\n|---|---|---|---|---|")
    for number, (title, path) in enumerate(TRACES.items()):
        snapshot = loaded_store(folder / str(number), samples / path).snapshot()
        ends = query(snapshot, _ENDS).unique(["job_id", "task_id", "started"])
        frame = pl.concat(past_forecasts(snapshot, Selection()))
        frame = frame.join(ends, on=["job_id", "task_id", "started"], nulls_equal=True, maintain_order="left")
        frame = frame.with_columns(
            pl.col(WAITS).fill_null(0), limit=pl.coalesce("limit", pl.col("until") - pl.col("started")).clip(1)
        )
        jobs = frame.select("submitted", "started", "cores", "queue").rows()
        later, recent = peer["last_half"](jobs), peer["baseline"](jobs)
        forecasts = (
            frame[later][WAITS].rows(),
            [recent[job] for job in later],
            [[w] * 3 for w in planned_waits(frame, later)],
        )
        ours, *theirs = (peer["pinball"]([jobs[job] for job in later], one) for one in forecasts)
        covered = frame[later].select(pl.col("wait_seconds").is_between(WAITS[0], WAITS[2]).mean()).item()
        print(
            f"| {title} | {len(later):,} | {ours / theirs[0]:.2f} | {ours / theirs[1]:.2f} | {covered:.0%} |",
            flush=True,
        )


def time_it(folder: Path, days: int) -> None:
    write_accounting(file := folder / "accounting", days * JOBS_A_DAY, 1, FIRST_END, days * 86400)
    store = loaded_store(folder / f"days-{days}", file)
    now, rng = data_span(store.snapshot()).end, np.random.default_rng(1)
    asked = zip(
        rng.zipf(1.5, WAITING) % 800, 2 ** rng.integers(0, 8, WAITING), rng.lognormal(8, 2, WAITING), strict=True
    )
    lines = [
        f"{n}|user{user:03}|all.q|PENDING|Priority|{now - min(int(age), 10**6)}|4:00:00|{cores}\n"
        for n, (user, cores, age) in enumerate(asked, 10**8)
    ]
    listing = write(folder / "squeue", "JOBID|USER|PARTITION|STATE|REASON|SUBMIT_TIME|TIME_LIMIT|CPUS\n", *lines)
    ingest(store, listing, as_of=now)
    snapshot, began = store.snapshot(), time.perf_counter()
    waiting = forecast(snapshot, Selection())["median_start"].count()
    between = time.perf_counter()
    period = parse_selection(snapshot, period=f"{PAST // JOBS_A_DAY}d")
    past = sum(frame.height for frame in past_forecasts(snapshot, period))
    print(
        f"With {days * JOBS_A_DAY:,} jobs of history: {waiting:,} waiting jobs in {between - began:.2f} s, "
        f"{past:,} past forecasts in {time.perf_counter() - between:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=Path, default=ROOT.parent / "shared/samples")
    with tempfile.TemporaryDirectory() as name:
        score(parser.parse_args().samples, Path(name))
        for days in (50, 500):
            time_it(Path(name), days)
    print(f"At most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB, with the loading.")


if __name__ == "__main__":
    main()
