"""What the simulator knows to be so, for tests to hold the readers and the figures against.

Times are seconds since 1970 and intervals are half-open. A job that is not an array has task 1, as in `schedule`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from serfboard.demo.site import Host

Outcome = Literal["completed", "failed", "canceled", "timeout", "out_of_memory", "node_failure", "requeued"]
Cause = Literal["displaced", "overrun", "host_left", "ended_early", "host_joined", "made_room"]


@dataclass(frozen=True)
class Run:
    """One attempt that started. `end` and `outcome` are None while it runs; `cpu_seconds` is what it has used."""

    job: int
    task: int
    user: str
    project: str
    queue: str
    submitted: int
    dispatched: int
    start: int
    end: int | None
    outcome: Outcome | None
    host_cores: Mapping[str, int]
    gpus: int
    cpu_seconds: float
    suspended: bool

    @property
    def cores(self) -> int:
        return sum(self.host_cores.values())


@dataclass(frozen=True)
class FailedStart:
    """An attempt that was dispatched and never started."""

    job: int
    task: int
    host: str
    dispatched: int


@dataclass(frozen=True)
class WaitingJob:
    """A job, or one array task, that waits at the end. The promise is None unless it holds a reservation."""

    job: int
    task: int
    user: str
    cores: int
    submitted: int
    promise: int | None


@dataclass(frozen=True)
class Downtime:
    """`state` is the queue state letter: `u` unreachable, `d` disabled. `end` is None if the host is still down."""

    host: str
    start: int
    end: int | None
    state: Literal["u", "d"]


@dataclass(frozen=True)
class AdvanceReservation:
    """Whole hosts set aside."""

    number: int
    name: str
    owner: str
    queue: str
    hosts: tuple[Host, ...]
    granted: int
    start: int
    end: int


@dataclass(frozen=True)
class Move:
    """A promised start that differs between the cycle at `time` and the one before it.

    `causes` are what touched this job's own place. A later start is `displaced` (by the jobs in `displaced_by`, or
    by an advance reservation if that is empty), `overrun` or `host_left`. An earlier one is `ended_early`,
    `host_joined` or `made_room`: a reservation in its way moved, started, was deleted or fell behind it in priority.
    `indirect_causes` are what moved, in the same cycle, the reservations that displaced it or made room for it.
    """

    time: int
    job: int
    old_start: int
    new_start: int
    causes: frozenset[Cause]
    displaced_by: tuple[int, ...]
    indirect_causes: frozenset[Cause]


@dataclass(frozen=True)
class Truth:
    """`cycle_times` are those of the cycles in `schedule`; `moves` covers the same cycles."""

    begin: int
    now: int
    hosts: tuple[Host, ...]
    finished: tuple[Run, ...]
    running: tuple[Run, ...]
    waiting: tuple[WaitingJob, ...]
    failed_starts: tuple[FailedStart, ...]
    cycle_times: tuple[int, ...]
    downtimes: tuple[Downtime, ...]
    advance_reservations: tuple[AdvanceReservation, ...]
    moves: tuple[Move, ...]
