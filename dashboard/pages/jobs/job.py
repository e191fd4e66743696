"""One job's page, or one array's."""

import json
from dataclasses import replace
from typing import Any

import polars as pl

from serfboard.dashboard.components import html
from serfboard.dashboard.components.jobs import elapsed_seconds, state_tag
from serfboard.dashboard.components.links import job_address, user_link
from serfboard.dashboard.components.promises import promise_section
from serfboard.dashboard.components.widgets import Node, blank, box, card, download, facts, figure, link, notice, tag
from serfboard.dashboard.components.words import Clock, core_hours, count, duration, job_name, number, percent
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Content
from serfboard.dashboard.pages.jobs.grid import grid_card
from serfboard.dashboard.pages.jobs.job_cards import attempts_card, events_card, hosts_card, source_card, use_card
from serfboard.dashboard.pages.jobs.queued import waiting_jobs_card, waiting_tag
from serfboard.dashboard.pages.jobs.story import Story, is_array, story_of


def job_page(visit: PageContext, job_id: str) -> Content:
    task_id = visit.address.get("task")
    if not (task_id or visit.address.get("run")) and is_array(visit, job_id):
        return _array_page(visit, job_id)
    story, clock = story_of(visit, job_id, task_id), replace(visit.clock, seconds=True)
    title = f"Job {job_name(job_id, task_id)}"
    if not (visit.viewer.sees_all_usage or story.run or story.waiting or story.places) and _has_run(visit, job_id):
        there = link("Show on the schedule", visit.to("schedule", job=job_id, task=task_id), "button")
        hidden = blank("This is someone else's job", "You can see when and where it ran.", there)
        return Content([box("card", hidden)], title=title, timeless=True)
    events = events_card(visit, story, clock)
    if not story.known:
        search = link("Search all clusters", visit.to("jobs", q=job_name(job_id, task_id)), "button")
        return Content(
            [events or box("card", blank("No record, listing or plan names this job", search))],
            title=title,
            timeless=True,
        )

    run = story.run
    started = run["started"] if run else None
    width = (visit.chart_width - 42) // 2
    promise = promise_section(visit, job_id, task_id, visit.now, run=started, width=width)
    promised = box("card promise", box("", promise.headline), *promise.parts, id="promise") if promise.parts else None
    left = [_about(visit, story, clock), use_card(story), _attributes(story)]
    right = [promised, events, source_card(visit, story)]
    (left if promised or events else right).extend([attempts_card(visit, story, clock), hosts_card(visit, story)])
    comment = (story.waiting or story.sighting or {}).get("comment") if not (run and run["ended"]) else None
    body = [
        notice("The scheduler says:", comment) if comment else None,
        _reused(visit, story),
        _headline(visit, story),
        box("columns halves", box("stack", *left), box("stack", *right)),
    ]
    array = task_id and link("All tasks", visit.to("jobs", job=job_id), "button")
    return Content(body, str(story.value("name") or ""), [array, _schedule(visit, story)], timeless=True, title=title)


def _has_run(visit: PageContext, job_id: str) -> bool:
    row = visit.ask_now("usage", where=f"job_id={job_id}", measures="jobs_running,not_started").row
    return bool(row["jobs_running"] or row["not_started"])


def _array_page(visit: PageContext, job_id: str) -> Content:
    where = f"job_id={job_id}"
    question = visit.ask_now("usage", where=where, measures="jobs,core_seconds,median_wait_seconds,cpu_efficiency")
    by_outcome = question.changed(by="outcome", measures="jobs_running,not_started").frame
    outcomes = by_outcome.select("outcome", runs=pl.col("jobs_running") + pl.col("not_started")).sort(
        "runs", descending=True
    )
    waiting, row = visit.ask_now("waiting_jobs", where=where), question.row
    tags = [box("key", state_tag(outcome or "RUNNING"), f"{runs:,}") for outcome, runs in outcomes.rows()]
    headline = box(
        "card figures",
        figure("Tasks ended", number(row["jobs"]), note=box("legend", *tags)),
        figure("Waiting", f"{waiting.frame['tasks'].sum():,}") if waiting.frame.height else None,
        figure("Core-hours", core_hours(row["core_seconds"])),
        figure("Median wait", duration(row["median_wait_seconds"])),
        figure("CPU efficiency", percent(row["cpu_efficiency"])),
        download(question),
        id="headline",
    )
    queued = waiting_jobs_card(visit, waiting, "waiting_page") if waiting.frame.height else None
    tasks = grid_card(visit, visit.ask_now("runs", where=where), "Tasks") if outcomes.height else None
    return Content([headline, queued, tasks], "An array", timeless=True, title=f"Job {job_id}")


