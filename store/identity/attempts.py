"""Parts the records of a job into its attempts. One job cannot run twice at once, so their times decide."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import polars as pl

from serfboard.periods import DAY
from serfboard.store.identity.jobs import START, UNTIL, USER_NAME
from serfboard.store.tables import FROM_TABLE, INTERIM

_CLOCKS_DIFFER = 5
"""Seconds by which two daemons can disagree on a start."""
_PBS_LOG = 3
"""The lowest rank of a record from PBS's own log."""


class _Record(NamedTuple):
    place: int
    """In the order of precedence, best first."""
    job: int
    source: int
    path: str
    scheduler: str | None
    rank: int
    key_time: int
    key_text: str | None
    server: str | None
    raw_id: str | None
    name: str | None
    submitted: int | None
    ran: bool
    start: int
    until: int
    outcome: str | None
    status: str | None
    cores: int | None
    host: str | None
    step: str | None

    @property
    def has_usage(self) -> bool:
        return self.outcome is not None and self.until > self.start


@dataclass
class _Attempt:
    records: list[_Record]
    best: _Record
    start: int
    until: int

    @classmethod
    def of(cls, record: _Record) -> "_Attempt":
        return cls([record], record, record.start, record.until)

    def shares(self, field: str, other: "_Attempt") -> bool:
        return not set(map(attrgetter(field), self.records)).isdisjoint(map(attrgetter(field), other.records))

    def take(self, other: "_Attempt") -> None:
        self.records += other.records
        self.best = min(self.best, other.best)
        # Only sacct cuts a run into pieces. Elsewhere the best record has its times.
        told = (self, other) if self.best.scheduler == "slurm" else (self.best,)
        self.start, self.until = min(one.start for one in told), max(one.until for one in told)


def with_attempts(records: pl.DataFrame) -> pl.DataFrame:
    """Adds `attempt` to records that are in the order of precedence: the `place` of the attempt's best one."""
    told = pl.struct("started", "ended", "submitted", "key_time", "key_text", "server", "scheduler").hash()
    records = records.with_row_index("place").with_columns(attempt=pl.col("place").min().over("job"))
    # Most jobs ran once, and all their records say the same of it.
    varied = records.filter(told.n_unique().over("job") > 1).with_columns(
        pl.col("rank").fill_null(0), name=USER_NAME, ran=pl.col("started").is_not_null(), start=START, until=UNTIL
    )
    rows = map(_Record._make, varied.select(_Record._fields).sort("job", "place").iter_rows())
    found = {
        record.place: attempt.best.place
        for _, own in groupby(rows, attrgetter("job"))
        for attempt in _attempts(list(own))
        for record in attempt.records
    }
    return records.with_columns(records["attempt"].scatter(list(found), list(found.values()))) if found else records


def _attempts(records: list[_Record]) -> list[_Attempt]:
    # A reader's key joins records whatever their times. Slurm's is the submission, which pieces with a gap share too.
    alone = [_Attempt.of(record) for record in records]
    is_slurm = records[0].scheduler == "slurm"
    attempts: list[_Attempt] = []
    for later in sorted(alone if is_slurm else _by_key(alone), key=attrgetter("start", "best")):
        # The attempts of two jobs with one id can alternate, as on peer servers.
        if earlier := next((one for one in attempts[:-5:-1] if _is_one(one, later)), None):
            earlier.take(later)
        else:
            attempts.append(later)
    return _by_key(sorted(attempts, key=attrgetter("best")), keep_usage=True) if is_slurm else attempts


def _by_key(attempts: list[_Attempt], *, keep_usage: bool = False) -> list[_Attempt]:
    keyed: dict[object, list[_Attempt]] = defaultdict(list)
    for attempt in attempts:
        record = attempt.best
        alike = keyed[record.key_time, record.key_text]
        rivals = () if keep_usage and record.has_usage else alike
        if better := next((one for one in rivals if not _are_two_jobs(one.best, record)), None):
            better.take(attempt)
        else:
            alike.append(attempt)
    return [attempt for alike in keyed.values() for attempt in alike]


