"""The last day, steered so that the demo opens on something worth seeing at any hour of any weekday.

Only jobs are steered: they are submitted, suspended and ended. The scheduler still makes every decision.
"""

from dataclasses import replace

from serfboard.demo.incidents import HOST_DOWN_AT_END
from serfboard.demo.simulation import Simulation
from serfboard.demo.site import HOUR, MAX_RESERVATION, MINUTE
from serfboard.demo.workload import ASSEMBLY, DOWNSCALE, ENSEMBLE, FINETUNE, OCEAN, RELAX, SWEEP, TURBINE, WAKE, Habit

URGENT = 200
# Wide enough that hosts must drain for them, which is what holds cores idle.
WIDE_HABITS = tuple(replace(habit, slots=(96, 128, 128, 192)) for habit in (ENSEMBLE, RELAX, TURBINE, OCEAN, RELAX))
WAITING_TASKS = 36
HELD_SLOTS = 64


def intervene(simulation: Simulation, time: int) -> list[tuple[Habit, int]]:
    """Act before the cycle at `time`. Returns the jobs to submit, each with its priority."""
    left = simulation.now - time
    if left > 24 * HOUR:
        return []
    requests = []
    if left in (24 * HOUR, 15 * HOUR, 6 * HOUR) and not _stranded(simulation):
        requests.append((replace(ASSEMBLY, hours=36), URGENT))
    if left == 13 * HOUR:
        # It has no time limit and outlives the default, so the promises behind it creep.
        requests.append((replace(DOWNSCALE, slots=(96,), hours=7), URGENT))
    if left <= 14 * HOUR and sum(pending.job.whole_hosts > 0 for pending in simulation.waiting) < MAX_RESERVATION + 1:
        requests.append((WIDE_HABITS[len(simulation.jobs) % len(WIDE_HABITS)], 0))
    if left <= 2 * HOUR and sum(len(pending.tasks) for pending in simulation.waiting) < WAITING_TASKS:
        requests.append((SWEEP, 0))
    if left == 5 * HOUR or (left in (90 * MINUTE, 40 * MINUTE, 10 * MINUTE) and _slipped(simulation) < 2):
        requests.append((replace(WAKE, name="les_deadline", slots=(160, 192)), URGENT))
    if left == 50 * MINUTE:
        _suspend_one(simulation, time - 70)
    if 0 < left <= 30 * MINUTE:
        _leave_cores_held(simulation, time - 45)
    if left == 0:
        _free_one_gpu(simulation, time - 20)
        requests.append((FINETUNE, URGENT))
    return requests


def _stranded(simulation: Simulation) -> bool:
    """Whether some host has most of its cores free and no memory for them."""
    return any(node.free_slots > 16 and not node.free_gib for node in simulation.scheduler.nodes.values())


def _slipped(simulation: Simulation) -> int:
    return sum(start > simulation.first_promises[job] + HOUR for job, start in simulation.promises.items())


def _suspend_one(simulation: Simulation, time: int) -> None:
    """Take a job whose limit lies beyond the end, a small one if there is any."""
    candidates = [
        attempt
        for attempt in simulation.scheduler.running
        if attempt.planned_end > simulation.now + HOUR and HOST_DOWN_AT_END not in attempt.hosts
    ]
    if candidates:
        simulation.suspend(min(candidates, key=lambda attempt: (-min(attempt.job.gpus, 1), attempt.job.slots)), time)


def _leave_cores_held(simulation: Simulation, time: int) -> None:
    """Unless reserved hosts stand idle already, the smallest MPI job on them finishes early."""
    if not simulation.plans:
        return
    scheduler = simulation.scheduler
    reserved = {host.name for booking in simulation.plans[-1].bookings if booking.reserving for host in booking.hosts}
    if sum(scheduler.nodes[name].free_slots for name in reserved) >= HELD_SLOTS:
        return
    candidates = [
        attempt
        for attempt in scheduler.running
        if attempt.job.whole_hosts
        and attempt.suspended_at is None
        and attempt.start < time - HOUR
        and any(host.name in reserved for host in attempt.hosts)
    ]
    if candidates:
        simulation.stop(min(candidates, key=lambda attempt: attempt.job.slots), time, "completed")


def _free_one_gpu(simulation: Simulation, time: int) -> None:
    """A user deletes a job to try another, so that something starts in the last cycle."""
    for attempt in simulation.scheduler.running:
        if attempt.job.gpu_type == FINETUNE.gpu_type and attempt.suspended_at is None:
            simulation.stop(attempt, time, "canceled")
            return
