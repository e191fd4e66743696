"""Times how long a line written to a followed log takes to show on an open page, on the demo's cluster.

python -m benchmarks.latency
"""

import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from serfboard.demo.cell import write_cell
from tests.dashboard.browsing import Tab
from tests.support import eventually, running, served_at, write

ROUNDS = 10
_SHOWN = """job => [...document.querySelectorAll("#gantt .js-plotly-plot")].some((chart) =>
    (chart.data ?? []).some((trace) => (trace.customdata ?? []).some((query) => String(query).includes(job))))"""


def main() -> None:
    chance, delays = random.Random(1), []
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        cell = Path(name, "cell")
        cell.mkdir()
        write_cell(cell, now=int(time.time()))
        plan = (cell / "schedule").read_text().rpartition("::::::::\n")[2].replace(":STARTING:", ":RUNNING:")
        config = write(Path(name, "serfboard.toml"), 'store = "store"\nauth.mode = "none"')
        with running("serve", cell, "--config", config, "--port", "0", "--no-browser") as server:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = Tab(browser.new_page(viewport={"width": 1440, "height": 900}), served_at(server)).open("schedule")
            for job in range(9_000_000, 9_000_000 + ROUNDS):
                time.sleep(chance.uniform(2, 4))
                with (cell / "schedule").open("a") as log:
                    log.write(
                        f"::::::::\n{plan}{job}:1:STARTING:{int(time.time())}:7200:Q:all.q@node26:slots:1.000000\n"
                    )
                began = time.perf_counter()
                eventually(lambda: page.evaluate(_SHOWN, f"job={job}"))  # noqa: B023
                delays.append(time.perf_counter() - began)
    print(f"From the log to the Gantt chart, {ROUNDS} times: median {statistics.median(delays):.1f} s, ", end="")
    print(f"longest {max(delays):.1f} s")


if __name__ == "__main__":
    main()