def _differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other


def _are_two_jobs(a: _Record, b: _Record) -> bool:
    if _differ(a.scheduler, b.scheduler) and {"maui", "table"}.isdisjoint((a.scheduler, b.scheduler)):
        return True
    return _differ(a.server, b.server) or (_differ(a.name, b.name) and _differ(a.submitted, b.submitted))


def _is_one(earlier: _Attempt, later: _Attempt) -> bool:
    a, b = earlier.best, later.best
    if _are_two_jobs(a, b):
        return False
    if a.scheduler == b.scheduler == "slurm":
        return _is_one_in_slurm(earlier, later)
    lesser, better = sorted((a, b), key=attrgetter("rank"))
    if a.scheduler is b.scheduler is None and a.has_usage and b.has_usage and a.start == b.start:
        return True  # an event that is sent again, perhaps with another end or host
    if lesser.rank == FROM_TABLE:
        return not earlier.shares("source", later) and _is_copy(lesser, better)
    # Maui, a listing and LSF's forwarding cluster tell of a run at second hand, each by its own clock.
    of_pbs = better.scheduler == "pbs" and lesser.rank < min(better.rank, _PBS_LOG)
    if of_pbs or a.scheduler != b.scheduler or (a.rank != b.rank and a.raw_id and b.raw_id):
        # Maui and listings know only a job's last attempt, so not even a wrong zone hides which one they mean.
        is_last = of_pbs and better.outcome not in (None, "requeued")
        if is_last and a.submitted and b.submitted and abs(a.submitted - b.submitted) <= DAY:
            return True
        if not (a.ran and b.ran):
            return not (a.ran or b.ran) and abs(a.start - b.start) <= DAY
        return b.start < a.until or b.start - a.start <= _CLOCKS_DIFFER
    # Within one source the reader's key has the last word: a start that fails can be repeated in the same second.
    is_edited = b.start < a.until and earlier.shares("path", later)
    if not (a.ran and b.ran and (a.start == b.start or is_edited)) or a.step == INTERIM:
        return False
    is_phase = a.has_usage and b.has_usage and "resized" in (a.status, b.status)  # PBS gives each the job's start
    if a.until != b.until and (is_phase or _differ(a.host, b.host)):
        return False
    return not earlier.shares("source", later)


def _is_copy(row: _Record, other: _Record) -> bool:
    """Whether a table's row tells of the same attempt. A spreadsheet may have dropped the seconds of its times."""
    if not (row.ran and other.ran):
        return not (row.ran or other.ran) and (row.submitted or 0) // 60 == (other.submitted or 0) // 60
    if row.start % 60 == row.until % 60 == 0 and row.start == other.start // 60 * 60:
        return True
    return row.start == other.start or max(row.start, other.start) < min(row.until, other.until)


def _is_one_in_slurm(earlier: _Attempt, later: _Attempt) -> bool:
    a, b = earlier.best, later.best
    if a.ran == b.ran and (a.start, a.until) == (b.start, b.until):
        return True
    # Each attempt is submitted anew, and sacct -T leaves that time as it is.
    if _differ(a.submitted, b.submitted) or a.ran != b.ran:
        return False
    if not a.ran:
        return abs(a.start - b.start) <= DAY
    # The record after a resize keeps the first start, unless its Submit or the record before it corrects that.
    is_resize = (a.status == "RESIZING") != (b.status == "RESIZING") and a.status and b.status
    if is_resize and a.outcome and b.outcome and not (a.submitted and b.submitted):
        return False
    if later.start < earlier.until or later.start == earlier.start:
        return True
    # A window of sacct -T often ends a second before the next begins.
    adjoin = later.start - earlier.until <= 1 and not _differ(a.cores, b.cores) and not _differ(a.host, b.host)
    return adjoin and (a.outcome in (None, "unknown") or b.outcome in (None, "unknown", a.outcome))
