"""The Billing page: one month's statement."""

import time
from dataclasses import replace
from decimal import Decimal

from serfboard.dashboard.components import html
from serfboard.dashboard.components.guidance import not_set, spelled
from serfboard.dashboard.components.tables import Column, Paging, table
from serfboard.dashboard.components.widgets import (
    Node,
    blank,
    box,
    card,
    chooser,
    figure,
    link,
    menu_items,
    notice,
    span,
    tag,
)
from serfboard.dashboard.components.words import count
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.page import Content
from serfboard.dashboard.pages.billing.actions import close_menu, credit_menu
from serfboard.dashboard.pages.billing.cards import bridge_card, budget_card, credit_card, history_card, money
from serfboard.dashboard.pages.billing.files import file_link, offered
from serfboard.dashboard.pages.billing.jobs import jobs_card, source_drawer
from serfboard.dashboard.pages.billing.visibility import books_for, statement_for
from serfboard.errors import SerfboardError
from serfboard.reports.billing.drafts import next_open_month
from serfboard.reports.billing.findings import findings
from serfboard.reports.billing.layout import item_title, price_text
from serfboard.reports.billing.ledger import read_ledger
from serfboard.reports.billing.statement import Line, Statement, totals
from serfboard.reports.billing.terms import UNMAPPED, first_billed_month, month_after, month_named
from serfboard.reports.phrases import exact, month_title

_EXAMPLE = """[billing]
currency = "EUR"
payer = "project"

[[billing.rate]]
resource = "core_hour"
price = "0.02"
from = 2026-01-01"""
_TONES = {"open": "warn", "closed": "ok", "void": "bad"}


def render(visit: PageContext) -> Content:
    viewer, address = visit.viewer, visit.address
    payer = address.get("payer") or (None if viewer.sees_money else min(viewer.leads, default=None))
    snapshot = books_for(viewer, visit.snapshot, payer)
    visit = replace(visit, snapshot=snapshot)
    if not (snapshot.settings.billing.rate or read_ledger(snapshot).statements):
        how = "Add a rate to `serfboard.toml` and restart. Each month then gets a statement."
        return Content([not_set("No rates are set", how, _EXAMPLE)])
    months = _months(visit)
    # The month to work on is the last whole one.
    current = snapshot.settings.calendar.containing(int(time.time()), "month").name
    latest = snapshot.settings.calendar.containing(visit.now, "month").name if visit.span else current
    usual = next((month for month in months if month < current and month <= latest), months[-1])
    month = month_named(snapshot.settings, address.get("month") or usual)
    controls = [None if viewer.sees_money else _project_chooser(visit, payer), _month_chooser(visit, months, month)]
    try:
        statement = statement_for(viewer, snapshot, month, address.number("number", 0), payer)
    except SerfboardError as error:
        if not viewer.sees_money:
            return Content([box("card", blank("There is no bill to show", f"{error}."))], payer or "", controls)
        reason = span("", str(error), style={"whiteSpace": "pre-line"})
        return Content(
            [notice(f"{month_title(month)} cannot be billed.", reason, tone="bad"), history_card(visit)], "", controls
        )
    if payer is not None:
        own = statement.of(payer)
        back = link("All payers", address.only("month", "number"), "button") if viewer.sees_money else None
        body = [_headline(visit, own, payer), _lines(visit, own, payer), jobs_card(visit, own, payer)]
        return Content(
            body, payer, [back, credit_menu(visit, statement, payer), *controls], source_drawer(visit, statement, payer)
        )
    body = [
        _headline(visit, statement, None),
        *_standing(visit, statement),
        _lines(visit, statement, None),
        None if statement.voided else box("columns halves", bridge_card(visit, month), budget_card(visit)),
        history_card(visit),
        credit_card(visit),
    ]
    return Content(body, controls=[credit_menu(visit, statement, None), close_menu(visit, statement), *controls])


def _months(visit: PageContext) -> list[str]:
    """Those with data or a statement, the latest first."""
    calendar, ledger = visit.snapshot.settings.calendar, read_ledger(visit.snapshot)
    first = first_billed_month(visit.snapshot.settings)
    with_data = [month.name for month in calendar.split(visit.span, "month")] if visit.span else []
    closed = [statement.month for statement in ledger.statements]
    # The month after a closed one carries its adjustments, even if nothing has run since.
    following = [month_after(month) for month in closed] if visit.snapshot.settings.billing.rate else []
    return sorted({*closed, *following, *(month for month in with_data if month >= first)} or [first], reverse=True)


def _month_chooser(visit: PageContext, months: list[str], chosen: str) -> Node:
    closed = read_ledger(visit.snapshot).closed
    here = visit.address.only() if visit.viewer.sees_money else visit.address.only("payer")
    options = [
        (
            f"{month_title(month)} · {'closed' if month in closed else 'open'}",
            here.changed(month=month),
            month == chosen,
        )
        for month in months
    ]
    return chooser("Month", month_title(chosen), *menu_items(options))


def _project_chooser(visit: PageContext, chosen: str | None) -> Node:
    here = visit.address.only("month")
    options = [(name, here.changed(payer=name), name == chosen) for name in sorted(visit.viewer.leads)]
    return chooser("Project", chosen or "", *menu_items(options)) if len(options) > 1 else None


