"""Scores the forecast on the later half of public traces, beside two peers, and times it.

python -m benchmarks.forecast [--samples FOLDER]

The peers are the recent waits of like jobs, from `forecast_baseline.py` in the folder of tools beside the samples, and
a plan from time limits: conservative backfill on as many cores as were ever busy at once.

Jobs that have already waited are scored at evenly spaced moments of the later half: all that wait then, beside the same
recent waits, of those jobs that waited at least as long.

Each timing is the median of five fresh processes, which open a loaded store and only forecast.
The peak is that whole process's.
"""

import argparse
import runpy
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.generate import FIRST_END, write_accounting
from benchmarks.timing import timed
from serfboard.periods import FOREVER, Period
from serfboard.queries.engine import query
from serfboard.queries.forecast.history import history
from serfboard.queries.forecast.scores import WAITS, past_forecasts
from serfboard.queries.jobs.waiting import queued_jobs
from serfboard.queries.selection import Selection, data_span
from serfboard.store import Snapshot
from tests.support import ROOT, ingest, loaded_store, write

TRACES = {
    "KTH SP2": "swf/KTH-SP2-1996-2.1-cln.swf.gz",
    "HPC2N, an excerpt": "swf/HPC2N-2002-excerpt.swf.gz",
    "Torque, 20 days": "pbs/accounting/torque5-month",
    "Slurm, phillips": "slurm/public/xdmod-phillips.psv",
    "Slurm, pozidriv": "slurm/public/xdmod-pozidriv.psv",
}
_ENDS = "SELECT job_id, task_id, started, until, time_limit_seconds AS limit FROM derived.runs(-forever(), forever())"
WAITING, JOBS_A_DAY, MOMENTS = 10_000, 2_000, 200
QUESTIONS = {
    "waiting jobs, with their reasons": 'forecast(snapshot, Selection())["median_start"].count()',
    "past forecasts": 'sum(map(len, past_forecasts(snapshot, parse_selection(snapshot, period="16d"))))',
}
_ASKING = """
from serfboard.process import tune; tune()
import pathlib, sys, time
from serfboard.queries.forecast.forecast import forecast
from serfboard.queries.forecast.scores import past_forecasts
from serfboard.queries.selection import Selection, data_span, parse_selection
from serfboard.settings import load_settings
from serfboard.store import Store
data_span(snapshot := Store(load_settings(pathlib.Path(sys.argv[1]))).snapshot())
wall, cpu = time.perf_counter(), time.process_time()
print({}, time.perf_counter() - wall, time.process_time() - cpu)
"""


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


def recent_further_waits(jobs: pl.DataFrame, size_class: Callable[[int], int], asked: np.ndarray) -> list[np.ndarray]:
    """For pairs of a job and a moment: the baseline, over the jobs that had started after waiting at least as long."""
    submitted, started = jobs["submitted"].to_numpy(), jobs["started"].to_numpy()
    queue, size = jobs["queue"].fill_null("").rank("dense").to_numpy(), np.array([*map(size_class, jobs["cores"])])
    order, found = np.lexsort((submitted, started)), []
    starts, waits, queues, sizes = started[order], (started - submitted)[order], queue[order], size[order]
    for job, moment in asked:
        further = waits[: starts.searchsorted(moment)] - (moment - submitted[job])
        longer = np.flatnonzero(further >= 0)
        of_queue = longer[queues[longer] == queue[job]]
        like = next((some for some in (of_queue[sizes[of_queue] == size[job]], of_queue) if len(some) >= 10), longer)
        found.append(np.quantile(further[like[-100:]] if len(like) else [0], (0.1, 0.5, 0.9)))
    return found


def score_waiting(snapshot: Snapshot, peer: dict, since: int) -> str:
    """Only jobs that started in the end can be scored."""
    end, waiting = data_span(snapshot).end, queued_jobs(snapshot, Selection())
    past = history(snapshot, snapshot.clusters[0], Period(0, FOREVER), end, waiting)
    jobs = past.jobs.frame[past.starts]
    submitted, started = jobs["submitted"].to_numpy(), jobs["started"].to_numpy()
    moments = np.linspace(since, submitted.max(), MOMENTS).astype(int)
    when, which = np.nonzero((submitted < moments[:, None]) & (started >= moments[:, None]))
    ours, _ = past.remaining(past.starts[which], moments := moments[when])
    theirs = recent_further_waits(jobs, peer["size_class"], np.column_stack([which, moments]))
    spans, further = list(zip(moments, started[which], strict=True)), started[which] - moments
    ratio = peer["pinball"](spans, ours) / peer["pinball"](spans, theirs)
    covered = (((low <= further) & (further <= high)).mean() for low, _, high in map(np.transpose, (ours, theirs)))
    return f"| {len(which):,} | {ratio:.2f} | {' | '.join(f'{part:.0%}' for part in covered)} |"


def score(samples: Path, folder: Path) -> None:
    peer = runpy.run_path(str(samples.parent / "tools/forecast_baseline.py"))
    print("| Trace | Jobs | Loss ÷ the baseline's | Loss ÷ the plan's | Covered |\n|---|---|---|---|---|")
    later_rows = [
        "\n| Trace | Forecasts | Loss ÷ the baseline's | Covered | Covered by the baseline |",
        "|---" * 5 + "|",
    ]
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
        later_rows.append(f"| {title} {score_waiting(snapshot, peer, jobs[later[0]][0])}")
    print(*later_rows, sep="\n")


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
    for title, question in QUESTIONS.items():
        runs = [
            timed([sys.executable, "-c", _ASKING.format(question), folder / f"days-{days}/serfboard.toml"])
            for _ in range(5)
        ]
        count, wall, cpu = np.median([[*map(float, run.output.split())] for run in runs], axis=0)
        peak = max(run.peak_megabytes for run in runs)
        print(f"| {days * JOBS_A_DAY:,} | {count:,.0f} {title} | {wall:.2f} | {cpu:.2f} | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=Path, default=ROOT.parent / "shared/samples")
    with tempfile.TemporaryDirectory() as name:
        score(parser.parse_args().samples, Path(name))
        print("\n| Jobs of history | | wall s | CPU s | peak MB |\n|---|---|---|---|---|")
        for days in (50, 500):
            time_it(Path(name), days)


if __name__ == "__main__":
    main()
