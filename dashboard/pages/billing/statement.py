"""One month's statement: its totals, how it stands, and its lines."""

import time
from decimal import Decimal

from dash import html

from serfboard.dashboard.components.cards import card, headline
from serfboard.dashboard.components.guidance import spelled
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import (
    Node,
    blank,
    box,
    chooser,
    figure,
    link,
    menu_items,
    notice,
    page_head,
    span,
    tag,
)
from serfboard.dashboard.components.words import Written, count, fixed
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Value
from serfboard.dashboard.pages.billing.actions import close_menu, credit_menu
from serfboard.dashboard.pages.billing.bill import bill_of, months_of
from serfboard.dashboard.pages.billing.cards import amount, money
from serfboard.dashboard.pages.billing.files import file_link, offered
from serfboard.queries.billing.drafts import next_open_month
from serfboard.queries.billing.ledger import Credit, read_ledger
from serfboard.queries.billing.statement import Line, Statement, totals
from serfboard.queries.billing.terms import UNMAPPED
from serfboard.reports.billing.findings import findings
from serfboard.reports.billing.layout import item_title, price_text
from serfboard.reports.caveats import caveats
from serfboard.reports.phrases import month_title

_TONES = {"open": "warn", "closed": "ok", "void": "bad"}


def head(visit: PageContext) -> Node:
    visit, bill = bill_of(visit)
    viewer, statement, payer = visit.viewer, bill.statement, bill.payer
    controls = [
        None if viewer.sees_money else _project_chooser(visit, payer),
        _month_chooser(visit, months_of(visit), bill.month),
    ]
    if statement is None:
        reason = span("", bill.fault, style={"whiteSpace": "pre-line"})
        if viewer.sees_money:
            return [
                page_head("Billing", None, controls),
                notice(f"{month_title(bill.month)} cannot be billed.", reason, tone="bad"),
            ]
        return [page_head("Billing", payer, controls), box("card", blank("There is no bill to show", f"{bill.fault}."))]
    back = link("All payers", visit.address.only("month", "number"), "button") if payer and viewer.sees_money else None
    acts = [back, credit_menu(visit, statement, payer), None if payer else close_menu(visit, statement)]
    standing = _standing(visit, statement) if payer is None or statement.voided else []
    if payer and not statement.closed:  # unlike the other findings, these name nobody
        standing = [notice("This may change.", one.text) for one in caveats(visit.snapshot, statement.terms.period)]
    figures = _headline(visit, statement.of(payer), payer)
    return [page_head("Billing", payer, acts, controls), figures, *_later_credits(visit, statement, payer), *standing]


def _later_credits(visit: PageContext, statement: Statement, payer: str | None) -> list[Node]:
    """A closed statement never changes, so a credit for its month stands on a later one."""
    ledger, carried = read_ledger(visit.snapshot), {line.credit for line in statement.lines}
    months = {line.credit: one.month for one in ledger.closed.values() for line in one.lines}

    def told(credit: Credit) -> Node:
        month = months.get(credit.number) or next_open_month(visit.snapshot, credit.month)
        onward = link(month_title(month), visit.address.only("payer").changed(month=month))
        title = f"{credit.payer} has a credit of {money(credit.amount, credit.currency)} for this month."
        return notice(title, "It stands on the statement of ", onward, f". {credit.granted.reason}", tone="ok")

    later = [one for one in ledger.credits if one.month == statement.month and one.number not in carried]
    return [told(one) for one in later if statement.closed and not one.withdrawn and payer in (None, one.payer)]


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
            label, amount(totals(lines).get(currency, round(Decimal(0), statement.terms.places))), currency, note
        )

    def of_kind(kind: str) -> list[Line]:
        return [line for line in statement.lines if line.kind == kind]

    hours = sum(line.quantity or 0 for line in of_kind("usage") if line.resource == "core_hour")
    earlier = sorted({line.usage_period for line in of_kind("adjustment")})
    state = tag(statement.state.capitalize(), _TONES[statement.state])
    number = f"Statement {statement.number}, digest {statement.digest}" if statement.closed else "Draft"
    (unit, total), *others = sorted(statement.totals.items(), key=lambda item: item[0] != currency)
    note = ", ".join([number, *(f"and {money(owed, other)}" for other, owed in others)])
    parts = [
        figure(span("", month_title(statement.month), " ", state), amount(total), unit, note),
        part("Usage", of_kind("usage"), f"{hours:,.{2 if hours < 100 else 0}f} core-hours"),
        part("Adjustments", of_kind("adjustment"), f"For {', '.join(earlier)}" if earlier else "No late records"),
        part("Credits", of_kind("credit"), count(len(of_kind("credit")), "credit")),
    ]
    if payer is None:
        unmapped = [line for line in statement.lines if line.payer == UNMAPPED]
        parts.append(part("With no payer", unmapped, "Part of the total" if unmapped else "All usage is mapped"))
    return headline(visit, "total", *parts, data=offered(visit, "statement", **_which(statement), payer=payer))


def _which(statement: Statement) -> dict[str, Value]:
    return {"month": statement.month, "number": statement.edition if statement.closed else None}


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


def lines_card(visit: PageContext, whole: Statement, payer: str | None) -> Node:
    statement, which = whole.of(payer), _which(whole)
    here, paging = visit.address.only("number").changed(month=statement.month), Paging(visit.address, 40, "lines_page")
    lines = statement.lines
    rows = [
        {"line": line, "first": n == paging.offset or not n or lines[n - 1].payer != line.payer}
        for n, line in enumerate(lines)
    ]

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
        return html.B(", ".join(money(owed, unit) for unit, owed in sums.items())) if row["first"] else None

    def pdf(row: Row) -> Node:
        return file_link(visit, "PDF", "statement.pdf", **which, payer=row["line"].payer) if row["first"] else None

    columns = [
        *([] if payer else [Column("Payer", name, value=lambda row: row["line"].payer)]),
        Column("Item", item, "wide"),
        Column("Usage in", lambda row: row["line"].usage_period),
        Column(
            "Quantity", lambda row: None if row["line"].quantity is None else fixed(row["line"].quantity, 2), "number"
        ),
        Column(
            "Price",
            lambda row: Written(price_text(row["line"].price, statement.terms.places), row["line"].price),
            "number",
        ),
        Column("Amount", lambda row: amount(row["line"].amount), "number"),
        Column("Currency", None, value=lambda row: row["line"].currency),
        Column("State", None, value=lambda row: statement.state),
        *(
            []
            if payer
            else [Column("Payer's total", own_total, "number", name=""), Column("Statement", pdf, "number", name="")]
        ),
    ]
    return card(
        visit,
        "statement",
        "Statement",
        paged(columns, rows, paging, blank("Nothing is charged in this month")),
        about="All clusters. A line leads to its jobs",
        tools=[file_link(visit, "PDF", "statement.pdf", "button", **which, payer=payer)],
        data=offered(visit, "statement", **which, payer=payer),
    )
