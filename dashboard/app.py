"""The Dash application. One callback draws whatever the URL names; the browser's script only changes the URL."""

from typing import Any
from urllib.parse import urlsplit

from dash import ClientsideFunction, Dash, Input, Output, dcc
from dash.development.base_component import Component
from flask import Flask, Response, jsonify, request
from flask_compress import Compress

from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.figures.palette import ASSETS
from serfboard.dashboard.frame.context import PageContext, Screen, Site
from serfboard.dashboard.frame.shell import data_stamp, freshness, render
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.billing.actions import action_routes
from serfboard.dashboard.pages.billing.files import billing_routes
from serfboard.dashboard.pages.data.audit import audit_routes
from serfboard.dashboard.pages.reports.files import report_routes
from serfboard.dashboard.web.api import api
from serfboard.dashboard.web.guard import DRAW, Guard
from serfboard.dashboard.web.ingest_api import ingest_routes
from serfboard.dashboard.web.metrics import metrics
from serfboard.dashboard.web.responses import current_site
from serfboard.dashboard.web.sign_in import SignIn, sign_in_for
from serfboard.errors import UsageError

# The theme is set before the first paint, so that a dark page does not flash white.
_INDEX = """<!DOCTYPE html>
<html lang="en" data-prefix="PREFIX">
<head>{%metas%}<title>{%title%}</title><link rel="icon" href="PREFIXassets/logo.svg">{%css%}
<script src="PREFIXassets/theme.js"></script></head>
<body><noscript>serfboard needs JavaScript.</noscript>{%app_entry%}{%config%}{%scripts%}{%renderer%}</body>
</html>"""


class Shell(Component):
    """shell.js draws it. Its `page` is a list of elements."""

    _namespace, _type = "serfboard", "Shell"

    def __init__(self, id: str) -> None:
        self._prop_names, self._valid_wildcard_attributes = ["id", "page"], []
        self.available_properties, self.available_wildcard_properties = self._prop_names, []
        super().__init__(id=id)  # type: ignore[no-untyped-call]


def create_app(site: Site, sign_in: SignIn | None = None) -> Flask:
    guard = Guard(site, sign_in or sign_in_for(site.store, site.prefix))
    server = Flask(__name__, static_folder=None)
    groups = (api(site.store), ingest_routes(site.store), billing_routes(), action_routes(), report_routes())
    for routes in (*groups, audit_routes()):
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
    )
    app.layout = [dcc.Store(id="visit"), Shell(id="shell")]
    first_visit = ClientsideFunction("serfboard", "visit")
    app.clientside_callback(first_visit, Output("visit", "data"), Input("shell", "id"))  # type: ignore[no-untyped-call]

    @app.callback(Output("shell", "page"), Input("visit", "data"))
    def draw(visit: dict[str, Any]) -> list[Node]:
        return render(current_site(), *_read_visit(visit), guard.drawing)

    @server.before_request
    def check_callback() -> None:
        """Dash would answer a malformed request with a traceback in the log."""
        if request.method == "POST" and request.path == site.prefix + DRAW:
            match request.get_json(silent=True):
                case {"output": "shell.page", "inputs": [{"id": "visit", "property": "data", "value": visit}]}:
                    _read_visit(visit)
                case _:
                    raise UsageError("this is not a request that the dashboard's pages make")

    @server.get(f"{site.prefix}_status")
    def status() -> Response:
        seen = current_site()
        snapshot, cluster = seen.snapshot(), request.args.get("cluster")
        address = Url("").changed(cluster=cluster if cluster in snapshot.clusters else None)
        text, tone = freshness(PageContext(seen, snapshot, address, Screen()))
        return jsonify(stamp=data_stamp(seen, snapshot), text=text, tone=tone)

    @server.get(f"{site.prefix}metrics")
    def prometheus() -> Response:
        return Response(metrics(current_site()), content_type="text/plain; version=0.0.4; charset=utf-8")

    guard.protect(server, app.csp_hashes())
    return server


def _read_visit(visit: Any) -> tuple[Url, Screen]:
    try:
        url = urlsplit(visit["url"].encode().decode())
        width, height = (min(max(int(visit[name]), 200), most) for name, most in (("width", 4000), ("height", 2400)))
        return Url.parse(url.path, url.query), Screen(bool(visit["dark"]), width, height)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise UsageError("a visit needs a url, a width, a height and dark") from None