def _headline(visit: PageContext, statement: Statement, payer: str | None) -> Node:
    currency = statement.terms.currency

    def part(label: str, lines: list[Line], note: str) -> Node:
        return figure(
            label, exact(totals(lines).get(currency, round(Decimal(0), statement.terms.places))), currency, note
        )

    def of_kind(kind: str) -> list[Line]:
        return [line for line in statement.lines if line.kind == kind]

    hours = sum(line.quantity or 0 for line in of_kind("usage") if line.resource == "core_hour")
    earlier = sorted({line.usage_period for line in of_kind("adjustment")})
    state = tag(statement.state.capitalize(), _TONES[statement.state])
    number = f"Statement {statement.number}, digest {statement.digest}" if statement.closed else "Draft"
    (unit, total), *others = sorted(statement.totals.items(), key=lambda item: item[0] != currency)
    note = ", ".join([number, *(f"and {money(amount, other)}" for other, amount in others)])
    parts = [
        figure(span("", month_title(statement.month), " ", state), exact(total), unit, note),
        part("Usage", of_kind("usage"), f"{hours:,.0f} core-hours"),
        part("Adjustments", of_kind("adjustment"), f"For {', '.join(earlier)}" if earlier else "No late records"),
        part("Credits", of_kind("credit"), count(len(of_kind("credit")), "credit")),
    ]
    if payer is None:
        unmapped = [line for line in statement.lines if line.payer == UNMAPPED]
        parts.append(part("With no payer", unmapped, "Part of the total" if unmapped else "All usage is mapped"))
    return box("card figures", *parts, id="total")


def _standing(visit: PageContext, statement: Statement) -> list[Node]:
    """What can be done next. Without sign-in the browser only reads, so that is a command."""
    month, clock, here = statement.month, visit.clock, visit.viewer.keeps_books
    if signed := statement.voided:
        text = f"{signed.author} voided it on {clock.date(signed.time)}: {signed.reason}"
        return [notice("This statement is void.", text, tone="bad")]
    if signed := statement.closed:
        following = next_open_month(visit.snapshot, month)
        credit = f" To give a credit: `serfboard bill credit {month} --payer NAME --amount NUMBER --reason TEXT`."
        commands = f".{'' if here else credit} To replace it: `serfboard bill void {month} --reason TEXT`."
        onward = link(month_title(following), visit.address.only().changed(month=following))
        title = f"Closed by {signed.author} on {clock.date(signed.time)}."
        noted = [notice("Noted at the closing.", text) for text in statement.findings]
        return [notice(title, "Late records go to ", onward, *spelled(commands)), *noted]
    found = [caveat.text for caveat in findings(visit.snapshot, statement)]
    if time.time() < statement.terms.end:
        how = "here" if here else f"with `serfboard bill close {month}`"
        step = notice("The month is not over.", *spelled(f"Afterward, close it {how}."))
    else:
        title = "Check these before closing." if found else "Nothing looks wrong."
        how = "the button above" if here else f"`serfboard bill close {month}`"
        step = notice(title, *spelled(f"Close the month with {how}."))
    return [step, *(notice("Check.", text, tone="warn") for text in found)]


def _lines(visit: PageContext, statement: Statement, payer: str | None) -> Node:
    here = visit.address.only("number").changed(month=statement.month)
    which = {"month": statement.month, "number": statement.edition if statement.closed else None}
    paging = Paging(visit.address, 40, "lines_page")
    shown = statement.lines[paging.offset :][: paging.size]
    rows = [{"line": line, "first": not n or shown[n - 1].payer != line.payer} for n, line in enumerate(shown)]

    def name(row: Row) -> Node:
        text = row["line"].payer
        label = tag("No payer", "warn") if text == UNMAPPED else html.B(text)
        return link(label, here.changed(payer=text)) if row["first"] else None

    def item(row: Row) -> Node:
        line = row["line"]
        if line.seconds is None or statement.voided:
            return [item_title(line), " ", span("muted", line.note)]
        to = here.changed(payer=line.payer, usage=line.usage_period, resource=line.resource, price=str(line.price))
        return link(item_title(line), to, title="The jobs behind this line")

    def own_total(row: Row) -> Node:
        sums = statement.of(row["line"].payer).totals
        return html.B(", ".join(money(amount, unit) for unit, amount in sums.items())) if row["first"] else None

    def pdf(row: Row) -> Node:
        return file_link(visit, "PDF", "statement.pdf", **which, payer=row["line"].payer) if row["first"] else None

    columns = [
        *([] if payer else [Column("Payer", name)]),
        Column("Item", item, "wide"),
        Column("Usage in", lambda row: row["line"].usage_period),
        Column(
            "Quantity", lambda row: "" if row["line"].quantity is None else f"{row['line'].quantity:,.2f}", "number"
        ),
        Column("Price", lambda row: price_text(row["line"].price, statement.terms.places), "number"),
        Column("Amount", lambda row: exact(row["line"].amount), "number"),
        *([] if payer else [Column("Payer's total", own_total, "number"), Column("Statement", pdf, "number")]),
    ]
    return card(
        "statement",
        "Statement",
        table(columns, rows) if rows else blank("Nothing is charged in this month"),
        paging.pager(len(statement.lines) - paging.offset, len(statement.lines)),
        about="All clusters. A line leads to its jobs",
        tools=[file_link(visit, "PDF", "statement.pdf", "button", **which, payer=payer)],
        data=offered(visit, "statement", **which, payer=payer),
    )
