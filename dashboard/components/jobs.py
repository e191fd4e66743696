"""What pages share when they show a job: the words for its state, its figures, and how it is asked for."""

import polars as pl

from serfboard.dashboard.components.widgets import Node, tag
from serfboard.dashboard.components.words import count
from serfboard.dashboard.frame.context import Row

DISPATCH_SECONDS = 300
"""A run starts a little after its dispatch, by a clock that may differ from the scheduler's."""
STATES = {
    state: state.capitalize() for state in ("FINISHED", "RUNNING", "STARTING", "SUSPENDED", "MIGRATING", "RESERVING")
}
_TONES = {"completed": "ok", "RUNNING": "accent", "RESERVING": "accent", "STARTING": "accent", "SUSPENDED": "warn"}
_TONES |= dict.fromkeys(("failed", "timeout", "out_of_memory", "node_failure"), "bad")


def titled(name: str) -> str:
    """Of a state, an outcome or an event, such as `out_of_memory`."""
    return name.replace("_", " ").capitalize()


def state_tag(state: str) -> Node:
    """For a state in the plan, or an outcome."""
    return tag(titled(state), _TONES.get(state, "plain"))


def on_hosts(states: pl.Series) -> str:
    """Counts the jobs that hold cores, given one state for each."""
    running = int(states.is_in(["RUNNING", "STARTING"]).sum())
    others = [f"{jobs:,} {name.lower()}" for name in ("SUSPENDED", "MIGRATING") if (jobs := (states == name).sum())]
    return ", ".join([f"{count(running, 'job')} running", *others])


def elapsed_seconds(run: Row) -> float | None:
    """As its record states them, or else as estimated."""
    if run["wall_seconds"] is not None:
        return float(run["wall_seconds"])
    return run["estimated_core_seconds"] / run["cores"] if run["cores"] else None


def cpu_efficiency(run: Row) -> float | None:
    return run["cpu_seconds"] / run["core_seconds"] if run["core_seconds"] and run["cpu_seconds"] is not None else None


def job_conditions(job_id: str, task_id: str | None) -> list[str]:
    """For a view's `where`."""
    return [f"job_id={job_id}", *([f"task_id={task_id}"] if task_id else [])]
