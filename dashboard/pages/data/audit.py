"""The audit log, on the Data page and as a file. It is for administrators."""

from flask import Blueprint, Response

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, blank
from serfboard.dashboard.components.words import shortened
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.web.responses import asked, current_site, table_file
from serfboard.reports.audit import audit_log


def audit_card(visit: PageContext) -> Node:
    if not (visit.viewer.admin and visit.viewer.signed_in):
        return None
    frame, paging = audit_log(visit.snapshot).reverse(), Paging(visit.address, 15, "audit_page")
    columns = [
        Column("Time", lambda row: visit.clock.full(int(row["time"].timestamp()))),
        Column("Who", lambda row: row["user"]),
        Column("Action", lambda row: row["action"].capitalize()),
        Column("Of", lambda row: row["subject"]),
        Column("Detail", lambda row: shortened(row["detail"] or "", 160), "prose"),
    ]
    return card(
        visit,
        "audit",
        "Audit log",
        paged(columns, frame, paging, blank("Nothing was exported, closed or credited")),
        about="Exports, closings and credits",
        data=visit.offer("audit"),
    )


def audit_routes() -> Blueprint:
    routes = Blueprint("audit", __name__)

    @routes.get("/api/v1/audit.<ending>")
    def export(ending: str) -> Response:
        (address := asked()).check(("format",))
        return table_file(audit_log(current_site().snapshot()), "audit", ending, address)

    return routes
