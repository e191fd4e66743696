"""The Dash application. Dash Pages opens a page as slots, and one pattern-matching callback draws the card of each."""

from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import dash
from dash import ALL, MATCH, ClientsideFunction, Dash, Input, Output, State, no_update
from dash.exceptions import PreventUpdate
from flask import Flask, g
from flask_compress import Compress

from serfboard.dashboard.components.widgets import Node, chart_id
from serfboard.dashboard.figures.palette import ASSETS
from serfboard.dashboard.frame.context import Screen, Site
from serfboard.dashboard.frame.drawing import Visit, draw, opening, slot_id, slots
from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.frame.patches import Digests, update
from serfboard.dashboard.frame.shell import draw_shell, not_found, shell
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages import PAGES
from serfboard.dashboard.pages.billing.actions import action_routes
from serfboard.dashboard.pages.billing.files import billing_routes
from serfboard.dashboard.pages.data.audit import audit_routes
from serfboard.dashboard.pages.reports.files import report_routes
from serfboard.dashboard.web.api import api
from serfboard.dashboard.web.card_files import card_routes
from serfboard.dashboard.web.guard import Guard
from serfboard.dashboard.web.ingest_api import ingest_routes
from serfboard.dashboard.web.responses import current_site
from serfboard.dashboard.web.sign_in import SignIn, sign_in_for
from serfboard.dashboard.web.status import status_routes

# The theme is set before the first paint, so that a dark page does not flash white.
_INDEX = """<!DOCTYPE html>
<html lang="en" data-prefix="PREFIX">
<head>{%metas%}<title>{%title%}</title><link rel="icon" href="PREFIXassets/logo.svg">{%css%}
<script src="PREFIXassets/theme.js"></script></head>
<body><noscript>serfboard needs JavaScript.</noscript>{%app_entry%}{%config%}{%scripts%}{%renderer%}</body>
</html>"""


def create_app(site: Site, sign_in: SignIn | None = None) -> Flask:
    guard = Guard(site, sign_in or sign_in_for(site.store, site.prefix))
    server = Flask(__name__, static_folder=None)
    groups = (api(site.store), ingest_routes(site.store), billing_routes(), action_routes(), report_routes())
    for routes in (*groups, audit_routes(), card_routes(), status_routes(site)):
        server.register_blueprint(routes, url_prefix=site.prefix.rstrip("/"))
    Compress(server)
    app = Dash(
        __name__,
        server=server,  # type: ignore[arg-type]  # Dash documents a Flask here, but does not declare it
        title="serfboard",
        update_title=None,
        url_base_pathname=site.prefix,
        assets_folder=str(ASSETS),
        assets_ignore=r"theme\.js",
        index_string=_INDEX.replace("PREFIX", site.prefix),
        add_log_handler=False,
        suppress_callback_exceptions=True,
        use_pages=True,
        pages_folder="",
        include_pages_meta=False,
        routing_callback_inputs={
            "href": State("url", "href"),
            "shown": State(slot_id("asked", ALL), "id"),
            "commit": Input("commit", "data"),
        },
    )
    register: Any = dash.register_page
    for page in PAGES.values():
        register(page.name, f"/{page.path}", title=f"{page.title} · serfboard", layout=partial(_layout, page))
    register("not_found_404", "/not-found", title="Not found · serfboard", layout=_not_found)
    app.layout = partial(shell, site)
    _connect(app)
    guard.protect(server, app.csp_hashes)
    return server


def _connect(app: Any) -> None:
    def in_browser(name: str, *dependencies: Input | Output | State, **options: bool) -> None:
        app.clientside_callback(ClientsideFunction("serfboard", name), *dependencies, **options)

    asked, drawn = slot_id("asked", ALL), slot_id("drawn", MATCH)
    causes = (Input("url", "href"), Input("screen", "data"), Input("commit", "data"))
    in_browser("ask", Output(asked, "data"), *causes, State(asked, "data"))
    in_browser("refresh", Input("refresh", "n_intervals"), State("commit", "data"))
    in_browser("redirect", Input("redirect", "data"), prevent_initial_call=True)
    for name, event in (("clicked", "clickData"), ("dragged", "relayoutData")):
        chart = chart_id(MATCH)
        in_browser(name, Output(chart, event), Input(chart, event), State(chart, "figure"), prevent_initial_call=True)
    app.callback(
        Output(slot_id("slot", MATCH), "children"),
        Output(drawn, "data"),
        Input(slot_id("asked", MATCH), "data"),
        State(drawn, "data"),
        prevent_initial_call=True,
    )(_card)


def _layout(page: Page, /, href: str, shown: list[dict[str, str]], **_: object) -> Node:
    """Dash asks at each change of the URL. While the page stays the same, its cards see to themselves."""
    match opening(_visit(href, Screen()), page):
        case Url() as to:
            dash.set_props("redirect", {"data": {"from": href, "to": str(to)}})
            return no_update
        case None if any(slot["card"].startswith(f"{page.name}/") for slot in shown):
            raise PreventUpdate
        case instead:
            return slots(page) if instead is None else instead


def _not_found(href: str, **_: object) -> Node:
    return not_found(_visit(href, Screen()))


def _card(asked: dict[str, Any], before: Digests | None) -> tuple[Any, Any]:
    width, height = (min(max(int(asked[name]), 200), most) for name, most in (("width", 4000), ("height", 2400)))
    visit = _visit(asked["href"], Screen(bool(asked["dark"]), width, height))
    if asked["page"] is None:
        page = PAGES.get(visit.page_path)
        return update(draw_shell(visit, page, asked["card"]), before)
    page = PAGES[asked["page"]]
    return update(draw(visit, page, page.cards[asked["card"]]), before)


def _visit(href: str, screen: Screen) -> Visit:
    url = urlsplit(href.encode().decode())
    path = "/" + url.path.lstrip("/")  # in a link, two slashes would begin the name of a host
    return Visit(current_site(), Url(path, tuple(parse_qsl(url.query))), screen, g.turn_to_draw)
