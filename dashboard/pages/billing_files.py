"""The Billing page's downloads, at /api/v1/billing/NAME.csv."""

import io
from collections.abc import Callable

import polars as pl
from flask import Blueprint, Response, request, send_file

from serfboard.dashboard.address import Address, Value
from serfboard.dashboard.visit import Question, Visit
from serfboard.dashboard.widgets import Node, icon, link
from serfboard.errors import UsageError, unknown_name
from serfboard.reports.billing.bridge import bridge
from serfboard.reports.billing.budgets import budgets
from serfboard.reports.billing.documents import SUFFIXES, statement_file, statement_file_name
from serfboard.reports.billing.drafts import statement_of
from serfboard.reports.billing.jobs import charged_runs
from serfboard.reports.billing.listings import closed_statement, credit_list, statement_list
from serfboard.reports.billing.terms import month_named
from serfboard.reports.exports import FORMATS, write_export
from serfboard.reports.scheduled.files import media_type
from serfboard.settings.billing import parse_money
from serfboard.store import Snapshot, Store


def offered(visit: Visit, name: str, **parameters: Value) -> Question:
    """For a card's download button."""
    return Question(visit.snapshot, name, Address(f"{visit.site.prefix}api/v1/billing/{name}").changed(parameters))


def file_link(visit: Visit, text: str, name: str, classes: str = "", /, **parameters: Value) -> Node:
    label = [icon("download"), text] if classes else text
    return link(label, offered(visit, name, **parameters).address, classes, download="")


def runs_at(snapshot: Snapshot, address: Address) -> pl.DataFrame:
    price = address.get("price")
    wanted = (address.get("payer"), address.get("resource"), parse_money(price) if price else None)
    return charged_runs(snapshot, _month(snapshot, address), *wanted)


def attachment(content: bytes, name: str) -> Response:
    response = send_file(io.BytesIO(content), as_attachment=True, download_name=name, conditional=False)
    response.content_type = media_type(name)
    return response


def table_file(frame: pl.DataFrame, stem: str, ending: str, address: Address) -> Response:
    format, out = _format(address, ending, list(FORMATS)), io.BytesIO()
    write_export([frame], format, out)
    return attachment(out.getvalue(), f"{stem}.{ending}")


def billing_routes(store: Store) -> Blueprint:
    routes = Blueprint("billing", __name__)

    @routes.get("/api/v1/billing/<name>.<ending>")
    def export(name: str, ending: str) -> Response:
        address, snapshot = Address(request.path, tuple(request.args.items(multi=True))), store.snapshot()
        if name == "statement":
            address.check(("month", "number", "payer", "format"))
            month, edition, payer = _month(snapshot, address), address.number("number", 0), address.get("payer")
            statement = closed_statement(snapshot, month, edition) if edition else statement_of(snapshot, month)
            format = _format(address, ending, list(SUFFIXES))
            content = statement_file(snapshot, statement, format, payer)
            return attachment(content, statement_file_name(statement, format, payer))
        if name not in _TABLES:
            raise UsageError(unknown_name("table", name, ["statement", *_TABLES]))
        parameters, compute = _TABLES[name]
        address.check((*parameters, "format"))
        return table_file(compute(snapshot, address), name, ending, address)

    return routes


def _month(snapshot: Snapshot, address: Address) -> str:
    return month_named(snapshot.settings, address.get("month") or "last-month")


def _format(address: Address, ending: str, formats: list[str]) -> str:
    fitting = [name for name in formats if SUFFIXES[name] == f".{ending}"]
    if not fitting:
        raise UsageError(unknown_name("ending", ending, dict.fromkeys(SUFFIXES[name][1:] for name in formats)))
    return address.choice("format", fitting, ending)


_TABLES: dict[str, tuple[tuple[str, ...], Callable[[Snapshot, Address], pl.DataFrame]]] = {
    "jobs": (("month", "payer", "resource", "price"), runs_at),
    "bridge": (("month",), lambda snapshot, address: bridge(snapshot, _month(snapshot, address))),
    "budgets": ((), lambda snapshot, _: budgets(snapshot)),
    "statements": ((), lambda snapshot, _: statement_list(snapshot)),
    "credits": ((), lambda snapshot, _: credit_list(snapshot)),
}
