"""What surrounds every page: navigation, top bar, and the message when a page cannot be shown."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from serfboard.access import Viewer
from serfboard.dashboard.components import html
from serfboard.dashboard.components.guidance import welcome
from serfboard.dashboard.components.widgets import (
    Node,
    attributes,
    blank,
    box,
    field,
    form,
    icon,
    link,
    notice,
    span,
    tag,
)
from serfboard.dashboard.components.words import count, duration
from serfboard.dashboard.frame.choosers import cluster_chooser, period_chooser
from serfboard.dashboard.frame.context import PageContext, Screen, Site
from serfboard.dashboard.frame.page import Content, Page
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url
from serfboard.dashboard.pages import PAGES, SECTIONS
from serfboard.errors import ForbiddenError, SerfboardError, unknown_name
from serfboard.periods import DAY, HOUR
from serfboard.queries.visibility import OWNER_COLUMNS
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS

log = logging.getLogger(__name__)


def render(
    site: Site, address: Url, screen: Screen, turn: Callable[[], AbstractContextManager[None]] = nullcontext
) -> list[Node]:
    name = address.path.removeprefix(site.prefix).strip("/")
    page = PAGES.get(name)
    foot: list[Node] = []
    kept, stamp, framed = Url(""), "", None
    try:
        snapshot = site.snapshot()
        stamp = data_stamp(site, snapshot)
        if page is None:
            raise SerfboardError(unknown_name("page", name, filter(None, PAGES)))
        if not page.is_for(site.viewer, snapshot.settings):
            raise ForbiddenError(f"your roles do not include {page.title}; an administrator can change that")
        visit = PageContext(site, snapshot, address, screen, page.usual_period, page.one_cluster)
        address.check(("cluster", *PERIOD_PARAMETERS, *page.parameters))
        with turn():
            foot, kept, framed = _foot(visit), address.only("cluster", "period"), visit
            content = page.render(visit) if visit.span or not page.needs_data else Content([box("card", welcome())])
    except SerfboardError as error:
        content = _refusal(
            Url(address.path if page and not isinstance(error, ForbiddenError) else site.prefix), str(error)
        )
    except Exception:
        log.exception("cannot draw %r", str(address))
        content = _refusal(Url(site.prefix), "serfboard failed here; the server's log has the details to report")

    bar = _bar(framed, page, content) if framed and page else []
    title = content.title or (page.title if page else "Not found")
    theme = html.Button(
        icon("theme"), id="theme", className="button square", title="Light or dark", **attributes(aria_label="Theme")
    )
    invented = tag("Demo: invented data", "accent") if site.invented else None
    head = box("page-head", html.H1(title), span("lead", content.lead), box("controls", *content.controls))
    main = html.Main(
        [head, _partial_sight(site.viewer, address), *content.body],
        tabIndex=-1,
        **attributes(data_title=title, data_address=address, data_stamp=stamp),
    )
    return [
        _navigation(site, page, kept, foot),
        html.Header([box("bar-start", *bar[:3], invented), box("bar-end", *bar[3:], theme)], className="bar"),
        box("stage", main, content.drawer),
    ]


def data_stamp(site: Site, snapshot: Snapshot) -> str:
    """Changes whenever an open page should be drawn again."""
    return f"{snapshot.version}/{hash(tuple(site.problems()))}"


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


def _partial_sight(viewer: Viewer, address: Url) -> Node:
    """A filter on what is hidden matches nothing, which must not be read as someone having run nothing."""
    conditions = [*address.parameters, *(text.partition("=")[::2] for text in address.values("where"))]
    whole = {("user", viewer.name), *(("project", name) for name in viewer.leads)}
    if viewer.sees_all_usage or all(pair in whole or pair[0] not in OWNER_COLUMNS for pair in conditions):
        return None
    own = "your own jobs and your projects'" if viewer.leads else "your own jobs"
    return notice(f"This filter knows only {own}.", f"Everyone else's stand together as {OTHERS}.")


def _bar(visit: PageContext, page: Page, content: Content) -> list[Node]:
    text, tone = freshness(visit)
    return [
        cluster_chooser(visit),
        period_chooser(visit, content.period) if page.has_period and not content.timeless else None,
        _search(visit) if visit.span else None,
        span("muted latest", visit.ending, title="The last logged event") if visit.span else None,
        link(text, visit.to("data"), f"tag {tone}", id="freshness", **attributes(data_cluster=visit.cluster or "")),
    ]


def _search(visit: PageContext) -> Node:
    words = "Search jobs, users, projects, hosts"
    typed = field("q", words, "search", visit.address.get("q") or "", placeholder=words)
    return form(visit.to("jobs"), icon("search"), typed, html.Kbd("/"), classes="search")


def _foot(visit: PageContext) -> list[Node]:
    hosts = sum(row["hosts"] for row in visit.coverage)
    return [html.Div(count(hosts, "host")) if hosts else None, html.Div(f"Times in {visit.clock.calendar.zone.key}")]


def _navigation(site: Site, current: Page | None, kept: Url, foot: list[Node]) -> Node:
    def entry(page: Page) -> Node:
        to = Url(site.prefix + page.path, kept.parameters)
        here = attributes(aria_current="page" if page is current else None)
        return link([icon(page.icon), span("nav-title", page.title)], to, title=page.title, **here)

    viewer, settings = site.viewer, site.store.settings
    sections = [[entry(page) for page in section if page.is_for(viewer, settings)] for section in SECTIONS]
    who = box("viewer", html.B(viewer.name), ", ".join(viewer.roles).capitalize(), id="viewer")
    return html.Nav(
        [
            html.Button("Skip to the page", id="skip", className="button primary"),
            link([span("logo"), span("nav-title", "serfboard")], Url(site.prefix), "brand", title="serfboard"),
            *(box("nav-section", *section) for section in sections),
            html.Footer([who if viewer.signed_in else None, *foot]),
        ]
    )


def _refusal(home: Url, message: str) -> Content:
    advice = blank("This page cannot be shown", message[:1].upper() + message[1:], link("Start over", home, "button"))
    return Content([box("card", advice, role="alert")])
