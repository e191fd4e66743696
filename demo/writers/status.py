"""What `qstat -u '*' -f -r -ext -xml` and `qrstat -xml` print just after the last cycle, in UTC."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from serfboard.demo.jobs import Attempt, Job, Pending
from serfboard.demo.simulation import Simulation
from serfboard.demo.site import HOUR, QUEUES, SHARE_TICKETS
from serfboard.demo.writers.text import hard_requests, write_lines

DECLARATION = "<?xml version='1.0'?>\n"
SCHEMAS = "http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas"


def write_status(folder: Path, simulation: Simulation) -> None:
    write_lines(folder / "qstat-f.xml", _qstat(simulation), DECLARATION)
    write_lines(folder / "qrstat.xml", _qrstat(simulation), DECLARATION)


def _stamp(time: int) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def _elements(indent: int, **values: object) -> Iterator[str]:
    # Every value is a number or one of the site's plain names, so nothing needs escaping.
    return (f"{' ' * indent}<{tag}>{value}</{tag}>" for tag, value in values.items() if value is not None)


def _qstat(simulation: Simulation) -> Iterator[str]:
    jobs = [*(attempt.job for attempt in simulation.scheduler.running), *(entry.job for entry in simulation.waiting)]
    shares = {user: simulation.entitlements[user] / n for user, n in Counter(job.user.name for job in jobs).items()}
    yield f'<job_info  xmlns:xsd="{SCHEMAS}/qstat/qstat.xsd">'
    yield "  <queue_info>"
    for queue in QUEUES:
        for host in queue.hosts:
            node = simulation.scheduler.nodes[host.name]
            attempts = [attempt for attempt in node.attempts if attempt.job.queue is queue]
            yield "    <Queue-List>"
            yield from _elements(
                6,
                name=f"{queue.name}@{host.name}",
                qtype="BIP",
                slots_used=sum(attempt.job.slots_per_host for attempt in attempts),
                slots_resv=0,
                slots_total=host.slots,
                load_avg=None if node.outages else f"{node.load:.5f}",
                arch="lx-amd64",
                state="u" if node.outages else None,
            )
            for attempt in attempts:
                yield from _job(6, attempt, shares, simulation.now)
            yield "    </Queue-List>"
    yield "  </queue_info>"
    yield "  <job_info>"
    for pending in simulation.waiting:
        yield from _job(4, pending, shares, simulation.now)
    yield "  </job_info>"
    yield "</job_info>"


def _job(indent: int, entry: Attempt | Pending, shares: dict[str, float], now: int) -> Iterator[str]:
    job, share = entry.job, shares[entry.job.user.name]
    relative_tickets = share / max(shares.values())
    running = isinstance(entry, Attempt)
    if isinstance(entry, Attempt):
        seconds = entry.active_seconds(now)
        priority, slots, tasks = 5 + relative_tickets / 2, job.slots_per_host, str(entry.task)
        details = {
            "state": "s" if entry.suspended_at else "t" if entry.dispatched == now else "r",
            "JAT_start_time": _stamp(entry.start),
            "cpu_usage": f"{entry.cpu_rate * seconds:.5f}",
            "mem_usage": f"{entry.used_gib * seconds:.5f}",
            "io_usage": f"{entry.io_rate * seconds:.5f}",
        }
    else:
        priority, slots = entry.priority, job.slots
        tasks = f"{entry.first_task}-{entry.last_task}:1" if len(entry.tasks) > 1 else str(entry.first_task)
        details = {"state": "Rq" if entry.requeued else "qw", "JB_submission_time": _stamp(entry.submitted)}
    yield f'{" " * indent}<job_list state="{"running" if running else "pending"}">'
    yield from _elements(
        indent + 2,
        JB_job_number=job.number,
        JAT_prio=f"{priority:.5f}",
        JAT_ntix=f"{relative_tickets:.5f}",
        JB_name=job.name,
        JB_owner=job.user.name,
        JB_project=job.user.project.name,
        JB_department=job.user.project.department,
        **details,
        tickets=int(share * SHARE_TICKETS),
        JB_override_tickets=0,
        JB_jobshare=0,
        otickets=0,
        ftickets=0,
        stickets=int(share * SHARE_TICKETS),
        JAT_share=f"{share:.5f}",
        slots=slots,
        tasks=tasks if job.tasks > 1 else None,
        full_job_name=job.name,
    )
    yield from (" " * (indent + 2) + line for line in _requests(job, granted=running))
    yield f"{' ' * indent}</job_list>"


def _requests(job: Job, *, granted: bool) -> Iterator[str]:
    if job.parallel_environment:
        for tag in ("requested_pe", "granted_pe") if granted else ("requested_pe",):
            yield f'<{tag} name="{job.parallel_environment}">{job.slots}</{tag}>'
    for name, value in hard_requests(job).items():
        yield f'<hard_request name="{name}" resource_contribution="0.000000">{value}</hard_request>'
    yield from _elements(0, hard_req_queue=job.queue.name, binding="NONE")


def _qrstat(simulation: Simulation) -> Iterator[str]:
    yield f'<qrstat xmlns:xsd="{SCHEMAS}/qrstat/qrstat.xsd">'
    for window in simulation.incidents.advance_reservations:
        if window.start > simulation.now:
            yield "   <ar_summary>"
            yield from _elements(
                6,
                id=window.number,
                name=window.name,
                owner=window.owner,
                state="w",
                start_time=_stamp(window.start),
                end_time=_stamp(window.end),
                duration=f"{(window.end - window.start) // HOUR:02}:00:00",
            )
            yield "   </ar_summary>"
    yield "</qrstat>"
