"""The Overview's list of what needs attention. Each item leads to the page that shows it."""

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.sheets import sheet_of
from serfboard.dashboard.components.widgets import Node, box, icon, link, span, tag
from serfboard.dashboard.components.words import count
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.data.notes import misdated
from serfboard.queries.attention import findings, stale_data
from serfboard.queries.sources.collectors import silent_collectors
from serfboard.reports.findings import Finding, worded

_MOST_ITEMS = 5


def attention_card(visit: PageContext) -> Node:
    question = visit.ask("attention")
    # These depend on the wall clock or on this process, and a view's answer is kept until the next commit.
    problems = pl.DataFrame({"subject": visit.site.problems()}, {"subject": pl.String})
    silent = silent_collectors(visit.snapshot).filter(cluster=visit.cluster or "")
    timely = [frame.with_columns(kind=pl.lit("source")) for frame in (problems, silent)]
    timely += [] if visit.site.invented else [stale_data(visit.snapshot, visit.cluster)]
    found = findings([*timely, question.frame.remove(pl.col("kind").is_in(["source", "stale"]))])
    items = [_worded(visit, row) for row in found.iter_rows(named=True)]
    if dates := misdated(visit):
        items.insert(0, Finding("Data", "warn", "Check the dates", dates, "data"))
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
            _address(visit, item),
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


def _worded(visit: PageContext, row: Row) -> Finding:
    return worded(
        visit.snapshot, row, visit.now, (lambda _: visit.ending) if row["kind"] == "stale" else visit.clock.brief
    )


def _address(visit: PageContext, finding: Finding) -> Url:
    page = visit.to_schedule(None) if finding.page == "schedule" else visit.to(finding.page)
    return page.changed(dict(finding.parameters))
