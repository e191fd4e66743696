"""Which jobs and which times a commit changed, found from the parts that each table gained and lost.

Rows that were merely written again, as by a merge of parts, cancel out: their hashes are added with opposite signs.
"""

import threading
from collections.abc import Iterable, Iterator
from itertools import pairwise

import polars as pl

from serfboard.models.database import Database, frame_of
from serfboard.models.graph import MODELS, parts_of, table_of
from serfboard.models.runs import RECORDS
from serfboard.periods import FOREVER, Period
from serfboard.store.manifest import Manifest, Part
from serfboard.store.tables import job_numbers
from serfboard.store.transaction import scan_parts

BATCH_ROWS = 400_000
"""Models are built from about so many rows at a time, which bounds the memory."""
_ROWS_PER_JOB = 10
_STEP = 900
"""Seconds. Days begin at multiples of this in every zone."""
_TIMES = f"""
    WITH effects AS (
        SELECT sign, if(compared, hash({{facts}}), 1) AS mark, {{start}} AS since, {{end}} + 1 AS till
        FROM ({{rows}}) WHERE {{where}} AND since < till
    ), steps AS (
        SELECT time // {_STEP} AS step, sum(change * mark::HUGEINT) AS level,
            sum(change * hash(mark, time)::HUGEINT) AS inside
        FROM (SELECT mark, unnest([since, till]) AS time, unnest([sign, -sign]) AS change FROM effects) GROUP BY step
    )
    SELECT step * {_STEP} AS start,
        {_STEP} * if(sum(level) OVER (ORDER BY step) = 0, step + 1, lead(step) OVER (ORDER BY step) + 1) AS "end"
    FROM steps QUALIFY inside <> 0 OR sum(level) OVER (ORDER BY step) <> 0
"""


class Changes:
    """From a manifest whose models were up to date, to the one that the database reads."""

    def __init__(self, before: Manifest, database: Database, settings: Iterable[str]) -> None:
        """`settings` names the inputs that changed and have no parts."""
        self._before, self._database, self._settings = before, database, set(settings)
        self._times: dict[str, pl.DataFrame] = {}
        self._lock = threading.Lock()

    def added(self, name: str) -> list[Part]:
        return _without(parts_of(self._database.manifest, name), parts_of(self._before, name))

    def removed(self, name: str) -> list[Part]:
        return _without(parts_of(self._before, name), parts_of(self._database.manifest, name))

    def among(self, names: Iterable[str]) -> list[str]:
        """Those that changed."""
        return [name for name in sorted(names) if name in self._settings or self.added(name) or self.removed(name)]

    def blocks(self, names: Iterable[str]) -> set[int]:
        return {part.block for name in names for part in self.added(name) + self.removed(name)}

    def times(self, name: str) -> pl.DataFrame:
        """`start` and `end` of what a change of this input bears on."""
        effect = RECORDS if name == "stored.runs" else MODELS[name].effect if name in MODELS else None
        if effect is None:
            return pl.DataFrame({"start": [-FOREVER], "end": [FOREVER]})
        with self._lock:
            if name not in self._times:
                moved, new = self._parted(name)
                sides = [(new, 1, False), (moved, 1, True), (self.removed(name), -1, True)]
                self._times[name] = self._query(_TIMES.format(rows=self._signed(name, sides), **vars(effect)))
        return self._times[name]

    def jobs(self, names: Iterable[str], read: Iterable[Part]) -> Iterator[pl.Series]:
        """The ids that the changes of these inputs bear on, in batches. Their rows in the parts `read` count too."""
        found, new_parts = [pl.Series(dtype=pl.String)], []
        for name in names:
            if "job_id" in table_of(name).columns:
                moved, new = self._parted(name)
                new_parts += [(name, part) for part in new]
                if removed := self.removed(name):
                    rows = self._signed(name, [(moved, 1, True), (removed, -1, True)])
                    marks = f"sum(sign * hash({table_of(name).listed})::HUGEINT)"
                    found.append(
                        self._query(f"SELECT job_id FROM ({rows}) GROUP BY job_id HAVING {marks} <> 0").to_series()
                    )
            else:
                sides = {"added": self.added(name), "removed": self.removed(name)}
                frames = {side: self._scan(name, parts).collect() for side, parts in sides.items()}
                found.append(self._database.query(MODELS[name].touches or "", **frames).to_series().cast(pl.String))
        known = pl.concat(found).drop_nulls().unique()
        numbers, new = job_numbers(known), [part for _, part in new_parts]
        weights = pl.concat([
            pl.DataFrame({"at": numbers}).with_columns(rows=pl.lit(_ROWS_PER_JOB, pl.Int64)),
            _by_id([(part, part.rows) for part in new]),
            _by_id([(part, _rows_among(part, new)) for part in _without(list(read), new)]),
        ])  # fmt: skip
        for low, high in pairwise([-(1 << 63), *cuts(weights), (1 << 63) - 1]):
            near = [(name, part) for name, part in new_parts if part.lowest_job <= high and part.highest_job > low]
            ids = pl.concat(
                [known, *(self._scan(name, [part]).select("job_id").collect().to_series() for name, part in near)]
            )
            ids = ids.filter(job_numbers(ids).is_between(low, high, closed="right")).drop_nulls().unique()
            if ids.len():
                yield ids.alias("job_id")

    def _parted(self, name: str) -> tuple[list[Part], list[Part]]:
        """The added parts that may hold rows of removed ones, and those that cannot."""
        added, removed = self.added(name), self.removed(name)
        moved = [
            part
            for part in added
            if any(
                old.merge_group == part.merge_group
                and old.lowest_job <= part.highest_job
                and part.lowest_job <= old.highest_job
                for old in removed
            )
        ]
        return moved, _without(added, moved)

    def _signed(self, name: str, sides: list[tuple[list[Part], int, bool]]) -> str:
        return " UNION ALL ".join(
            f"SELECT *, {sign} AS sign, {compared} AS compared FROM ({self._database.reading(name, parts)})"
            for parts, sign, compared in sides
            if parts
        )

    def _scan(self, name: str, parts: list[Part]) -> pl.LazyFrame:
        return scan_parts(self._database.folder, table_of(name), parts)

    def _query(self, sql: str) -> pl.DataFrame:
        with self._database.naming_damage():
            return frame_of(self._database.connection, sql, {})


