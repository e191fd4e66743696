"""The `schedule` file: every logged plan, in full."""

from collections.abc import Iterator
from pathlib import Path

from serfboard.demo.jobs import Booking
from serfboard.demo.simulation import Simulation
from serfboard.demo.site import GIB, SCHEDULE_INTERVAL
from serfboard.demo.truth import AdvanceReservation
from serfboard.demo.writers.text import write_lines


def write_schedule(path: Path, simulation: Simulation) -> None:
    write_lines(path, _lines(simulation))


def _lines(simulation: Simulation) -> Iterator[str]:
    suspensions = {
        (attempt.job, attempt.task, attempt.dispatched): attempt.suspended_at
        for attempt in simulation.scheduler.running
        if attempt.suspended_at is not None
    }
    # Nearly every entry repeats in the next cycle.
    texts: dict[tuple[object, ...], str] = {}
    for plan in simulation.plans:
        yield "::::::::"
        for booking in plan.bookings:
            job, task, _, start, end, reserving = booking
            if reserving:
                yield _entries(booking, "RESERVING")
            elif start == plan.time:
                yield _entries(booking, "STARTING")
            else:
                suspended = suspensions.get((job, task, start), plan.time) < plan.time
                key = (job, task, start, end, suspended)
                if key not in texts:
                    texts[key] = _entries(booking, "SUSPENDED" if suspended else "RUNNING")
                yield texts[key]
        for window in simulation.incidents.advance_reservations:
            for time, sign in ((window.granted, 1), (window.end, -1)):
                if plan.time <= time < plan.time + SCHEDULE_INTERVAL and time <= simulation.now:
                    yield from _advance_reservation(window, sign)


def _entries(booking: Booking, state: str) -> str:
    job = booking.job
    slots = job.slots_per_host
    amounts = []
    if job.parallel_environment:
        amounts.append((f"P:{job.parallel_environment}:slots", job.slots))
    amounts.append(("G:global:license", job.licenses))
    for host in booking.hosts:
        amounts += [
            (f"H:{host.name}:slots", slots),
            (f"H:{host.name}:h_vmem", slots * job.memory_gib * GIB),
            (f"H:{host.name}:gpu", job.gpus),
            (f"Q:{job.queue.name}@{host.name}:slots", slots),
        ]
    head = f"{job.number}:{booking.task}:{state}:{booking.start}:{booking.end - booking.start}"
    return "\n".join([f"{head}:{what}:{amount}.000000" for what, amount in amounts if amount])


def _advance_reservation(window: AdvanceReservation, sign: int) -> Iterator[str]:
    """Written once when granted, and once more with negative amounts when it ends."""
    head = f"0:0:RESERVING:{window.start}:{window.end - window.start}"
    for host in window.hosts:
        yield f"{head}:H:{host.name}:slots:{sign * host.slots:.6f}"
        yield f"{head}:Q:{window.queue}@{host.name}:slots:{sign * host.slots:.6f}"
    yield f"{head}:P:fill:slots:{sign * sum(host.slots for host in window.hosts):.6f}"
