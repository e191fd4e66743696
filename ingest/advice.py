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
