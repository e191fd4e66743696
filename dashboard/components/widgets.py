"""The pieces that pages are made of. Every control is a link, or a form that leads to one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dash import dcc, html

from serfboard.dashboard.components.words import HIDDEN, UNKNOWN
from serfboard.dashboard.figures.canvas import Figure
from serfboard.dashboard.frame.urls import Url

Node = Any
"""A Dash component, text, None, or a list of those. Text is never read as markup."""
Option = tuple[str, Url, bool]
"""A label, where it leads, and whether it is the current choice."""

# Plotly's toolbar can upload a chart, user names and all, to its maker's cloud.
_CHART_CONFIG: Any = {"displayModeBar": False, "showSendToCloud": False, "showTips": False, "doubleClick": False}


@dataclass(frozen=True)
class MenuItems:
    """Hundreds of links as one component, which `assets/lists.js` draws."""

    options: Sequence[Option]
    downloads: bool = False

    def to_plotly_json(self) -> dict[str, Any]:
        items = [(label, str(to), current) for label, to, current in self.options]
        return {"namespace": "serfboard", "type": "MenuItems", "props": {"items": items, "downloads": self.downloads}}


def attributes(**values: object) -> dict[str, Any]:
    """`aria_label="x"` as `aria-label`, which Python cannot spell."""
    return {name.replace("_", "-"): str(value) for name, value in values.items() if value is not None}


def flat(children: Iterable[Node]) -> list[Node]:
    """Dash takes no list within a list."""
    return [part for child in children for part in (flat(child) if isinstance(child, list) else [child])]


def _quiet(props: dict[str, Any]) -> dict[str, Any]:
    """Dash would count the clicks on whatever has an id, and draw it again for each."""
    return props | {"disable_n_clicks": True} if "id" in props else props


def box(classes: str, *children: Node, **more: Any) -> Node:
    return html.Div(flat(children), className=classes, **_quiet(more))


def span(classes: str, *children: Node, **more: Any) -> Node:
    return html.Span(flat(children), className=classes, **_quiet(more))


def link(children: Node, to: Url, classes: str = "", **more: Any) -> Node:
    return html.A(flat([children]), href=str(to), className=classes, **_quiet(more))


def page_head(title: str, lead: Node = None, *controls: Node) -> Node:
    """The lead is the page's answer in a sentence."""
    return box("page-head", html.H1(title), span("lead", lead), box("controls", *controls))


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
    """A headline number. One that is not known says so in place of its unit."""
    look = "figure-value unknown" if value in (UNKNOWN, HIDDEN) else "figure-value"
    unit, doubt = {UNKNOWN: "unknown", HIDDEN: None}.get(value, unit), getattr(value, "doubt", "")
    number = box("figure-line", span(look, value, title=doubt or None), span("muted", unit))
    return box("figure", box("figure-label", label), number, box("figure-note", note) if note else None, **more)


def drawer(*sections: Node, **more: Any) -> Node:
    return html.Aside(flat(sections), className="drawer", **_quiet(more))


def drawer_head(title: Node, closed: Url, state: Node = None) -> Node:
    return box("drawer-row", html.H2(title), state, icon_link("close", "Close", closed, "end"))


def chip(label: str, removed: Url) -> Node:
    """A filter that is on."""
    return link([label, icon("close")], removed, "tag accent chip", title="Remove this filter")


def notice(title: str, *text: Node, tone: str = "plain") -> Node:
    return box(f"notice {tone}", icon("info"), html.P(flat([html.Strong(title), " ", *text])), role="note")


def blank(title: str, *text: Node) -> Node:
    """Stands where there is nothing to draw."""
    return box("blank", html.H3(title), *(html.P(part) for part in text))


def chart_id(name: object) -> dict[str, object]:
    return {"type": "chart", "name": name}


def graph(name: str, drawing: Figure) -> Node:
    """`assets/charts.js` turns its clicks and drags into links."""
    size = {"height": drawing["layout"]["height"]}
    return box(
        "chart",
        dcc.Graph(id=chart_id(name), figure=drawing, config=_CHART_CONFIG, responsive=True, style=size),
        id=name,
    )


def menu(name: str, summary: Node, *items: Node, classes: str = "", title: str | None = None) -> Node:
    head = html.Summary([summary, icon("down")], className="button", **attributes(aria_label=title))
    return html.Details([head, box("menu-body", *items)], className=f"menu {classes}", **attributes(data_menu=name))


def menu_items(options: Iterable[Option]) -> list[Node]:
    return [MenuItems(listed)] if (listed := list(options)) else []


def chooser(label: str, value: str, *items: Node, classes: str = "") -> Node:
    return menu(label, span("chosen", span("muted", label), html.B(value)), *items, classes=classes)


def segments(options: Iterable[Option]) -> Node:
    return box("segments", *menu_items(options))


def form(to: Url, *fields: Node, classes: str = "") -> Node:
    """Leads to the address, with each filled field as a parameter."""
    return html.Form(flat(fields), className=classes, **attributes(data_to=to))


def field(name: str, label: str, kind: Any = "text", value: str = "", placeholder: str = "") -> Node:
    entry = dcc.Input(name=name, type=kind, value=value, placeholder=placeholder, autoComplete="off")
    return html.Label([span("muted", label), entry], className="field")


def complaint(text: str | None) -> Node:
    """Stands beside a field whose value could not be used, or not all of it."""
    return span("complaint", text[:1].upper() + text[1:], role="alert") if text else None


def facts(rows: Mapping[str, Node]) -> Node:
    """Terms and their values. Those with no value are left out."""
    return html.Dl([part for term, value in rows.items() if value for part in (html.Dt(term), html.Dd(flat([value])))])