def _state(story: Story) -> Node:
    planned = story.places[0]["state"] if story.places else None
    if story.run:
        return state_tag(story.run["outcome"] or (planned if planned and planned != "FINISHED" else "RUNNING"))
    if story.waiting:
        return [waiting_tag(story.waiting["state"]), planned and state_tag(planned)]
    return state_tag(planned) if planned else tag("No record of a run")


def _headline(visit: PageContext, story: Story) -> Node:
    run, waiting = story.run, story.waiting
    code = (run and run["status"]) or (
        None if run and run["ended"] else (waiting or story.sighting or {}).get("status")
    )
    note = code and ["The scheduler's status: ", html.Code(code)]
    figures = [box("figure", box("figure-label", "State"), box("state", _state(story)), box("figure-note", note))]
    if run and run["started"]:
        estimate = run["estimated_core_seconds"]
        figures += [
            figure("Waited", duration(run["wait_seconds"])),
            figure("Ran for" if run["outcome"] else "Running for", duration(elapsed_seconds(run))),
            figure("Core-hours", core_hours(estimate or run["core_seconds"]), "estimated" if estimate else None),
        ]
    elif waiting:
        figures.append(
            figure("Waiting for", duration(waiting["wait_seconds"]), f"as of {visit.clock.brief(waiting['as_of'])}")
        )
    total: Any = story.value("cores") if run or waiting else sum(row["cores"] or 0 for row in story.places) or None
    return box("card figures", *figures, figure("Cores", number(total)), id="headline")


def _about(visit: PageContext, story: Story, clock: Clock) -> Node:
    def text(name: str) -> str | None:
        return None if (value := story.value(name)) is None else str(value)

    def narrowing(name: str) -> Node:
        return (value := text(name)) and link(value, visit.to("jobs").changed({name: value}))

    def time(value: Any) -> str | None:
        return clock.full(value) if value else None

    run, category, reservation = story.run or {}, story.waiting and story.waiting["category"], text("reservation_id")
    request = text("category")
    limit: Any = story.value("time_limit_seconds")
    rows = {
        "User": text("user") and user_link(visit, {"user": text("user")}),
        "Project": narrowing("project"),
        "Group": text("group"),
        "Account": text("account"),
        "Department": text("department"),
        "Queue": narrowing("queue"),
        "Parallel environment": text("pe"),
        "Request": link(
            category, visit.to("jobs", show="waiting", category=category), "request", title="Who waits for the same"
        )
        if category
        else request and html.Code(request),
        "Time limit": duration(limit) if limit and not run.get("started") else None,
        "Reservation": reservation and link(reservation, visit.to("schedule", reservation=reservation)),
        "Submitted": time(story.value("submitted")),
        "Eligible": time(story.value("eligible")),
        "Started": time(run.get("started")),
        "Ended": time(run.get("ended")),
        "Exit code": None if run.get("exit_code") is None else str(run["exit_code"]),
        "Last listed": time(story.sighting["seen"]) if story.sighting and not (run or story.waiting) else None,
    }
    return card("about", "Details", facts(rows))


def _attributes(story: Story) -> Node:
    values: dict[str, object] = {}
    for source in (story.sighting, story.run):
        try:
            values |= json.loads((source or {}).get("attributes") or "{}")
        except (ValueError, TypeError):
            values["(unreadable)"] = source and source["attributes"]
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
    }
    return card("attributes", "Other attributes", facts(texts)) if texts else None


def _reused(visit: PageContext, story: Story) -> Node:
    def other(run: dict[str, Any]) -> Node:
        when = visit.clock.date(run["started"] or run["submitted"] or 0)
        label = f"{run['name'] or 'one'} by {run['user'] or 'an unknown user'}, {when}"
        return link(label, job_address(visit, run, run["started"])) if run["started"] else label

    parts = [part for run in story.others[-10:] for part in ("; ", other(run))]
    return notice(f"{count(len(story.others), 'other job')} had this id:", *parts[1:], ".") if parts else None


def _schedule(visit: PageContext, story: Story) -> Node:
    if not story.places:
        return None
    bar = story.places[0]
    to = visit.to("schedule", job=story.job_id, task=bar["task_id"], run=story.run and bar["start"])
    if bar["state"] == "FINISHED":
        to = to.around(bar["start"], bar["end"])
    return link("Show on the schedule", to, "button")
