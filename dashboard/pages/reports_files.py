"""The Reports page's downloads and previews, at /api/v1/reports/."""

import time

from flask import Blueprint, Response, request

from serfboard.dashboard.address import Address
from serfboard.dashboard.pages.billing_files import attachment, table_file
from serfboard.errors import UsageError, unknown_name
from serfboard.reports.scheduled.compose import compose
from serfboard.reports.scheduled.files import report_file, report_file_name
from serfboard.reports.scheduled.listing import kept_file, report_list
from serfboard.reports.scheduled.occasions import period_at
from serfboard.reports.scheduled.parts import report_named
from serfboard.store import Store

_PREVIEWS = ("html", "pdf", "csv", "xlsx")


def report_routes(store: Store) -> Blueprint:
    routes = Blueprint("reports", __name__)

    def asked(*known: str) -> Address:
        address = Address(request.path, tuple(request.args.items(multi=True)))
        address.check(known)
        return address

    @routes.get("/api/v1/reports/list.<ending>")
    def listing(ending: str) -> Response:
        return table_file(report_list(store.snapshot(), int(time.time())), "reports", ending, asked("format"))

    @routes.get("/api/v1/reports/<int:edition>/<name>")
    def delivered(edition: int, name: str) -> Response:
        return attachment(kept_file(store.snapshot(), edition, name), name)

    @routes.get("/api/v1/reports/preview.<ending>")
    def preview(ending: str) -> Response:
        """Made from today's data. It is neither kept nor sent."""
        if ending not in _PREVIEWS:
            raise UsageError(unknown_name("ending", ending, _PREVIEWS))
        address, now = asked("report", "period", "part"), int(time.time())
        report = report_named(store.settings, address.get("report") or "")
        period = period_at(store.settings.calendar, address.get("period") or report.period, now)
        part = address.get("part") if report.split else None
        content = report_file(compose(store.snapshot(), report, period, part, now), ending)
        if ending == "html":
            return Response(content, mimetype="text/html")
        return attachment(content, report_file_name(report, period, part, ending))

    return routes
