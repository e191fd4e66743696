"""Times loading a Grid Engine accounting file beside one `qacct -o` pass over it, and checks both answers.

make bench ARGS="--jobs 2000000 --rounds 3"
"""

import argparse
import compileall
import csv
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import qacct
from benchmarks.generate import write_accounting
from benchmarks.timing import HEADER, SERFBOARD, Timing, median_run, timed


def column(timing: Timing, name: str) -> dict[str, int]:
    return {row["user"]: int(row[name]) for row in csv.DictReader(timing.output.splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    parser.add_argument("--export", action="store_true", help="also time exporting every run")
    arguments = parser.parse_args()
    if not qacct.is_installed():
        sys.exit(f"This benchmark {qacct.MISSING}.")

    # pip compiles what it installs, but not an editable install.
    for layer in Path(__file__).parent.parent.glob("*/__init__.py"):
        compileall.compile_dir(layer.parent, quiet=1)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file, store = folder / "accounting", ["--store", str(folder / "store")]
        truth = write_accounting(file, arguments.jobs, seed=1)
        print(f"{arguments.jobs:,} jobs, {file.stat().st_size / 1e6:.0f} MB, {os.cpu_count()} cores\n\n{HEADER}")
        passes, loads = [], []
        for _ in range(arguments.rounds):
            shutil.rmtree(folder / "store", ignore_errors=True)
            passes.append(timed(["qacct", "-f", file, "-o"], qacct.environment(folder / "sge")))
            loads.append(timed([SERFBOARD, "ingest", "--strict", file, *store]))
        peer, load = median_run(passes), median_run(loads)
        usage = timed([SERFBOARD, "export", "usage", "--by", "user", *store])
        sums = timed([SERFBOARD, "export", "qacct", "--by", "user", *store])
        print(peer.row("`qacct -o`"), load.row("`serfboard ingest`"), sep="\n")
        print(usage.row("`serfboard export usage --by user`"))
        for ending in ("csv", "parquet") if arguments.export else ():
            export = timed([SERFBOARD, "export", "runs", "-o", folder / f"runs.{ending}", *store])
            print(export.row(f"`serfboard export runs -o runs.{ending}`"))

    if column(usage, "core_seconds") != truth.core_seconds:
        sys.exit("The core-seconds differ from those that were generated.")
    if column(sums, "wallclock") != qacct.wallclock_by_owner(peer.output):
        sys.exit("The qacct view differs from qacct.")
    print(f"\nAnswers are right. Loading is {peer.wall_seconds / load.wall_seconds:.2f} times as fast as qacct.")


if __name__ == "__main__":
    main()
