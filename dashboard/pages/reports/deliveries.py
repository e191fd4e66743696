"""The Reports page's cards: what comes next, a preview, and what was sent."""

import time
from shlex import quote
from urllib.parse import quote as url_quote

from cronsim import CronSim
from dash import html

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.guidance import not_set, spelled
from serfboard.dashboard.components.tables import Column, Paging, paged, table
from serfboard.dashboard.components.widgets import (
    Node,
    blank,
    box,
    chooser,
    drawer,
    drawer_head,
    icon_link,
    link,
    menu_items,
    notice,
    page_head,
    span,
    tag,
)
from serfboard.dashboard.components.words import NONE, UNKNOWN, count
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Url, Value
from serfboard.dashboard.pages.reports.files import check_money, reports_for
from serfboard.errors import SerfboardError, UsageError
from serfboard.periods import Period
from serfboard.reports.phrases import period_title
from serfboard.reports.scheduled.compose import compose
from serfboard.reports.scheduled.delivery import FOLDER
from serfboard.reports.scheduled.due_dates import period_at
from serfboard.reports.scheduled.files import report_file
from serfboard.reports.scheduled.journal import REFUSALS, Delivery, Made
from serfboard.reports.scheduled.listing import coming, detail_of, past, state_of
from serfboard.reports.scheduled.parts import parts_of, report_named
from serfboard.settings.reports import FROM_DIRECTORY
from serfboard.words import key_heading, listing

_EXAMPLE = """[[report]]
name = "monthly"
cron = "0 7 1 * *"
period = "last-month"
formats = ["pdf", "csv"]
folder = "reports\""""
_TONES = {
    "sent": "ok",
    "failed": "bad",
    "refused": "bad",
    "interrupted": "bad",
    "waiting": "warn",
    "due": "warn",
    "sending": "accent",
}


def no_reports(visit: PageContext) -> Node:
    if visit.snapshot.settings.report or past(reports_for(visit.site)):
        return None
    how = "Add a report to `serfboard.toml` and restart. It then goes to a folder, or by mail with `to`."
    return not_set("No reports are set", how, _EXAMPLE)


def _sent(visit: PageContext) -> list[Row]:
    now = int(time.time())
    return [{"edition": edition, "state": state_of(visit.snapshot, edition, now)} for edition in past(visit.snapshot)]


def head(visit: PageContext) -> Node:
    upcoming, rows = coming(visit.snapshot, int(time.time())), _sent(visit)
    names = {report.name for report in visit.snapshot.settings.report}
    failed = [
        r["edition"]
        for r in rows
        if r["state"] in ("failed", "interrupted", "refused") and r["edition"].report in names
    ]
    following = min(
        (each for each in upcoming if each.state == "next"), key=lambda e: e.due_date.due or 0, default=None
    )
    lead = f"{count(len(failed), 'report')} failed. " if failed else ""
    lead += f"Next is “{following.report.name}”, on {visit.clock.full(following.due_date.due)}." if following else ""
    return [page_head("Reports", lead), *(_failure(visit, edition) for edition in failed[:5])]


def _api(visit: PageContext, name: str, **parameters: Value) -> Url:
    return visit.offer(f"reports/{name}", **parameters).address


def _period(visit: PageContext, period: Period) -> str:
    return period_title(visit.clock.calendar, period)


def _failure(visit: PageContext, edition: Delivery) -> Node:
    title = f"{edition.report} for {_period(visit, edition.due_date.period)} has not gone out in full:"
    cause = "; ".join(edition.problems[:3]) or "its runner stopped halfway"
    again = f"It is tried again ({count(edition.attempts, 'attempt')} so far), at once by `serfboard report due`."
    if edition.refusals >= REFUSALS:
        period = edition.due_date.period
        command = f"serfboard report run {quote(edition.report)}{f' --period {period.name}' if period.unit else ''}"
        again = f"It is no longer tried. Mend the address, and run `{command}`."
    return notice(title, cause, *spelled(f". {again}"), tone="bad")


def next_card(visit: PageContext) -> Node:
    upcoming = coming(visit.snapshot, now := int(time.time()))

    def preview(row: Row) -> Node:
        return link("Preview", visit.address.changed(report=row["report"].name, due=row["due_date"].due, part=None))

    def places(row: Row) -> str:
        report = row["report"]
        own = [f"each {report.split}'s address"] if report.addresses or FROM_DIRECTORY in report.to else []
        folder = [f"the folder “{report.folder.name}”"] if report.folder else []
        return listing([*(one for one in report.to if one != FROM_DIRECTORY), *own, *folder]) or "this page"

    def schedule(row: Row) -> Node:
        return span(
            "", CronSim(row["report"].cron, visit.clock.calendar.local(now)).explain(), title=row["report"].cron
        )

    columns = [
        Column("Report", lambda row: html.B(row["report"].name)),
        Column("Period", lambda row: _period(visit, row["due_date"].period)),
        Column("State", lambda row: tag(row["state"].capitalize(), _TONES.get(row["state"], "plain"))),
        Column("Due", lambda row: visit.clock.full(row["due_date"].due)),
        Column("Schedule", lambda row: spelled(row["detail"]) if row["detail"] else schedule(row), "prose"),
        Column("Goes to", places, "prose"),
        Column("Formats", lambda row: ", ".join(row["report"].formats)),
        Column("", preview, "number"),
    ]
    rows = table(columns, [*map(vars, upcoming)], part=slice(30)) if upcoming else blank("No report is scheduled")
    return card(visit, "next", "Next", rows, data=visit.offer("reports/list"))


