"""Shows that the store survives being killed, and stays flat over many small commits.

python -m benchmarks.endurance kills --kills 200
python -m benchmarks.endurance commits --commits 20000
"""

import argparse
import csv
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from urllib.request import Request, urlopen

from benchmarks.timing import SERFBOARD
from serfboard.ingest.loading.file_load import File
from serfboard.ingest.loading.loader import Loader
from serfboard.ingest.loading.targets import load
from serfboard.ingest.options import Options
from serfboard.store import Store, transaction
from serfboard.store.keys import READ_TOKEN
from serfboard.store.upkeep import damage

START = 1_741_593_600


def accounting_line(job: int) -> str:
    """Job N uses N core-seconds, so the first N add up to N(N+1)/2, and a total shows a lost or doubled job."""
    start, end = START + 14 * job, START + 15 * job
    fields = ["all.q", "n01", "lab", "alder", "sim", job, "sge", 0, start - 5, start, end, 0, 0, job, *[0] * 17]
    return ":".join(map(str, [*fields, "NONE", "NONE", "NONE", 1, 0, 0, 0, 0, "NONE", 0, "NONE", 0, 0, 0])) + "\n"


def cycle_lines(job: int) -> str:
    """Cycle N starts job N, and the two before it still run."""
    entries = (
        f"{n}:1:{'STARTING' if n == job else 'RUNNING'}:{START + 15 * (n - 1)}:60:Q:all.q@n01:slots:1.000000\n"
        for n in range(max(1, job - 2), job + 1)
    )
    return "::::::::\n" + "".join(entries)


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def runs_in(usage_csv: str) -> int:
    """Fails unless the usage is that of so many first jobs. Both are empty until a record is loaded."""
    (row,) = csv.DictReader(usage_csv.splitlines())
    runs = int(row["runs"] or 0)
    if int(row["core_seconds"] or 0) != runs * (runs + 1) // 2:
        raise ValueError(f"a job is lost or doubled: {usage_csv}")
    return runs


class Trial:
    """Logs that grow, and readers that check every answer."""

    def __init__(self, folder: Path) -> None:
        self.logs, self.store = folder / "logs", Store.at(folder / "store").create()
        self.logs.mkdir()
        (folder / "serfboard.toml").touch()
        self.jobs, self.answers, self.faults, self.stop = 0, 0, [], threading.Event()

    def command(self, *arguments: str | Path) -> list[str | Path]:
        return [SERFBOARD, *arguments, "--store", self.store.folder, "--config", self.logs.with_name("serfboard.toml")]

    def write_logs(self) -> None:
        while not self.stop.wait(0.01):
            self.jobs += 1
            line = accounting_line(self.jobs)
            append(self.logs / "accounting", line[:40])
            append(self.logs / "schedule", cycle_lines(self.jobs))
            append(self.logs / "accounting", line[40:])

    def check(self, ask: Callable[[], str]) -> None:
        seen = 0
        while not self.stop.wait(0.5):
            if (runs := runs_in(ask())) < seen:
                self.faults.append(f"{runs} runs after {seen}")
            seen = runs
            self.answers += 1
        if not seen:
            self.faults.append("a reader saw no run")


