"""What is amiss in a scheduler's settings, and the command that mends it."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    """What is known of one cluster."""

    settings: Mapping[str, str]
    """The scheduler's own, where they were loaded."""
    formats: Set[str]
    passes: int
    entries: int
    reserving: int
    endless: int
    """These four count what its log of plans holds."""


@dataclass(frozen=True)
class Advice:
    fault: str
    cure: str
    """Backticks mark what is to be typed."""
    about_plans: bool = True


Advices = Iterator[Advice]

GENERAL_HINTS = {
    "records": "Load the scheduler's accounting log with `serfboard ingest PATH`.",
    "plans": "Load the scheduler's log of plans, or have serfboard take listings: set `collect` in a `[[source]]`.",
    "reservations": "Turn on backfill or job reservations in the scheduler.",
    "sizes": "Load the scheduler's list of hosts, or add `[[capacity]]` to `serfboard.toml`.",
    "states": "Have serfboard watch the hosts: set `collect` in a `[[source]]` of `serfboard.toml`.",
    "shares": "Load the scheduler's share tree, or set `shares` under `[fairshare]` in `serfboard.toml`.",
    "listings": "Have serfboard list the jobs: set `collect` in a `[[source]]` of `serfboard.toml`.",
}
"""How to get each input, where no scheduler says it better. Backticks mark what is to be typed."""
