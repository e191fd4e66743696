"""The Reports page's downloads and previews, at /api/v1/reports/."""

import time

from flask import Blueprint, Response

from serfboard.dashboard.frame.context import Site
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.web.responses import asked, attachment, current_site, table_file
from serfboard.errors import ForbiddenError, UsageError, unknown_name
from serfboard.reports.scheduled.compose import compose
from serfboard.reports.scheduled.content import Content
from serfboard.reports.scheduled.due_dates import period_at
from serfboard.reports.scheduled.files import report_file, report_file_name
from serfboard.reports.scheduled.journal import Made
from serfboard.reports.scheduled.listing import kept_file, report_list
from serfboard.reports.scheduled.parts import report_named
from serfboard.store import Snapshot

_PREVIEWS = ("html", "pdf", "csv", "xlsx")


def reports_for(site: Site) -> Snapshot:
    """Reports are kept as they went out, with everyone's usage in them."""
    if not site.viewer.sees_all_usage:
        raise ForbiddenError("reports are for support, finance and administrators")
    return site.snapshot().unmasked


def check_money(site: Site, report: Content | Made) -> None:
    if report.has_money and not site.viewer.sees_money:
        raise ForbiddenError("this report shows a budget in money, which is for finance and administrators")


def _asked(*known: str) -> Url:
    (address := asked()).check(known)
    return address


def report_routes() -> Blueprint:
    routes = Blueprint("reports", __name__)

    @routes.get("/api/v1/reports/list.<ending>")
    def listing(ending: str) -> Response:
        return table_file(
            report_list(reports_for(current_site()), int(time.time())), "reports", ending, _asked("format")
        )

    @routes.get("/api/v1/reports/<int:edition>/<name>")
    def delivered(edition: int, name: str) -> Response:
        content, made = kept_file(reports_for(current_site()), edition, name)
        check_money(current_site(), made)
        return attachment(content, name)

    @routes.get("/api/v1/reports/preview.<ending>")
    def preview(ending: str) -> Response:
        """Made from today's data. It is neither kept nor sent."""
        snapshot = reports_for(current_site())
        if ending not in _PREVIEWS:
            raise UsageError(unknown_name("ending", ending, _PREVIEWS))
        address, now = _asked("report", "period", "part", "due"), int(time.time())
        report = report_named(snapshot.settings, address.get("report") or "")
        period = period_at(
            snapshot.settings.calendar, address.get("period") or report.period, address.number("due", now)
        )
        part = address.get("part") if report.split else None
        check_money(current_site(), composed := compose(snapshot, report, period, part, now))
        content = report_file(composed, ending)
        if ending == "html":
            return Response(content, mimetype="text/html")
        return attachment(content, report_file_name(report, period, part, ending))

    return routes
