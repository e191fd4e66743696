"""Times a month's pages on a large site and on one with ten times its history, by turns, and how a new record shows.

python -m benchmarks.history [--full] [--folder KEEP_THE_STORES_HERE]
"""

import time
from pathlib import Path

import numpy as np

from benchmarks.generate_plans import END
from benchmarks.serving import (
    HEADER,
    MONTHS,
    PAGES,
    check_usage,
    copy_of,
    draw,
    month_of,
    row,
    serving,
    wait_until_ready,
)
from benchmarks.site import sites
from benchmarks.timing import SERFBOARD, timed
from tests.support import record, write

TIMES = 10


def time_commit(folder: Path, title: str) -> None:
    """The server holds two commits meanwhile, so this is when it needs most memory."""
    with copy_of(folder) as copy, serving(copy, f"{title}, started again,") as url:
        log = write(copy / "late", record(1, END, END + 1, host="node0000"))
        timed([SERFBOARD, "ingest", log, "--config", copy / "serfboard.toml"])
        began = time.perf_counter()
        wait_until_ready(url)
        print(f"A record that came just then was on its pages after {time.perf_counter() - began:.0f} s.")


def main() -> None:
    with sites(__doc__) as site:
        (short, short_truth), (long, long_truth) = site.built(), site.built(TIMES)
        titles = [f"The site of {jobs:,} jobs" for jobs in (site.jobs, TIMES * site.jobs)]
        with serving(short, titles[0]) as one, serving(long, titles[1]) as other:
            addresses = [month_of(page, month) for month in MONTHS for page in PAGES]
            seconds = np.array([[draw(url, address) for url in (one, other)] for address in addresses]).T
            print(HEADER)
            for title, own in zip(titles, seconds, strict=True):
                row(title, list(own))
            print(f"\nIn all they take {seconds[1].sum() / seconds[0].sum():.2f} times as long.")
            check_usage(one, short_truth)
            check_usage(other, long_truth)
        for folder, title in zip((short, long), titles, strict=True):
            time_commit(folder, title)


if __name__ == "__main__":
    main()
