"""The books as tables, for the command line and the Billing page."""

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl

from serfboard.errors import SerfboardError
from serfboard.queries.billing.ledger import read_ledger
from serfboard.queries.billing.money import places_of
from serfboard.queries.billing.statement import Signature, Statement
from serfboard.store import Snapshot

_TIME = pl.Datetime("us", "UTC")


def closed_statement(snapshot: Snapshot, month: str, edition: int | None = None) -> Statement:
    """The statement in force, or the one with this number even if it is void."""
    ledger = read_ledger(snapshot)
    editions = ledger.editions(month)
    if edition is None and month in ledger.closed:
        return ledger.closed[month]
    if edition is not None and editions:
        if not 1 <= edition <= len(editions):
            raise SerfboardError(f"there is no statement {month}/{edition}; the latest is {editions[-1].number}")
        return editions[edition - 1]
    void = f", or the void statement with `serfboard bill show {editions[-1].number}`" if editions else ""
    raise SerfboardError(f"{month} is not closed; see it with `serfboard bill preview {month}`{void}")


def statement_list(snapshot: Snapshot) -> pl.DataFrame:
    rows = [
        (s.number, s.month, s.state, len(s.payers), total, currency, *_signed(s.closed)[:2], *_signed(s.voided))
        for s in sorted(read_ledger(snapshot).statements, key=lambda statement: (statement.month, statement.edition))
        for currency, total in s.totals.items()
    ]
    schema = {
        **dict.fromkeys(("number", "month", "state"), pl.String()),
        "payers": pl.Int64(),
        "total": pl.Decimal(38, max((places_of(row[4]) for row in rows), default=2)),
        "currency": pl.String(),
        "closed": _TIME,
        "closed_by": pl.String(),
        "voided": _TIME,
        "voided_by": pl.String(),
        "reason": pl.String(),
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def credit_list(snapshot: Snapshot) -> pl.DataFrame:
    ledger = read_ledger(snapshot)
    carried = {line.credit: s.number for s in reversed(ledger.closed.values()) for line in s.lines}
    credited: dict[int, Decimal] = defaultdict(Decimal)
    for line in (line for statement in ledger.closed.values() for line in statement.lines):
        if line.credit is not None:
            credited[line.credit] -= line.amount
    rows = [
        (
            c.number,
            c.month,
            c.payer,
            c.amount,
            c.currency,
            *_signed(c.granted),
            carried.get(c.number),
            bool(c.withdrawn),
            credited.get(c.number),
        )
        for c in ledger.credits
    ]
    amounts = [*(credit.amount for credit in ledger.credits), *credited.values()]
    money = pl.Decimal(38, max(map(places_of, amounts), default=2))
    schema = {
        "credit": pl.Int64(),
        "usage_period": pl.String(),
        "payer": pl.String(),
        "amount": money,
        "currency": pl.String(),
        "granted": _TIME,
        "author": pl.String(),
        "reason": pl.String(),
        "statement": pl.String(),
        "withdrawn": pl.Boolean(),
        "credited": money,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def _signed(signature: Signature | None) -> tuple[datetime | None, str | None, str | None]:
    if signature is None:
        return None, None, None
    return datetime.fromtimestamp(signature.time, UTC), signature.author, signature.reason
