"""The rules by which one month is billed. A closing freezes them, and late records are priced by that copy."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, astuple, dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from serfboard.errors import SettingsError, UsageError, unknown_name
from serfboard.periods import Calendar, Period
from serfboard.queries.billing.payers import read_payers
from serfboard.queries.directory.directory import directory_keys, rules_of, settled
from serfboard.queries.directory.file import MATCHED, PERSONAL, REPLACED
from serfboard.queries.directory.rules import Rule, Rules
from serfboard.queries.usage.charges import RESOURCES
from serfboard.settings import Settings
from serfboard.settings.billing import PAYER_KEYS, RATE_LIMITS
from serfboard.settings.model import EnergySettings
from serfboard.sheets import tidy
from serfboard.store import Snapshot

UNMAPPED = "(unmapped)"
NO_RATES = (
    'no rates are set; add to the settings: [billing] with currency = "EUR", '
    'and [[billing.rate]] with resource = "core_hour", price = "0.02" and from = 2026-01-01'
)
_PLAIN = ("month", "start", "end", "zone", "currency", "places")


@dataclass(frozen=True)
class Rate:
    resource: str
    price: Decimal
    cluster: str | None
    queue: str | None
    start: int
    end: int
    qos: str | None = None
    gpu_type: str | None = None
    payer: str | None = None

    @cached_property
    def limits(self) -> dict[str, str]:
        return {key: value for key in reversed(RATE_LIMITS) if (value := getattr(self, key)) is not None}

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> "Rate":
        return replace(cls(**body), price=Decimal(body["price"]))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"price": str(self.price)}


def rate_for(rates: Iterable[Rate], resource: str, run: Mapping[str, Any], at: int) -> Rate | None:
    """The narrowest rate in effect. Among equals, the latest."""
    fitting = [
        rate
        for rate in rates
        if rate.resource == resource
        and rate.start <= at < rate.end
        and all(value == (run[key] or "") for key, value in rate.limits.items())
    ]
    return max(fitting, key=lambda rate: ([key in rate.limits for key in RATE_LIMITS], rate.start), default=None)


@dataclass(frozen=True)
class Payers:
    """Who pays for what."""

    key: str | None
    """The key whose value is the payer, where there is no mapping."""
    mapping: tuple[Rule, ...]
    directory: dict[str, tuple[Rule, ...]]
    """Those of its keys that the payers depend on."""

    @cached_property
    def keys(self) -> list[str]:
        used = {self.key, *(key for rule in self.mapping for key in rule.match)}
        return [key for key in _in_order(self.directory) if key in used]

    @cached_property
    def columns(self) -> list[str]:
        """Those of a run that tell its payer."""
        used = {*self.keys, *(key for rules in self.directory.values() for rule in rules for key in rule.match)}
        return [key for key in PAYER_KEYS if key in used]

    @cached_property
    def changes(self) -> set[int]:
        return {at for rule in chain(self.mapping, *self.directory.values()) for at in (rule.start, rule.end)}

    def of(self, run: Mapping[str, Any], at: int) -> str:
        listed, mapping = self._rules
        run = {**run, **{key: rules.value(run, at) or run.get(key) for key, rules in listed.items()}}
        return (tidy(run[self.key] or "") if self.key else mapping.value(run, at)) or UNMAPPED

    def during(self, period: Period) -> "Payers":
        def some(rules: Iterable[Rule]) -> tuple[Rule, ...]:
            return tuple(rule for rule in rules if rule.start < period.end and rule.end > period.start)

        return Payers(self.key, some(self.mapping), {key: some(rules) for key, rules in self.directory.items()})

    @cached_property
    def _rules(self) -> tuple[dict[str, Rules], Rules]:
        listed = {key: Rules(rules, MATCHED) for key, rules in self.directory.items()}
        return listed, Rules(self.mapping, _in_order(self.directory))


def _in_order(listed: Iterable[str]) -> list[str]:
    """The directory's keys decide after those of a run's owner, and before those of its place."""
    at = PAYER_KEYS.index("queue")
    return list(dict.fromkeys([*PAYER_KEYS[:at], *listed, *PAYER_KEYS[at:]]))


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
    payers: Payers
    energy: EnergySettings

    @property
    def period(self) -> Period:
        return Period(self.start, self.end, self.month, "month")

    @property
    def calendar(self) -> Calendar:
        return Calendar(ZoneInfo(self.zone))

    @property
    def payer_key(self) -> str | None:
        return self.payers.key

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> "Terms":
        mapping = (Rule(rule["match"], rule["payer"], rule["start"], rule["end"]) for rule in body["payers"])
        directory = {key: tuple(Rule(*rule) for rule in rules) for key, rules in body.get("directory", {}).items()}
        return cls(
            **{name: body[name] for name in _PLAIN},
            outcomes=tuple(body["outcomes"]),
            resources=tuple(body["resources"]),
            rates=tuple(map(Rate.from_json, body["rates"])),
            payers=Payers(body["payer_key"], tuple(mapping), directory),
            energy=EnergySettings(**body.get("energy", {})),
        )

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_PLAIN, "outcomes", "resources", "payer_key")} | {
            "rates": [rate.to_json() for rate in self.rates],
            "payers": [
                {"match": r.match, "payer": r.value, "start": r.start, "end": r.end} for r in self.payers.mapping
            ],
            "directory": {key: list(map(astuple, rules)) for key, rules in self.payers.directory.items()},
            "energy": self.energy.model_dump(mode="json"),
        }


def configured_rates(settings: Settings) -> list[Rate]:
    spans = [rate.span(settings.calendar) for rate in settings.billing.rate]
    return [
        Rate(
            r.resource, r.price, r.cluster, r.queue, span.start, span.end, r.qos, r.gpu_type, r.payer and tidy(r.payer)
        )
        for r, span in zip(settings.billing.rate, spans, strict=True)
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


def configured_payers(snapshot: Snapshot) -> Payers:
    settings, payer = snapshot.settings, snapshot.settings.billing.payer
    if isinstance(payer, str) and payer in PAYER_KEYS and payer not in REPLACED:
        return Payers(payer, (), {})
    # A key with more values is narrower, as a PI is than a faculty.
    listed = {key: rules_of(snapshot, key) for key in directory_keys(snapshot)}
    listed = dict(sorted(listed.items(), key=lambda item: -len({rule.value for rule in item[1]})))
    keys = _in_order(listed)
    if isinstance(payer, Path):
        keys = [key for key in keys if key not in PERSONAL]
        found = Payers(None, tuple(read_payers(payer, settings.calendar, settings.billing.date_order, keys)), {})
    elif payer in keys:
        found = Payers(payer, (), {})
    else:
        raise SettingsError(f"billing.payer: {unknown_name('key', payer, keys)}")
    used = {found.key, *(key for rule in found.mapping for key in rule.match)}
    return replace(found, directory={key: settled(snapshot, rules) for key, rules in listed.items() if key in used})


def configured_terms(settings: Settings, period: Period, payers: Payers) -> Terms:
    billing, rates = settings.billing, configured_rates(settings)
    return Terms(
        month=period.name,
        start=period.start,
        end=period.end,
        zone=settings.timezone.key,
        currency=billing.currency,
        places=billing.places,
        outcomes=billing.outcomes,
        resources=tuple(resource for resource in RESOURCES if any(rate.resource == resource for rate in rates)),
        rates=tuple(rate for rate in rates if rate.start < period.end and rate.end > period.start),
        payers=payers.during(period),
        energy=settings.energy,
    )
