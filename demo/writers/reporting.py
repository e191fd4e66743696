"""The `reporting` file: hosts, shares and advance reservations throughout, and the jobs of the last days."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from serfboard.demo.jobs import Attempt, Job
from serfboard.demo.shares import Usage
from serfboard.demo.simulation import Simulation
from serfboard.demo.site import (
    ADMINISTRATOR,
    DAY,
    GIB,
    HOSTS,
    LICENSES,
    MASTER_HOST,
    PROJECTS,
    Host,
    members,
    queues_on,
)
from serfboard.demo.writers.accounting import accounting_records
from serfboard.demo.writers.text import LOG_HEADER, logged_task, write_lines

JOB_LOG_SECONDS = 7 * DAY
MASTER = f"master:{MASTER_HOST}"

_Records = Iterator[tuple[int, str]]


def write_reporting(path: Path, simulation: Simulation) -> None:
    records = chain(_hosts(simulation), _advance_reservations(simulation), _jobs(simulation), _sharelog(simulation))
    ordered = sorted(records, key=lambda record: record[0])
    write_lines(path, (f"{time}:{text}" for time, text in ordered if time <= simulation.now), LOG_HEADER)


def _hosts(simulation: Simulation) -> _Records:
    begin, now, nodes = simulation.begin, simulation.now, simulation.scheduler.nodes
    changes = [(begin, host, "") for host in HOSTS]
    for downtime in simulation.incidents.downtimes:
        changes.append((downtime.start, nodes[downtime.host].host, downtime.state))
        if downtime.end is not None:
            changes.append((downtime.end, nodes[downtime.host].host, ""))
    for time, host, state in changes:
        for queue in queues_on(host):
            yield time, f"queue:{queue.name}:{host.name}:{time}:{state}"
    for node in nodes.values():
        host = node.host
        yield _consumables(begin, host, 0, 0, 0)
        yield _consumables(
            now, host, host.slots - node.free_slots, host.memory_gib - node.free_gib, host.gpus - node.free_gpus
        )
    for time, used in ((begin, 0), (now, sum(attempt.job.licenses for attempt in simulation.scheduler.running))):
        yield time, f"host_consumable:global:{time}:X:license={used:.6f}={LICENSES:.6f}"


def _consumables(time: int, host: Host, slots: int, gib: int, gpus: int) -> tuple[int, str]:
    values = f"slots={slots:.6f}={host.slots:.6f},h_vmem={gib * GIB:.6f}={host.memory_gib:.3f}G"
    if host.gpus:
        values += f",gpu={gpus:.6f}={host.gpus:.6f}"
    return time, f"host_consumable:{host.name}:{time}:X:{values}"


def _advance_reservations(simulation: Simulation) -> _Records:
    for window in simulation.incidents.advance_reservations:
        granted, start, end = window.granted, window.start, window.end
        identity = f"{granted}:{window.number}"
        yield granted, f"new_ar:{identity}:{window.owner}"
        yield granted, f"ar_attr:{granted}:{identity}:{window.name}:sge:{start}:{end}:fill:NONE"
        yield start, f"ar_log:{start}:{identity}:r:START TIME REACHED:start time of AR reached"
        yield end, f"ar_log:{end}:{identity}:x:TERMINATED:end time of AR reached"
        for host in window.hosts:
            yield end, f"ar_acct:{end}:{identity}:{window.queue}:{host.name}:{host.slots}"


def _jobs(simulation: Simulation) -> _Records:
    """A job is told from its submission on or not at all, so that none seems to wait for ever."""
    since = min(simulation.now - JOB_LOG_SECONDS, simulation.first_plan)
    attempts = [*simulation.ended, *simulation.scheduler.running]
    told = {attempt.job for attempt in attempts if attempt.end >= since}
    told.update(job for time, job in simulation.withdrawn if time >= since)
    told.update(pending.job for pending in simulation.waiting)
    for job in simulation.jobs:
        if job in told:
            time = job.submitted
            yield time, f"new_job:{time}:{job.number}:-1:NONE:{_identity(job)}:{1024 + job.priority}"
            yield _log(time, "pending", job, -1, "", f"{job.user.name}:{MASTER_HOST}", time, "new job")
    for time, job in simulation.withdrawn:
        if job in told:
            yield _log(time, "deleted", job, 0, "", f"{job.user.name}:{MASTER_HOST}", job.submitted, "job deleted")
            yield _log(time, "finished", job, 0, "", MASTER, job.submitted, "job exited")
    for attempt in attempts:
        if attempt.job in told:
            task = logged_task(attempt.job, attempt.task)
            for time, event, state, actor, message in _events(attempt, simulation.now):
                yield _log(time, event, attempt.job, task, state, actor, attempt.submitted, message)
            yield from ((attempt.end, f"acct:{record}") for record in accounting_records(attempt))


def _events(attempt: Attempt, now: int) -> Iterator[tuple[int, str, str, str, str]]:
    end, daemon = attempt.end, f"execution daemon:{attempt.hosts[0].name}"
    yield attempt.dispatched, "sent", "t", MASTER, "sent to execd"
    if attempt.dispatched < now:
        yield attempt.start or attempt.dispatched, "delivered", "r", MASTER, "job received by execd"
    if attempt.suspended_at is not None:
        yield attempt.suspended_at, "suspended", "r", f"{ADMINISTRATOR}:{MASTER_HOST}", ""
    if attempt.outcome in (None, "requeued", "node_failure"):
        yield end, "restart", "r", daemon, "job didn't get resources -> schedule it again"
        yield end, "restart", "r", MASTER, f"rescheduling job {attempt.job.number}.{attempt.task}"
        return
    if attempt.outcome == "canceled":
        yield end, "deleted", "r", f"{attempt.job.user.name}:{MASTER_HOST}", "job deleted"
        yield end, "deleted", "r", daemon, "job removed "
    else:
        yield end, "finished", "r", daemon, "job exited"
    yield end, "finished", "r", MASTER, "job waits for scheduler's deletion"
    yield end, "deleted", "T", f"scheduler:{MASTER_HOST}", "job deleted by scheduler"


def _identity(job: Job) -> str:
    project = job.user.project
    return f"{job.name}:{job.user.name}:{project.department}:{project.name}:{project.department}:sge"


def _log(
    time: int, event: str, job: Job, task: int, state: str, actor: str, submitted: int, message: str
) -> tuple[int, str]:
    what = f"{time}:{event}:{job.number}:{task}:NONE:{state}:{actor}"
    return time, f"job_log:{what}:0:{1024 + job.priority}:{submitted}:{_identity(job)}:{message}"


def _sharelog(simulation: Simulation) -> _Records:
    project_shares = sum(project.shares for project in PROJECTS)
    for time, usage in simulation.sharelog.items():
        jobs, whole = sum(used.jobs for used in usage.values()), sum(used.cpu for used in usage.values())
        # A node that is neither a user nor a project has a usage, but no amounts of its own.
        yield _share_node(time, "0:/::", 1, 1, 1, whole, whole, Usage(jobs, 0, 0, 0, 0, 0, 0))
        for project in PROJECTS:
            users, target = members(project), project.shares / project_shares
            summed = Usage(*map(sum, zip(*(usage[user.name] for user in users), strict=True)))
            node = f"0:/{project.name}::{project.name}"
            yield _share_node(time, node, project.shares, target, target, summed.cpu, whole, summed)
            for user in users:
                level, used = user.shares / sum(member.shares for member in users), usage[user.name]
                node = f"{time}:/{project.name}/{user.name}:{user.name}:{project.name}"
                yield _share_node(time, node, user.shares, level, level * target, used.cpu, whole, used)


def _share_node(
    time: int, node: str, shares: int, level: float, target: float, usage: float, whole: float, amounts: Usage
) -> tuple[int, str]:
    # The two columns after `target` are the long and short targets, which a real qmaster mostly leaves at 0 too.
    figures = (level, target, 0, 0, usage / whole if whole else 0, usage, *amounts[1:])
    return time, f"sharelog:{time}:{node}:{shares}:{amounts.jobs:.0f}:" + "".join(f"{x:.6f}:" for x in figures)
