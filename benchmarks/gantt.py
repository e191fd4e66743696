"""Times a replay step and a zoom of the Gantt chart in Chromium, from the release of the mouse to the painted frame.

No step or zoom is repeated, so none is answered from a cache.

python -m benchmarks.gantt [--full] [--other COMMAND]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from playwright.sync_api import Browser

from benchmarks.follow import records
from benchmarks.generate import HOSTS
from benchmarks.generate_plans import END, HOST_CORES, plans_of, steady_jobs
from benchmarks.serving import status
from benchmarks.stopwatch import TimedTab, chromium, tab_of
from benchmarks.timing import SERFBOARD
from serfboard.demo.cell import write_cell
from tests.support import eventually, running, served_at, write

JOBS, RUNNING, CYCLES, INTERVAL = 100_000, 3000, 60, 60
SECONDS = JOBS * 10_800 // RUNNING
_SETTINGS = 'store = "store"\ntimezone = "UTC"\nauth.mode = "none"\n'
_SIZES = f'[[capacity]]\nhosts = "node[0000-{HOSTS - 1}]"\ncores = {HOST_CORES}\n'


@contextmanager
def _opened(browser: Browser, command: str, folder: Path, logs: Path) -> Iterator[TimedTab]:
    """Each version loads the logs into a store of its own."""
    options = (
        "--config",
        write(folder / "serfboard.toml", _SETTINGS + (_SIZES if logs.parent.name == "large" else "")),
    )
    subprocess.run([command, "ingest", logs, *options], check=True, capture_output=True)
    with running("serve", *options, "--port", "0", "--no-browser", "--no-collect", program=command) as server:
        url = served_at(server)
        eventually(lambda: not status(url).get("behind"), 3600)
        with tab_of(browser, url) as tab:
            yield tab


def _report(title: str, times: list[list[float]]) -> None:
    whole, server = zip(*times, strict=True)
    print(
        f"| {title} | {statistics.median(whole):.0f} | {max(whole):.0f} | {statistics.median(server):.0f} |", flush=True
    )


def _moment(tab: TimedTab) -> int:
    return int(next(shape["x0"] for shape in tab.chart("gantt")["layout"]["shapes"] if shape.get("name") == "now"))


def _replay(tab: TimedTab, title: str, rounds: int) -> list[int]:
    """Returns the moments that were drawn."""
    tab.open("schedule")
    times, moments = [], []
    for _ in range(rounds):
        times.append(tab.timed(tab.page.locator('#steps [title="Previous plan"]').click))
        moments.append(_moment(tab))
    _report(title, times)
    return moments


def _zoom(tab: TimedTab, title: str, jobs: pl.DataFrame, rounds: int) -> None:
    """Each drag keeps a different part of the whole, from nine tenths down to a tenth."""
    times = []
    for number in range(rounds):
        tab.open(f"schedule?from={END - SECONDS}&to={END}")
        start = END - int(SECONDS * (0.95 - 0.8 * number / max(rounds - 1, 1)))
        middle = sum(tab.chart("gantt")["layout"]["yaxis"]["range"]) / 2
        tab.hover("gantt", start, middle)
        tab.page.mouse.down()
        tab.page.mouse.move(*tab.point("gantt", END - SECONDS // 20, middle), steps=3)
        times.append(tab.timed(tab.page.mouse.up))
        low, high = int(tab.parameters["from"]), int(tab.parameters["to"])
        there = jobs.filter(pl.col("start") < high, pl.col("end") > low).height
        drawn = int(tab.page.inner_text("#remarks").partition(" bars.")[0].split()[-1].replace(",", ""))
        # A job can be drawn in several pieces.
        if not there <= drawn < 2 * there:
            sys.exit(f"The chart has {drawn:,} bars for {there:,} jobs.")
    _report(f"{title}: zoom, {JOBS:,} jobs on {HOSTS:,} hosts", times)


def write_cluster(folder: Path) -> pl.DataFrame:
    """Writes the logs of JOBS jobs in its last SECONDS, and an hour of plans. Returns the jobs."""
    jobs, cell = steady_jobs(RUNNING, END, SECONDS), folder / "cell"
    cell.mkdir(parents=True)
    (cell / "accounting").write_bytes(records(jobs.filter(pl.col("end") <= END).sort("end")))
    plans_of(jobs, END, CYCLES, INTERVAL).write(cell / "schedule")
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="20 rounds rather than 5")
    parser.add_argument("--other", help="another version's command, to time beside ours")
    arguments = parser.parse_args()
    rounds = 20 if arguments.full else 5
    commands = {"serfboard": str(SERFBOARD)} | ({"The other": arguments.other} if arguments.other else {})
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        demo, large = Path(name, "demo"), Path(name, "large")
        (demo / "cell").mkdir(parents=True)
        truth, jobs = write_cell(demo / "cell", now=END), write_cluster(large)
        print("| | median ms | longest ms | server's median ms |\n|---|---|---|---|")
        for title, command in commands.items():
            with _opened(browser, command, demo / title, demo / "cell") as tab:
                moments = _replay(tab, f"{title}: replay step, the demo's cell", rounds)
            if moments != sorted(set(moments), reverse=True) or moments[0] >= truth.now:
                sys.exit("The replay did not step back.")
            with _opened(browser, command, large / title, large / "cell") as tab:
                moments = _replay(tab, f"{title}: replay step, {RUNNING:,} running jobs on {HOSTS:,} hosts", rounds)
                _zoom(tab, title, jobs, rounds)
            if moments != [END - INTERVAL * step for step in range(1, rounds + 1)]:
                sys.exit("The replay did not step through the generated cycles.")
    print("\nAnswers are right.")


if __name__ == "__main__":
    main()
