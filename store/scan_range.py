"""Which stored runs a query has to read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from serfboard.periods import DAY, FOREVER, Period
from serfboard.store.manifest import Manifest, Part

EARLY_STEP = 60
"""Seconds by which a record of a run in progress can start before the run's submission."""


@dataclass(frozen=True)
class ScanRange:
    """Parts of `runs`, and in them the rows submitted up to `submitted_until` that end from `ended_from` on."""

    parts: Sequence[Part]
    ended_from: int = -FOREVER
    submitted_until: int = FOREVER

    @classmethod
    def during(cls, manifest: Manifest, period: Period, table: str = "runs") -> "ScanRange":
        """At least every run that was submitted, waited, ran or ended in the period."""
        parts = [
            part
            for part in manifest.parts_of(table)
            if part.merge_group or ((part.earliest or 0) - DAY <= period.end and (part.latest or 0) >= period.start)
        ]
        return cls(parts)

    def with_keys(self, *ranges: tuple[int, int]) -> "ScanRange":
        """Only the parts that can hold a `key_time` from the first of a pair to the second."""
        parts = [part for part in self.parts if any(low <= part.high and high >= part.low for low, high in ranges)]
        return replace(self, parts=parts)
