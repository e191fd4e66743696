"""Times a start, how long a record takes from a followed log to the API and to the Overview, and then every view.

python -m benchmarks.freshness [--full] [--times 10] [--other PATH/TO/serfboard] [--folder KEEP_THE_STORES_HERE]
"""

import json
import statistics
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from benchmarks.generate_plans import END
from benchmarks.pages import time_views
from benchmarks.serving import HEADER, check_usage, copy_of, draw, fetch, serving, status
from benchmarks.site import sites
from tests.support import eventually, record, write

ROUNDS = 5
RAN_SECONDS = 4 * 3600


def in_the_api(url: str, user: str, stamp: str) -> bool:
    return bool(json.loads(fetch(f"{url}api/v1/usage.json?period=24h&by=user&where=user={user}")[1]))


def on_the_overview(url: str, user: str, stamp: str) -> bool:
    """As a browser does it, which draws the page again once the stamp has changed."""
    return status(url)["stamp"] != stamp and bool(draw(url, ""))


def time_records(url: str, log: Path, rounds: int) -> None:
    seconds = defaultdict(list)
    for number, shown in enumerate([on_the_overview, in_the_api] * rounds, 1):
        eventually(lambda: not status(url).get("behind"), 3600)
        time.sleep(1 + number / 7 % 0.5)
        user, stamp, end = f"newcomer{number}", status(url)["stamp"], END + 15 * number
        with log.open("a") as file:
            file.write(record(number, end - RAN_SECONDS, end, user=user, host=f"node{number:04}"))
        began = time.perf_counter()
        eventually(partial(shown, url, user, stamp), 3600)
        seconds[shown.__name__.replace("_", " ")].append(time.perf_counter() - began)
    for where, own in seconds.items():
        print(f"A followed record was {where} after {statistics.median(own):.1f} s; at worst {max(own):.1f} s.")


def main() -> None:
    with sites(__doc__) as site:
        for title, command in site.commands.items():
            folder, truth = site.built(site.times, command)
            with serving(folder, f"{title}, the first time,", command) as url:
                check_usage(url, truth)
            with copy_of(folder) as copy:
                log = write(copy / "accounting", record(0, END - 1, END, host="node0000"))
                with serving(copy, title, command, log) as url:
                    time_records(url, log, ROUNDS if title == "serfboard" else 1)
            with serving(folder, title, command) as url:
                print(HEADER)
                time_views(url, others=title != "serfboard")


if __name__ == "__main__":
    main()
