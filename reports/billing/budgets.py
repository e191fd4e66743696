"""How much of each budget is used, and when it runs out at the present pace."""

from collections import defaultdict
from decimal import Decimal

import polars as pl

from serfboard.periods import DAY, FOREVER, Calendar, Period
from serfboard.queries.selection import data_span
from serfboard.reports.billing.drafts import allowed_credits, charges
from serfboard.reports.billing.ledger import read_ledger
from serfboard.reports.billing.money import cost
from serfboard.reports.billing.pricing import Pricing
from serfboard.reports.billing.terms import first_billed_month
from serfboard.settings.billing import BudgetSettings
from serfboard.store import Snapshot

PACE_SECONDS = 30 * DAY
_FARTHEST = 100 * 365 * DAY


def budgets(snapshot: Snapshot, clock: int | None = None) -> pl.DataFrame:
    """One row per budget. Charges count by when the usage took place, whichever statement carries them."""
    billing, calendar = snapshot.settings.billing, snapshot.settings.calendar
    money = pl.Decimal(38, billing.places)
    schema = {
        "payer": pl.String(),
        **dict.fromkeys(("first_day", "last_day"), pl.Date()),
        **dict.fromkeys(("budget", "used", "remaining"), money),
        "currency": pl.String(),
        "used_fraction": pl.Float64(),
        "per_day": money,
        "runs_out": pl.Date(),
        "state": pl.String(),
    }
    if not billing.budget:
        return pl.DataFrame(schema=schema)
    spans = [_span(budget, calendar, clock) for budget in billing.budget]
    data = data_span(snapshot) or Period(0, 0)
    now = data.end
    billed_from = calendar.period(min([first_billed_month(snapshot.settings), *read_ledger(snapshot).closed])).start
    recent = [Period(max(now - PACE_SECONDS, span.start, data.start, billed_from), now) for span in spans]
    covered = Period(max(min(span.start for span in spans), data.start, billed_from), now + 1)
    spending = _Spending(snapshot, covered, [*spans, *recent])

    rows = []
    for budget, span, lately in zip(billing.budget, spans, recent, strict=True):
        amount = round(budget.amount, billing.places)
        used = spending.charged(budget.payer, span) - spending.credited(budget.payer, span)
        going = lately.start < now < span.end
        pace = spending.charged(budget.payer, lately) / (now - lately.start) if going else None
        runs_out = now + int((amount - used) / pace) if pace and used < amount else FOREVER
        at_risk = runs_out < min(span.end, now + _FARTHEST)
        state = "spent" if used and used >= amount else "runs out" if at_risk else "within"
        rows.append(
            (
                budget.payer,
                calendar.local(span.start).date() if span.start else None,
                calendar.local(span.end - 1).date() if span.end < FOREVER else None,
                amount,
                used,
                amount - used,
                billing.currency,
                float(used / amount) if amount else None,
                None if pace is None else round(pace * DAY, billing.places),
                calendar.local(runs_out).date() if at_risk else None,
                state if spending.knows(budget.payer) else "payer not seen",
            )
        )
    return pl.DataFrame(rows, schema=schema, orient="row")


def _span(budget: BudgetSettings, calendar: Calendar, clock: int | None) -> Period:
    if not (budget.since or budget.until):
        return calendar.period(budget.period or "this-fiscal-year", clock=clock)
    return Period(
        calendar.moment(budget.since) if budget.since else 0, calendar.moment(budget.until) if budget.until else FOREVER
    )


class _Spending:
    def __init__(self, snapshot: Snapshot, covered: Period, periods: list[Period]) -> None:
        self._rows: dict[str, list[tuple[str, str, str, int, Decimal]]] = defaultdict(list)
        self._credits: dict[str, list[tuple[Period, Decimal]]] = defaultdict(list)
        billing, calendar = snapshot.settings.billing, snapshot.settings.calendar
        self._places = billing.places
        closed, first = read_ledger(snapshot).closed, first_billed_month(snapshot.settings)
        months = [m for m in calendar.split(covered, "month") if m.name >= first or m.name in closed]
        if not months:
            return
        moments = [at for period in periods for at in (period.start, period.end)]
        pricing = Pricing(snapshot, [month.name for month in months], moments)
        for month in months:
            if pricing.terms[month.name].currency != billing.currency:
                continue
            sums = pricing.rows(month.name).group_by("payer", "resource", "price", "since").agg(pl.sum("seconds"))
            for payer, resource, price, since, seconds in sums.rows():
                self._rows[payer].append((month.name, resource, price, since, seconds))
            if any(credit.month == month.name for credit in pricing.ledger.credits):
                for credit, allowed in allowed_credits(pricing.ledger, month.name, charges(pricing, month.name)):
                    self._credits[credit.payer].append((month, allowed))

    def knows(self, payer: str) -> bool:
        return bool(self._rows[payer])

    def charged(self, payer: str, period: Period) -> Decimal:
        """Rounded by line, as the statements are."""
        lines: dict[tuple[str, str, str], Decimal] = defaultdict(Decimal)
        for month, resource, price, since, seconds in self._rows[payer]:
            if period.start <= since < period.end:
                lines[month, resource, price] += seconds
        return sum((cost(seconds, Decimal(key[2]), self._places) for key, seconds in lines.items()), Decimal(0))

    def credited(self, payer: str, period: Period) -> Decimal:
        """A credit is dated by the start of its month, so that it counts toward one budget only."""
        inside = [amount for month, amount in self._credits[payer] if period.start <= month.start < period.end]
        return sum(inside, Decimal(0))
