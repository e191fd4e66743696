"""The pieces that pages are made of. Every control is a link, or a form that leads to one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from serfboard.dashboard.components import html
from serfboard.dashboard.components.words import UNKNOWN
from serfboard.dashboard.figures.canvas import Figure
from serfboard.dashboard.frame.context import ViewQuery
from serfboard.dashboard.frame.urls import Url
from serfboard.queries.views import VIEWS
from serfboard.reports.exports import FORMATS

Node = Any
"""An element, text, None, or a list of those. Text is never read as markup."""
Option = tuple[str, Url, bool]
"""A label, where it leads, and whether it is the current choice."""

_FORMAT_TITLES = {
    "excel-csv": "CSV for spreadsheets",
    "xlsx": "Excel workbook",
    "csv": "Exact CSV, for scripts",
    "json": "JSON",
    "parquet": "Parquet",
}


def attributes(**values: object) -> dict[str, Any]:
    """`aria_label="x"` as `aria-label`, which Python cannot spell."""
    return {name.replace("_", "-"): str(value) for name, value in values.items() if value is not None}


def _flat(children: Iterable[Node]) -> list[Node]:
    return [part for child in children for part in (_flat(child) if isinstance(child, list) else [child])]


def box(classes: str, *children: Node, **more: Any) -> Node:
    return html.Div(_flat(children), className=classes, **more)


def span(classes: str, *children: Node, **more: Any) -> Node:
    return html.Span(_flat(children), className=classes, **more)


def link(children: Node, to: Url, classes: str = "", **more: Any) -> Node:
    return html.A(children, href=str(to), className=classes, **more)


def icon(name: str) -> Node:
    return span(f"icon icon-{name}", **attributes(aria_hidden="true"))


def icon_link(name: str, title: str, to: Url, classes: str = "button square") -> Node:
    return link(icon(name), to, classes, title=title, **attributes(aria_label=title))


def tag(text: str, tone: str = "plain") -> Node:
    """The tones are plain, accent, ok, warn and bad."""
    return span(f"tag {tone}", text)


def dot(hue: str) -> Node:
    return span("dot", style={"background": f"var(--{hue})"})


def key(kind: str, label: str) -> Node:
    """An entry of a legend, for a pattern of legend.css."""
    return span("key", span(f"swatch {kind}"), label)


def hue_key(hue: str, label: str) -> Node:
    return span("key", dot(hue), label)


def meter(fraction: float | None, hue: str = "heat-4", classes: str = "") -> Node:
    width = f"{min(max(fraction or 0, 0), 1):.2%}"
    return span(f"meter {classes}", span("", style={"width": width, "background": f"var(--{hue})"}))


def figure(label: Node, value: str, unit: Node = None, note: Node = None, **more: Any) -> Node:
    """A headline number. One that is unknown says so in place of its unit."""
    look, unit = ("figure-value unknown", "unknown") if value == UNKNOWN else ("figure-value", unit)
    number = box("figure-line", span(look, value), span("muted", unit))
    return box("figure", box("figure-label", label), number, note and box("figure-note", note), **more)


def card(
    name: str, title: Node, *body: Node, about: Node = None, tools: Sequence[Node] = (), data: ViewQuery | None = None
) -> Node:
    tools = [*tools, data and download(data)]
    head = html.Header([html.H2(title), span("muted", about), box("card-tools", *tools)], className="card-head")
    return html.Section([head, *_flat(body)], id=name, className="card")


def drawer(*sections: Node, **more: Any) -> Node:
    return html.Aside(list(sections), className="drawer", **more)


def drawer_head(title: Node, closed: Url, state: Node = None) -> Node:
    return box("drawer-row", html.H2(title), state, icon_link("close", "Close", closed, "end"))


def chip(label: str, removed: Url) -> Node:
    """A filter that is on."""
    return link([label, icon("close")], removed, "tag accent chip", title="Remove this filter")


def notice(title: str, *text: Node, tone: str = "plain") -> Node:
    return box(f"notice {tone}", icon("info"), html.P([html.Strong(title), " ", *text]), role="note")


def blank(title: str, *text: Node) -> Node:
    """Stands where there is nothing to draw."""
    return box("blank", html.H3(title), *(html.P(part) for part in text))


def graph(name: str, drawing: Figure) -> Node:
    return html.Chart(id=name, figure=drawing)


def menu(name: str, summary: Node, *items: Node, classes: str = "", title: str | None = None) -> Node:
    head = html.Summary([summary, icon("down")], className="button", **attributes(aria_label=title))
    return html.Details([head, box("menu-body", *items)], className=f"menu {classes}", **attributes(data_menu=name))


def menu_items(options: Iterable[Option]) -> list[Node]:
    return [
        link(label, to, "menu-item", **attributes(aria_current="true" if current else None))
        for label, to, current in options
    ]


def chooser(label: str, value: str, *items: Node, classes: str = "") -> Node:
    return menu(label, span("chosen", span("muted", label), html.B(value)), *items, classes=classes)


def segments(options: Iterable[Option]) -> Node:
    return box("segments", *menu_items(options))


def form(to: Url, *fields: Node, classes: str = "") -> Node:
    """Leads to the address, with each filled field as a parameter."""
    return html.Form(list(fields), className=classes, **attributes(data_to=to))


def field(name: str, label: str, kind: str = "text", value: str = "", placeholder: str = "") -> Node:
    entry = html.Input(name=name, type=kind, defaultValue=value, placeholder=placeholder, autoComplete="off")
    return html.Label([span("muted", label), entry], className="field")


def facts(rows: Mapping[str, Node]) -> Node:
    """Terms and their values. Those with no value are left out."""
    return html.Dl([part for term, value in rows.items() if value for part in (html.Dt(term), html.Dd(value))])


def download(question: ViewQuery) -> Node:
    def offer(children: Node, name: str, classes: str, **more: int) -> Node:
        suffix = FORMATS[name].suffix.lstrip(".")
        to = Url(f"{question.address.path}.{suffix}", question.address.parameters)
        return link(children, to.changed(format=None if name == suffix else name).changed(more), classes, download="")

    others = [offer(title, name, "menu-item") for name, title in _FORMAT_TITLES.items()]
    if question.view in VIEWS:
        others.append(offer("CSV with pseudonyms", "excel-csv", "menu-item", pseudonymize=1))
    return box(
        "download",
        offer([icon("download"), "CSV"], "excel-csv", "button"),
        menu("formats", None, *others, classes="right", title="Other formats"),
    )
