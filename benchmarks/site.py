"""Builds the store of a large site: 2,000 hosts, three years of jobs or a multiple, and 30 days of plans.

python -m benchmarks.site FOLDER [--jobs 10000000] [--times 10]
"""

import argparse
import json
from pathlib import Path

from benchmarks.generate import FIRST_END, HOSTS, SPAN_SECONDS, USERS, write_accounting
from benchmarks.generate_plans import HOST_CORES, write_plans
from benchmarks.timing import HEADER, SERFBOARD, timed

_MOST_IN_A_FILE = 5
"""Times three years."""

SETTINGS = f"""\
store = "store"
timezone = "Europe/Berlin"

[[capacity]]
hosts = "node[0000-{HOSTS - 1}]"
cores = {HOST_CORES}

[fairshare]
shares = {{ {", ".join(f"user{number:03} = 1" for number in range(USERS))} }}

[billing]
currency = "EUR"
payer = "project"
start = "2025-10"

[[billing.rate]]
resource = "core_hour"
price = "0.02"
from = 2023-01-01
"""


def build_site(folder: Path, jobs: int, times: int = 1, plan_days: int = 30) -> dict[str, int]:
    """Adds what the folder lacks, through the real command. Gives the true core-seconds of each user."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "serfboard.toml").write_text(SETTINGS)
    truth: dict[str, int] = {}
    for number in (0, *range(1, times, _MOST_IN_A_FILE)):
        length = min(_MOST_IN_A_FILE, times - number) if number else 1
        if not (sums := folder / f"truth-{number}.json").exists():
            files, first_end = [folder / f"accounting-{number}"], FIRST_END - (number + length - 1) * SPAN_SECONDS
            totals = write_accounting(files[0], length * jobs, 1 + number, first_end, length * SPAN_SECONDS)
            if not number:
                files.append(folder / "schedule")
                write_plans(files[1], files[0], days=plan_days)
            timing = timed([SERFBOARD, "ingest", "--strict", *files, "--config", folder / "serfboard.toml"])
            print(
                HEADER, timing.row(f"{length * jobs:,} jobs{'' if number else ' and the plans'}"), sep="\n", flush=True
            )
            sums.write_text(json.dumps(totals.core_seconds))
            for file in files:
                file.unlink()
        for user, seconds in json.loads(sums.read_text()).items():
            truth[user] = truth.get(user, 0) + seconds
    return truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=10_000_000, help="in three years")
    parser.add_argument("--times", type=int, default=1, help="how many times three years")
    arguments = parser.parse_args()
    build_site(arguments.folder, arguments.jobs, arguments.times)


if __name__ == "__main__":
    main()
