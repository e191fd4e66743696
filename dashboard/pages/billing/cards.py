"""What stands beside a statement: the bridge from `qacct`, earlier statements and credits."""

from decimal import Decimal

from dash import html

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import Node, link, tag
from serfboard.dashboard.components.words import UNKNOWN, Written
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.pages.billing.files import file_link, offered
from serfboard.reports.billing.bridge import TOTALS, bridge
from serfboard.reports.billing.listings import credit_list, statement_list
from serfboard.reports.phrases import exact


def money(amount: Decimal, currency: str) -> str:
    return f"{exact(amount)} {currency}"


def amount(money: Decimal) -> str:
    return Written(exact(money), money)


def money_columns(title: str, key: str) -> list[Column]:
    """In the file, the amount is a number, and its currency has a column of its own."""
    shown = Column(title, lambda row: money(row[key], row["currency"]), "number", value=lambda row: row[key])
    return [shown, Column("Currency", None, value=lambda row: row["currency"])]


def bridge_card(visit: PageContext, month: str) -> Node:
    rows = bridge(visit.snapshot, month).to_dicts()
    rows = [row for row in rows if row["seconds"] or row["step"] not in ("other_schedulers", "since_closing")]

    def shown(row: Row, text: str) -> Node:
        return html.Strong(text) if row["step"] in TOTALS else text

    def figures(name: str, digits: int) -> Column:
        def cell(row: Row) -> Node:
            if row[name] is None:
                return UNKNOWN
            sign = "+" if row["step"] not in TOTALS and row[name] else ""
            return shown(row, Written(f"{row[name]:{sign}z,.{digits}f}".replace("-", "−"), row[name]))

        return Column(name.capitalize(), cell, "number")

    columns = [
        Column("Step", lambda row: shown(row, row["description"]), "prose"),
        figures("seconds", 0),
        figures("hours", 1),
    ]
    data = offered(visit, "bridge", month=month)
    start = "qacct" if rows[0]["step"] == "qacct" else "usage"
    return card(
        visit, "bridge", f"From {start} to the statement", table(columns, rows), about="Why they differ", data=data
    )


def history_card(visit: PageContext) -> Node:
    rows = statement_list(visit.snapshot).reverse().to_dicts()

    def which(row: Row) -> dict[str, str]:
        return {"month": row["month"], "number": row["number"].partition("/")[2]}

    columns = [
        Column("Number", lambda row: link(row["number"], visit.address.only().changed(which(row)))),
        Column("State", lambda row: tag(row["state"].capitalize(), "bad" if row["voided"] else "ok")),
        Column("Closed", lambda row: visit.clock.full(int(row["closed"].timestamp()))),
        Column("By", lambda row: row["closed_by"]),
        Column(
            "Note",
            lambda row: row["voided"] and f"Voided by {row['voided_by']}: {row['reason']}",
            "prose",
            optional=True,
        ),
        Column("Payers", lambda row: row["payers"], "number"),
        *money_columns("Total", "total"),
        Column("Statement", lambda row: file_link(visit, "PDF", "statement.pdf", **which(row)), "number", name=""),
    ]
    data = offered(visit, "statements")
    return card(visit, "statements", "Closed statements", table(columns, rows), data=data) if rows else None


def credit_card(visit: PageContext) -> Node:
    rows = credit_list(visit.snapshot).reverse().to_dicts()

    def credited(row: Row) -> Node:
        return UNKNOWN if row["credited"] is None else money(row["credited"], row["currency"])

    columns = [
        Column("Credit", lambda row: row["credit"]),
        Column("Payer", lambda row: html.B(row["payer"])),
        Column("Usage in", lambda row: row["usage_period"]),
        Column("Author", lambda row: row["author"]),
        Column("Reason", lambda row: row["reason"], "prose"),
        Column("On statement", lambda row: tag("Withdrawn") if row["withdrawn"] else row["statement"] or UNKNOWN),
        Column("Credited so far", credited, "number", value=lambda row: row["credited"]),
        *money_columns("Amount", "amount"),
    ]
    return card(visit, "credits", "Credits", table(columns, rows), data=offered(visit, "credits")) if rows else None
