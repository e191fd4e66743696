"""Which statement the Billing page shows, and whose part of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.pages.billing.visibility import books_for, statement_for
from serfboard.errors import SerfboardError
from serfboard.queries.billing.ledger import read_ledger
from serfboard.queries.billing.statement import Statement
from serfboard.queries.billing.terms import first_billed_month, month_after, month_named

BILL_PARAMETERS = ("month", "number", "payer")


@dataclass(frozen=True)
class Bill:
    month: str
    payer: str | None
    statement: Statement | None
    """The whole, also where one payer's part is shown."""
    fault: str = ""
    """Why there is none."""


def bill_of(visit: PageContext) -> tuple[PageContext, Bill]:
    """With the visit as it may read the books."""
    viewer, address = visit.viewer, visit.address
    named = address.get("payer")
    payers = [named] if named or viewer.sees_money or not viewer.leads else [*sorted(viewer.leads)]
    visit = replace(visit, snapshot=books_for(viewer, visit.snapshot, payers[0]))
    settings, months = visit.snapshot.settings, months_of(visit)
    # The month to work on is the last whole one.
    current = settings.calendar.containing(int(time.time()), "month").name
    latest = settings.calendar.containing(visit.now, "month").name if visit.span else current
    usual = next((month for month in months if month < current and month <= latest), months[-1])
    month, number = month_named(settings, address.get("month") or usual), address.number("number", 0)
    refused = []
    for payer in payers:  # a lead gets the first of their projects that has a bill
        try:
            return visit, Bill(month, payer, statement_for(viewer, visit.snapshot, month, number, payer))
        except SerfboardError as error:
            refused.append(Bill(month, payer, None, str(error)))
    return visit, refused[0]


def of_statement(draw: Callable[[PageContext, Statement, str | None], Node]) -> Callable[[PageContext], Node]:
    """For a card that needs a statement, and is given the payer too."""

    def drawn(visit: PageContext) -> Node:
        visit, bill = bill_of(visit)
        return bill.statement and draw(visit, bill.statement, bill.payer)

    return drawn


def months_of(visit: PageContext) -> list[str]:
    """Those with data or a statement, the latest first."""
    calendar, ledger = visit.snapshot.settings.calendar, read_ledger(visit.snapshot)
    first = first_billed_month(visit.snapshot.settings)
    with_data = [month.name for month in calendar.split(visit.span, "month")] if visit.span else []
    closed = [statement.month for statement in ledger.statements]
    # The month after a closed one carries its adjustments, even if nothing has run since.
    following = [month_after(month) for month in closed] if visit.snapshot.settings.billing.rate else []
    return sorted({*closed, *following, *(month for month in with_data if month >= first)} or [first], reverse=True)
