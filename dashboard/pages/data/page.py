"""The Data page: what the data covers, its inputs, sources, rejected lines and suspect records."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

from dash import html

from serfboard.dashboard.components.cards import card, headline
from serfboard.dashboard.components.guidance import INPUTS, cure, incomplete_notice, spelled, uncovered_notice, welcome
from serfboard.dashboard.components.tables import Column, Paging, paged, table
from serfboard.dashboard.components.widgets import Node, blank, box, figure, notice, page_head, span, tag
from serfboard.dashboard.components.words import UNKNOWN, count, duration, job_name, number, shortened, size
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.pages.data.alerts import alerts_card
from serfboard.dashboard.pages.data.audit import audit_card
from serfboard.dashboard.pages.data.notes import misdated, notes_card, refused_notice
from serfboard.queries.hosts.hosts import capacity_warnings
from serfboard.store.plausibility import EARLY, FUTURE, MEMORY
from serfboard.words import listing


def _head(visit: PageContext) -> Node:
    problems = [notice("A source cannot be read.", text, tone="bad") for text in visit.site.problems()]
    problems += [notice("Check the settings.", text, tone="warn") for text in capacity_warnings(visit.snapshot)]
    problems += [notice("Check the dates.", text, tone="warn") for text in filter(None, [misdated(visit)])]
    rest = (
        [_headline(visit), uncovered_notice(visit), incomplete_notice(visit)]
        if visit.coverage
        else [box("card", welcome())]
    )
    return [page_head("Data"), *problems, refused_notice(visit), *rest]


def _of_logs(name: str, draw: Callable[[PageContext], Node]) -> Card:
    return Card(
        name,
        lambda visit: draw(visit) if visit.viewer.sees_all_jobs and (visit.coverage or name == "notes") else None,
        (f"{name}_page",),
    )


def _headline(visit: PageContext) -> Node:
    def total(name: str) -> int:
        return sum(row[name] for row in visit.coverage)

    def until(name: str) -> str | None:
        last = max((row[name] for row in visit.coverage if row[name]), default=None)
        return last and f"The latest at {visit.clock.full(last)}"

    known, clock = visit.span, visit.clock
    covers = f"{clock.full(known.start)} – {replace(clock, now=known.start).full(known.end)}" if known else None
    loaded = f"Last read {clock.full(max(row['loaded'] for row in visit.coverage))}"
    return headline(
        visit,
        "coverage",
        figure("The data covers", duration(known.end - known.start) if known else UNKNOWN, note=covers),
        figure("Job records", number(total("runs")), note=until("last_record")),
        figure("Scheduler cycles", number(total("cycles")), note=until("last_cycle")),
        figure("Rejected lines", number(total("rejects")), f"in {count(total('sources'), 'source')}", loaded),
        data=visit.ask_now("coverage"),
    )


def _inputs(visit: PageContext) -> Node:
    def state(row: Row) -> Node:
        if row["present"]:
            return tag("Loaded", "ok")
        some = 0 < len(row["lacking"]) < len(visit.coverage)
        return tag(f"Missing in {listing(row['lacking'])}" if some else "Missing", "warn")

    def how(row: Row) -> Node:
        return None if row["present"] else spelled(cure(visit, row["name"]))

    rows = []
    for name, entry in INPUTS.items():
        lacking = [row["cluster"] for row in visit.coverage if not entry.present(row)]
        stated = name == "shares" and visit.snapshot.settings.fairshare.shares
        rows.append(
            {"entry": entry, "name": name, "lacking": lacking, "present": stated or (visit.coverage and not lacking)}
        )
    columns = [
        Column("Input", lambda row: html.B(row["entry"].title)),
        Column("State", state),
        Column("Gives", lambda row: row["entry"].gives, "prose"),
        Column("How to turn it on", how, "prose", optional=True),
    ]
    return card(visit, "inputs", "What can be known", table(columns, rows), data=visit.ask_now("coverage"))


def _file(path: str) -> Node:
    name = PurePath(path).name
    folder = path.removesuffix(name)
    return span("", span("muted folder", folder if len(folder) < 44 else f"…{folder[-42:]}"), html.B(name), title=path)


def _place(row: Row) -> Node:
    return span("", f"{PurePath(row['source']).name}:{row['line']}", title=row["source"])


def _sources(visit: PageContext) -> Node:
    def format(row: Row) -> Node:
        moment = f"assumed {visit.clock.full(row['as_of'])}" if row["assumed"] else None
        return [row["format"], box("muted", moment) if moment else None]

    question, paging = visit.ask_now("sources"), Paging(visit.address, 12, "sources_page")
    frame = question.frame.sort("rejected", "lines", descending=True, maintain_order=True)
    columns = [
        Column("File", lambda row: _file(row["source"]), "wide", value=lambda row: row["source"]),
        *([Column("Cluster", lambda row: row["cluster"])] if visit.cluster is None else []),
        Column("Format", format),
        Column("Times read in", lambda row: row["timezone"], optional=True),
        Column("Size", lambda row: size(row["bytes"]), "number"),
        Column("Lines", lambda row: number(row["lines"]), "number"),
        Column("Used", lambda row: number(row["used"]), "number"),
        Column("Ignored", lambda row: number(row["ignored"]), "number"),
        Column("Unfinished", lambda row: number(row["unfinished"]), "number"),
        Column("Rejected", lambda row: span("text-bad" if row["rejected"] else "", number(row["rejected"])), "number"),
        Column("Read", lambda row: visit.clock.full(row["loaded"]), "number"),
    ]
    rows = paged(columns, frame, paging)
    return card(visit, "sources", "Sources", rows, about="Every line is accounted for", data=question)


def _rejects(visit: PageContext) -> Node:
    question, paging = visit.ask_now("rejects"), Paging(visit.address, 15, "rejects_page")
    frame = question.frame
    columns = [
        Column("Place", _place),
        Column("Reason", lambda row: row["reason"], "prose"),
        Column("Text", lambda row: html.Code(shortened(row["text"] or "", 160)), "prose"),
    ]
    rows = paged(columns, frame, paging, blank("No line was rejected"))
    return card(visit, "rejects", "Rejected lines", rows, data=question)


def _suspects(visit: PageContext) -> Node:
    def value(row: Row, name: str) -> str:
        if row["reason"] == FUTURE and name == "counted":
            return "Nothing until then"
        if row[name] is None or row["reason"] == MEMORY:
            return size(row[name])
        return visit.clock.full(int(row[name])) if row["reason"] in (FUTURE, EARLY) else f"{number(row[name])} s"

    question, paging = visit.ask_now("suspects"), Paging(visit.address, 15, "suspects_page")
    columns = [
        Column("Place", _place),
        Column("Job", lambda row: row["job_id"] and job_name(row["job_id"], row["task_id"])),
        Column("Reason", lambda row: row["reason"], "prose"),
        Column("Stated", lambda row: value(row, "stated"), "number"),
        Column("Counted", lambda row: value(row, "counted"), "number"),
    ]
    rows = paged(columns, question.frame, paging, blank("No record contradicts itself or the clock"))
    return card(
        visit, "suspects", "Suspect records", rows, about="Each counts by what is still credible", data=question
    )


PAGE = Page(
    "data",
    "Data",
    "data",
    [
        Card("head", _head),
        Card("alerts", alerts_card),
        Card("inputs", _inputs),
        _of_logs("sources", _sources),
        _of_logs("notes", notes_card),
        _of_logs("rejects", _rejects),
        _of_logs("suspects", _suspects),
        Card("audit", audit_card, ("audit_page",)),
    ],
    has_period=False,
    needs_data=False,
)
