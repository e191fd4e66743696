"""Write the `common/` folder of an invented Grid Engine cell."""

from functools import partial
from pathlib import Path

from serfboard.demo.causes import explain_moves
from serfboard.demo.finale import intervene
from serfboard.demo.jobs import Attempt
from serfboard.demo.simulation import Simulation
from serfboard.demo.site import CLUSTER_NAME, HOSTS
from serfboard.demo.truth import FailedStart, Run, Truth, WaitingJob
from serfboard.demo.writers.accounting import write_accounting
from serfboard.demo.writers.config import write_config
from serfboard.demo.writers.reporting import write_reporting
from serfboard.demo.writers.schedule import write_schedule
from serfboard.demo.writers.status import write_status
from serfboard.errors import UsageError


def write_cell(folder: Path, *, now: int, seed: int = 1, days: float = 92, plan_days: float = 3) -> Truth:
    """Simulate the `days` before `now` (seconds since 1970), logging the plans of the last `plan_days`.

    The same arguments give the same bytes. Files of the same names in `folder` are replaced.
    """
    if days < 1 or plan_days <= 0:
        raise UsageError(f"cannot simulate days={days}, plan_days={plan_days}; give at least 1 day, and some plans")
    simulation = Simulation(now=now, seed=seed, days=days, plan_days=plan_days)
    simulation.run(partial(intervene, simulation))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cluster_name").write_bytes(f"{CLUSTER_NAME}\n".encode())
    write_accounting(folder / "accounting", simulation)
    write_reporting(folder / "reporting", simulation)
    write_schedule(folder / "schedule", simulation)
    write_config(folder / "config", simulation)
    write_status(folder / "snapshots" / str(now), simulation)
    return _truth(simulation)


def _truth(simulation: Simulation) -> Truth:
    now = simulation.now
    return Truth(
        begin=simulation.begin,
        now=now,
        hosts=HOSTS,
        finished=tuple(_run(attempt, now) for attempt in simulation.ended if attempt.outcome),
        running=tuple(_run(attempt, now) for attempt in simulation.scheduler.running),
        waiting=tuple(
            WaitingJob(
                job=pending.job.number,
                task=task,
                user=pending.job.user.name,
                cores=pending.job.slots,
                submitted=pending.submitted,
                promise=simulation.promises.get(pending.job),
            )
            for pending in simulation.waiting
            for task in pending.tasks
        ),
        failed_starts=tuple(
            FailedStart(attempt.job.number, attempt.task, attempt.hosts[0].name, attempt.dispatched)
            for attempt in simulation.ended
            if attempt.outcome is None
        ),
        cycle_times=tuple(plan.time for plan in simulation.plans),
        downtimes=simulation.incidents.downtimes,
        advance_reservations=simulation.incidents.advance_reservations,
        moves=explain_moves(simulation.plans),
    )


def _run(attempt: Attempt, now: int) -> Run:
    job, finished = attempt.job, attempt.end <= now
    return Run(
        job=job.number,
        task=attempt.task,
        user=job.user.name,
        project=job.user.project.name,
        queue=job.queue.name,
        submitted=attempt.submitted,
        dispatched=attempt.dispatched,
        start=attempt.start,
        end=attempt.end if finished else None,
        outcome=attempt.outcome if finished else None,
        host_cores={host.name: job.slots_per_host for host in attempt.hosts},
        gpus=job.gpus,
        cpu_seconds=attempt.cpu_rate * attempt.active_seconds(now),
        suspended=attempt.suspended_at is not None,
    )
