"""What a table of jobs can hold."""

from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator

from serfboard.errors import unknown_name

TEXTS: tuple[str, ...] = (
    "job_id",
    "task_id",
    "name",
    "user",
    "group",
    "account",
    "project",
    "department",
    "queue",
    "pe",
    "category",
)
TEXTS += ("status", "reservation_id", "qos", "gpu_type")
TIMES = ("submitted", "eligible", "started", "ended")
DURATIONS = ("wall_seconds", "cpu_seconds", "time_limit_seconds")
NUMBERS = ("cores", "nodes", "gpus", "exit_code", "memory_bytes", "max_memory_bytes", "billing", "energy_joules")
FIELDS = (*TEXTS, *TIMES, *DURATIONS, *NUMBERS, "cluster", "outcome", "hosts")


def lacking(fields: Collection[str]) -> str | None:
    """The first thing that a table needs and these fields do not give."""
    if len({"started", "ended", "wall_seconds"} & {*fields}) < 2:
        return "two of started, ended and wall_seconds"
    return next((name for name in ("job_id", "user", "cores") if name not in fields), None)


def _known(columns: dict[str, str]) -> dict[str, str]:
    for field in columns:
        if field not in FIELDS:
            raise ValueError(unknown_name("field", field, FIELDS))
    return columns


Columns = Annotated[dict[str, str], AfterValidator(_known)]
