"""A month's statement and its lines."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
from typing import Any

import polars as pl

from serfboard.errors import UsageError, unknown_name
from serfboard.queries.billing.money import QUANTITY_PLACES, hours, places_of
from serfboard.queries.billing.terms import Rate, Terms

KINDS = ("usage", "adjustment", "credit")
ROUNDING = "rounding"
_DECIMALS = ("amount", "seconds", "price")


@dataclass(frozen=True)
class Line:
    payer: str
    kind: str
    usage_period: str
    currency: str
    amount: Decimal
    resource: str | None = None
    seconds: Decimal | None = None
    """The exact quantity. Adjustments are measured against this, not against the hours as printed."""
    price: Decimal | None = None
    note: str | None = None
    credit: int | None = None

    @property
    def quantity(self) -> Decimal | None:
        return None if self.seconds is None else hours(self.seconds)

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> "Line":
        numbers: dict[str, Any] = {name: Decimal(body[name]) for name in _DECIMALS if body[name] is not None}
        return cls(**body | numbers)

    def to_json(self) -> dict[str, Any]:
        return {name: str(value) if isinstance(value, Decimal) else value for name, value in asdict(self).items()}


@dataclass(frozen=True)
class Signature:
    """Who did something to the books, when and why."""

    author: str
    time: int
    reason: str = ""


@dataclass(frozen=True)
class Statement:
    terms: Terms
    lines: tuple[Line, ...]
    edition: int = 1
    """1, or more for the replacement of a voided statement."""
    late_rates: dict[str, tuple[Rate, ...]] = field(default_factory=dict)
    """By earlier month: today's rates for late usage that none of that month's frozen rates covers."""
    closed: Signature | None = None
    voided: Signature | None = None
    findings: tuple[str, ...] = ()
    archive: str = ""
    entry: int = 0
    """Its place in the books."""
    clusters: tuple[str, ...] = ()
    lines_read: dict[str, int] = field(default_factory=dict)
    """How far each source of runs had been loaded at the closing."""
    all_lines: tuple[Line, ...] = ()
    """In one payer's part: those of the whole statement."""

    @property
    def month(self) -> str:
        return self.terms.month

    @property
    def number(self) -> str:
        return f"{self.month}/{self.edition}"

    @property
    def digest(self) -> str:
        """Tells two statements with one number apart, as there can be after a backup was restored."""
        lines = [line.to_json() for line in self.all_lines or self.lines]
        return hashlib.sha256(json.dumps(lines, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def state(self) -> str:
        return "void" if self.voided else "closed" if self.closed else "open"

    @property
    def payers(self) -> list[str]:
        return list(dict.fromkeys(line.payer for line in self.lines))

    @property
    def totals(self) -> dict[str, Decimal]:
        """By currency. There are two only when a late record reaches back to before a change of currency."""
        return totals(self.lines) or {self.terms.currency: round(Decimal(0), self.terms.places)}

    @property
    def total_text(self) -> str:
        return " and ".join(f"{amount} {currency}" for currency, amount in self.totals.items())

    def of(self, payer: str | None) -> "Statement":
        if payer is None:
            return self
        if not (lines := tuple(line for line in self.lines if line.payer == payer)):
            raise UsageError(f"{self.month}: {unknown_name('payer', payer, self.payers)}")
        return replace(self, lines=lines, all_lines=self.all_lines or self.lines)

    def frame(self) -> pl.DataFrame:
        def places(values: Iterable[Decimal | None]) -> int:
            return max([self.terms.places, *(places_of(value) for value in values if value is not None)])

        schema = {
            **dict.fromkeys(("payer", "kind", "usage_period", "resource"), pl.String()),
            "quantity": pl.Decimal(38, QUANTITY_PLACES),
            "price": pl.Decimal(38, places(line.price for line in self.lines)),
            "amount": pl.Decimal(38, places(line.amount for line in self.lines)),
            **dict.fromkeys(("currency", "note"), pl.String()),
        }
        frame = pl.DataFrame({name: [getattr(line, name) for line in self.lines] for name in schema}, schema=schema)
        return frame.with_columns(digest=pl.lit(self.digest))


def totals(lines: Iterable[Line]) -> dict[str, Decimal]:
    sums: dict[str, Decimal] = {}
    for line in lines:
        sums[line.currency] = sums.get(line.currency, 0) + line.amount
    return sums
