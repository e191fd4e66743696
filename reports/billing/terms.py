"""The rules by which one month is billed. A closing freezes them, and late records are priced by that copy."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from serfboard.errors import SettingsError, UsageError
from serfboard.periods import FOREVER, Calendar, Period
from serfboard.queries.usage.charges import RESOURCES
from serfboard.reports.billing.payers import PayerRule, read_payers, tidy
from serfboard.settings import Settings
from serfboard.settings.billing import PAYER_KEYS

UNMAPPED = "(unmapped)"
NO_RATES = (
    'no rates are set; add to the settings: [billing] with currency = "EUR", '
    'and [[billing.rate]] with resource = "core_hour", price = "0.02" and from = 2026-01-01'
)


@dataclass(frozen=True)
class Rate:
    resource: str
    price: Decimal
    cluster: str | None
    queue: str | None
    start: int
    end: int

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> "Rate":
        return replace(cls(**body), price=Decimal(body["price"]))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"price": str(self.price)}


def rate_for(rates: Iterable[Rate], resource: str, cluster: str, queue: str | None, at: int) -> Rate | None:
    """The narrowest rate in effect, where a queue is narrower than a cluster. Among equals, the latest."""
    fitting = [
        rate
        for rate in rates
        if rate.resource == resource
        and rate.start <= at < rate.end
        and rate.cluster in (None, cluster)
        and rate.queue in (None, queue or "")
    ]
    return max(fitting, key=lambda rate: (rate.queue is not None, rate.cluster is not None, rate.start), default=None)


@dataclass(frozen=True)
class Terms:
    month: str
    start: int
    end: int
    zone: str
    currency: str
    places: int
    outcomes: tuple[str, ...]
    resources: tuple[str, ...]
    rates: tuple[Rate, ...]
    payer_key: str | None
    """The key whose value is the payer, where there is no mapping."""
    payers: tuple[PayerRule, ...]

    @property
    def period(self) -> Period:
        return Period(self.start, self.end, self.month, "month")

    @property
    def calendar(self) -> Calendar:
        return Calendar(ZoneInfo(self.zone))

    @cached_property
    def payer_keys(self) -> list[str]:
        used = {self.payer_key, *(key for rule in self.payers for key in rule.match)}
        return [key for key in PAYER_KEYS if key in used]

    def payer_of(self, run: Mapping[str, Any], at: int) -> str:
        if self.payer_key:
            return tidy(run[self.payer_key] or "") or UNMAPPED
        for keys, rules in self._rules.items():
            for rule in rules.get(tuple(tidy(run[key] or "") for key in keys), ()):
                if rule.start <= at < rule.end:
                    return rule.payer
        return UNMAPPED

    @cached_property
    def _rules(self) -> dict[tuple[str, ...], dict[tuple[str, ...], list[PayerRule]]]:
        """By the keys that they name and then by their values, in the order in which they win."""
        index: dict[tuple[str, ...], dict[tuple[str, ...], list[PayerRule]]] = defaultdict(lambda: defaultdict(list))
        for rule in sorted(self.payers, key=_precedence):
            index[tuple(rule.match)][tuple(rule.match.values())].append(rule)
        return index

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> "Terms":
        lists: dict[str, Any] = {
            "outcomes": tuple(body["outcomes"]),
            "resources": tuple(body["resources"]),
            "rates": tuple(map(Rate.from_json, body["rates"])),
            "payers": tuple(PayerRule(**rule) for rule in body["payers"]),
        }
        return cls(**body | lists)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"rates": [rate.to_json() for rate in self.rates]}


def _precedence(rule: PayerRule) -> tuple[list[bool], int]:
    return [key not in rule.match for key in PAYER_KEYS], -rule.start


def configured_rates(settings: Settings) -> list[Rate]:
    moment = settings.calendar.moment
    return [
        Rate(
            rate.resource,
            rate.price,
            rate.cluster,
            rate.queue,
            moment(rate.since) if rate.since else 0,
            moment(rate.until) if rate.until else FOREVER,
        )
        for rate in settings.billing.rate
    ]


def first_billed_month(settings: Settings) -> str:
    earliest = min((rate.start for rate in configured_rates(settings)), default=0)
    return settings.billing.start or settings.calendar.containing(earliest, "month").name


def month_named(settings: Settings, text: str, clock: int | None = None) -> str:
    try:
        period = settings.calendar.period(text, clock=clock)
    except UsageError:
        period = None
    if period is None or period.unit != "month" or period.start < 0:
        raise UsageError(f'"{text}" is not a month; bills go by month, so write it like 2026-03 or last-month')
    return period.name


def month_after(month: str, steps: int = 1) -> str:
    year, index = divmod(int(month[:4]) * 12 + int(month[5:]) - 1 + steps, 12)
    return f"{year:04}-{index + 1:02}"


def configured_payers(settings: Settings) -> list[PayerRule]:
    payer = settings.billing.payer
    return read_payers(payer, settings.calendar, settings.billing.date_order) if isinstance(payer, Path) else []


def configured_terms(settings: Settings, period: Period, payers: Iterable[PayerRule]) -> Terms:
    billing, rates = settings.billing, configured_rates(settings)
    if not rates:
        raise SettingsError(NO_RATES)
    priced = {"core_hour", *(rate.resource for rate in rates)}
    return Terms(
        month=period.name,
        start=period.start,
        end=period.end,
        zone=settings.timezone.key,
        currency=billing.currency,
        places=billing.places,
        outcomes=billing.outcomes,
        resources=tuple(resource for resource in RESOURCES if resource in priced),
        rates=tuple(rate for rate in rates if rate.start < period.end and rate.end > period.start),
        payer_key=None if isinstance(billing.payer, Path) else billing.payer,
        payers=tuple(rule for rule in payers if rule.start < period.end and rule.end > period.start),
    )