def preview_card(visit: PageContext) -> Node:
    """The report that is due at a time, by default now, from today's data. Of a split one, the chosen part."""
    here, now = visit.address, int(time.time())
    report = report_named(visit.snapshot.settings, here.get("report") or "")
    period = period_at(visit.clock.calendar, report.period, here.number("due", now))
    try:
        values = [part.value for part in parts_of(visit.snapshot, report, period) if part.value != ""]
        if report.when and not values:
            return notice("This report would not go out.", "Nothing meets its conditions in that period.")
        part = (here.get("part") or next(iter(values), None)) if report.split else None
        check_money(visit.site, content := compose(visit.snapshot, report, period, part, now))
    except SerfboardError as error:
        return notice("This report cannot be shown.", str(error), tone="bad")
    options = [(value or "The whole", visit.address.changed(part=value), value == part) for value in values]
    which = {"report": report.name, "part": part, "due": here.get("due")}
    tools = [
        chooser(key_heading(report.split), part or "All", *menu_items(options), classes="right")
        if report.split
        else None,
        link("Open", _api(visit, "preview.html", **which), target="_blank"),
        link("PDF", _api(visit, "preview.pdf", **which), download=""),
        icon_link("close", "Close", visit.address.without("report", "part", "due")),
    ]
    # A frame keeps the report's own look, and with no permissions it can run nothing.
    style = {"width": "100%", "height": "60vh", "border": 0, "borderRadius": "6px", "background": "#ffffff"}
    frame = html.Iframe(srcDoc=report_file(content, "html").decode(), sandbox="", title=content.subject, style=style)
    command = html.Code(
        f"serfboard report run {quote(report.name)}{f' --period {period.name}' if period.unit else ''} --send"
    )
    about = span("", f"{_period(visit, period)}, from today's data. To send it: ", command)
    return card(visit, "preview", "Preview", frame, about=about, tools=tools)


def past_card(visit: PageContext) -> Node:
    rows, paging = _sent(visit), Paging(visit.address, 20)

    def state(row: Row) -> Node:
        provisional = any(made.provisional for made in row["edition"].made.values())
        tags = [tag(row["state"].capitalize(), _TONES.get(row["state"], "plain"))]
        return span("buttons", *tags, tag("Provisional", "warn") if provisional else None)

    def went(row: Row) -> str:
        places = sorted({"its folder" if place == FOLDER else place for _, place in row["edition"].sent})
        return "; ".join(filter(None, [listing(places), detail_of(row["edition"])])) or UNKNOWN

    def files(row: Row) -> Node:
        edition = row["edition"]
        if list(edition.made) == [None]:
            return _files(visit, edition, edition.made[None])
        to = visit.address.changed(edition=edition.number)
        return link(count(len(edition.made), "part"), to) if edition.made else UNKNOWN

    columns = [
        Column("Report", lambda row: html.B(row["edition"].report)),
        Column("Period", lambda row: _period(visit, row["edition"].due_date.period)),
        Column("State", state),
        Column("When", lambda row: visit.clock.full(row["edition"].active)),
        Column("How", lambda row: "On schedule" if row["edition"].due_date.due else "By hand"),
        Column("Went to", went, "prose"),
        Column("Files", files, "number"),
    ]
    shown = paged(columns, rows, paging, blank("No report has gone out yet"))
    return card(
        visit, "past", "Sent", shown, about="The files are kept as they went out", data=visit.offer("reports/list")
    )


def _files(visit: PageContext, edition: Delivery, made: Made) -> Node:
    def offer(name: str) -> Node:
        label = "Excel CSV" if name.endswith(".excel.csv") else name.rpartition(".")[2].upper()
        return link(label, _api(visit, f"{edition.number}/{url_quote(name)}"), download="", title=name)

    return span("", *[part for name in made.files for part in (" · ", offer(name))][1:])


def edition_drawer(visit: PageContext) -> Node:
    number = visit.address.number("edition", 0)
    if (edition := next((each for each in past(visit.snapshot) if each.number == number), None)) is None:
        raise UsageError(f"no report has gone out as number {number}; the list beside this has those that did")
    title = drawer_head(edition.report, visit.address.without("edition"))
    period = span("muted", _period(visit, edition.due_date.period))
    parts = [
        box(
            "",
            html.H3("The whole" if part is None else part or NONE),
            _files(visit, edition, made),
            span(
                "muted", ", ".join(sorted(place for value, place in edition.sent if value == part)) or "Not delivered"
            ),
        )
        for part, made in edition.made.items()
    ]
    return drawer(box("", title, period), *parts, id="edition")
