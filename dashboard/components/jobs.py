"""What pages share when they show a job: the words for its state, its figures, and how it is asked for."""

import polars as pl

from serfboard.dashboard.components.sheets import dated
from serfboard.dashboard.components.widgets import Node, tag
from serfboard.dashboard.components.words import count
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.errors import LimitError
from serfboard.ingest.readers.gridengine.failures import FAILED_STARTS
from serfboard.queries.jobs.runs import count_runs, ordered_runs

DISPATCH_SECONDS = 300
"""A run starts a little after its dispatch, by a clock that may differ from the scheduler's."""
STATES = {
    state: state.capitalize() for state in ("FINISHED", "RUNNING", "STARTING", "SUSPENDED", "MIGRATING", "RESERVING")
}
_MOST_RUNS = 1_000_000
"""About as many as a spreadsheet holds."""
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
    """For a view's `where`. A plan cannot tell a plain job from an array's first task."""
    tasks = {None: [], "1": ["1", ""]}.get(task_id, [task_id or ""])
    return [f"job_id={job_id}", *(f"task_id={task}" for task in tasks)]


def all_runs(visit: PageContext, question: ViewQuery, order: str) -> pl.DataFrame:
    """For the file of a table that the store pages through."""
    if count_runs(visit.snapshot, question.selection) > _MOST_RUNS:
        raise LimitError(
            f"this table has over {_MOST_RUNS:,} rows; narrow it, or take the raw data in the menu beside it"
        )
    return ordered_runs(visit.snapshot, question.selection, order)


def run_columns(grouping: str, ran: pl.Expr) -> list[pl.Expr]:
    """Those that the tables of runs share, as their files have them."""
    outcome = pl.col("outcome").fill_null("running").str.replace_all("_", " ")
    return [
        pl.concat_str("job_id", "task_id", separator=".", ignore_nulls=True).alias("Job"),
        pl.col("name", "user", grouping, "queue").name.map(str.capitalize),
        (outcome.str.head(1).str.to_uppercase() + outcome.str.slice(1)).alias("Outcome"),
        dated("started").alias("Started"),
        pl.col("wait_seconds").alias("Waited (s)"),
        pl.when(pl.col("started").is_not_null()).then(ran).alias("Ran (s)"),
        pl.col("cores").alias("Cores"),
    ]


def exit_code(run: Row) -> str | None:
    """A job that never started, or was lost with its times, has none, whatever its record holds."""
    return None if run["exit_code"] is None or run["started"] is None else str(run["exit_code"])


def failure_of(visit: PageContext, run: Row) -> str:
    """Why an attempt has no start, and when it was, as far as its record tells."""
    status, sources = run["status"], visit.snapshot.manifest.sources.values()
    reason = f"The scheduler's status is {status}." if status else "Its record gives no reason."
    if run["outcome"] == "node_failure":
        reason = f"Only the host knew its times, so no usage is on record. {reason}"
    elif status in FAILED_STARTS and any(s.cluster == run["cluster"] and "gridengine" in s.format for s in sources):
        reason = f"{FAILED_STARTS[status]} (failed {status})."
    dates = [f"{name.capitalize()} {visit.clock.full(run[name])}." for name in ("submitted", "ended") if run[name]]
    return " ".join([reason, *(dates or ["Its record has no date."])])
