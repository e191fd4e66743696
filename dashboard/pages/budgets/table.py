"""The table of budgets, for their own page and for Billing."""

from dash import html

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.guidance import spelled
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, blank, link, meter, span, tag
from serfboard.dashboard.components.words import UNKNOWN, Written, number, percent
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.periods import Period
from serfboard.queries.billing.budgets import budgets
from serfboard.queries.selection import data_span
from serfboard.queries.sources.sources import records_begin
from serfboard.reports.phrases import budget_unit, exact

_HOW = "Add `[[billing.budget]]` with a `payer` and an `amount` to see when its money or hours run out."


def budget_card(visit: PageContext, *, brief: bool = False) -> Node:
    """Those with a warning come first."""
    frame = budgets(visit.snapshot).with_row_index("number", 1)
    if frame.is_empty():
        none = (
            blank("No budgets are set", span("", *spelled(_HOW)))
            if visit.viewer.sees_money
            else blank("No budget is yours to see")
        )
        return card(visit, "budgets", "Budgets", none)
    frame = frame.sort(frame["warning"].is_null(), maintain_order=True)

    known_from = records_begin(visit.snapshot) or (data_span(visit.snapshot) or Period(0, 0)).start
    first_day = visit.clock.calendar.local(known_from).date()
    gap = f"The records begin on {first_day}, so a budget that began earlier may have less left."

    def payer(row: Row) -> Node:
        to = visit.to("budgets", budget=row["number"]) if brief else visit.address.changed(budget=row["number"])
        return link(html.B(row["payer"]), to, title="Show its burn-down")

    def used(row: Row) -> Node:
        hue = "bad" if row["state"] == "spent" else "warn" if row["warning"] or row["runs_out"] else "heat-4"
        part = percent(row["used_fraction"])
        if row["used"] is not None and not row["cluster"] and (row["first_day"] or first_day) < first_day:
            part.doubt = gap
        return span("metered", meter(row["used_fraction"], hue, "track"), part)

    def figure(title: str, name: str) -> Column:
        def cell(row: Row) -> Node:
            if row[name] is None:
                return UNKNOWN
            return Written(exact(row[name]) if row["currency"] else number(float(row[name])), row[name])

        return Column(title, cell, "number")

    columns = [Column("Payer", payer), Column("Used", used), figure("Left", "remaining")]
    if not brief:
        columns.append(figure("Running", "running"))
    columns += [figure("Of", "budget"), Column("Unit", lambda row: budget_unit(row["unit"]))]
    if not brief:
        columns.append(Column("Cluster", lambda row: row["cluster"], optional=True))
        columns.append(Column("First day", lambda row: str(row["first_day"] or UNKNOWN)))
        columns.append(Column("Last day", lambda row: str(row["last_day"] or UNKNOWN)))
    columns.append(Column("Outlook", _outlook, "number"))
    rows = paged(columns, frame, Paging(visit.address, 10 if brief else 20, "budgets_page"), None)
    return card(
        visit, "budgets", "Budgets", rows, about="At the pace of the last 30 days", data=visit.ask_now("budgets")
    )


def _outlook(row: Row) -> Node:
    if row["runs_out"]:
        return tag(f"Runs out {row['runs_out']}", "warn")
    if row["state"] == "spent":
        return tag("Spent", "bad")
    if row["used"] is None:
        return tag(row["state"].capitalize(), "warn" if row["fault"] else "plain")
    if trouble := row["warning"] or (row["state"] == "payer not seen" and row["state"]):
        return tag(trouble.capitalize(), "warn")
    return tag("Lasts", "ok") if row["per_day"] is not None else tag("Not in force")
