"""What surrounds every page: the navigation and the top bar."""

import time
from contextlib import suppress
from dataclasses import replace

from dash import dcc, html, page_container

from serfboard.dashboard.components.widgets import Node, attributes, box, field, flat, form, icon, link, span, tag
from serfboard.dashboard.components.words import count, duration
from serfboard.dashboard.frame.choosers import OF_ANY_CLUSTER, cluster_chooser, period_chooser
from serfboard.dashboard.frame.context import PageContext, Site
from serfboard.dashboard.frame.drawing import Visit, refusal, slot
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url
from serfboard.dashboard.pages import PAGES, SECTIONS
from serfboard.errors import SerfboardError, unknown_name
from serfboard.periods import DAY, HOUR

REFRESH_MILLISECONDS = 1000


def shell(site: Site) -> Node:
    theme = html.Button(icon("theme"), className="button square theme", title="Light or dark")
    badge = link("", Url(f"{site.prefix}data"), "tag", id="freshness")
    stamp = ""
    with suppress(SerfboardError):
        stamp = data_stamp(site)
    return box(
        "",
        dcc.Location(id="url", refresh="callback-nav"),
        dcc.Interval(id="refresh", interval=REFRESH_MILLISECONDS),
        dcc.Store(id="commit", data={"stamp": stamp}),
        dcc.Store(id="screen"),
        dcc.Store(id="redirect"),
        html.Nav(slot(NAVIGATION)),
        html.Header([box("bar-start", slot(BAR)), box("bar-end", badge, theme)], className="bar"),
        box("stage", page_container),
        id="shell",
    )


def draw_shell(visit: Visit, page: Page | None, name: str) -> list[Node]:
    """Where the page is refused, it says why itself."""
    if name == NAVIGATION.name:
        return _navigation(visit, page)
    with suppress(SerfboardError), visit.turn():
        return _bar(visit, page) if page else []
    return []


def not_found(visit: Visit) -> Node:
    return refusal("Not found", Url(visit.site.prefix), unknown_name("page", visit.page_path, filter(None, PAGES)))


def data_stamp(site: Site) -> str:
    """Changes whenever an open page should be drawn again."""
    return f"{site.snapshot().version}/{hash(tuple(site.problems()))}"


def freshness(visit: PageContext) -> tuple[str, str]:
    """The badge's text and tone."""
    if visit.site.problems():
        return "A source cannot be read", "bad"
    if visit.span is None:
        return "No data yet", "plain"
    age = max(0, int(time.time()) - visit.now)
    rough = age - age % next(
        unit for unit in (DAY, HOUR, 60, 1) if age >= (2 * DAY if unit == DAY else unit) or unit == 1
    )
    return (f"Updated {duration(rough)} ago", "ok") if age < HOUR else (f"Data ends {duration(rough)} ago", "warn")


def _bar(visit: Visit, page: Page) -> list[Node]:
    context = visit.context(page, BAR)
    title = page.period_title.draw(context) if page.period_title and context.span else ""
    words = "Search jobs, users, projects, hosts"
    typed = field("q", words, "search", context.address.get("q") or "", placeholder=words)
    search = form(context.to("jobs"), icon("search"), typed, html.Kbd("/"), classes="search")
    return flat(
        [
            cluster_chooser(context),
            period_chooser(context, title) if page.has_period and title is not None else None,
            search if context.span else None,
            tag("Demo: invented data", "accent") if visit.site.invented else None,
            span("muted latest", context.ending, title="The last logged event") if context.span else None,
        ]
    )


def _navigation(visit: Visit, current: Page | None) -> list[Node]:
    site, kept = visit.site, Url("")
    foot: list[Node] = []
    with suppress(SerfboardError), visit.turn():
        context = visit.context(current or PAGES[""])
        hosts = sum(row["hosts"] for row in context.coverage)
        foot = [html.Div(count(hosts, "host")) if hosts else None]
        foot.append(html.Div(f"Times in {context.clock.calendar.zone.key}"))
        # Only the schedule has anything to show of the future.
        kept = visit.address.only("cluster", *(PERIOD_PARAMETERS if context.window.start < context.window.end else ()))

    def entry(page: Page) -> Node:
        to, here = replace(kept, path=site.prefix + page.path), "page" if page is current else None
        if not (page.path or to.parameters) and site.viewer.is_plain:  # the bare address leads to their own page
            to = to.changed(period=page.usual_period)
        return link(
            [icon(page.icon), span("nav-title", page.title)], to, title=page.title, **attributes(aria_current=here)
        )

    viewer, settings = site.viewer, site.store.settings
    sections = [[entry(page) for page in section if page.is_for(viewer, settings)] for section in SECTIONS]
    who = box("viewer", html.B(viewer.name), ", ".join(viewer.roles).capitalize(), id="viewer")
    return [
        html.Button("Skip to the page", className="button primary skip"),
        link([span("logo"), span("nav-title", "serfboard")], Url(site.prefix), "brand", title="serfboard"),
        *(box("nav-section", *section) for section in sections),
        html.Footer([who if viewer.signed_in else None, *foot]),
    ]


NAVIGATION = Card("navigation", lambda visit: None)
_TITLED = [name for page in PAGES.values() if page.period_title for name in page.period_title.parameters]
BAR = Card("bar", lambda visit: None, ("q", *OF_ANY_CLUSTER, *_TITLED))
