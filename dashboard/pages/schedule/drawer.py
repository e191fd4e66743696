"""The details of the job that was clicked."""

from dataclasses import replace
from functools import partial
from pathlib import PurePath

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import download
from serfboard.dashboard.components.jobs import cpu_efficiency, job_conditions, state_tag
from serfboard.dashboard.components.links import job_address, user_link
from serfboard.dashboard.components.promises import promise_section, promised_start
from serfboard.dashboard.components.sheets import sheet_of_figures
from serfboard.dashboard.components.widgets import Node, box, drawer, drawer_head, facts, figure, hue_key, link, span
from serfboard.dashboard.components.words import Clock, core_hours, count, duration, job_name, percent, size
from serfboard.dashboard.figures.bands import UNPLACED
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.pages.schedule.stretch import Stretch
from serfboard.hostlists import fold_hosts
from serfboard.queries.jobs.runs import largest_runs

DRAWER_PARAMETERS = ("job", "task", "run", "spot", "reservation", "pick", "toggle")
"""Those that open a drawer."""


def chosen_run(visit: PageContext, stretch: Stretch) -> list[Row]:
    """The timeline's rows for the attempt that the URL names, or else for the job's latest."""
    here = visit.address
    if not (job := here.get("job")):
        return []
    where = job_conditions(job, here.get("task"))
    rows = visit.ask_now("timeline", where=where, **stretch.parameters).frame
    if rows.is_empty():
        return []
    # A job's start moves by some seconds when its record replaces the plan's entry.
    wanted = here.number("run", 2**40)
    best = rows.sort((pl.col("start").fill_null(wanted) - wanted).abs(), maintain_order=True).row(0, named=True)
    return rows.filter(pl.col(name).eq_missing(best[name]) for name in ("task_id", "start")).to_dicts()


def job_drawer(visit: PageContext, rows: list[Row], stretch: Stretch) -> Node:
    here = visit.address
    job_id, closed = here.get("job") or "", here.without(*DRAWER_PARAMETERS)
    if not rows:
        head = drawer_head(f"Job {job_name(job_id, here.get('task'))}", closed)
        text = "This job is not in the plan, and had not run by then."
        earlier = promise_section(visit, job_id, here.get("task"), stretch.moment)
        sections = [
            box("", head, text if earlier.headline is None else earlier.headline),
            *earlier.parts,
            box("", box("drawer-row", _page(visit))),
        ]
        return drawer(*sections)

    job = rows[0]
    brief = job["end"] is not None and job["start"] is not None and job["end"] - job["start"] < 600
    clock = replace(visit.clock, seconds=brief or stretch.window.end - stretch.window.start < 3600)
    where = job_conditions(job_id, job["task_id"])
    question = visit.ask_now("runs", where=where)
    planned = visit.ask_now("timeline", where=where, **stretch.parameters)
    attempts = largest_runs(visit.snapshot, question.selection, 200)
    records = attempts.filter(pl.col("started") == job["start"]).to_dicts() if job["start"] else []
    record = records[0] if records and job["state"] != "RESERVING" else dict.fromkeys(attempts.columns)
    source = question if attempts.height else planned
    head = drawer_head(f"Job {job_name(job_id, job['task_id'])}", closed, state_tag(job["outcome"] or job["state"]))
    waits = job["state"] == "RESERVING"
    promise = promise_section(visit, job_id, job["task_id"], stretch.moment, run=None if waits else job["start"])
    headline = None if waits and promise.headline is not None else _headline(job, stretch.moment, clock)
    sections = [
        box("", head, job["name"] and span("muted", job["name"]), headline, promise.headline),
        box("", _request(visit, rows, record, clock)),
        *promise.parts,
        box("", html.H3("What it used"), _result(record)) if job["state"] == "FINISHED" and record["ended"] else None,
        _history(visit, job, stretch.moment),
    ]
    offer = download(visit, "job", partial(sheet_of_figures, sections), source)
    return drawer(*sections, box("", box("drawer-row", _page(visit, job), _zoom(visit, job, stretch), offer)))


