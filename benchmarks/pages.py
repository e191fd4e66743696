"""Times every page and view of a large site through the real server, in Chromium, and under a crowd during a backfill.

Only the crowd, and Billing with its three months, ask for anything twice; no other time is that of a remembered answer.

python -m benchmarks.pages [--full] [--folder KEEP_THE_STORE_HERE] [--times 10 --months-only]
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.beside import check
from benchmarks.generate import FIRST_END, SPAN_SECONDS, write_accounting
from benchmarks.site import build_site
from benchmarks.timing import SERFBOARD, compile_sources, timed
from serfboard.queries.views import VIEWS
from tests.dashboard.browsing import Tab
from tests.support import eventually, record, running, served_at, write

PAGES = ("", "schedule", "reservations", "fairshare", "nodes", "jobs", "usage", "billing", "reports", "data")
MONTHS = ("2023-04", "2023-11", "2024-06", "2025-02", "2025-09", "2025-12")
PEOPLE, PAUSE_SECONDS = 20, 10
_END = FIRST_END + SPAN_SECONDS
_OWN_FILES = shutil.ignore_patterns("lock", "audit.jsonl")
_LISTS = ("runs", "timeline", "allocations")
"""These have a row for each run, and so are asked for a day."""


def periods(seed: int) -> list[str]:
    """Of each kind that the period menu offers, and two zooms of any length."""
    rng = random.Random(seed)
    starts = [rng.randrange(FIRST_END, _END - 86400) for _ in range(2)]
    zooms = [f"from={start}&to={rng.randrange(start + 3600, _END)}" for start in starts]
    named = ["24h", "90d", "365d", "all", "2024", f"2025-Q{rng.randint(1, 4)}", f"2024-0{rng.randint(1, 9)}-14"]
    return [*(f"period={name}" for name in named), *zooms]


def new_periods(seed: int) -> list[str]:
    """Of like kinds, and none of those."""
    return [*(f"period={name}" for name in ("36h", "400d", "2024-10")), *periods(200 + seed)[-2:]]


def draw(url: str, address: str) -> float:
    """Seconds until the server has answered the request that a browser makes for a page."""
    visit = {"url": f"/{address}", "width": 1440, "height": 900, "dark": False}
    body = {
        "output": "shell.page",
        "outputs": {"id": "shell", "property": "page"},
        "inputs": [{"id": "visit", "property": "data", "value": visit}],
        "changedPropIds": ["visit.data"],
    }
    request = Request(f"{url}_dash-update-component", json.dumps(body).encode(), {"Content-Type": "application/json"})
    seconds, answer = fetch(request)
    if b"cannot be shown" in answer:
        raise ValueError(f"{address} was refused")
    return seconds


def fetch(request: Request | str) -> tuple[float, bytes]:
    began = time.perf_counter()
    with urlopen(request, timeout=600) as response:
        answer = response.read()
    return time.perf_counter() - began, answer


def row(title: str, seconds: list[float]) -> None:
    median, slow = np.percentile(seconds, [50, 95]) * 1000
    print(f"| {title} | {len(seconds)} | {median:.0f} | {slow:.0f} |", flush=True)


def wait_until_ready(url: str) -> None:
    eventually(lambda: not json.loads(fetch(f"{url}_status")[1])["behind"], 3600)


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    began = time.perf_counter()
    with running("serve", "--config", folder / "serfboard.toml", "--port", "0", "--no-browser") as server:
        url = served_at(server)
        wait_until_ready(url)
        print(f"\nThe server was ready after {time.perf_counter() - began:.0f} s.\n")
        print("| | requests | median ms | 95th percentile ms |\n|---|---|---|---|", flush=True)
        yield url
        peak = next(line for line in Path(f"/proc/{server.pid}/status").read_text().splitlines() if "VmHWM" in line)
        print(f"\nIts memory peaked at {int(peak.split()[1]) * 1024 / 1e6:,.0f} MB.")


def month_of(page: str, month: str) -> str:
    return f"billing?month={max(month, '2025-10')}" if page == "billing" else f"{page}?period={month}"


def time_pages(url: str) -> None:
    every: list[float] = []
    for number, page in enumerate(PAGES):
        seconds = [draw(url, f"{page}?{period}") for period in periods(number)]
        row(f"`/{page}`, any period", seconds)
        every += seconds
    row("Every page, any period", every)


def time_views(url: str) -> None:
    times = {}
    for number, view in enumerate(VIEWS):
        days = [f"period=2025-12-{day}" for day in (11, 23)]
        asked = days if view in _LISTS else periods(100 + number)[1::2]
        by = "&by=user" if view in ("usage", "qacct") else ""
        times[view] = [fetch(f"{url}api/v1/{view}.csv?{period}{by}")[0] for period in asked]
    row("Every view, any period", [seconds for own in times.values() for seconds in own])
    for view in sorted(times, key=lambda view: -max(times[view]))[:4]:
        row(f"The view `{view}`", times[view])


def time_browser(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, seconds = Tab(browser.new_page(viewport={"width": 1440, "height": 900}), url), []
        tab.open("")
        for address in (f"{page}?{period}" for at, page in enumerate(PAGES) for period in new_periods(at)):
            began = time.perf_counter()
            tab.open(address)
            seconds.append(time.perf_counter() - began)
        tab.check()
    row("Every page, any period, drawn in Chromium", seconds)


@contextmanager
def copy_of(folder: Path) -> Iterator[Path]:
    """A site to write to. Parts never change, so the two can share their files."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        shutil.copytree(folder / "store", Path(name, "store"), copy_function=os.link, ignore=_OWN_FILES)
        shutil.copy(folder / "serfboard.toml", name)
        yield Path(name)


