"""Builds the store of a large site: 2,000 hosts, three years of jobs or a multiple, and plans for the last days."""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.generate import FIRST_END, HOSTS, SPAN_SECONDS, USERS, write_accounting
from benchmarks.generate_plans import HOST_CORES, write_plans
from benchmarks.timing import HEADER, SERFBOARD, compile_sources, timed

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


@dataclass(frozen=True)
class Sites:
    folder: Path
    jobs: int
    """In three years."""
    plan_days: int
    times: int
    commands: dict[str, str]
    """Ours, and perhaps another version's to compare with."""
    flags: set[str]

    def built(self, times: int = 1, command: str = SERFBOARD) -> tuple[Path, dict[str, int]]:
        """Loads what is not yet there, with the real command. Gives the folder, and each user's true core-seconds."""
        folder, truth = self.folder / f"times-{times}{'' if command == SERFBOARD else '-other'}", Counter[str]()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "serfboard.toml").write_text(f'auth.mode = "none"\n{SETTINGS}')
        for number in (0, *range(1, times, _MOST_IN_A_FILE)):
            if not (sums := folder / f"truth-{number}.json").exists():
                length = min(_MOST_IN_A_FILE, times - number) if number else 1
                sums.write_text(json.dumps(self._load(command, folder, number, length)))
            truth.update(json.loads(sums.read_text()))
        return folder, truth

    def _load(self, command: str, folder: Path, number: int, length: int) -> dict[str, int]:
        """`length` times three years, which end `number` times three years before the latest do."""
        files, first_end = [folder / f"accounting-{number}"], FIRST_END - (number + length - 1) * SPAN_SECONDS
        totals = write_accounting(files[0], length * self.jobs, 1 + number, first_end, length * SPAN_SECONDS)
        if not number:
            files.append(folder / "schedule")
            write_plans(files[1], files[0], days=self.plan_days)
        timing = timed([command, "ingest", "--strict", *files, "--config", folder / "serfboard.toml"])
        title = f"Loading {length * self.jobs:,} jobs{'' if number else ' and the plans'}"
        print(HEADER, timing.row(title), sep="\n", flush=True)
        for file in files:
            file.unlink()
        return totals.core_seconds


@contextmanager
def sites(description: str | None, **flags: str) -> Iterator[Sites]:
    """Of the size, and in the place, that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--full", action="store_true", help="10 million jobs and 30 days of plans; else a tenth")
    parser.add_argument("--jobs", type=int, help="so many in three years, for a quick try")
    parser.add_argument("--folder", type=Path, help="keep the stores here, and use them again")
    parser.add_argument("--times", type=int, default=1, help="so many times three years of history")
    parser.add_argument("--other", help="another version's command, to time beside ours")
    for flag, meaning in flags.items():
        parser.add_argument(f"--{flag}", action="store_true", help=meaning)
    arguments = parser.parse_args()
    compile_sources()
    with tempfile.TemporaryDirectory() as name:
        jobs, plan_days = (10_000_000, 30) if arguments.full else (1_000_000, 3)
        jobs, plan_days = (arguments.jobs, 1) if arguments.jobs else (jobs, plan_days)
        commands = {"serfboard": SERFBOARD} | ({"The other": arguments.other} if arguments.other else {})
        yield Sites(
            arguments.folder or Path(name),
            jobs,
            plan_days,
            arguments.times,
            commands,
            {flag for flag in flags if vars(arguments)[flag]},
        )
