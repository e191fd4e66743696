"""The box of a card, with its download and what is in doubt about its figures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from dash import html

from serfboard.dashboard.components.sheets import sheet_of_figures, walk
from serfboard.dashboard.components.tables import Table
from serfboard.dashboard.components.widgets import MenuItems, Node, blank, box, flat, icon, link, menu, span
from serfboard.dashboard.frame.context import PageContext, Sheet, ViewQuery
from serfboard.dashboard.frame.urls import Url
from serfboard.periods import FOREVER, UNITS
from serfboard.queries.views import VIEWS
from serfboard.reports.exports import FORMATS

MakeSheet = Callable[[], pl.DataFrame]
_FORMAT_TITLES = {
    "excel-csv": "CSV for spreadsheets",
    "xlsx": "Excel workbook",
    "csv": "Exact CSV, for scripts",
    "json": "JSON",
    "parquet": "Parquet",
}


def card(
    visit: PageContext,
    name: str,
    title: Node,
    *body: Node,
    about: Node = None,
    tools: Sequence[Node] = (),
    data: ViewQuery | None = None,
    sheet: MakeSheet | None = None,
) -> Node:
    """`data` is the view that it draws from. Its button gives the table in `body`; a chart has to bring a `sheet`."""
    table = next((part for part in walk(body) if isinstance(part, Table)), None)
    tools = [*tools, download(visit, name, sheet or (table.sheet if table else None), data)]
    head = html.Header([html.H2(title), span("muted", about), box("card-tools", *tools)], className="card-head")
    doubt = _doubts(data.certainty.reason if data else "", [body, table and table.cells]) if table or sheet else None
    return html.Section([head, *flat(body), doubt], id=name, className="card", disable_n_clicks=True)


def headline(visit: PageContext, name: str, *figures: Node, data: ViewQuery | None = None) -> Node:
    """A row of figures."""
    offer = download(visit, name, partial(sheet_of_figures, figures), data)
    return box("card figures", *figures, offer, _doubts(data.certainty.reason if data else "", figures), id=name)


def nothing(question: ViewQuery, title: str, *more: Node) -> Node:
    """For an empty answer, which means that there is none only if the answer is known."""
    certainty = question.certainty
    if certainty.known:
        return blank(title, *more)
    return blank("Nothing that you may see" if certainty.state == "hidden" else "Unknown", certainty.reason)


def download(visit: PageContext, name: str, sheet: MakeSheet | None, data: ViewQuery | None) -> Node:
    """The button gives the sheet. The menu has its other formats, and the view with all its columns."""

    def file(address: Url, format: str) -> Url:
        suffix = FORMATS[format].suffix.lstrip(".")
        return replace(address, path=f"{address.path}.{suffix}").changed(format=None if format == suffix else format)

    def files(address: Url) -> list[tuple[str, Url, bool]]:
        return [(title, file(address, format), False) for format, title in _FORMAT_TITLES.items()]

    if sheet is None:
        return None
    visit.sheets[name] = Sheet(sheet, _period_name(visit, data))
    chosen = Url(f"{visit.site.prefix}api/v1/cards/{visit.card}/{name}", visit.address.parameters)
    chosen = chosen.changed(cluster=visit.cluster)
    items = [box("menu-title", "As shown"), MenuItems(files(chosen), downloads=True)]
    if data:
        raw = files(data.address)
        if data.view in VIEWS:
            raw.append(("CSV with pseudonyms", file(data.address, "excel-csv").changed(pseudonymize=1), False))
        items += [box("menu-title", f"Raw data: {data.view}"), MenuItems(raw, downloads=True)]
    button = link([icon("download"), "CSV"], file(chosen, "excel-csv"), "button", download="")
    return box("download", button, menu("formats", None, *items, classes="right", title="Other formats"))


def _period_name(visit: PageContext, data: ViewQuery | None) -> str:
    """A calendar period by its name, any other by its ends, and a moment by its time."""

    def stamp(moment: int) -> str:
        return f"{visit.clock.calendar.local(moment):%Y-%m-%dT%H%M}"

    if data and data.view not in VIEWS and (month := data.address.get("month")):
        return month
    if data is None or data.timeless:
        return stamp((data and data.view in VIEWS and data.selection.at) or visit.now) if visit.span else ""
    period = data.selection.period
    if period and period.unit in UNITS and period.unit != "hour":
        return period.name
    period = period if period and period.start and period.end < FOREVER else data.selection.window(visit.snapshot)
    return f"{stamp(period.start)}-to-{stamp(period.end)}"


def _doubts(reason: str, body: Node) -> Node:
    reasons = dict.fromkeys(filter(None, [reason, *(getattr(part, "doubt", "") for part in walk(body))]))
    return box("doubt", icon("info"), " ".join(reasons)) if reasons else None