def time_commit(folder: Path) -> None:
    """The server holds two commits meanwhile, so this is when it needs most memory."""
    with copy_of(folder) as copy, serving(copy) as url:
        log = write(copy / "late", record(1, _END, _END + 1, host="node0000"))
        timed([SERFBOARD, "ingest", log, "--config", copy / "serfboard.toml"])
        began = time.perf_counter()
        wait_until_ready(url)
        row("A new record, until pages show it", [time.perf_counter() - began])


def time_crowd(folder: Path, jobs: int) -> None:
    """Each person opens a page, mostly as it first shows, and reads it for some seconds."""
    with copy_of(folder) as copy:
        write_accounting(copy / "older", jobs, seed=99, first_end=FIRST_END - 10 * SPAN_SECONDS)
        with serving(copy) as url:
            command = [SERFBOARD, "ingest", copy / "older", "--config", copy / "serfboard.toml"]
            backfill = subprocess.Popen(command, stderr=subprocess.DEVNULL)

            def browse(person: int) -> list[float]:
                rng, seconds = random.Random(person), []
                time.sleep(rng.uniform(0, PAUSE_SECONDS))
                while backfill.poll() is None or not seconds:
                    page = rng.choice(PAGES)
                    seconds.append(draw(url, page if rng.random() < 0.7 else f"{page}?{rng.choice(periods(person))}"))
                    time.sleep(rng.uniform(0.5, 1.5) * PAUSE_SECONDS)
                return seconds

            with ThreadPoolExecutor(PEOPLE) as crowd:
                row(f"{PEOPLE} people during a backfill", [s for own in crowd.map(browse, range(PEOPLE)) for s in own])
            if backfill.wait():
                sys.exit("The backfill failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="10 million jobs and 30 days of plans; else a tenth")
    parser.add_argument("--folder", type=Path, help="keep the store here, and use it again")
    parser.add_argument("--times", type=int, default=1, help="how many times three years of history")
    parser.add_argument("--months-only", action="store_true")
    arguments = parser.parse_args()
    jobs, days = (10_000_000, 30) if arguments.full else (1_000_000, 3)
    compile_sources()
    with tempfile.TemporaryDirectory() as name:
        folder = arguments.folder or Path(name)
        truth = build_site(folder, jobs, arguments.times, days)
        with serving(folder) as url:
            row("A month's pages", [draw(url, month_of(page, month)) for month in MONTHS for page in PAGES])
            if not arguments.months_only:
                time_pages(url)
                time_views(url)
                time_browser(url)
            usage = json.loads(fetch(f"{url}api/v1/usage.json?by=user&measures=core_seconds")[1])
        check(truth, serfboard={one["user"]: one["core_seconds"] for one in usage})
        time_commit(folder)
        if not arguments.months_only:
            time_crowd(folder, jobs)


if __name__ == "__main__":
    main()
