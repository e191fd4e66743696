"""Times loading a Grid Engine `schedule` file beside `gzip -1` packing it, and checks the plans that come back.

python -m benchmarks.load_schedule [--full]
"""

import argparse
import csv
import shutil
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from benchmarks.generate_plans import END, Plans, plans_of, steady_jobs
from benchmarks.timing import HEADER, SERFBOARD, median_run, timed

RUNNING, INTERVAL = 5000, 15
QUICK_CYCLES, FULL_CYCLES = 400, 1900


def check_plan(store: Path, plans: Plans, cycle: int) -> None:
    """Ends the benchmark unless the exported plan has the generated jobs, each with its state, start and cores."""
    exported = timed([SERFBOARD, "export", "plan", "--cycle", str(cycle), "--store", store]).output
    cores: dict[tuple[str, str, str, int], int] = {}
    for row in csv.DictReader(exported.splitlines()):
        job = (
            row["job_id"],
            row["task_id"] or "1",
            row["state"],
            int(datetime.fromisoformat(row["start"]).timestamp()),
        )
        cores[job] = cores.get(job, 0) + int(row["cores"])
    if sorted((*job, total) for job, total in cores.items()) != plans.jobs_in(cycle):
        sys.exit(f"The plan of cycle {cycle} differs from the one that was generated.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="2 GB rather than 0.4")
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    arguments = parser.parse_args()
    cycles = FULL_CYCLES if arguments.full else QUICK_CYCLES
    plans = plans_of(steady_jobs(RUNNING, END, cycles * INTERVAL), END, cycles, INTERVAL)
    with tempfile.TemporaryDirectory() as name:
        file, store = Path(name, "schedule"), Path(name, "store")
        plans.write(file)
        print(f"{cycles:,} cycles of about {RUNNING:,} jobs, {file.stat().st_size / 1e6:,.0f} MB\n\n{HEADER}")
        packs, loads = [], []
        for _ in range(arguments.rounds):
            shutil.rmtree(store, ignore_errors=True)
            packs.append(timed(["gzip", "-1", "--keep", "--force", file]))
            loads.append(timed([SERFBOARD, "ingest", "--strict", file, "--store", store]))
        peer, load = median_run(packs), median_run(loads)
        print(peer.row("`gzip -1`"), load.row("`serfboard ingest`"), sep="\n")
        packed = file.with_suffix(".gz").stat().st_size
        stored = sum(part.stat().st_size for part in store.rglob("*") if part.is_file())
        for cycle in (1, cycles // 3, cycles):
            check_plan(store, plans, cycle)
    print(f"\nAnswers are right. Loading is {peer.wall_seconds / load.wall_seconds:.2f} times as fast as gzip.")
    print(f"The store, replaced parts included, takes {stored / 1e6:.1f} MB: 1/{packed / stored:.0f} of gzip's size.")


if __name__ == "__main__":
    main()
