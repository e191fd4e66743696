"""Times a replay step and a zoom of the Gantt chart in Chromium, from the release of the mouse to the painted frame.

No step or zoom is repeated, so none is answered from a cache.

python -m benchmarks.gantt [--full]
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from playwright.sync_api import Browser, sync_playwright

from benchmarks.follow import records
from benchmarks.generate import HOSTS
from benchmarks.generate_plans import END, HOST_CORES, plans_of, steady_jobs
from serfboard.demo.cell import write_cell
from tests.dashboard.browsing import Tab
from tests.support import loaded_store, running, served_at

JOBS, RUNNING, CYCLES, INTERVAL = 100_000, 3000, 60, 60
SECONDS = JOBS * 10_800 // RUNNING
_STOPWATCH = """() => {
    const chart = () => document.querySelector("#gantt .js-plotly-plot"), before = chart()._fullLayout.meta.click;
    const frame = () => new Promise(requestAnimationFrame);
    window.stopwatch = new Promise((done) => addEventListener("mouseup", async () => {
        const began = performance.now();
        const old = () => [before, undefined].includes(chart()?._fullLayout?.meta?.click);
        while (old() || chart()._promises?.length) await frame();
        await frame();
        const painted = performance.now(), calls = performance.getEntriesByType("resource");
        const call = calls.findLast((entry) => entry.name.includes("_dash-update-component"));
        done([painted - began, call.responseStart - call.requestStart]);
    }, { once: true, capture: true }));
    performance.clearResourceTimings();
}"""


@contextmanager
def _opened(browser: Browser, folder: Path) -> Iterator[Tab]:
    with running("serve", "--config", folder / "serfboard.toml", "--port", "0", "--no-browser") as server:
        tab = Tab(browser.new_page(viewport={"width": 1440, "height": 900}), served_at(server))
        yield tab
        tab.check()
        tab.page.close()


def _timed(tab: Tab, action: Callable[[], object]) -> list[float]:
    """Milliseconds in all, and of those the server's."""
    tab.page.evaluate(_STOPWATCH)
    action()
    times: list[float] = tab.page.evaluate("stopwatch")
    tab.settle()
    return times


def _report(title: str, times: list[list[float]]) -> None:
    whole, server = zip(*times, strict=True)
    print(
        f"| {title} | {statistics.median(whole):.0f} | {max(whole):.0f} | {statistics.median(server):.0f} |", flush=True
    )


def _moment(tab: Tab) -> int:
    return int(next(shape["x0"] for shape in tab.chart("gantt")["layout"]["shapes"] if shape.get("name") == "now"))


def _replay(tab: Tab, title: str, rounds: int) -> list[int]:
    """Returns the moments that were drawn."""
    tab.open("schedule")
    times, moments = [], []
    for _ in range(rounds):
        times.append(_timed(tab, tab.page.locator('#steps [title="Previous plan"]').click))
        moments.append(_moment(tab))
    _report(title, times)
    return moments


def _zoom(tab: Tab, jobs: pl.DataFrame, rounds: int) -> None:
    """Each drag keeps a different part of the whole, from nine tenths down to a tenth."""
    times = []
    for number in range(rounds):
        tab.open(f"schedule?from={END - SECONDS}&to={END}")
        start = END - int(SECONDS * (0.95 - 0.8 * number / max(rounds - 1, 1)))
        middle = sum(tab.chart("gantt")["layout"]["yaxis"]["range"]) / 2
        tab.hover("gantt", start, middle)
        tab.page.mouse.down()
        tab.page.mouse.move(*tab.point("gantt", END - SECONDS // 20, middle), steps=3)
        times.append(_timed(tab, tab.page.mouse.up))
        low, high = int(tab.parameters["from"]), int(tab.parameters["to"])
        there = jobs.filter(pl.col("start") < high, pl.col("end") > low).height
        drawn = int(tab.page.inner_text("#remarks").partition(" bars.")[0].split()[-1].replace(",", ""))
        # A job can be drawn in several pieces.
        if not there <= drawn < 2 * there:
            sys.exit(f"The chart has {drawn:,} bars for {there:,} jobs.")
    _report(f"Zoom, {JOBS:,} jobs on {HOSTS:,} hosts", times)


def write_cluster(folder: Path) -> pl.DataFrame:
    """Loads a store in the folder with JOBS jobs in its last SECONDS, and an hour of plans. Returns the jobs."""
    jobs, cell = steady_jobs(RUNNING, END, SECONDS), folder / "cell"
    cell.mkdir(parents=True)
    (cell / "accounting").write_bytes(records(jobs.filter(pl.col("end") <= END).sort("end")))
    plans_of(jobs, END, CYCLES, INTERVAL).write(cell / "schedule")
    loaded_store(folder, cell, settings=f'[[capacity]]\nhosts = "node[0000-{HOSTS - 1}]"\ncores = {HOST_CORES}\n')
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="20 rounds rather than 5")
    rounds = 20 if parser.parse_args().full else 5
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        demo, large = Path(name, "demo"), Path(name, "large")
        (demo / "cell").mkdir(parents=True)
        truth = write_cell(demo / "cell", now=END)
        loaded_store(demo, demo / "cell")
        jobs = write_cluster(large)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print("| | median ms | longest ms | server's median ms |\n|---|---|---|---|")
        with _opened(browser, demo) as tab:
            moments = _replay(tab, "Replay step, the demo's cell", rounds)
        if moments != sorted(set(moments), reverse=True) or moments[0] >= truth.now:
            sys.exit("The replay did not step back.")
        with _opened(browser, large) as tab:
            moments = _replay(tab, f"Replay step, {RUNNING:,} running jobs on {HOSTS:,} hosts", rounds)
            _zoom(tab, jobs, rounds)
        if moments != [END - INTERVAL * step for step in range(1, rounds + 1)]:
            sys.exit("The replay did not step through the generated cycles.")
    print("\nAnswers are right.")


if __name__ == "__main__":
    main()
