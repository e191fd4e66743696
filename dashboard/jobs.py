"""What pages share when they show a job: the words for its state, and how it is asked for."""

from serfboard.dashboard.widgets import Node, tag

DISPATCH_SECONDS = 300
"""A run starts a little after its dispatch, by a clock that may differ from the scheduler's."""
STATES = {
    state: state.capitalize() for state in ("FINISHED", "RUNNING", "STARTING", "SUSPENDED", "MIGRATING", "RESERVING")
}
_TONES = {"completed": "ok", "RUNNING": "ok", "RESERVING": "accent", "STARTING": "accent", "SUSPENDED": "warn"}
_TONES |= dict.fromkeys(("failed", "timeout", "out_of_memory", "node_failure"), "bad")


def titled(name: str) -> str:
    """Of a state, an outcome or an event, such as `out_of_memory`."""
    return name.replace("_", " ").capitalize()


def state_tag(state: str) -> Node:
    """For a state in the plan, or an outcome."""
    return tag(titled(state), _TONES.get(state, "plain"))


def job_conditions(job_id: str, task_id: str | None) -> list[str]:
    """For a view's `where`."""
    return [f"job_id={job_id}", *([f"task_id={task_id}"] if task_id else [])]