def _headline(job: Row, moment: int, clock: Clock) -> Node:
    start, end = job["start"], job["end"]
    if job["state"] == "FINISHED":
        return figure("Ran for", duration(end - start), f"until {clock.brief(end)}")
    if job["state"] != "RESERVING":
        left = "no time limit" if end is None else f"at most {duration(end - moment)} left" if end > moment else None
        return figure("On its hosts for", duration(max(0, moment - start)), left)
    if start is None:
        return figure("Promised start", "Unknown", note="The scheduler has reserved cores, but gave no date.")
    return promised_start(start, moment, clock)


def _request(visit: PageContext, rows: list[Row], record: Row, clock: Clock) -> Node:
    job, here = rows[0], visit.address
    hosts = fold_hosts({row["host"] for row in rows} - {UNPLACED})
    request = [count(round(sum(row["cores"] or 0 for row in rows)), "core") if job["cores"] else None]
    request += [
        record["gpus"] and count(record["gpus"], "GPU"),
        record["memory_bytes"] and size(record["memory_bytes"]),
    ]
    started = job["state"] != "RESERVING"
    waited = job["start"] - job["submitted"] if started and job["submitted"] else -1
    return facts(
        {
            "User": job["user"] and user_link(visit, job),
            "Project": job["project"] and hue_key(visit.hue(job["project"]), job["project"]),
            "Request": ", ".join(filter(None, request)),
            "Queue": ", ".join(sorted({row["queue"] for row in rows if row["queue"]})),
            "Hosts": hosts and link(hosts, here.without(*DRAWER_PARAMETERS).changed(pick=hosts), title="Select them"),
            "Time limit": record["time_limit_seconds"] and duration(record["time_limit_seconds"]),
            "Submitted": job["submitted"] and clock.full(job["submitted"]),
            "Started": started and clock.full(job["start"]),
            "Waited": waited >= 0 and duration(waited),
            "Planned end": job["state"] != "FINISHED" and job["end"] and clock.full(job["end"]),
        }
    )


def _result(record: Row) -> Node:
    used, cpu = record["core_seconds"], cpu_efficiency(record)
    return facts(
        {
            "Core-hours": used and core_hours(used),
            "CPU use": cpu is not None and f"{percent(cpu)} of its cores",
            "Peak memory": record["max_memory_bytes"] and size(record["max_memory_bytes"]),
            "Exit code": record["exit_code"] is not None and str(record["exit_code"]),
            "Source": span("", f"{PurePath(record['source'] or '').name}:{record['line']}", title=record["source"]),
        }
    )


def _history(visit: PageContext, job: Row, moment: int) -> Node:
    since = job["submitted"] or job["start"] or 0
    events = visit.ask_now("events", where=f"job_id={job['job_id']}").frame.filter(
        pl.col("time").is_between(since, min(moment, job["end"] + 600 if job["state"] == "FINISHED" else moment)),
        pl.col("task_id").is_null() | (pl.col("task_id") == (job["task_id"] or "1")),
    )
    clock = replace(visit.clock, seconds=True)
    lines = [
        part
        for time, event, detail in events.tail(10).select("time", "event", "detail").rows()
        for part in (html.Dt(clock.brief(time)), html.Dd(detail or event))
    ]
    return box("", html.H3("The scheduler's log"), html.Dl(lines, className="log")) if lines else None


def _page(visit: PageContext, job: Row | None = None) -> Node:
    named = {"job_id": visit.address.get("job"), "task_id": visit.address.get("task")}
    started = job["start"] if job and job["state"] != "RESERVING" else None
    return link("Open job page", job_address(visit, job or named, started), "button")


def _zoom(visit: PageContext, job: Row, stretch: Stretch) -> Node:
    if job["start"] is None:
        return None
    end = job["end"] or max(stretch.window.end, job["start"])
    return link("Zoom in", visit.address.around(job["start"], end), "button")
