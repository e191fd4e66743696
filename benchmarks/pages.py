"""Times every page and view of a large site through the real server, in Chromium, and under a crowd during a backfill.

Only the crowd, and Billing with its three months, ask for anything twice; no other time is that of a remembered answer.

python -m benchmarks.pages [--full] [--folder KEEP_THE_STORES_HERE] [--other COMMAND] [--chromium]
"""

import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path
from urllib.error import HTTPError

from benchmarks.generate import FIRST_END, SPAN_SECONDS, write_accounting
from benchmarks.serving import HEADER, PAGES, check_usage, copy_of, draw, fetch, row, serving
from benchmarks.site import sites
from benchmarks.stopwatch import chromium, tab_of
from benchmarks.timing import SERFBOARD
from serfboard.queries.views import VIEWS

PEOPLE, PAUSE_SECONDS = 20, 10
_END = FIRST_END + SPAN_SECONDS
_LISTS = ("runs", "timeline", "allocations", "past_forecasts", "forecast_accuracy")
"""These have a row or a forecast for each run, and so are asked for a day."""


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


def time_pages(url: str) -> None:
    every: list[float] = []
    for number, page in enumerate(PAGES):
        seconds = [draw(url, f"{page}?{period}") for period in periods(number)]
        row(f"`/{page}`, any period", seconds)
        every += seconds
    row("Every page, any period", every)


def time_views(url: str, *, others: bool = False) -> None:
    times = {}
    for number, view in enumerate(VIEWS):
        days = [f"period=2025-12-{day}" for day in (11, 23)]
        asked = days if view in _LISTS else periods(100 + number)[1::2]
        by = "&by=user" if view in ("usage", "qacct") else ""
        with suppress(HTTPError) if others else nullcontext():  # an earlier version lacks some
            times[view] = [fetch(f"{url}api/v1/{view}.csv?{period}{by}")[0] for period in asked]
    row("Every view, any period", [seconds for own in times.values() for seconds in own])
    for view in sorted(times, key=lambda view: -max(times[view]))[:4]:
        row(f"The view `{view}`", times[view])


def time_browser(url: str) -> None:
    """Each is reached from another page, so that all of its cards are drawn."""
    times: dict[str, list[float]] = {page: [] for page in PAGES}
    with chromium() as browser, tab_of(browser, url) as tab:
        tab.open("schedule")
        for turn in range(len(new_periods(0))):
            for number, page in enumerate(PAGES):
                times[page].append(tab.timed_link(f"{page}?{new_periods(number)[turn]}")[0] / 1000)
    for page, seconds in times.items():
        row(f"`/{page}` in Chromium", seconds)
    row("Every page, any period, drawn in Chromium", [one for seconds in times.values() for one in seconds])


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

            print(HEADER)
            with ThreadPoolExecutor(PEOPLE) as crowd:
                row(f"{PEOPLE} people during a backfill", [s for own in crowd.map(browse, range(PEOPLE)) for s in own])
            if backfill.wait():
                sys.exit("The backfill failed.")


def main() -> None:
    with sites(__doc__, chromium="only the pages in Chromium") as site:
        for title, command in site.commands.items():
            folder, truth = site.built(command=command)
            with serving(folder, title, command) as url:
                print(HEADER)
                time_browser(url)
                if "chromium" not in site.flags:
                    time_pages(url)
                    time_views(url, others=command != SERFBOARD)
                check_usage(url, truth)
        if "chromium" not in site.flags:
            time_crowd(site.built()[0], site.jobs)


if __name__ == "__main__":
    main()
