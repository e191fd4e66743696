"""The Reservations page: its headline figures and its drawer, around the cards."""

from functools import partial

import polars as pl

from serfboard.dashboard.components.cards import download, headline
from serfboard.dashboard.components.guidance import advice, lacks
from serfboard.dashboard.components.jobs import job_conditions
from serfboard.dashboard.components.links import job_address, user_link
from serfboard.dashboard.components.promises import current_reservations, promise_section, reservation_of
from serfboard.dashboard.components.sheets import sheet_of_figures
from serfboard.dashboard.components.widgets import (
    Node,
    box,
    drawer,
    drawer_head,
    facts,
    figure,
    key,
    link,
    page_head,
    span,
    tag,
)
from serfboard.dashboard.components.words import UNKNOWN, core_hours, count, duration, job_name, number, percent
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Group, Page
from serfboard.dashboard.pages.reservations.accuracy import accuracy_card
from serfboard.dashboard.pages.reservations.lists import STATE_TAGS, advance_card, jobs_card
from serfboard.dashboard.pages.reservations.room import room_card
from serfboard.queries.reservations.accuracy import ON_TIME_SECONDS

DRAWER_PARAMETERS = ("job", "task", "at")


def _head(visit: PageContext) -> Node:
    return [
        page_head("Reservations", _lead(visit)),
        *(advice(visit, "plans") or advice(visit, "reservations", "sizes")),
    ]


def _lead(visit: PageContext) -> str:
    if not (question := current_reservations(visit)).certainty.known:
        return (
            "" if lacks(visit, "plans") else f"The last plan is of {visit.clock.full(visit.coverage[0]['last_cycle'])}."
        )
    if (promised := question.frame.filter(kind="job", state="promised")).is_empty():
        return "No waiting job has a promised start."
    behind = promised.filter(pl.col("slipped_seconds") > 0).height
    waiting = f"{count(promised.height, 'job')} {'has' if promised.height == 1 else 'have'} a promised start"
    return f"{waiting}; {behind or 'none'} {'are' if behind > 1 else 'is'} later than first promised."


def _headline(visit: PageContext) -> Node:
    question, present = visit.ask("reservations"), current_reservations(visit)
    now = present.frame
    use, kept = visit.ask("utilization").row, visit.ask("promise_accuracy").row
    held, capacity = use["held_core_seconds"], use["capacity_core_seconds"]
    known = present.certainty.known and (now.is_empty() or now["held_cores"].count() > 0)
    holders = now.filter(pl.col("held_cores") > 0).height
    first = visit.coverage[0]["first_cycle"] or 0
    # Capacity covers the whole period, and held cores only the part that has plans.
    share = f"{percent(held / capacity, 1)} of capacity" if held and capacity and first <= visit.window.start else None
    return headline(
        visit,
        "headline",
        figure(
            key("held", "Held now"),
            number(int(now["held_cores"].sum())) if known else UNKNOWN,
            "core" if now["held_cores"].sum() == 1 else "cores",
            f"For {count(holders, 'reservation')}" if holders and known else None,
            id="held-now",
        ),
        figure(
            "Drain cost in this period",
            question.certainty.write(held, core_hours),
            "core-hours",
            share or (f"Plans begin {visit.clock.brief(first)}" if first > visit.window.start else None),
            id="held-period",
        ),
        figure(
            "Still to come",
            core_hours(float(now["planned_held_core_seconds"].sum())) if known else UNKNOWN,
            "core-hours",
            "Unless other jobs fill in" if known else None,
        ),
        figure(
            "First promise kept",
            percent(1 - kept["late"] if kept["jobs"] else None),
            f"of {count(kept['jobs'], 'job')}" if kept["jobs"] else None,
            f"At most {duration(ON_TIME_SECONDS)} late" if kept["jobs"] else None,
        ),
        data=question,
    )


def _drawer(visit: PageContext) -> Node:
    here = visit.address
    job_id, task, at = here.get("job") or "", here.get("task"), here.only("at").selection(visit.snapshot).at
    moment = visit.now if at is None else min(at, visit.now)
    title, closed = f"Job {job_name(job_id, task)}", here.without(*DRAWER_PARAMETERS)
    if not (job := reservation_of(visit, job_id, task, moment)):
        return drawer(box("", drawer_head(title, closed), "No plan has reserved cores for this job."))
    promise = promise_section(visit, job_id, task, moment)
    head = drawer_head(title, closed, tag(*STATE_TAGS[job["state"]]))
    about = {
        "User": job["user"] and user_link(visit, job),
        "Project": job["project"],
        "Request": ", ".join(filter(None, [job["cores"] and count(job["cores"], "core"), job["queue"]])),
        "Submitted": job["submitted"] and visit.clock.full(job["submitted"]),
        "Started": job["started"] and visit.clock.full(job["started"]),
    }
    last_seen = job["since"] + max(job["age_seconds"] - 1, 0) if job["state"] == "dropped" and job["since"] else at
    schedule = link("Show on the schedule", visit.to_schedule(last_seen, job=job_id, task=task, at=last_seen), "button")
    page = link("Open job page", job_address(visit, job, job["started"]), "button")
    top = box("", head, job["name"] and span("muted", job["name"]), promise.headline)
    cost = {
        "Core-hours left idle": core_hours(job["held_core_seconds"]),
        "Core-hours idle ahead": core_hours(job["planned_held_core_seconds"]),
        "Cores held now": number(job["held_cores"]),
    }
    question = visit.ask_now("reservations", where=job_conditions(job_id, task), at=visit.past(moment))
    offer = download(visit, "reservation", partial(sheet_of_figures, [top, facts(about | cost)]), question)
    return drawer(top, box("", facts(about), box("drawer-row", page, schedule, offer)), *promise.parts)


PAGE = Page(
    "reservations",
    "Reservations",
    "reservations",
    [
        Card("head", _head),
        Card("headline", _headline),
        Card("jobs", jobs_card, ("show", "sort", "page", "job", "task")),
        Group(
            "columns halves", [Card("room", room_card, ("room", "room_page")), Card("accuracy", accuracy_card, ("by",))]
        ),
        Card("advance", advance_card, ("advance_page",)),
    ],
    Card("drawer", _drawer, DRAWER_PARAMETERS, when=("job",)),
    usual_period="7d",
    one_cluster=True,
)
