"""What the benchmarks of PBS and Slurm share: their jobs, and a load that is timed beside a peer's."""

import argparse
import csv
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.columns import numbered
from benchmarks.generate import FIRST_END, HOSTS, PROGRAMS, random_jobs
from benchmarks.timing import HEADER, SERFBOARD, Timing, median_run, timed
from serfboard.periods import DAY

CORES_PER_HOST = 32
JOBS_PER_DAY = 15_000


def arguments_of(description: str | None, quick_days: int, full_days: int) -> tuple[int, int]:
    """The days of jobs, and the rounds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--full", action="store_true", help=f"{full_days} days of jobs, and not {quick_days}")
    parser.add_argument("--rounds", type=int, default=1, help="the median is reported")
    arguments = parser.parse_args()
    return full_days if arguments.full else quick_days, arguments.rounds


def peer_command(name: str) -> Path:
    if not (path := Path(sys.executable).with_name(name)).exists():
        sys.exit(f"This benchmark needs {name}: pip install --editable '.[bench]'")
    return path


def varied_jobs(days: int, seed: int = 1) -> pl.DataFrame:
    """One row per job or array task, in the order in which they end."""
    rng, each_day, submitted = np.random.default_rng(seed), [], 0
    for first in range(FIRST_END, FIRST_END + days * DAY, DAY):
        each_day.append(random_jobs(rng, JOBS_PER_DAY, submitted, first, first + DAY))
        submitted += each_day[-1]["job"].n_unique()
    jobs = pl.concat(each_day).sort("end", maintain_order=True)
    slots, wallclock, limit = pl.col("slots"), pl.col("wallclock"), pl.col("limit")
    nodes = (slots + CORES_PER_HOST - 1) // CORES_PER_HOST
    queue = pl.when("gpu").then(pl.lit("gpu")).when(limit <= 4 * 3600).then(pl.lit("short")).otherwise(pl.lit("long"))
    return jobs.with_columns(
        user=numbered("user", pl.col("user"), 3),
        group=numbered("group", pl.col("user") % 60, 2),
        project=numbered("project", pl.col("project"), 3),
        name=pl.format("{}_{}", pl.col("program").replace_strict(dict(enumerate(PROGRAMS))), "variant"),
        queue=queue,
        start=pl.col("end") - wallclock,
        nodes=nodes,
        host=pl.col("host") % (HOSTS - nodes),
        cpu=(wallclock * slots * pl.Series(rng.uniform(0.5, 1, jobs.height))).cast(pl.Int64),
        used_kib=(pl.col("memory_gib") * slots * 2**20 * pl.Series(rng.random(jobs.height))).cast(pl.Int64),
    )


def true_core_seconds(jobs: pl.DataFrame) -> dict[str, int]:
    return dict(jobs.group_by("user").agg((pl.col("slots") * pl.col("wallclock")).sum()).iter_rows())


def race(source: Path, rounds: int, peer_title: str, peer: Callable[[], Timing]) -> tuple[Timing, dict[str, int]]:
    """Prints both timings. Gives the peer's, and each user's core-seconds in our store."""
    folder = source.with_name("store")
    print(f"{os.cpu_count()} cores\n\n{HEADER}", flush=True)
    theirs, ours = [], []
    for _ in range(rounds):
        shutil.rmtree(folder, ignore_errors=True)
        theirs.append(peer())
        ours.append(timed([SERFBOARD, "ingest", "--strict", "--timezone", "UTC", source, "--store", folder]))
    their, our = median_run(theirs), median_run(ours)
    print(their.row(peer_title), our.row("`serfboard ingest`"), sep="\n")
    print(f"\nLoading is {their.wall_seconds / our.wall_seconds:.2f} times as fast as {peer_title}.")
    usage = timed([SERFBOARD, "export", "usage", "--by", "user", "--store", folder])
    return their, {row["user"]: int(row["core_seconds"]) for row in csv.DictReader(usage.output.splitlines())}


def check(truth: dict[str, int], **answers: dict[str, int]) -> None:
    for name, answer in answers.items():
        if {user: value for user, value in answer.items() if value} != {u: v for u, v in truth.items() if v}:
            sys.exit(f"The core-seconds of {name} differ from those that were generated.")
    print("Answers are right.")
