"""The Overview's list of what needs attention. Each item leads to the page that shows it."""

import time
from dataclasses import dataclass

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.sheets import sheet_of
from serfboard.dashboard.components.widgets import Node, box, icon, link, span, tag
from serfboard.dashboard.components.words import core_hours, count, duration, job_name, percent, times
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.data.notes import misdated
from serfboard.queries.billing.budgets import budgets
from serfboard.queries.hosts.health import STALE_SECONDS
from serfboard.queries.sources.collectors import silent_collectors
from serfboard.reports.phrases import budget_outlook

_MOST_ITEMS = 5


@dataclass(frozen=True)
class Item:
    label: str
    tone: str
    title: str
    detail: str
    to: Url


def attention_card(visit: PageContext) -> Node:
    question = visit.ask("attention")
    items = [Item("Source", "bad", "A source cannot be read", text, visit.to("data")) for text in visit.site.problems()]
    # These depend on the wall clock, and a view's answer is kept until the next commit.
    for silent in silent_collectors(visit.snapshot).filter(cluster=visit.cluster or "").iter_rows(named=True):
        title = f"The collector has been silent for {duration(silent['amount'] // 60 * 60)}"
        items.append(Item("Source", "bad", title, "Is it still running, and its scheduler?", visit.to("data")))
    if (age := time.time() - visit.now) > STALE_SECONDS and not visit.site.invented:
        detail = f"The data ends {visit.ending}."
        items.append(Item("Stale", "warn", f"Nothing new for {duration(age - age % 60)}", detail, visit.to("data")))
    items += [
        Item("Data", "warn", "Check the dates", text, visit.to("data")) for text in filter(None, [misdated(visit)])
    ]
    items += [_item(visit, row) for row in question.frame.remove(kind="source").iter_rows(named=True)]
    most = len(items) if visit.address.choice("attention", ("some", "all"), "some") == "all" else _MOST_ITEMS
    # One of each kind comes first, so that a rack of dead hosts does not hide everything else.
    firsts = list({item.label: index for index, item in reversed(list(enumerate(items)))}.values())
    shown = sorted(list(dict.fromkeys([*sorted(firsts), *range(len(items))]))[:most])
    rows = [
        link(
            [
                span("", tag(item.label, item.tone)),
                box("", html.B(item.title), box("muted", item.detail)),
                icon("right"),
            ],
            item.to,
            "finding",
        )
        for item in map(items.__getitem__, shown)
    ]
    about = count(len(items), "item") if len(items) <= most else f"{most} of {len(items):,} items"
    more = [link("Show all", visit.address.changed(attention="all"))] if len(items) > most else []
    none = nothing(question, "Nothing found", "The loaded data shows no trouble with hosts, promises, waits or shares.")

    def sheet() -> pl.DataFrame:
        texts = {"Kind": "label", "Finding": "title", "Detail": "detail"}
        return sheet_of({title: [getattr(item, name) for item in items] for title, name in texts.items()})

    body = rows or [none]
    return card(
        visit,
        "attention",
        "Needs attention",
        body,
        about=about if items else None,
        tools=more,
        data=question,
        sheet=sheet,
    )


def _item(visit: PageContext, row: Row) -> Item:
    kind, subject, amount = row["kind"], row["subject"], row["amount"]
    host = visit.to("nodes", host=subject)
    if kind in ("down", "disabled"):
        title = f"{subject} has been {kind} for {duration(max(0, visit.now - row['since']))}"
        size = f"Its {count(amount, 'core')} went" if amount else "It went"
        return Item(kind.capitalize(), "bad", title, f"{size} out at {visit.clock.brief(row['since'])}.", host)
    if kind == "failing":
        detail = f"That is {percent(row['detail'])} of its attempts in this period."
        return Item("Failing", "bad", f"{subject} failed {count(amount, 'attempt')}", detail, host)
    if kind == "oversubscribed":
        detail = f"It was {percent(amount)} allocated in this period."
        return Item("Overfull", "warn", f"{subject} ran more than it has cores for", detail, host)
    if kind in ("slipping", "blocking"):
        job, to = job_name(subject, row["task_id"]), visit.to_schedule(None, job=subject, task=row["task_id"])
        if kind == "slipping":
            detail = f"It has slipped {'once' if row['detail'] == 1 else count(row['detail'], 'time')}."
            return Item("Slipping", "warn", f"Job {job} is {duration(amount)} behind its promise", detail, to)
        title = f"Job {job} has been reserving for {duration(visit.now - row['since'])}"
        detail = f"It holds {count(amount, 'core')}, and has cost {core_hours(row['detail'])} core-hours."
        return Item("Blocking", "warn", title, detail, to)
    if kind == "never":
        job, to = job_name(subject, row["task_id"]), visit.to("jobs", job=subject)
        return Item("Stuck", "bad", f"Job {job} can never start", "As it stands, it waits in vain.", to)
    if kind == "starving":
        title = f"{count(amount, 'job')} {'has' if amount == 1 else 'have'} waited for over {duration(row['detail'])}"
        return Item("Starving", "warn", title, "Jobs on hold are left out.", visit.to("reservations", show="starving"))
    if kind == "stale_plans":
        detail = f"The last is of {visit.clock.full(row['since'])}. Is the scheduler still logging them?"
        return Item("Stale", "warn", f"Plans end {duration(amount)} before the other logs", detail, visit.to("data"))
    if kind == "budget":
        return _of_budget(visit, row)
    if kind == "rejects":
        title = f"{count(amount, 'line')} could not be read"
        return Item("Data", "warn", title, "The figures leave them out.", visit.to("data"))
    detail = f"It has used {percent(amount * row['detail'], 1)} against a target of {percent(row['detail'], 1)}."
    title = f"{subject.lstrip('/')} is at {times(amount)} its share"
    return Item("Share", "warn" if kind == "over_share" else "accent", title, detail, visit.to("fairshare"))


def _of_budget(visit: PageContext, finding: Row) -> Item:
    if finding["subject"] is None:
        return Item(
            "Budget", "bad", "Budgets cannot be worked out", "A rate or a file has a fault.", visit.to("budgets")
        )
    number, row = next(
        (number, row)
        for number, row in enumerate(budgets(visit.snapshot).to_dicts(), 1)
        if row["warning"] and row["payer"] == finding["subject"] and row["used_fraction"] in (None, finding["amount"])
    )
    title, tone = f"The budget of {row['payer']} is {row['warning']}", "bad" if row["warning"] == "spent" else "warn"
    return Item("Budget", tone, title, budget_outlook(row), visit.to("budgets", budget=number))
