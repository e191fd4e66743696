"""What the scheduler lists now, and the work that waits, by category."""

from dataclasses import replace

import polars as pl
from dash import html

from serfboard.dashboard.components.answers import WAITS_FOR_WORDS, accuracy_note, answer_columns, reason_tag
from serfboard.dashboard.components.cards import card, headline, nothing
from serfboard.dashboard.components.guidance import INPUTS, covered_since, cure, spelled
from serfboard.dashboard.components.links import user_link
from serfboard.dashboard.components.tables import Column, Paging, paged, sorting, table
from serfboard.dashboard.components.widgets import Node, blank, box, figure, link, span, tag
from serfboard.dashboard.components.words import UNKNOWN, count, duration, job_name, number
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.dashboard.pages.jobs.choices import OF_ANY_JOB, conditions
from serfboard.queries.forecast.reasons import WAITS_FOR
from serfboard.queries.jobs.waiting import LONGEST_WAIT

_PAGE_ROWS = 25
_NO_CATEGORY = "(unknown)"
_TONES = {"waiting": "accent", "held": "warn", "error": "bad"}


def waiting_tag(state: str | None) -> Node:
    return tag((state or "waiting").capitalize(), _TONES.get(state or "waiting", "plain"))


def states_card(visit: PageContext) -> Node:
    question = visit.ask_now("job_states", where=conditions(visit, OF_ANY_JOB))
    if question.frame.is_empty():
        return None

    def state(name: str, rows: pl.DataFrame) -> Node:
        codes = [
            span("code", html.Code(status), f" {jobs:,}") for status, jobs in rows["status", "jobs"].rows() if status
        ]
        cores = count(int(rows["cores"].sum()), "core") if not rows["cores"].null_count() else None
        return figure(name.capitalize(), question.certainty.write(rows["jobs"].sum()), cores, codes, id=f"state-{name}")

    states = [state(name, rows) for (name,), rows in question.frame.group_by("state", maintain_order=True)]
    listed = span("muted", f"As listed {visit.clock.brief(question.frame['as_of'][0])}")
    return headline(visit, "states", *states, box("card-tools", listed), data=question)


def waiting_cards(visit: PageContext) -> list[Node]:
    if visit.ask_now("waiting").row["origin"] is None:
        return [box("card", blank("What waits is unknown", INPUTS["listings"].lack, spelled(cure(visit, "listings"))))]
    where, here = conditions(visit, OF_ANY_JOB), visit.address
    reasons, chosen = _reasons_card(visit, visit.ask_now("waiting", where=where, by="reason")), here.get("category")
    if chosen:
        where.append(f"category={'' if chosen == _NO_CATEGORY else chosen}")
    categories = visit.ask_now("categories", where=where)
    if reason := here.get("reason"):
        return [reasons, waiting_jobs_card(visit, visit.ask_now("forecast", where=[*where, f"reason={reason}"]))]
    jobs = waiting_jobs_card(visit, visit.ask_now("forecast", where=where), "page" if chosen else "waiting_page")
    if chosen:
        return [_categories_card(replace(visit, address=here.without("page")), categories), jobs]
    return [reasons, jobs, _categories_card(visit, categories)]


def _reasons_card(visit: PageContext, question: ViewQuery) -> Node:
    here = visit.address

    def reason(row: Row) -> Node:
        return link(reason_tag(row["reason"]), here.changed(reason=row["reason"], page=None))

    columns = [
        Column("Reason", reason),
        Column("Waits for", lambda row: WAITS_FOR_WORDS[WAITS_FOR[row["reason"] or "unknown"]].capitalize()),
        Column("Jobs", lambda row: question.figure("jobs", row=row), "number"),
        Column("Cores", lambda row: question.figure("cores", row=row), "number"),
        Column("Longest wait", lambda row: duration(row["longest_wait_seconds"]), "number"),
    ]
    if (rows := question.frame.sort("jobs", descending=True, maintain_order=True)).is_empty():
        return None
    tools = [link("All reasons", here.without("reason", "page"), "button")] if here.get("reason") else []
    body = table(columns, rows, lambda row: "chosen-row" if row["reason"] == here.get("reason") else "")
    return card(visit, "reasons", "Waiting, by reason", body, tools=tools, data=question)


