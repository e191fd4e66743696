"""The `[billing]` section: rates, payers and budgets."""

import re
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from serfboard.errors import UsageError
from serfboard.periods import Calendar
from serfboard.settings.values import Dated, Section, SettingsPath, beside_the_file, checked

Resource = Literal["core_hour", "gpu_hour", "memory_gb_hour", "node_hour", "billing_hour", "kwh"]
Unit = Literal["core_hour", "gpu_hour", "node_hour", "billing_hour"]
Outcome = Literal["completed", "failed", "canceled", "timeout", "out_of_memory", "node_failure", "requeued", "unknown"]
PAYER_KEYS = ("user", "project", "account", "group", "department", "queue", "cluster", "qos", "gpu_type")
"""In the order in which they decide between two rows of a mapping."""
RATE_LIMITS = ("payer", "gpu_type", "qos", "queue", "cluster")
"""In the order in which they decide between two rates."""

_UTC = Calendar(ZoneInfo("UTC"))
# The ISO 4217 currencies whose minor unit is not a hundredth.
_DECIMALS = {
    code: places
    for places, codes in {
        0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
        3: "BHD IQD JOD KWD LYD OMR TND",
        4: "CLF UYW",
    }.items()
    for code in codes.split()
}


def parse_money(text: str) -> Decimal:
    """A TOML number arrives as a float, whose shortest spelling is the one that was typed."""
    try:
        value = Decimal(text)
    except InvalidOperation:
        value = Decimal("NaN")
    if not value.is_finite() or value.is_signed():
        raise UsageError(f'"{text}" is not an amount of 0 or more; write digits and a point, like "1250.50"')
    if value >= 10**15 or value != round(value, 12):
        raise UsageError(f'"{text}" has too many digits; give at most 15 before the point and 12 after it')
    return Decimal(f"{value.normalize():f}")


def _month(value: Any) -> str:
    match = re.fullmatch(r"(\d{4}-(?:0[1-9]|1[0-2]))(-01)?", str(value))
    if not match:
        raise ValueError(f'"{value}" is not a month; write it like "2026-01"')
    return match[1]


def _payer(value: Any, info: ValidationInfo) -> str | Path:
    text = str(value)
    return beside_the_file(Path(text), info) if "." in text or "/" in text else text


def _period_name(text: str) -> str:
    _UTC.period(text)
    return text


Money = Annotated[Decimal, PlainValidator(checked(parse_money))]
PeriodName = Annotated[str, PlainValidator(checked(_period_name))]


class RateSettings(Dated):
    resource: Resource = "core_hour"
    price: Money
    cluster: str | None = None
    queue: str | None = None
    qos: str | None = None
    gpu_type: str | None = None
    payer: str | None = None


class BudgetSettings(Dated):
    payer: str
    amount: Money
    unit: Unit | None = None
    """By default the currency."""
    period: PeriodName | None = None

    @model_validator(mode="after")
    def _has_one_span(self) -> Self:
        if self.period and self.is_dated:
            raise ValueError("give either period, or from and through, not both")
        return self


class BillingSettings(Section):
    currency: str = ""
    decimals: int | None = Field(default=None, ge=0, le=6)
    start: Annotated[str, PlainValidator(_month)] | None = None
    payer: Annotated[str | Path, PlainValidator(_payer)] = "project"
    date_order: Literal["dmy", "mdy"] | None = None
    outcomes: tuple[Outcome, ...] = tuple(name for name in get_args(Outcome) if name != "node_failure")
    issuer: str = ""
    footer: str = ""
    rate: tuple[RateSettings, ...] = ()
    budget: tuple[BudgetSettings, ...] = ()
    budgets: SettingsPath | None = None

    @property
    def places(self) -> int:
        """The digits after the point in an amount."""
        return _DECIMALS.get(self.currency.upper(), 2) if self.decimals is None else self.decimals

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if self.rate and not self.currency.strip():
            raise ValueError('rates need a currency; add one under [billing], like currency = "EUR"')
        seen: dict[object, int] = {}
        for number, rate in enumerate(self.rate, 1):
            scope = (rate.resource, *(getattr(rate, key) for key in RATE_LIMITS), rate.span(_UTC).start)
            if seen.setdefault(scope, number) != number:
                raise ValueError(
                    f"rate[{seen[scope]}] and rate[{number}] both price {rate.resource} from the same date; "
                    "remove one, or limit it to a cluster, queue, qos, gpu_type or payer"
                )
        return self
