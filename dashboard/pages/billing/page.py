"""The Billing page."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from serfboard.dashboard.components.guidance import not_set
from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Group, Page
from serfboard.dashboard.pages.billing.bill import BILL_PARAMETERS, of_statement
from serfboard.dashboard.pages.billing.cards import bridge_card, credit_card, history_card
from serfboard.dashboard.pages.billing.jobs import jobs_card, source_drawer
from serfboard.dashboard.pages.billing.statement import head, lines_card
from serfboard.dashboard.pages.billing.visibility import books_for, sees_bills
from serfboard.dashboard.pages.budgets.table import budget_card
from serfboard.queries.billing.ledger import read_ledger
from serfboard.queries.billing.statement import Statement

_EXAMPLE = """[billing]
currency = "EUR"
payer = "project"

[[billing.rate]]
resource = "core_hour"
price = "0.02"
from = 2026-01-01"""


def _no_rates(visit: PageContext) -> Node:
    if visit.snapshot.settings.billing.rate or read_ledger(visit.snapshot.unmasked).statements:
        return None
    how = "Add a rate to `serfboard.toml` and restart. Each month then gets a statement."
    return not_set("No rates are set", how, _EXAMPLE)


def _of_books(name: str, draw: Callable[[PageContext], Node], *reads: str) -> Card:
    """For those who see everyone's bills."""

    def drawn(visit: PageContext) -> Node:
        return (
            draw(replace(visit, snapshot=books_for(visit.viewer, visit.snapshot))) if visit.viewer.sees_money else None
        )

    return Card(name, drawn, reads, unless=("payer",))


def _bridge(visit: PageContext, statement: Statement, payer: str | None) -> Node:
    return None if statement.voided or payer else bridge_card(visit, statement.month)


PAGE = Page(
    "billing",
    "Billing",
    "billing",
    [
        Card("head", head, BILL_PARAMETERS),
        Card("statement", of_statement(lines_card), (*BILL_PARAMETERS, "lines_page")),
        Card("jobs", of_statement(jobs_card), (*BILL_PARAMETERS, "usage", "resource", "price", "page")),
        Group(
            "columns halves",
            [
                Card("bridge", of_statement(_bridge), BILL_PARAMETERS),
                _of_books("budgets", partial(budget_card, brief=True), "budgets_page"),
            ],
        ),
        _of_books("statements", history_card),
        _of_books("credits", credit_card),
    ],
    Card("drawer", of_statement(source_drawer), (*BILL_PARAMETERS, "usage", "line"), when=("source",)),
    has_period=False,
    needs_data=False,
    is_for=sees_bills,
    instead=_no_rates,
)
