"""How fresh the data is: for the badge of an open page, and for Prometheus."""

from flask import Blueprint, Response, jsonify, request

from serfboard.dashboard.frame.context import PageContext, Screen, Site
from serfboard.dashboard.frame.shell import data_stamp, freshness
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.web.metrics import metrics
from serfboard.dashboard.web.responses import current_site


def status_routes(site: Site) -> Blueprint:
    routes = Blueprint("status", __name__)

    @routes.get("/_status")
    def badge() -> Response:
        seen = current_site()
        snapshot, cluster = seen.snapshot(), request.args.get("cluster")
        address = Url("").changed(cluster=cluster if cluster in snapshot.clusters else None)
        visit = PageContext(seen, snapshot, address, Screen())
        text, tone = freshness(visit)
        return jsonify(stamp=data_stamp(site), text=text, tone=tone, href=str(visit.to("data")))

    @routes.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics(current_site()), content_type="text/plain; version=0.0.4; charset=utf-8")

    return routes
