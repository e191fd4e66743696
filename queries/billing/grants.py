"""The budgets that are given: in the settings, in a sheet, or as Slurm's limits."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import get_args

import polars as pl

from serfboard.errors import UsageError, unknown_name
from serfboard.periods import FOREVER, Period
from serfboard.queries.billing.terms import Payers
from serfboard.queries.directory.accounts import account_places
from serfboard.queries.engine import query
from serfboard.queries.selection import Selection, data_span
from serfboard.settings import Settings
from serfboard.settings.billing import Unit, parse_money
from serfboard.sheets import heading, read_sheet, tidy
from serfboard.store import Snapshot

_USUAL_PERIOD = "this-fiscal-year"
_RESETS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "QUARTERLY": "quarter", "YEARLY": "year"}
_LIMITS = """
    WITH latest AS (
        SELECT cluster, max(time) AS time FROM stored.configuration WHERE kind = 'grants' GROUP BY ALL
    ), policy AS (
        SELECT cluster, arg_max(value, time) FILTER (name = 'PriorityUsageResetPeriod') AS reset,
            arg_max(value, time) FILTER (name = 'half_life_seconds')::BIGINT AS half_life
        FROM stored.configuration WHERE kind IN ('scheduler', 'fairshare') GROUP BY ALL
    )
    SELECT cluster, object, name, time, reset, half_life,
        max(value::BIGINT) FILTER (kind = 'granted') AS minutes, max(value::BIGINT) FILTER (kind = 'used') AS used
    FROM stored.configuration JOIN latest USING (cluster, time) LEFT JOIN policy USING (cluster)
    WHERE kind IN ('granted', 'used') GROUP BY ALL ORDER BY ALL
"""


@dataclass(frozen=True)
class Limit:
    """Slurm's. It holds for an account and those below it, or for one user in an account."""

    account: str
    user: str | None
    runs: Selection
    half_life: int | None
    counted: Decimal | None
    """The hours that Slurm itself held against it, running jobs included."""
    seen: int


@dataclass(frozen=True)
class Grant:
    payer: str
    amount: Decimal
    unit: str | None
    """None for money."""
    span: Period
    limit: Limit | None = None

    def belongs_to(self, key: str, names: Set[str | None], payers: Payers) -> bool:
        """Whether all that counts against it is the usage of these users, projects or the like."""
        if self.limit:
            return {"user": self.limit.user, **dict.fromkeys(("project", "account"), self.limit.account)}.get(key) in (
                names - {None}
            )
        if payers.key:
            return payers.key == key and self.payer in names
        own = {rule.match.get(key) for rule in payers.mapping if rule.value == self.payer}
        return bool(own) and own <= names - {None}


def configured_grants(snapshot: Snapshot, clock: int | None = None) -> list[Grant]:
    settings, calendar = snapshot.settings, snapshot.settings.calendar
    grants = []
    for budget in settings.billing.budget:
        span = (
            budget.span(calendar) if budget.is_dated else calendar.period(budget.period or _USUAL_PERIOD, clock=clock)
        )
        grants.append(Grant(tidy(budget.payer), budget.amount, budget.unit, span))
    if path := settings.billing.budgets:
        grants += _from_sheet(path, settings, clock)
    return [*grants, *_from_slurm(snapshot, clock)]


def _from_sheet(path: Path, settings: Settings, clock: int | None) -> Iterator[Grant]:
    key, calendar, seen = settings.billing.payer, settings.calendar, dict[Grant, int]()
    spellings = {"budget": "amount", "units": "unit", "resource": "unit", "year": "period"}
    spellings |= {key: "payer"} if isinstance(key, str) else {}
    sheet = read_sheet(path, "billing.budgets", [["payer"], ["amount"]], ("unit", "period"), **spellings)
    for line, row in sheet.rows:
        with sheet.naming(line):
            if lacking := [name for name in ("payer", "amount") if name not in row]:
                raise UsageError(f"this row names no {lacking[0]}; fill it in, or remove the row")
            if "cluster" in row:
                raise UsageError("a budget is of its payer's usage on all clusters; remove the column `cluster`")
            span = Period(*sheet.dates(row, calendar, settings.billing.date_order))
            if row.keys().isdisjoint(("from", "until")):
                span = calendar.period(row.get("period", _USUAL_PERIOD), clock=clock)
            elif "period" in row:
                raise UsageError("give either period, or from and until, not both")
            unit = _unit(row.get("unit") or row.get("currency"), settings)
            grant = Grant(row["payer"], _amount(row["amount"]), unit, span)
            if seen.setdefault(grant, line) != line:
                raise UsageError(f"line {seen[grant]} is the same budget; remove one, or add the amounts up")
            yield grant


def _amount(text: str) -> Decimal:
    """With either mark for the decimals, and the other or a space between thousands."""
    digits = re.sub(r"[ '’]", "", text)
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        whole = re.sub(r"\D", "", digits)
        raise UsageError(f'"{text}" can be read in two ways; write it with no mark between thousands, like {whole}')
    for thousands, point in (",.", ".,"):
        if re.fullmatch(rf"([1-9]\d{{0,2}}(\{thousands}\d{{3}})+|\d+)(\{point}\d+)?", digits):
            return parse_money(digits.replace(thousands, "").replace(point, "."))
    return parse_money(text)


def _unit(text: str | None, settings: Settings) -> str | None:
    if text is None or text.casefold() == settings.billing.currency.casefold():
        return None
    if (unit := heading(text).removesuffix("s")) not in get_args(Unit):
        raise UsageError(unknown_name("unit", text, filter(None, (*get_args(Unit), settings.billing.currency))))
    return unit


def _from_slurm(snapshot: Snapshot, clock: int | None) -> Iterator[Grant]:
    if not any(source.format.startswith("slurm-") for source in snapshot.manifest.sources.values()):
        return
    limits = query(snapshot, _LIMITS)
    places = account_places(snapshot).unique(["cluster", "account"], keep="last")
    for cluster, holder, unit, seen, reset, half_life, minutes, used in limits.rows():
        account, _, user = holder.partition("/")
        below = places.filter(pl.col("path").list.contains(account), cluster=cluster)["account"]
        where = [("account", name) for name in sorted({account, *below})] if account != "root" else []
        runs = Selection(cluster=cluster, where=(("account", account), ("user", user)) if user else tuple(where))
        limit = Limit(account, user or None, runs, half_life, None if used is None else Decimal(used) / 60, seen)
        span = Period(0, FOREVER)
        if every := _RESETS.get((reset or "").upper()):
            latest = max(seen, (data_span(snapshot, cluster) or Period(0, 0)).end)
            span = snapshot.settings.calendar.containing(latest if clock is None else clock, every)
        yield Grant(holder, Decimal(minutes) / 60, unit, span, limit)
