"""What the writers have in common."""

from collections.abc import Iterable
from pathlib import Path

from serfboard.demo.jobs import Job

LOG_HEADER = "# Version: 8.1.9\n# \n# DO NOT MODIFY THIS FILE MANUALLY!\n# \n"


def write_lines(path: Path, lines: Iterable[str], header: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write(header)
        file.writelines(f"{line}\n" for line in lines)


def logged_task(job: Job, task: int) -> int:
    """`accounting` and `reporting` call the only task of an ordinary job 0."""
    return task if job.tasks > 1 else 0


def hard_requests(job: Job) -> dict[str, str]:
    """The job's `-l` options, in the alphabetical order of a category."""
    requests = {
        "gpu": job.gpus,
        "gpu_type": job.gpu_type,
        "h_rt": job.limit_seconds,
        "h_vmem": f"{job.memory_gib}G",
        "license": job.licenses,
    }
    return {name: str(value) for name, value in requests.items() if value}
