"""Serves a large site with the real command, and times its answers."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np

from benchmarks.beside import check
from benchmarks.timing import SERFBOARD
from tests.dashboard.callbacks import ROUTE, card_requests, opening_request
from tests.support import eventually, running, served_at

PAGES = ("", "schedule", "reservations", "fairshare", "nodes", "jobs", "usage", "billing", "reports", "data")
MONTHS = ("2023-04", "2023-11", "2024-06", "2025-02", "2025-09", "2025-12")
_OWN_FILES = shutil.ignore_patterns("lock", "audit.jsonl")
HEADER = "\n| | requests | median ms | 95th percentile ms |\n|---|---|---|---|"


def draw(url: str, address: str) -> float:
    """Seconds until the server has answered the requests that a browser makes for a page, six at a time."""

    def post(body: object) -> bytes:
        return fetch(Request(url + ROUTE, json.dumps(body).encode(), {"Content-Type": "application/json"}))[1]

    began = time.perf_counter()
    if _has_cards(url):
        with ThreadPoolExecutor(6) as browser:
            answer = post(opening_request(f"/{address}")) + b"".join(browser.map(post, card_requests(f"/{address}")))
    else:
        visit = {"url": f"/{address}", "width": 1440, "height": 900, "dark": False}
        asked = [{"id": "visit", "property": "data", "value": visit}]
        answer = post({"output": "shell.page", "outputs": {"id": "shell", "property": "page"}, "inputs": asked})
    if b"cannot be shown" in answer:
        raise ValueError(f"{address} was refused")
    return time.perf_counter() - began


@cache
def _has_cards(url: str) -> bool:
    """An earlier version drew a whole page in one callback."""
    return b"shell.page" not in fetch(f"{url}_dash-dependencies")[1]


def fetch(request: Request | str) -> tuple[float, bytes]:
    began = time.perf_counter()
    with urlopen(request, timeout=600) as response:
        answer = response.read()
    return time.perf_counter() - began, answer


def row(title: str, seconds: list[float]) -> None:
    median, slow = np.percentile(seconds, [50, 95]) * 1000
    print(f"| {title} | {len(seconds)} | {median:.0f} | {slow:.0f} |", flush=True)


def status(url: str) -> dict[str, str]:
    return json.loads(fetch(f"{url}_status")[1])


@contextmanager
def serving(folder: Path, title: str = "The server", command: str = SERFBOARD, *logs: Path) -> Iterator[str]:
    """It is ready once it has drawn the Overview, and is not `behind`, as earlier versions were while they prepared."""
    began, options = time.perf_counter(), ("--config", folder / "serfboard.toml", "--port", "0", "--no-browser")
    with running("serve", *logs, *options, program=command) as server:
        url = served_at(server)
        eventually(lambda: not status(url).get("behind"), 3600)
        draw(url, "")
        print(f"\n{title} was ready after {time.perf_counter() - began:.1f} s.", flush=True)
        yield url
        peak = next(line for line in Path(f"/proc/{server.pid}/status").read_text().splitlines() if "VmHWM" in line)
        print(f"\n{title} peaked at {int(peak.split()[1]) * 1024 / 1e6:,.0f} MB.")


def check_usage(url: str, truth: dict[str, int]) -> None:
    usage = json.loads(fetch(f"{url}api/v1/usage.json?by=user&measures=core_seconds")[1])
    check(truth, serfboard={one["user"]: one["core_seconds"] for one in usage})


def month_of(page: str, month: str) -> str:
    return f"billing?month={max(month, '2025-10')}" if page == "billing" else f"{page}?period={month}"


@contextmanager
def copy_of(folder: Path) -> Iterator[Path]:
    """A site to write to. Parts never change, so the two can share their files."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        shutil.copytree(folder / "store", Path(name, "store"), copy_function=os.link, ignore=_OWN_FILES)
        shutil.copy(folder / "serfboard.toml", name)
        yield Path(name)
