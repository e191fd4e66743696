"""The acts that go into the books: closing, voiding and crediting."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from decimal import Decimal

from serfboard.errors import SerfboardError, UsageError, unknown_name
from serfboard.models.writer import committing
from serfboard.queries.billing.drafts import allowed_credits, charges, draft, require_billed
from serfboard.queries.billing.ledger import Credit, Ledger, closing_body, read_ledger
from serfboard.queries.billing.pricing import Pricing
from serfboard.queries.billing.statement import Signature, Statement
from serfboard.reports.billing.documents import every_export
from serfboard.reports.billing.findings import findings
from serfboard.reports.caveats import Caveat
from serfboard.store import Store
from serfboard.store.archives import write_archive
from serfboard.store.books import write_books
from serfboard.store.checksums import refuse_damage
from serfboard.store.transaction import Transaction
from serfboard.store.upkeep import damage
from serfboard.words import moment


def close_month(
    store: Store,
    month: str,
    signature: Signature,
    review: Callable[[Statement, list[Caveat]], None] = lambda statement, found: None,
) -> Statement:
    """Freezes the very draft that `review` saw, unless that raises. The signature's time is the wall clock."""
    _require_signed(signature, needs_reason=False)
    refuse_damage(damage(store))
    snapshot = store.snapshot()
    ledger, calendar = read_ledger(snapshot), store.settings.calendar
    if (known := ledger.closed.get(month)) and known.closed:
        raise SerfboardError(
            f"{month} was already closed by {known.closed.author} on {moment(calendar, known.closed.time)}; "
            f"see `serfboard bill show {month}`, or take it back with `serfboard bill void {month} --reason TEXT`"
        )
    if signature.time < calendar.period(month).end:
        raise SerfboardError(f"{month} has not ended yet; until it has, see `serfboard bill preview {month}`")
    statement = draft(snapshot, month)
    found = findings(snapshot, statement)
    review(statement, found)
    with_runs = snapshot.manifest.sources_of("runs")
    statement = replace(
        statement,
        closed=signature,
        findings=tuple(caveat.text for caveat in found),
        clusters=tuple(snapshot.clusters),
        lines_read={
            str(source.id): source.counts.lines
            for source in snapshot.manifest.sources.values()
            if source.id in with_runs
        },
    )
    # Only kept bytes outlast new versions of serfboard, of the libraries that write them, and of the fonts.
    files = every_export(snapshot, statement)
    with _unchanged(store, ledger) as transaction:
        statement = replace(statement, archive=write_archive(transaction, files))
        write_books(transaction, "closing", month, signature.author, closing_body(statement, signature))
    return read_ledger(store.snapshot()).editions(month)[statement.edition - 1]


def void_month(store: Store, month: str, signature: Signature) -> Statement:
    """Opens the month again. The statement stays in the books, with its files."""
    _require_signed(signature)
    with committing(store) as transaction:
        statement = read_ledger(transaction).closed.get(month)
        if statement is None:
            raise SerfboardError(f"{month} is not closed, so there is nothing to void; see `serfboard bill list`")
        write_books(transaction, "voiding", month, signature.author, {"signature": asdict(signature)})
    return replace(statement, voided=signature)


def grant_credit(
    store: Store, month: str, payer: str, amount: Decimal, signature: Signature, after: int | None = None
) -> Credit:
    """Takes something off a payer's charge for a month's usage, on the first open statement from that month on.
    `after` is how many credits the giver knows of."""
    _require_signed(signature)
    snapshot = store.snapshot()
    require_billed(snapshot, month)
    pricing = Pricing(snapshot, [month])
    ledger, terms, owed = pricing.ledger, pricing.terms[month], charges(pricing, month)
    if after not in (None, len(ledger.credits)):
        raise SerfboardError("another credit was given meanwhile, so nothing was done; reload the page and look again")
    if amount <= 0 or amount != round(amount, terms.places):
        raise UsageError(
            f"cannot credit {amount}; give more than 0, with at most {terms.places} digits after the point"
        )
    if (payer, terms.currency) not in owed:
        raise SerfboardError(f"{month}: {unknown_name('payer', payer, sorted(name for name, _ in owed))}")
    charge = owed[payer, terms.currency]
    credited = sum(allowed for credit, allowed in allowed_credits(ledger, month, owed) if credit.payer == payer)
    if amount > charge - credited:
        so_far = f", of which {credited} is credited already" if credited else ""
        raise SerfboardError(
            f'a credit cannot exceed the charge: "{payer}" is charged {charge} {terms.currency} for {month}{so_far}; '
            f"give at most {charge - credited}"
        )
    amount = round(amount, terms.places)
    body = {"signature": asdict(signature), "payer": payer, "amount": str(amount), "currency": terms.currency}
    with _unchanged(store, ledger) as transaction:
        write_books(transaction, "credit", month, signature.author, body)
    return Credit(len(ledger.credits) + 1, month, payer, amount, terms.currency, signature)


def withdraw_credit(store: Store, number: int, signature: Signature) -> Credit:
    """If a closed statement carries the credit, the next open one charges it again."""
    _require_signed(signature)
    with committing(store) as transaction:
        standing = {credit.number: credit for credit in read_ledger(transaction).credits if not credit.withdrawn}
        if number not in standing:
            raise SerfboardError(f"there is no credit {number} to withdraw; see `serfboard bill credits`")
        body = {"signature": asdict(signature), "credit": number}
        write_books(transaction, "withdrawal", standing[number].month, signature.author, body)
    return replace(standing[number], withdrawn=signature)


def _require_signed(signature: Signature, *, needs_reason: bool = True) -> None:
    if not signature.author.strip():
        raise UsageError("the books need to know who does this; give --author NAME")
    if needs_reason and not signature.reason.strip():
        raise UsageError("the books need to know why; give --reason TEXT")


@contextmanager
def _unchanged(store: Store, ledger: Ledger) -> Iterator[Transaction]:
    """Pricing takes too long to hold the lock, so its result is only written if the books are as it found them."""
    with committing(store) as transaction:
        if read_ledger(transaction).last_entry != ledger.last_entry:
            raise SerfboardError("someone else changed the books meanwhile, so nothing was done; look and try again")
        yield transaction
