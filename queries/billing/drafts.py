"""Works out what an open month's statement would say today."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from serfboard.errors import SerfboardError
from serfboard.queries.billing.ledger import Credit, Ledger, read_ledger
from serfboard.queries.billing.money import cost
from serfboard.queries.billing.pricing import Item, Pricing
from serfboard.queries.billing.statement import KINDS, ROUNDING, Line, Statement
from serfboard.queries.billing.terms import UNMAPPED, first_billed_month, month_after
from serfboard.store import Snapshot

Account = tuple[str, str]
"""A payer and a currency."""


def statement_of(snapshot: Snapshot, month: str) -> Statement:
    """The statement in force if the month is closed, and otherwise its draft."""
    return read_ledger(snapshot).closed.get(month) or draft(snapshot, month)


def draft(snapshot: Snapshot, month: str) -> Statement:
    ledger = read_ledger(snapshot)
    require_billed(snapshot, month)
    earlier = [closed for closed in sorted(ledger.closed) if next_open_month(snapshot, closed) == month]
    pricing = Pricing(snapshot, [*earlier, month])
    lines = [line for usage_month in pricing.terms for line in _unbilled(pricing, usage_month, usage_month == month)]
    lines.sort(key=lambda line: (line.payer == UNMAPPED, line.payer.casefold(), line.payer, KINDS.index(line.kind)))
    late_rates = {name: tuple(sorted(rates, key=repr)) for name, rates in pricing.late_rates.items()}
    return Statement(pricing.terms[month], tuple(lines), len(ledger.editions(month)) + 1, late_rates)


def require_billed(snapshot: Snapshot, month: str) -> None:
    if month < (first := first_billed_month(snapshot.settings)) and month not in read_ledger(snapshot).closed:
        raise SerfboardError(
            f"{month} is before the first billed month, {first}; to bill it, "
            f'set start = "{month}" under [billing] and give it a rate'
        )


def next_open_month(snapshot: Snapshot, month: str) -> str:
    """The month whose statement carries what is still to be billed or credited for this one."""
    closed, first = read_ledger(snapshot).closed, first_billed_month(snapshot.settings)
    while month in closed or month < first:
        month = max(month_after(month), first)
    return month


def charges(pricing: Pricing, month: str) -> dict[Account, Decimal]:
    """What each payer would owe for the month's usage if all of it were billed now."""
    return _charges(pricing.seconds(month), pricing.terms[month].places)


def allowed_credits(ledger: Ledger, month: str, owed: dict[Account, Decimal]) -> Iterator[tuple[Credit, Decimal]]:
    """A charge can shrink after a credit was granted. The credit then shrinks with it, the latest first."""
    left = defaultdict(Decimal, owed)
    for credit in ledger.credits:
        if credit.month == month:
            account = (credit.payer, credit.currency)
            allowed = min(credit.amount, 0 * credit.amount if credit.withdrawn else max(left[account], Decimal(0)))
            left[account] -= allowed
            yield credit, allowed


def _charges(seconds: dict[Item, Decimal], places: int) -> dict[Account, Decimal]:
    owed: dict[Account, Decimal] = defaultdict(Decimal)
    for item, quantity in seconds.items():
        owed[item.payer, item.currency] += cost(quantity, item.price, places)
    return owed


def _unbilled(pricing: Pricing, month: str, is_open: bool) -> Iterator[Line]:
    """The lines that take what was billed for a month's usage to what is owed for it today."""
    today, places = pricing.seconds(month), pricing.terms[month].places
    billed = pricing.ledger.billed(month)

    def line(kind: str, item: Item, seconds: Decimal, note: str | None = None) -> Line:
        amount = cost(seconds, item.price, places)
        return Line(item.payer, kind, month, item.currency, amount, item.resource, seconds, item.price, note)

    notes = dict.fromkeys(pricing.estimated(month), "includes energy that is estimated from cores and GPUs")
    lines = [line("usage", item, today[item], notes.get(item[:3])) for item in sorted(today)] if is_open else []
    differences = defaultdict(Decimal, today)
    for known in (*billed, *lines):
        if known.resource and known.seconds is not None and known.price is not None:
            differences[Item(known.payer, known.resource, known.price, known.currency)] -= known.seconds
    # An open month has been billed before only if it was voided after a later statement had adjusted it.
    note = "already billed on a later statement" if is_open else None
    changed = ((item, seconds) for item, seconds in sorted(differences.items()) if seconds)
    lines += [line("adjustment", item, seconds, note or notes.get(item[:3])) for item, seconds in changed]
    yield from lines

    # Lines that were rounded apart can miss the price of their sum, and then the total would depend on what came late.
    owed = _charges(today, places)
    remainders = defaultdict(Decimal, owed)
    for known in (*billed, *lines):
        if known.kind != "credit":
            remainders[known.payer, known.currency] -= known.amount
    for (payer, currency), remainder in sorted(remainders.items()):
        if remainder:
            yield Line(payer, "adjustment", month, currency, remainder, ROUNDING)

    for credit, allowed in allowed_credits(pricing.ledger, month, owed):
        if amount := -allowed - sum(known.amount for known in billed if known.credit == credit.number):
            note = _credit_note(credit, allowed)
            yield Line(credit.payer, "credit", month, credit.currency, amount, note=note, credit=credit.number)


def _credit_note(credit: Credit, allowed: Decimal) -> str:
    if credit.withdrawn:
        return f"no. {credit.number}, withdrawn by {credit.withdrawn.author}: {credit.withdrawn.reason}"
    limited = f" (of {credit.amount}, limited to the charge)" if allowed < credit.amount else ""
    return f"no. {credit.number}, by {credit.granted.author}: {credit.granted.reason}{limited}"
