"""What pages share when they show a job: the words for its state, and how it is asked for."""

import polars as pl

from serfboard.dashboard.widgets import Node, tag
from serfboard.dashboard.words import count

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


def job_conditions(job_id: str, task_id: str | None) -> list[str]:
    """For a view's `where`."""
    return [f"job_id={job_id}", *([f"task_id={task_id}"] if task_id else [])]
