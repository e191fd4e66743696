"""The last day, steered so that the demo opens on something worth seeing at any hour of any weekday.

Only people are steered: they submit, suspend and delete. The scheduler still makes every decision.
"""

from dataclasses import replace

from serfboard.demo.incidents import HOST_DOWN_AT_END
from serfboard.demo.simulation import Simulation
from serfboard.demo.site import GPU_Q, HOUR, MAX_RESERVATION, MINUTE
from serfboard.demo.workload import ASSEMBLY, DOWNSCALE, ENSEMBLE, FINETUNE, OCEAN, RELAX, SWEEP, TURBINE, WAKE, Habit

URGENT = 200
WIDE_HABITS = (ENSEMBLE, RELAX, TURBINE, OCEAN, WAKE, RELAX)
WAITING_TASKS = 36


def intervene(simulation: Simulation, time: int) -> list[tuple[Habit, int]]:
    """Act before the cycle at `time`. Returns the jobs to submit, each with its priority."""
    left = simulation.now - time
    if left > 24 * HOUR:
        return []
    requests = []
    if left == 24 * HOUR:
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
    if left == 0:
        _free_one_gpu(simulation, time - 20)
        requests.append((FINETUNE, URGENT))
    return requests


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


def _free_one_gpu(simulation: Simulation, time: int) -> None:
    """A user deletes a job to try another, so that something starts in the last cycle."""
    for attempt in simulation.scheduler.running:
        if attempt.job.queue is GPU_Q and attempt.suspended_at is None:
            simulation.stop(attempt, time, "canceled")
            return
