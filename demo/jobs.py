"""A job on its way through the simulator: requested, waiting, promised a place, attempted."""

from dataclasses import dataclass
from typing import NamedTuple

from serfboard.demo.site import DEFAULT_DURATION, DURATION_OFFSET, MPI_Q, MPI_SLOTS_PER_HOST, Host, Queue, User
from serfboard.demo.truth import Outcome


@dataclass(slots=True, eq=False)
class Job:
    """What was submitted, and how it will behave. Memory is per slot; GPUs and licenses are per task."""

    number: int
    name: str
    user: User
    queue: Queue
    submitted: int
    slots: int
    memory_gib: int
    gpus: int
    licenses: int
    limit_seconds: int | None
    tasks: int
    usual_seconds: float
    cpu_efficiency: float
    priority: int = 0
    gpu_type: str | None = None

    @property
    def planned_seconds(self) -> int:
        return (self.limit_seconds or DEFAULT_DURATION) + DURATION_OFFSET

    @property
    def whole_hosts(self) -> int:
        """How many hosts an MPI job fills. These jobs are the ones submitted with `-R y`."""
        return self.slots // MPI_SLOTS_PER_HOST if self.queue is MPI_Q else 0

    @property
    def slots_per_host(self) -> int:
        return MPI_SLOTS_PER_HOST if self.queue is MPI_Q else self.slots

    @property
    def parallel_environment(self) -> str | None:
        return self.queue.parallel_environment if self.slots > 1 else None


@dataclass(slots=True, eq=False)
class Pending:
    """Consecutive tasks of one job that wait. A requeued task waits on its own."""

    job: Job
    first_task: int
    last_task: int
    submitted: int
    requeued: bool = False
    priority: float = 0.0

    @property
    def tasks(self) -> range:
        return range(self.first_task, self.last_task + 1)


@dataclass(slots=True, eq=False)
class Attempt:
    """One dispatch of a task. `end` and `outcome` hold its fate, which the scheduler cannot see in advance.

    An attempt whose prolog fails has no outcome. The rates are per second, over all hosts.
    """

    job: Job
    task: int
    hosts: tuple[Host, ...]
    submitted: int
    dispatched: int
    planned_end: int
    start: int = 0
    end: int = 0
    outcome: Outcome | None = None
    cpu_rate: float = 0.0
    used_gib: float = 0.0
    io_rate: float = 0.0
    suspended_at: int | None = None

    def active_seconds(self, time: int) -> int:
        """For how long it had been consuming by `time`."""
        return max(0, min(time, self.suspended_at or self.end) - self.start)


class Booking(NamedTuple):
    """Hosts that a plan gives to a job for a time, from now on or as a reservation."""

    job: Job
    task: int
    hosts: tuple[Host, ...]
    start: int
    end: int
    reserving: bool


@dataclass(frozen=True, slots=True)
class Plan:
    """One cycle: first the jobs that already ran, then each decision in the order in which it was made."""

    time: int
    bookings: list[Booking]
    down_hosts: frozenset[Host]
