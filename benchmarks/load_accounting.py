"""Times loading a Grid Engine accounting file, and exporting its usage, beside one `qacct -o` pass; checks the answers.

python -m benchmarks.load_accounting [--full | --jobs N] [--rounds 3] [--export] [--other PATH/TO/serfboard]

The time of `qacct` depends on where the busy users stand in the alphabet, so the jobs are timed under two namings.
"""

import argparse
import csv
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import qacct
from benchmarks.generate import write_accounting
from benchmarks.timing import HEADER, SERFBOARD, Timing, compile_sources, median_run, timed

_NAMINGS = {False: "Names in no order", True: "The busiest users' names first"}
_TITLES = {
    "peer": "`qacct -o`",
    "load": "`serfboard ingest`",
    "first": "`serfboard export usage --by user`",
    "usage": "the same again",
}


def column(timing: Timing, name: str) -> dict[str, int]:
    return {row["user"]: int(row[name]) for row in csv.DictReader(timing.output.splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="5 million jobs; else 2 million")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    parser.add_argument("--export", action="store_true", help="also time exporting every run")
    parser.add_argument("--other", help="another version's command, to time beside ours")
    arguments = parser.parse_args()
    jobs = arguments.jobs or (5_000_000 if arguments.full else 2_000_000)
    if not qacct.is_installed():
        sys.exit(f"This benchmark {qacct.MISSING}.")
    compile_sources()

    for busiest_first, naming in _NAMINGS.items():
        print(f"\n{naming}: ", end="")
        compare(jobs, arguments.rounds, busiest_first=busiest_first, export=arguments.export, other=arguments.other)


def compare(jobs: int, repeats: int, *, busiest_first: bool, export: bool, other: str | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file, store = folder / "accounting", ["--store", str(folder / "store")]
        truth = write_accounting(file, jobs, seed=1, busiest_first=busiest_first)
        os.sync()  # or the first load's own syncs would wait for this file
        print(f"{jobs:,} jobs, {file.stat().st_size / 1e6:.0f} MB, {os.cpu_count()} cores\n\n{HEADER}")
        rounds: dict[str, list[Timing]] = {name: [] for name in _TITLES}
        for _ in range(repeats):
            shutil.rmtree(folder / "store", ignore_errors=True)
            rounds["peer"].append(timed(["qacct", "-f", file, "-o"], qacct.environment(folder / "sge")))
            rounds["load"].append(timed([SERFBOARD, "ingest", "--strict", file, *store]))
            for name in ("first", "usage"):
                rounds[name].append(timed([SERFBOARD, "export", "usage", "--by", "user", *store]))
        peer, load, first, usage = medians = [median_run(timings) for timings in rounds.values()]
        print(*(timing.row(title) for timing, title in zip(medians, _TITLES.values(), strict=True)), sep="\n")
        if other and not busiest_first:
            exporting = ["export", "usage", "--by", "user"]
            for title, arguments in zip(
                list(_TITLES.values())[1:], (["ingest", file], exporting, exporting), strict=True
            ):
                print(timed([other, *arguments, "--store", folder / "other"]).row(f"The other: {title}"))
        sums = timed([SERFBOARD, "export", "qacct", "--by", "user", *store])
        for ending in ("csv", "parquet") if export else ():
            timing = timed([SERFBOARD, "export", "runs", "-o", folder / f"runs.{ending}", *store])
            print(timing.row(f"`serfboard export runs -o runs.{ending}`"))

    if any(column(timing, "core_seconds") != truth.core_seconds for timing in (first, usage)):
        sys.exit("The core-seconds differ from those that were generated.")
    if column(sums, "wallclock") != qacct.wallclock_by_owner(peer.output):
        sys.exit("The qacct view differs from qacct.")
    print(
        f"\nAnswers are right. Loading is {peer.wall_seconds / load.wall_seconds:.2f} times as fast as qacct. "
        f"The export is then {peer.wall_seconds / usage.wall_seconds:.0f} times as fast."
    )


if __name__ == "__main__":
    main()