def batches_of(units: list[Period], changed: pl.DataFrame, parts: Iterable[Part]) -> Iterator[list[Period]]:
    """The units that overlap a change, as lists of consecutive ones in which about a batch of the parts' rows end."""
    starts = pl.Series([unit.start for unit in units], dtype=pl.Int64)
    is_changed = [False] * len(units)
    firsts, beyonds = starts.search_sorted(changed["start"], "right"), starts.search_sorted(changed["end"])
    for first, beyond in set(zip(firsts, beyonds, strict=True)):
        is_changed[max(first - 1, 0) : beyond] = [True] * (beyond - max(first - 1, 0))
    weights = _weights((part.latest, part.rows) for part in parts if part.latest and units[0].start <= part.latest)
    closing = set(starts.search_sorted(pl.Series(cuts(weights), dtype=pl.Int64), "right"))
    batch: list[Period] = []
    for number, unit in enumerate(units, 1):
        if is_changed[number - 1]:
            batch.append(unit)
        if batch and (number in closing or number == len(units) or not is_changed[number]):
            yield batch
            batch = []


def cuts(weights: pl.DataFrame) -> list[int]:
    """Each position `at` which another batch of `rows` is full."""
    batch = pl.col("rows").cum_sum() // BATCH_ROWS
    return weights.sort("at").filter(batch > batch.shift(fill_value=0))["at"].unique(maintain_order=True).to_list()


def _rows_among(part: Part, others: list[Part]) -> int:
    """About how many of its rows have a job id that the others have, as when plans were loaded before their records."""
    shared = sum(
        (high - low + 1) * min(1, other.rows / (other.highest_job - other.lowest_job + 1))
        for other in others
        if (low := max(part.lowest_job, other.lowest_job)) <= (high := min(part.highest_job, other.highest_job))
    )
    return int(part.rows * min(1, shared / (part.highest_job - part.lowest_job + 1)))


def _by_id(parts: Iterable[tuple[Part, int]], steps: int = 16) -> pl.DataFrame:
    """So many rows of each part, spread over its range of ids, which one long job can make wide."""
    return _weights(
        (part.lowest_job + (part.highest_job - part.lowest_job) * step // steps, rows // steps)
        for part, rows in parts
        if rows
        for step in range(1, steps + 1)
    )


def _weights(rows: Iterable[tuple[int, int]]) -> pl.DataFrame:
    return pl.DataFrame(list(rows), {"at": pl.Int64, "rows": pl.Int64}, orient="row")


def _without(parts: list[Part], others: list[Part]) -> list[Part]:
    numbers = {part.number for part in others}
    return [part for part in parts if part.number not in numbers]
