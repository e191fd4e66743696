"""Measures the CPU that `serfboard ingest --follow` takes on a cluster of 20,000 running jobs with a cycle each 15 s.

Each cycle appends a whole plan to `schedule`, and the jobs that ended to `accounting`, in real time.

python -m benchmarks.follow [--full]
"""

import argparse
import csv
import os
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.generate_plans import plans_of, steady_jobs
from benchmarks.load_schedule import check_plan
from benchmarks.timing import SERFBOARD, timed
from tests.support import eventually, record, running

RUNNING, INTERVAL = 20_000, 15
QUICK_CYCLES, FULL_CYCLES = 4, 40


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def records(jobs: pl.DataFrame) -> bytes:
    lines = []
    for row in jobs.iter_rows(named=True):
        owner = row["job"] % 800 * (row["job"] % 7) // 6
        about = {name: row[name] for name in ("slots", "queue", "task", "submitted")}
        about |= {"host": f"node{row['host']:04}", "user": f"user{owner:03}", "project": f"project{owner // 7:03}"}
        lines.append(record(row["job"], row["start"], row["end"], **about))
    return "".join(lines).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="ten minutes rather than one")
    cycles = FULL_CYCLES if parser.parse_args().full else QUICK_CYCLES
    end = int(time.time()) + (cycles + 1) * INTERVAL
    jobs = steady_jobs(RUNNING, end, (cycles + 2) * INTERVAL)
    plans = plans_of(jobs, end, cycles + 2, INTERVAL)
    ended = [jobs.filter(pl.col("end").is_between(at - INTERVAL, at, closed="left")) for at in plans.times]
    news = list(zip(plans.cycles(), map(records, ended), strict=True))

    with tempfile.TemporaryDirectory() as name:
        cell, store = Path(name, "cell"), Path(name, "store")
        cell.mkdir()

        def append(cycle: int) -> None:
            for log, text in zip(("schedule", "accounting"), news[cycle], strict=True):
                with (cell / log).open("ab") as file:
                    file.write(text)

        append(0)
        append(1)
        with running("ingest", "--follow", cell, "--store", store) as follower:
            eventually((store / "serfboard.duckdb").exists, 120)
            time.sleep(1)
            began, before = time.monotonic(), cpu_seconds(follower.pid)
            for cycle in range(cycles):
                append(cycle + 2)
                time.sleep(max(0, began + (cycle + 1) * INTERVAL - time.monotonic()))
            used, elapsed = cpu_seconds(follower.pid) - before, time.monotonic() - began
        check_plan(store, plans, cycles + 2)
        (usage,) = csv.DictReader(timed([SERFBOARD, "export", "usage", "--store", store]).output.splitlines())

    if (
        float(usage["core_seconds"])
        != pl.concat(ended).select(((pl.col("end") - pl.col("start")) * pl.col("slots")).sum()).item()
    ):
        sys.exit("The core-seconds differ from those that were generated.")
    print(
        f"{cycles} cycles of {len(plans.jobs_in(cycles)):,} jobs, {len(news[-1][0]) / 1e6:.1f} MB. Answers are right."
    )
    print(f"Following takes {used / cycles:.2f} s of CPU a cycle: {used / elapsed:.1%} of one core.")


if __name__ == "__main__":
    main()
