"""The Billing page's downloads, at /api/v1/billing/NAME.csv."""

from collections.abc import Callable

import polars as pl
from flask import Blueprint, Response

from serfboard.access import Viewer
from serfboard.dashboard.components.widgets import Node, icon, link
from serfboard.dashboard.frame.context import PageContext, ViewQuery
from serfboard.dashboard.frame.urls import Url, Value
from serfboard.dashboard.pages.billing.visibility import books_for, statement_for
from serfboard.dashboard.web.responses import asked, attachment, current_site, format_for, table_file
from serfboard.errors import UsageError, unknown_name
from serfboard.queries.billing.budgets import budgets
from serfboard.queries.billing.terms import month_named
from serfboard.reports.billing.bridge import bridge
from serfboard.reports.billing.documents import SUFFIXES, marked_file, statement_file_name
from serfboard.reports.billing.jobs import charged_runs
from serfboard.reports.billing.listings import credit_list, statement_list
from serfboard.settings.billing import parse_money
from serfboard.store import Snapshot


def offered(visit: PageContext, name: str, **parameters: Value) -> ViewQuery:
    return visit.offer(f"billing/{name}", **parameters)


def file_link(visit: PageContext, text: str, name: str, classes: str = "", /, **parameters: Value) -> Node:
    label = [icon("download"), text] if classes else text
    return link(label, offered(visit, name, **parameters).address, classes, download="")


def runs_at(viewer: Viewer, snapshot: Snapshot, address: Url) -> pl.DataFrame:
    month, payer, price = _month(snapshot, address), address.get("payer"), address.get("price")
    books = books_for(viewer, snapshot, payer)
    if not viewer.sees_money:
        statement_for(viewer, books, month, None, payer)
    runs = charged_runs(books, month, payer, address.get("resource"), parse_money(price) if price else None)
    return runs if viewer.sees_money else runs.with_columns(source=pl.lit(None, pl.String))


def billing_routes() -> Blueprint:
    routes = Blueprint("billing", __name__)

    @routes.get("/api/v1/billing/<name>.<ending>")
    def export(name: str, ending: str) -> Response:
        address, site = asked(), current_site()
        payer = address.get("payer") if name in ("statement", "jobs") else None
        snapshot = books_for(site.viewer, site.snapshot(), payer)
        if name == "statement":
            address.check(("month", "number", "payer", "format"))
            month, edition = _month(snapshot, address), address.number("number", 0)
            statement = statement_for(site.viewer, snapshot, month, edition, payer)
            format = format_for(address, ending, SUFFIXES)
            content = marked_file(snapshot, statement, format, payer)
            return attachment(content, statement_file_name(statement, format, payer))
        if name == "jobs":
            address.check(("month", "payer", "resource", "price", "format"))
            return table_file(runs_at(site.viewer, snapshot, address), name, ending, address)
        if name not in _TABLES:
            raise UsageError(unknown_name("table", name, ["statement", "jobs", *_TABLES]))
        parameters, compute = _TABLES[name]
        address.check((*parameters, "format"))
        return table_file(compute(snapshot, address), name, ending, address)

    return routes


def _month(snapshot: Snapshot, address: Url) -> str:
    return month_named(snapshot.settings, address.get("month") or "last-month")


_TABLES: dict[str, tuple[tuple[str, ...], Callable[[Snapshot, Url], pl.DataFrame]]] = {
    "bridge": (("month",), lambda snapshot, address: bridge(snapshot, _month(snapshot, address))),
    "budgets": ((), lambda snapshot, _: budgets(snapshot)),
    "statements": ((), lambda snapshot, _: statement_list(snapshot)),
    "credits": ((), lambda snapshot, _: credit_list(snapshot)),
}