def _categories_card(visit: PageContext, question: ViewQuery) -> Node:
    here, paging = visit.address, Paging(visit.address, _PAGE_ROWS)

    def request(row: Row) -> Node:
        name = row["category"] or _NO_CATEGORY
        return link(name, here.changed(category=name, page=None), "request", title=name)

    def starts(row: Row) -> Node:
        if row["blocked"] == row["jobs"]:
            return tag("On hold or in error", "plain")
        if (started := row["started_meanwhile"]) is None:
            return UNKNOWN
        if started:
            return [tag("Yes", "ok"), f" {started:,} meanwhile"]
        if row["last_started"]:
            return tag("Not lately")
        is_young = (covered_since(visit) or (visit.span or visit.window).start) > visit.now - LONGEST_WAIT
        return tag("Not in these logs") if is_young else tag("Not in 90 days", "warn")

    columns = {
        "category": Column("Request", request),
        "jobs": Column("Jobs", lambda row: number(row["jobs"]), "number"),
        "cores": Column("Cores", lambda row: number(row["cores"]), "number"),
        "users": Column("Users", lambda row: number(row["users"]), "number"),
        "longest_wait_seconds": Column("Longest wait", lambda row: duration(row["longest_wait_seconds"]), "number"),
        "mean_wait_seconds": Column("Mean wait", lambda row: duration(row["mean_wait_seconds"]), "number"),
        "started_meanwhile": Column("Does this kind start?", starts),
        "last_started": Column("Last start", lambda row: visit.clock.brief(row["last_started"]), "number"),
    }
    order = sorting(here, columns, "-longest_wait_seconds")
    frame = order.apply(question.frame)
    note = span(
        "muted", "“Meanwhile” counts anyone’s runs of the same request since the oldest of these jobs was submitted."
    )
    rows, pager = paged(order.headed(columns), frame, paging, nothing(question, "No job waits"))
    body = [rows, box("card-note", note) if frame.height else None]
    about = (
        f"{count(int(frame['jobs'].sum()), 'job')}, as of {visit.clock.brief(frame['as_of'][0])}"
        if frame.height
        else None
    )
    tools = [link("All categories", here.without("category"), "button")] if here.get("category") else []
    return card(visit, "categories", "Waiting, by category", *body, pager, about=about, tools=tools, data=question)


def waiting_jobs_card(visit: PageContext, question: ViewQuery, parameter: str = "page", *, owners: bool = True) -> Node:
    frame, paging = question.frame, Paging(visit.address, _PAGE_ROWS, parameter)

    def job(row: Row) -> Node:
        to = visit.to("jobs", job=row["job_id"], task=row["task_id"] if row["tasks"] == 1 else None)
        return link(job_name(row["job_id"], row["task_id"]), to)

    columns = [
        Column("Job", job, "short"),
        Column("Name", lambda row: span("", row["name"] or UNKNOWN, title=row["name"]), "short"),
        Column("User", lambda row: user_link(visit, row) if owners else None, "short", optional=True),
        Column("Tasks", lambda row: number(row["tasks"]), "number"),
        Column("Cores each", lambda row: number(row["cores"]), "number"),
        Column("Waiting for", lambda row: duration(row["wait_seconds"]), "number"),
        *answer_columns(),
        Column(
            "Promised start",
            lambda row: row["promised_start"] and visit.clock.brief(row["promised_start"]),
            "number",
            True,
        ),
        Column("The scheduler says", None, value=lambda row: row["comment"]),
    ]
    body = [
        paged(columns, frame, paging, nothing(question, "No job waits")),
        accuracy_note(frame.drop_nulls("low_start").head(1).to_dicts()),
    ]
    return card(visit, "waiting-jobs", "Waiting jobs", body, about="The longest wait first", data=question)
