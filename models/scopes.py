"""Narrows the tables that a model is built from to what a commit changed."""

from collections.abc import Sequence

import polars as pl

from serfboard.models.database import Scope
from serfboard.models.graph import table_of
from serfboard.store.manifest import Part
from serfboard.store.tables import job_numbers


class Blocks(Scope):
    """Each row has the number of its block as `block`."""

    def __init__(self, numbers: set[int]) -> None:
        self._numbers = numbers
        self.is_among = pl.col("block").is_in(numbers)

    def may_hold(self, summary: Part) -> bool:
        return any(summary.low <= number <= summary.high for number in self._numbers)

    def parts(self, name: str, parts: list[Part]) -> list[Part]:
        return [part for part in parts if part.block in self._numbers]

    def rows(self, name: str, parts: Sequence[Part], rows: str) -> str:
        if not parts:
            return f"SELECT *, 0 AS block FROM ({rows})"
        return f"SELECT *, {[part.block for part in parts]}[file_index::BIGINT + 1] AS block {rows}"


class Jobs(Scope):
    """The database has the ids as the table `touched`."""

    def __init__(self, ids: pl.Series) -> None:
        self._numbers = job_numbers(ids).sort().to_numpy()
        self.lacking: set[str] = set()
        """The models that were just found to have no row of these ids."""

    def may_hold(self, part: Part) -> bool:
        return bool(self._numbers.searchsorted(part.lowest_job) < self._numbers.searchsorted(part.highest_job, "right"))

    def parts(self, name: str, parts: list[Part]) -> list[Part]:
        if name in self.lacking:
            return []
        return list(filter(self.may_hold, parts)) if parts and _has_jobs(name) else parts

    def rows(self, name: str, parts: Sequence[Part], rows: str) -> str:
        return f"FROM ({rows}) WHERE job_id IN (FROM touched)" if parts and _has_jobs(name) else rows


def _has_jobs(name: str) -> bool:
    return "job_id" in table_of(name).columns
