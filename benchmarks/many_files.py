"""Times loading daily logs beside one file with the same lines, loading them again, and a follower's idle poll.

python -m benchmarks.many_files [--files 3650] [--jobs-per-file 500] [--scheduler pbs] [--other PATH/TO/serfboard]
"""

import argparse
import csv
import shutil
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks import beside, load_pbs
from benchmarks.generate import write_accounting
from benchmarks.timing import HEADER, SERFBOARD, compile_sources, timed
from serfboard.ingest.live.follow import POLL_SECONDS
from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading.targets import load
from serfboard.store import Store

_POLLS = 40


def write_whole(path: Path, scheduler: str, jobs: int) -> dict[str, int]:
    """Gives the true core-seconds of each user."""
    if scheduler == "gridengine":
        return write_accounting(path, jobs).core_seconds
    made = beside.varied_jobs(-(-jobs // beside.JOBS_PER_DAY)).head(jobs)
    load_pbs.write_logs(days := path.with_name("days"), made)
    with path.open("wb") as whole:
        for day in sorted(days.iterdir()):
            whole.write(day.read_bytes())
    shutil.rmtree(days)
    return beside.true_core_seconds(made)


def split(whole: Path, folder: Path, files: int) -> None:
    folder.mkdir()
    size = whole.stat().st_size
    with whole.open("rb") as text:
        for number, (_, end) in enumerate(pairwise(size * cut // files for cut in range(files + 1))):
            (folder / f"{number:05}").write_bytes(text.read(max(0, end - text.tell())) + text.readline())


def measure(title: str, command: str, folder: Path, truth: dict[str, int]) -> None:
    seconds = []
    for name, logs, store in [("one file", "whole", "one"), ("daily logs", "logs", "many"), ("again", "logs", "many")]:
        where = ["--store", folder / f"{title}-{store}", "--config", folder / "serfboard.toml"]
        timing = timed([command, "ingest", "--strict", folder / logs, *where])
        print(timing.row(f"{title}: {name}"), flush=True)
        seconds.append(timing.cpu_seconds)
        usage = csv.DictReader(timed([command, "export", "usage", "--by", "user", *where]).output.splitlines())
        found = {row["user"]: int(row["core_seconds"]) for row in usage}
        if any(found.get(user, 0) != truth.get(user, 0) for user in {*found, *truth}):
            sys.exit("The core-seconds differ from those that were generated.")
    print(f"| {title}: daily logs over one file | | {seconds[1] / seconds[0]:.2f} times | |")


def idle_share(store: Store, logs: Path) -> float:
    """Of one core."""
    watch = Watch()
    load(store, [logs], watch=watch)
    began = time.process_time()
    for _ in range(_POLLS):
        time.sleep(POLL_SECONDS)
        load(store, [logs], watch=watch)
    return (time.process_time() - began) / (_POLLS * POLL_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--full", action="store_true", help="1,400 jobs a file, 5 million in all; else 500")
    parser.add_argument("--files", type=int, default=3650)
    parser.add_argument("--jobs-per-file", type=int)
    parser.add_argument("--scheduler", choices=["gridengine", "pbs"], default="gridengine")
    parser.add_argument("--other", metavar="COMMAND", help="another serfboard, to be timed on the same files")
    arguments = parser.parse_args()
    jobs = arguments.files * (arguments.jobs_per_file or (1400 if arguments.full else 500))
    compile_sources()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "serfboard.toml").write_text('timezone = "UTC"\n')
        truth = write_whole(folder / "whole", arguments.scheduler, jobs)
        split(folder / "whole", folder / "logs", arguments.files)
        print(f"{jobs:,} jobs, {arguments.files:,} files, {(folder / 'whole').stat().st_size / 1e6:.0f} MB\n\n{HEADER}")
        measure("serfboard", SERFBOARD, folder, truth)
        if arguments.other:
            measure("other", arguments.other, folder, truth)
        share = idle_share(Store.at(folder / "serfboard-many"), folder / "logs")
    print(f"\nAnswers are right. An idle follower of the daily logs takes {share:.1%} of a core.")


if __name__ == "__main__":
    main()
