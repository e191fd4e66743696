"""One pass of a backfilling scheduler: start what fits, reserve for wide jobs, and never delay a reservation.

Every reservation is for whole hosts. A host's future is then a short list of intervals, which is what lets three
months be simulated in seconds.
"""

from bisect import insort
from collections.abc import Iterable
from dataclasses import dataclass, field

from serfboard.demo.jobs import Attempt, Booking, Job, Pending
from serfboard.demo.site import HOSTS, LICENSES, MAX_RESERVATION, QUEUES, SCHEDULE_INTERVAL, Host
from serfboard.demo.truth import AdvanceReservation

NEVER = 2**62


@dataclass(slots=True, eq=False)
class Node:
    """A host's state. `clear_at` and `booked` describe the plan under construction."""

    host: Host
    free_slots: int
    free_gib: int
    free_gpus: int
    set_aside: list[tuple[int, int]]
    outages: int = 0
    attempts: list[Attempt] = field(default_factory=list)
    clear_at: int = 0
    booked: list[tuple[int, int]] = field(default_factory=list)

    @property
    def load(self) -> float:
        return sum(attempt.cpu_rate / len(attempt.hosts) for attempt in self.attempts if not attempt.suspended_at)


class Scheduler:
    def __init__(self, advance_reservations: Iterable[AdvanceReservation]) -> None:
        windows = sorted(advance_reservations, key=lambda window: window.start)
        self.nodes = {
            host.name: Node(
                host,
                host.slots,
                host.memory_gib,
                host.gpus,
                set_aside=[(window.start, window.end) for window in windows if host in window.hosts],
            )
            for host in HOSTS
        }
        # A dict, because a set's order would differ from one process to the next.
        self.running: dict[Attempt, None] = {}
        self._queue_nodes = {queue.name: [self.nodes[host.name] for host in queue.hosts] for queue in QUEUES}
        self._free_licenses = LICENSES

    def cycle(self, time: int, waiting: list[Pending]) -> tuple[list[Attempt], list[Booking]]:
        """Go through `waiting` in order, taking from it what starts. Returns the starts, and all decisions."""
        self._open_plan(time)
        usable = {name: [node for node in nodes if not node.outages] for name, nodes in self._queue_nodes.items()}
        with_room = {name: [node for node in nodes if node.free_slots] for name, nodes in usable.items()}
        started: list[Attempt] = []
        decisions: list[Booking] = []
        reservations = 0
        for pending in waiting:
            job = pending.job
            seconds, whole_hosts = job.planned_seconds, job.whole_hosts
            while pending.first_task <= pending.last_task:
                if whole_hosts:
                    start, nodes = _earliest_whole_hosts(usable[job.queue.name], whole_hosts, seconds)
                else:
                    start, nodes = time, self._room_now(with_room[job.queue.name], job, time + seconds)
                if not nodes or (start > time and reservations == MAX_RESERVATION):
                    break
                hosts = tuple([node.host for node in nodes])
                decisions.append(Booking(job, pending.first_task, hosts, start, start + seconds, start > time))
                if start > time:
                    reservations += 1
                    for node in nodes:
                        insort(node.booked, (start, start + seconds))
                    break
                started.append(Attempt(job, pending.first_task, hosts, pending.submitted, time, time + seconds))
                self._occupy(started[-1])
                pending.first_task += 1
        if started:
            waiting[:] = [pending for pending in waiting if pending.first_task <= pending.last_task]
        return started, decisions

    def release(self, attempt: Attempt) -> None:
        del self.running[attempt]
        for node in self._debit(attempt, -1):
            node.attempts.remove(attempt)

    def _occupy(self, attempt: Attempt) -> None:
        self.running[attempt] = None
        for node in self._debit(attempt, 1):
            node.attempts.append(attempt)
            node.clear_at = max(node.clear_at, attempt.planned_end)

    def _debit(self, attempt: Attempt, sign: int) -> list[Node]:
        job = attempt.job
        slots = sign * job.slots_per_host
        self._free_licenses -= sign * job.licenses
        nodes = [self.nodes[host.name] for host in attempt.hosts]
        for node in nodes:
            node.free_slots -= slots
            node.free_gib -= slots * job.memory_gib
            node.free_gpus -= sign * job.gpus
        return nodes

    def _open_plan(self, time: int) -> None:
        for node in self.nodes.values():
            clear_at = time
            for attempt in node.attempts:
                if attempt.planned_end <= time:
                    # Grid Engine expects a job that outlives its estimate to be gone by the next cycle.
                    attempt.planned_end = time + SCHEDULE_INTERVAL
                if attempt.planned_end > clear_at:
                    clear_at = attempt.planned_end
            node.clear_at = clear_at
            while node.set_aside and node.set_aside[0][1] <= time:
                del node.set_aside[0]
            node.booked = node.set_aside.copy()

    def _room_now(self, nodes: list[Node], job: Job, end: int) -> list[Node]:
        """The first host on which the job fits now and would be gone before the next booking."""
        if job.licenses <= self._free_licenses:
            slots, gib = job.slots, job.slots * job.memory_gib
            for node in nodes:
                fits = node.free_slots >= slots and node.free_gib >= gib and node.free_gpus >= job.gpus
                if (
                    fits
                    and job.gpu_type in (None, node.host.gpu_type)
                    and (not node.booked or end <= node.booked[0][0])
                ):
                    return [node]
        return []


def _earliest_whole_hosts(nodes: list[Node], count: int, seconds: int) -> tuple[int, list[Node]]:
    """The first time at which `count` hosts are all free for `seconds`, and the closest neighbors among them."""
    openings = []
    for index, node in enumerate(nodes):
        free_from = node.clear_at
        for start, end in node.booked:
            if start - free_from >= seconds:
                openings.append((free_from, start - seconds, index))
            if end > free_from:
                free_from = end
        openings.append((free_from, NEVER, index))
    openings.sort()
    tried = None
    for time, _, _ in openings[count - 1 :]:
        if time == tried:
            continue
        tried = time
        free = [index for earliest, latest, index in openings if earliest <= time <= latest]
        if len(free) >= count:
            free.sort()
            spreads = [last - first for first, last in zip(free, free[count - 1 :], strict=False)]
            best = spreads.index(min(spreads))
            return time, [nodes[index] for index in free[best : best + count]]
    return NEVER, []
