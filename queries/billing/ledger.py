"""What the books say about billing: statements, credits, and the renamings of clusters since."""

from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
from typing import Any

from serfboard.queries.billing.statement import Line, Signature, Statement
from serfboard.queries.billing.terms import Rate, Terms
from serfboard.store import Snapshot
from serfboard.store.books import BookEntry, read_books
from serfboard.store.manifest import Source
from serfboard.store.transaction import Transaction

KINDS = ("closing", "voiding", "credit", "withdrawal", "rename")


@dataclass(frozen=True)
class Credit:
    number: int
    month: str
    payer: str
    amount: Decimal
    currency: str
    granted: Signature
    withdrawn: Signature | None = None


@dataclass
class Ledger:
    statements: list[Statement] = field(default_factory=list)
    """Every statement that was ever closed, oldest first."""
    credits: list[Credit] = field(default_factory=list)
    renames: list[BookEntry] = field(default_factory=list)
    last_entry: int = 0

    @property
    def closed(self) -> dict[str, Statement]:
        """The statements in force, by month."""
        return {statement.month: statement for statement in self.statements if not statement.voided}

    def editions(self, month: str) -> list[Statement]:
        return [statement for statement in self.statements if statement.month == month]

    def billed(self, month: str) -> list[Line]:
        """What the statements in force have charged and credited for a month's usage."""
        return [line for statement in self.closed.values() for line in statement.lines if line.usage_period == month]

    def frozen_terms(self, month: str) -> Terms:
        closed = self.closed
        later = [statement for statement in closed.values() if statement.entry > closed[month].entry]
        added = [rate for statement in later for rate in statement.late_rates.get(month, ())]
        return replace(closed[month].terms, rates=(*closed[month].terms.rates, *added))

    def former_name(self, month: str, cluster: str, source: Source) -> str:
        """What a run's cluster was called when its month was billed."""
        closed = self.closed
        known = set(closed[month].clusters)
        for statement in closed.values():
            if statement.clusters and any(line.usage_period == month for line in statement.lines):
                known.update(statement.clusters)
        name = billed_as = cluster
        for rename in reversed(self.renames):
            # Once two clusters are one, only its source tells where a run came from. A file written anew is another.
            body = rename.body
            moved = not body["merged"] or source.id in body["sources"] or source.path in body.get("paths", ())
            if rename.number > closed[month].entry and body["new"] == name and moved:
                name = body["old"]
                billed_as = name if name in known else billed_as
        return billed_as


def read_ledger(state: Snapshot | Transaction) -> Ledger:
    if isinstance(state, Snapshot):
        return state.cached("ledger", lambda: _replay(read_books(state, *KINDS)))
    return _replay(read_books(state, *KINDS))


def closing_body(statement: Statement, signature: Signature) -> dict[str, Any]:
    return {
        "signature": asdict(signature),
        "terms": statement.terms.to_json(),
        "lines": [line.to_json() for line in statement.lines],
        "late_rates": {month: [rate.to_json() for rate in rates] for month, rates in statement.late_rates.items()},
        **{name: getattr(statement, name) for name in ("edition", "findings", "archive", "clusters", "lines_read")},
    }


def _replay(entries: list[BookEntry]) -> Ledger:
    ledger = Ledger(last_entry=entries[-1].number if entries else 0)
    for entry in entries:
        body = entry.body
        if entry.kind == "rename":
            ledger.renames.append(entry)
            continue
        signature = Signature(**body["signature"])
        if entry.kind == "closing":
            ledger.statements.append(_statement(entry, signature))
        elif entry.kind == "voiding":
            index = ledger.statements.index(ledger.closed[entry.key])
            ledger.statements[index] = replace(ledger.statements[index], voided=signature)
        elif entry.kind == "credit":
            amount, number = Decimal(body["amount"]), len(ledger.credits) + 1
            ledger.credits.append(Credit(number, entry.key, body["payer"], amount, body["currency"], signature))
        else:
            ledger.credits[body["credit"] - 1] = replace(ledger.credits[body["credit"] - 1], withdrawn=signature)
    return ledger


def _statement(entry: BookEntry, signature: Signature) -> Statement:
    body = entry.body
    return Statement(
        terms=Terms.from_json(body["terms"]),
        lines=tuple(map(Line.from_json, body["lines"])),
        edition=body["edition"],
        late_rates={month: tuple(map(Rate.from_json, rates)) for month, rates in body["late_rates"].items()},
        closed=signature,
        findings=tuple(body["findings"]),
        archive=body["archive"],
        entry=entry.number,
        clusters=tuple(body["clusters"]),
        lines_read=body["lines_read"],
    )
