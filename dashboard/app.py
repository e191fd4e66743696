"""The Dash application. One callback draws whatever the URL names; the browser's script only changes the URL."""

from typing import Any
from urllib.parse import urlsplit

from dash import ClientsideFunction, Dash, Input, Output, dcc, html
from flask import Flask, Response, jsonify, request
from flask_compress import Compress

from serfboard.dashboard.address import Address
from serfboard.dashboard.api import api
from serfboard.dashboard.intake import intake_routes
from serfboard.dashboard.metrics import metrics
from serfboard.dashboard.pages.billing_files import billing_routes
from serfboard.dashboard.pages.reports_files import report_routes
from serfboard.dashboard.palette import ASSETS
from serfboard.dashboard.shell import data_stamp, freshness, render
from serfboard.dashboard.visit import Screen, Site, Visit
from serfboard.dashboard.widgets import Node

# The theme is set before the first paint, so that a dark page does not flash white.
_INDEX = """<!DOCTYPE html>
<html lang="en" data-prefix="PREFIX">
<head>{%metas%}<title>{%title%}</title><link rel="icon" href="PREFIXassets/logo.svg">{%css%}
<script src="PREFIXassets/theme.js"></script></head>
<body><noscript>serfboard needs JavaScript.</noscript>{%app_entry%}{%config%}{%scripts%}{%renderer%}</body>
</html>"""


def create_app(site: Site) -> Flask:
    server = Flask(__name__, static_folder=None)
    for routes in (api, intake_routes, billing_routes, report_routes):
        server.register_blueprint(routes(site.store), url_prefix=site.prefix.rstrip("/"))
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
    app.layout = html.Div([dcc.Store(id="visit"), html.Div(id="shell")])
    first_visit = ClientsideFunction("serfboard", "visit")
    app.clientside_callback(first_visit, Output("visit", "data"), Input("shell", "id"))  # type: ignore[no-untyped-call]

    @app.callback(Output("shell", "children"), Input("visit", "data"))
    def draw(visit: dict[str, Any]) -> list[Node]:
        url = urlsplit(visit["url"])
        screen = Screen(bool(visit["dark"]), min(int(visit["width"]), 4000), min(int(visit["height"]), 2400))
        return render(site, Address.parse(url.path, url.query), screen)

    @server.get(f"{site.prefix}_status")
    def status() -> Response:
        snapshot = site.store.snapshot()
        cluster = request.args.get("cluster")
        address = Address("").changed(cluster=cluster if cluster in snapshot.clusters else None)
        text, tone = freshness(Visit(site, snapshot, address, Screen()))
        return jsonify(stamp=data_stamp(site, snapshot), text=text, tone=tone)

    @server.get(f"{site.prefix}metrics")
    def prometheus() -> Response:
        return Response(metrics(site), content_type="text/plain; version=0.0.4; charset=utf-8")

    # Plotly and Dash set styles from script, and draw heat maps as inline images.
    policy = (
        f"default-src 'self'; script-src 'self' {' '.join(app.csp_hashes())}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    )

    @server.after_request
    def protect(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        return response

    return server