def kills(folder: Path, count: int) -> None:
    trial, chance = Trial(folder), random.Random(1)
    threading.Thread(target=trial.write_logs, daemon=True).start()
    serve = trial.command("serve", "--port", "0", "--no-browser")
    writer = [sys.executable, "-m", "benchmarks.endurance", "writer", "--folder", str(folder)]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        url = next(found[1] for line in server.stderr if (found := re.search(r"Serving on ([^?\s]+)", line)))
        token = {"Authorization": f"Bearer {(trial.store.folder / READ_TOKEN).read_text().strip()}"}
        askers = (
            lambda: urlopen(Request(f"{url}api/v1/usage.csv", headers=token)).read().decode(),
            lambda: subprocess.check_output(trial.command("export", "usage"), text=True),
        )

        def kill_again_and_again(times: int) -> None:
            for number in range(times):
                with subprocess.Popen(writer, stdout=subprocess.PIPE) as process:
                    process.stdout.readline()  # it has finished importing
                    # Every other writer is left to finish a load, so that the kills spread over all of the next.
                    if number % 2 == 0:
                        seconds = float(process.stdout.readline() or 0)
                    time.sleep(chance.uniform(0, 1.2 * seconds))
                    if process.poll() is not None:
                        trial.faults.append("a writer failed by itself")
                    process.kill()

        with ThreadPoolExecutor(4) as pool:
            readers = [pool.submit(trial.check, ask) for ask in askers]
            killers, _ = wait([pool.submit(kill_again_and_again, count // 2) for _ in range(2)])
            trial.stop.set()
        server.terminate()
    for task in (*readers, *killers):
        task.result()

    commits = trial.store.manifest().version
    load(trial.store, [trial.logs])
    usage = subprocess.check_output(trial.command("export", "usage"), text=True)
    counts = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM cycles), sum(last - first + 1) FROM entries"
    found = subprocess.check_output(trial.command("sql", counts), text=True).split()[-1]
    manifest = trial.store.manifest()
    strays = len(os.listdir(trial.store.folder / "parts")) - len(manifest.all_parts) - len(manifest.retired)  # noqa: PTH208
    print(f"{count} kills over {commits} commits; {trial.jobs} jobs and cycles; {trial.answers} answers checked")
    right = f"{trial.jobs},{trial.jobs},{3 * trial.jobs - 3}"
    if (faults := [*trial.faults, *damage(trial.store)]) or found != right or runs_in(usage) != trial.jobs or strays:
        sys.exit(f"FAILED: {faults}; runs, cycles, entries: {found} for {right}; {strays} strays; usage: {usage}")
    print("Nothing was lost or doubled, and no stray part is left.")


def writer(folder: Path) -> None:
    store = Store.at(folder / "store")
    print(flush=True)
    while True:
        began = time.monotonic()
        load(store, [folder / "logs"])
        print(time.monotonic() - began, flush=True)


def cpu_milliseconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return (time.process_time() - began) * 1000


def commits(folder: Path, count: int) -> None:
    """Replaced parts are kept for an hour, which at a commit each 15 s is 240 commits: the store's clock runs so."""
    store, log = Store.at(folder / "store").create(), folder / "accounting"
    transaction.clock = lambda: START + 15 * job
    print("| commits | commit ms | slowest | live parts | files | manifest kB | memory MB |")
    print("|---" * 7 + "|")
    times = []
    for job in range(1, count + 1):
        append(log, accounting_line(job))
        times.append(cpu_milliseconds(lambda: Loader(store).load([File(log, str(log), Options(), only_grew=True)])))
        if job % (count // 5) == 0:
            memory = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
            files, size = len(list(store.folder.rglob("*"))), (store.folder / "manifest.json").stat().st_size / 1e3
            timings = (statistics.median(times), max(times))
            figures = (*timings, len(store.manifest().parts), files, size, memory)
            print(f"| {job:,} | " + " | ".join(f"{figure:.0f}" for figure in figures) + " |", flush=True)
            times = []
    usage = subprocess.check_output(
        [SERFBOARD, "export", "usage", "--store", store.folder, "--config", os.devnull], text=True
    )
    if runs_in(usage) != count or store.snapshot().rows("runs") != count:
        sys.exit(f"FAILED: {usage}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=["kills", "commits", "writer"])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--commits", type=int, default=20_000)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.trial == "writer":
        writer(arguments.folder)
    with tempfile.TemporaryDirectory() as folder:
        trial = kills if arguments.trial == "kills" else commits
        trial(Path(folder), getattr(arguments, arguments.trial))


if __name__ == "__main__":
    main()
