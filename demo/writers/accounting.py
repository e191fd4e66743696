"""The `accounting` file: 45 fields for each attempt that ended."""

from pathlib import Path

from serfboard.demo.jobs import Attempt
from serfboard.demo.simulation import Simulation
from serfboard.demo.site import GIB
from serfboard.demo.truth import Outcome
from serfboard.demo.writers.text import LOG_HEADER, hard_requests, logged_task, write_lines

# The fields `failed` and `exit_status`.
CODES: dict[Outcome | None, str] = {
    "completed": "0:0",
    "failed": "0:1",
    "canceled": "100:137",
    "timeout": "37:137",
    "out_of_memory": "37:137",
    "node_failure": "19:255",
    "requeued": "25:99",
    None: "8:0",
}


def write_accounting(path: Path, simulation: Simulation) -> None:
    ended = sorted(simulation.ended, key=lambda attempt: attempt.end)
    write_lines(path, (record for attempt in ended for record in accounting_records(attempt)), LOG_HEADER)


def accounting_records(attempt: Attempt) -> list[str]:
    """One record for each further host of an MPI job, as with `accounting_summary FALSE`, and then the job's own."""
    job, user = attempt.job, attempt.job.user
    started = attempt.outcome is not None
    wallclock = attempt.end - attempt.start if started else 0
    cpu = attempt.cpu_rate * wallclock / len(attempt.hosts)
    gib = attempt.used_gib / len(attempt.hosts)
    io = attempt.io_rate * wallclock / len(attempt.hosts)
    requests = ",".join([f"{name}={value}" for name, value in hard_requests(job).items()])
    environment = job.parallel_environment
    category = f"-u {user.name} -q {job.queue.name} -l {requests}"
    if environment:
        category += f" -pe {environment} {job.slots}"
    who = f"{user.project.department}:{user.name}:{job.name}:{job.number}:sge:0"
    times = f"{attempt.submitted}:{attempt.start}:{attempt.end if started else 0}"
    usage = (
        f"{wallclock}:{cpu * 0.98:.6f}:{cpu * 0.02:.6f}:{int(gib * 0.9 * 2**20)}.000000:0:0:0:0:{int(gib * 2**18)}:0:0:"
        f"{int(io * 2**20)}.000000:{int(io * 2**19)}:0:0:0:{int(cpu * 3)}:{int(cpu)}:"
        f"{user.project.name}:{user.project.department}:{environment or 'NONE'}:{job.slots}:"
        f"{logged_task(job, attempt.task)}:{cpu:.6f}:{gib * wallclock:.6f}:{io:.6f}:{category}:0.000000"
    )
    master, *others = attempt.hosts
    parts = [*((host.name, f"1.{host.name}") for host in others), (master.name, "NONE")]
    return [
        f"{job.queue.name}:{host}:{who}:{times}:{CODES[attempt.outcome]}:{usage}:{pe_task}:{int(gib * GIB)}.000000:0:0"
        for host, pe_task in parts
    ]
