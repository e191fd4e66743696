"""One job's page, or one array's."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import card, headline
from serfboard.dashboard.components.jobs import elapsed_seconds, exit_code, failure_of, state_tag
from serfboard.dashboard.components.links import job_address, user_link
from serfboard.dashboard.components.promises import promise_section
from serfboard.dashboard.components.widgets import Node, blank, box, facts, figure, link, notice, page_head, span, tag
from serfboard.dashboard.components.words import core_hours, count, duration, job_name, number, percent
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Group
from serfboard.dashboard.pages.jobs.grid import grid_card
from serfboard.dashboard.pages.jobs.job_cards import attempts_card, events_card, hosts_card, source_card, use_card
from serfboard.dashboard.pages.jobs.queued import waiting_jobs_card, waiting_tag
from serfboard.dashboard.pages.jobs.story import Story, story_of
from serfboard.store.columns import OTHERS


def _top(visit: PageContext) -> Node:
    if (story := story_of(visit)) is None:
        return _array(visit, visit.address.get("job") or "")
    name, run = job_name(story.job_id, story.task_id), story.run
    if not story.known:
        search = link("Search all clusters", visit.to("jobs", q=name), "button")
        return [page_head(f"Job {name}"), box("card", blank("No record, listing or plan names this job", search))]
    comment = (story.waiting or story.sighting or {}).get("comment") if not (run and run["ended"]) else None
    array = link("All tasks", visit.to("jobs", job=story.job_id), "button") if story.task_id else None
    hidden = story.value("user") == OTHERS
    untimed = "It was lost with its host." if run and run["outcome"] == "node_failure" else "It never started."
    return [
        page_head(f"Job {name}", str(story.value("name") or ""), array, _schedule(visit, story)),
        notice("This is someone else's job.", "Its owner, name and request are hidden.") if hidden else None,
        notice("The scheduler says:", comment) if comment else None,
        notice(untimed, failure_of(visit, run), tone="warn") if run and not run["started"] else None,
        _reused(visit, story),
        _headline(visit, story),
    ]


def _promise(visit: PageContext, story: Story) -> Node:
    started, width = story.run["started"] if story.run else None, (visit.chart_width - 42) // 2
    promise = promise_section(visit, story.job_id, story.task_id, visit.now, run=started, width=width)
    return box("card promise", box("", promise.headline), *promise.parts, id="promise") if promise.parts else None


def _array(visit: PageContext, job_id: str) -> Node:
    where = f"job_id={job_id}"
    question = visit.ask_now("usage", where=where, measures="jobs,core_seconds,median_wait_seconds,cpu_efficiency")
    by_outcome = question.changed(by="outcome", measures="jobs_running,not_started,untimed_runs").frame
    outcomes = by_outcome.select("outcome", runs=pl.sum_horizontal("jobs_running", "not_started", "untimed_runs")).sort(
        "runs", descending=True
    )
    waiting, row = visit.ask_now("forecast", where=where), question.row
    tags = [box("key", state_tag(outcome or "RUNNING"), f"{runs:,}") for outcome, runs in outcomes.rows()]
    figures = headline(
        visit,
        "headline",
        figure("Tasks ended", number(row["jobs"]), note=box("legend", *tags)),
        figure("Waiting", number(int(waiting.frame["tasks"].sum()))) if waiting.frame.height else None,
        figure("Core-hours", core_hours(row["core_seconds"])),
        figure("Median wait", duration(row["median_wait_seconds"])),
        figure("CPU efficiency", percent(row["cpu_efficiency"])),
        data=question,
    )
    queued = waiting_jobs_card(visit, waiting, "waiting_page") if waiting.frame.height else None
    tasks = grid_card(visit, visit.ask_now("runs", where=where), "Tasks") if outcomes.height else None
    return [page_head(f"Job {job_id}", "An array"), figures, queued, tasks]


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
    figures = [
        box("figure", box("figure-label", "State"), box("state", span("key", _state(story))), box("figure-note", note))
    ]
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
    return headline(visit, "headline", *figures, figure("Cores", number(total)), data=story.runs)


def _about(visit: PageContext, story: Story) -> Node:
    clock = replace(visit.clock, seconds=True)

    def text(name: str) -> str | None:
        return None if (value := story.value(name)) is None else str(value)

    def narrowing(name: str) -> Node:
        return (
            link(value, visit.to("jobs").changed({name: value}))
            if (value := text(name)) not in (None, OTHERS)
            else value
        )

    def time(value: Any) -> str | None:
        return clock.full(value) if value else None

    run, category, reservation = story.run or {}, story.waiting and story.waiting["category"], text("reservation_id")
    request = text("category")
    limit: Any = story.value("time_limit_seconds")
    rows = {
        "User": text("user") and user_link(visit, {"user": text("user")}),
        "Project": narrowing("project"),
        "Group": narrowing("group"),
        "Account": narrowing("account"),
        "Department": text("department"),
        "Queue": narrowing("queue"),
        "Parallel environment": text("pe"),
        "Request": link(
            category, visit.to("jobs", show="waiting", category=category), "request", title="Who waits for the same"
        )
        if category
        else request and html.Code(request),
        "Time limit": duration(limit) if limit and not run.get("started") else None,
        "Reservation": reservation
        and link(reservation, visit.to_schedule(run.get("started"), reservation=reservation)),
        "Submitted": time(story.value("submitted")),
        "Eligible": time(story.value("eligible")),
        "Started": time(run.get("started")),
        "Ended": time(run.get("ended")),
        "Exit code": exit_code(run) if run else None,
        "Last listed": time(story.sighting["seen"]) if story.sighting and not (run or story.waiting) else None,
    }
    return card(visit, "about", "Details", facts(rows))


def _attributes(visit: PageContext, story: Story) -> Node:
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
    return card(visit, "attributes", "Other attributes", facts(texts)) if texts else None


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
    to = visit.to_schedule(bar["start"], job=story.job_id, task=bar["task_id"], run=story.run and bar["start"])
    if bar["state"] == "FINISHED":
        to = to.around(bar["start"], bar["end"])
    return link("Show on the schedule", to, "button")


def _of_story(name: str, draw: Callable[[PageContext, Story], Node], *reads: str) -> Card:
    def drawn(visit: PageContext) -> Node:
        story = story_of(visit)
        return draw(visit, story) if story and (story.known or draw is events_card) else None

    return Card(name, drawn, ("task", "run", *reads))


_LEFT = [
    _of_story("about", lambda visit, story: [part(visit, story) for part in (_about, use_card, _attributes)]),
    _of_story("source", source_card, "line"),
]
_RIGHT = [
    _of_story("promise", _promise),
    _of_story("hosts", hosts_card),
    _of_story("events", events_card, "page"),
]
JOB_CARDS: list[Card | Group] = [
    Card("job", _top, ("task", "run", "sort", "page", "waiting_page")),
    Group("columns halves", [Group("stack", _LEFT), Group("stack", _RIGHT)]),
    _of_story("attempts", attempts_card, "attempts_page"),
]
