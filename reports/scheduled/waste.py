"""The chapter on cores that jobs held and did not use."""

import math
from dataclasses import replace
from typing import Any

import polars as pl

from serfboard.periods import HOUR
from serfboard.queries.jobs.runs import sorted_runs
from serfboard.queries.usage.usage import usage
from serfboard.reports.phrases import one_line
from serfboard.reports.scheduled.content import Section, Table
from serfboard.reports.scheduled.scope import Scope
from serfboard.words import UNKNOWN, counted, number, percent

WORST = 10
_WELL_USED = 0.8


def waste(scope: Scope) -> Section | None:
    whole = usage(scope.snapshot, replace(scope.selection, measures=("wasted_core_hours", "core_hours")))
    wasted, held = whole.row(0)
    if not wasted:
        return None
    lead = f"Jobs held {number(wasted)} core-hours that they did not use, {percent(wasted / held)} of all they held."
    worst = sorted_runs(scope.snapshot, scope.selection, "wasted_core_seconds", descending=True, limit=WORST)
    cpu, cores = pl.col("cpu_seconds"), pl.col("core_seconds")
    worst = worst.filter(cpu < _WELL_USED * cores).with_columns(wasted_core_hours=(cores - cpu) / HOUR)
    if worst.is_empty() or scope.report.anonymous:
        return Section("Unused cores", lead)
    own = len(scope.selection.values("user")) == 1
    rows = [
        [
            ".".join(filter(None, (run["job_id"], run["task_id"]))),
            one_line(run["name" if own else "user"] or UNKNOWN)[:24],
            number(run["cores"]),
            percent(run["cpu_seconds"] / run["core_seconds"]),
            number(run["wasted_core_hours"]),
            remedy(run),
        ]
        for run in worst.to_dicts()
    ]
    header = ["Job", "Name" if own else "User", "Cores", "Used", "Unused hours", "What to do"]
    lead += " A job that asks for fewer cores can start sooner. These left the most unused, over their whole run."
    sheet = worst.select("cluster", "job_id", "task_id", "name", "user", "cores", "cpu_seconds", "wasted_core_hours")
    return Section("Unused cores", lead, table=Table(header, rows, 2, advice=True), sheet=("Unused cores", sheet))


def remedy(run: dict[str, Any]) -> str:
    busy, cores = run["cpu_seconds"] / run["core_seconds"] * run["cores"], run["cores"]
    enough = max(math.ceil(busy / 0.9), 1)
    if busy < 0.05:
        return "It did next to nothing. Check that it does not hang, and end idle sessions."
    if (hosts := len((run["hosts"] or "").split())) > 1 and busy <= 1.02 * cores / hosts:
        return "At most one host worked, or was measured. Start its tasks through the scheduler, or ask for one host."
    if run["gpus"] and enough < cores:
        return f"Beside its GPUs, ask for {counted(enough, 'core')}."
    if cores > 1 and busy <= 1.05:
        return "It used one core. Ask for one, or start the program with threads or MPI."
    if enough < cores:
        return f"It kept {number(busy)} cores busy. Ask for {enough}, or check how it scales."
    return "It mostly waited. Look for slow reading and writing of files."
