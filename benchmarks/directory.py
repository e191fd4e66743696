"""Times usage by a key of the directory beside usage by project, and sees that an edit rebuilds nothing.

python -m benchmarks.directory [--full] [--folder KEEP_THE_STORES_HERE]
"""

import random
import time
from datetime import date, timedelta
from pathlib import Path
from statistics import median

from benchmarks.generate import USERS
from benchmarks.site import sites
from benchmarks.timing import SERFBOARD, timed
from serfboard.models.writer import committing
from serfboard.queries.selection import parse_selection
from serfboard.queries.usage.usage import usage
from serfboard.settings import load_settings
from serfboard.store import Store

ROUNDS = 7
KEYS = ("project", "faculty")


def write_directory(path: Path, seed: int) -> None:
    """One person in four moves, each on a day of their own, so that most weeks hold a change."""
    draw, rows = random.Random(seed), ["user,name,faculty,from"]
    for number in range(USERS):
        rows.append(f"user{number:03},Person {number},faculty{draw.randrange(12)},")
        if number % 4 == 0:
            rows.append(
                f"user{number:03},,faculty{draw.randrange(12)},{date(2023, 1, 2) + timedelta(draw.randrange(1090))}"
            )
    path.write_text("\n".join(rows))


def seconds_by(store: Store, key: str, period: str) -> tuple[float, float]:
    """On a snapshot that has answered nothing yet, as after each commit; and the sum."""
    snapshot, began = Store(store.settings).snapshot(), time.perf_counter()
    frame = usage(snapshot, parse_selection(snapshot, by=key, period=period))
    return time.perf_counter() - began, float(frame["core_seconds"].sum())


def main() -> None:
    with sites(__doc__) as site:
        folder, truth = site.built()
        config, people = folder / "directory.toml", folder / "people.csv"
        config.write_text(f'directory.file = "people.csv"\n{(folder / "serfboard.toml").read_text()}')
        write_directory(people, 1)
        store = Store(load_settings(config))
        print(f"| {site.jobs:,} jobs | by project, s | by faculty, s | ratio |\n|---|---|---|---|")

        def row(title: str, rounds: list[list[float]]) -> None:
            project, faculty = map(median, zip(*rounds, strict=True))
            print(f"| {title} | {project:.3f} | {faculty:.3f} | {faculty / project:.2f} |", flush=True)

        for period in ("all", "2025", "2025-03"):
            row(f"the query, {period}", [[seconds_by(store, key, period)[0] for key in KEYS] for _ in range(ROUNDS)])
        command = [SERFBOARD, "export", "usage", "--store", store.folder, "--config", config, "--by"]
        row("the command, all", [[timed([*command, key]).wall_seconds for key in KEYS] for _ in range(ROUNDS)])

        version = store.manifest().version
        write_directory(people, 2)
        with committing(store):
            pass
        seconds, total = seconds_by(store, "faculty", "all")
        assert (store.manifest().version, total) == (version, sum(truth.values()))
        print(f"\nAfter an edit a writer commits nothing, and the first answer takes {seconds:.3f} s.")


if __name__ == "__main__":
    main()
