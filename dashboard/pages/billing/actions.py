"""Closing a month and giving a credit from the browser: the forms, and the routes that they post to."""

import json
import time
from collections.abc import Mapping

from dash import html
from flask import Blueprint, Response, jsonify, request

from serfboard.dashboard.components.widgets import Node, attributes, field, menu, span
from serfboard.dashboard.components.words import count
from serfboard.dashboard.frame.context import PageContext, Site
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.web.csrf import FIELD, form_token
from serfboard.dashboard.web.responses import current_site
from serfboard.errors import ForbiddenError, SerfboardError, StoreError, UsageError
from serfboard.queries.billing.drafts import next_open_month
from serfboard.queries.billing.ledger import read_ledger
from serfboard.queries.billing.statement import Signature, Statement
from serfboard.queries.billing.terms import month_named
from serfboard.reports.billing.closing import close_month, grant_credit
from serfboard.reports.billing.layout import amounts
from serfboard.reports.caveats import Caveat
from serfboard.reports.phrases import month_title
from serfboard.settings.billing import parse_money

_LONGEST_REASON = 500


def close_menu(visit: PageContext, statement: Statement) -> Node:
    if not visit.viewer.keeps_books or statement.closed or time.time() < statement.terms.end:
        return None
    total = f"{' and '.join(amounts(statement.totals))} for {count(len(statement.payers), 'payer')}"
    text = html.P(f"This freezes {total} under your name. Late records then go to the next open month.")
    known = {"month": statement.month, "draft": statement.digest}
    form = _form(visit, "close", known, f"Close {month_title(statement.month)}", text)
    return menu("close", "Close the month", form, classes="right")


def credit_menu(visit: PageContext, statement: Statement, payer: str | None) -> Node:
    charged = list(dict.fromkeys(line.payer for line in statement.of(payer).lines if line.kind == "usage"))
    if not visit.viewer.keeps_books or statement.voided or not charged:
        return None
    choices = html.Select([html.Option(name, value=name) for name in charged], name="payer")
    carrier = month_title(next_open_month(visit.snapshot, statement.month))
    known = {"month": statement.month, "credits": len(read_ledger(visit.snapshot).credits)}
    fields = [
        html.Label([span("muted", "Payer"), choices], className="field"),
        field("amount", f"Amount in {statement.terms.currency}", placeholder="12.50"),
        field("reason", "Reason, as the payer will read it"),
        html.P(f"For usage in {month_title(statement.month)}, on the statement of {carrier}."),
    ]
    return menu("credit", "Give a credit", _form(visit, "credit", known, "Give the credit", *fields), classes="right")


def _form(visit: PageContext, act: str, known: Mapping[str, object], label: str, *fields: Node) -> Node:
    """`actions.js` posts it."""
    facts = json.dumps({**known, FIELD: form_token(visit.viewer)})
    outcome = html.P(className="text-bad", role="alert")
    return html.Form(
        [*fields, outcome, html.Button(label, type="submit", className="button primary")],
        className="act",
        **attributes(data_post=f"{visit.site.prefix}api/v1/billing/{act}", data_fields=facts),
    )


def action_routes() -> Blueprint:
    routes = Blueprint("acts", __name__)

    @routes.before_request
    def check_role() -> None:
        if not current_site().viewer.keeps_books:
            raise ForbiddenError("only finance and administrators may close a month or give a credit")

    @routes.errorhandler(SerfboardError)
    def refuse(error: SerfboardError) -> tuple[Response, int]:
        kinds = ((ForbiddenError, 403), (UsageError, 400), (StoreError, 503))
        return jsonify(error=str(error)), next((status for kind, status in kinds if isinstance(error, kind)), 409)

    @routes.post("/api/v1/billing/close")
    def close() -> Response:
        def review(statement: Statement, _: list[Caveat]) -> None:
            if statement.digest != _given("draft"):
                raise SerfboardError("the draft has changed since this page was drawn; reload it and look again")

        site, month = _site_and_month()
        close_month(site.store, month, Signature(site.viewer.name, int(time.time())), review)
        return _onward(site, month)

    @routes.post("/api/v1/billing/credit")
    def credit() -> Response:
        site, month = _site_and_month()
        payer, amount, reason = _given("payer"), parse_money(_given("amount")), " ".join(_given("reason").split())
        if len(reason) > _LONGEST_REASON or not reason.isprintable():
            raise UsageError(f"give the reason as plain text of at most {_LONGEST_REASON} characters")
        known = request.form.get("credits", -1, type=int)  # so a form that is sent twice gives one credit
        signature = Signature(site.viewer.name, int(time.time()), reason)
        grant_credit(site.store, month, payer, amount, signature, after=known)
        return _onward(site, month)

    return routes


def _given(name: str) -> str:
    if not (value := request.form.get(name, "").strip()):
        raise UsageError(f"give the {name}")
    return value


def _site_and_month() -> tuple[Site, str]:
    site = current_site()
    return site, month_named(site.store.settings, _given("month"))


def _onward(site: Site, month: str) -> Response:
    return jsonify(to=str(Url(f"{site.prefix}billing").changed(month=month)))
