"""What has been used of budgets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from serfboard.periods import DAY, HOUR, Period
from serfboard.queries.billing.drafts import allowed_credits
from serfboard.queries.billing.grants import Grant
from serfboard.queries.billing.ledger import read_ledger
from serfboard.queries.billing.money import cost
from serfboard.queries.billing.pricing import NoRateError, Pricing, billed_period
from serfboard.queries.billing.terms import first_billed_month
from serfboard.queries.selection import data_span
from serfboard.queries.usage.charges import usage_between
from serfboard.store import Snapshot

_HALF_LIVES = 60
"""Older usage has decayed to nothing, and need not be told by day."""


class _Use(NamedTuple):
    since: int
    seconds: Decimal
    line: tuple[str, str, str | None] | None = None
    """For money: the month, resource and price, if it has one."""


class Spending:
    """Of these grants up to `end`, in periods that begin and end with them or at the `moments`."""

    def __init__(
        self, snapshot: Snapshot, grants: Sequence[Grant], end: int, moments: Iterable[int], *, running: bool = False
    ) -> None:
        self._snapshot, self._end, self._running = snapshot, end, running
        self._moments = {*moments, *(at for grant in grants for at in (grant.span.start, grant.span.end))}
        self._moments |= {grant.limit.seen for grant in grants if grant.limit}
        self._uses: dict[tuple[str | None, str, str | None], list[_Use]] = defaultdict(list)
        self._credited: dict[str, list[Period]] = defaultdict(list)
        self._no_rates = ""
        if money := [grant for grant in grants if not grant.unit]:
            try:
                self._add_money(self._months(money))
            except NoRateError as error:
                self._no_rates = str(error)
        if hours := [grant for grant in grants if grant.unit and not grant.limit]:
            self._add_hours(self._months(hours), {grant.unit or "" for grant in hours})
        if limits := [grant for grant in grants if grant.limit]:
            self._add_limits(limits)

    def knows(self, grant: Grant) -> bool:
        return bool(grant.limit) or any(uses for (_, payer, _), uses in self._uses.items() if payer == grant.payer)

    def charged(self, grant: Grant, period: Period) -> Decimal:
        """Money is rounded by line, as the statements are. A NoRateError names no one but the grant's payer."""
        if self._no_rates and not grant.unit:
            raise NoRateError(self._no_rates)
        lines: dict[tuple[str, str, str | None] | None, Decimal] = defaultdict(Decimal)
        for use in self._uses.get(_account(grant), ()):
            if period.start <= use.since < period.end:
                lines[use.line] += use.seconds
        total = lines.pop(None, Decimal(0)) / HOUR
        for month, resource, price in sorted(filter(None, lines), key=lambda line: line[0]):
            if price is None:
                raise NoRateError(
                    f"{grant.payer} has usage with no rate in {month}; `serfboard bill preview {month}` lists it"
                )
            total += cost(lines[month, resource, price], Decimal(price), self._snapshot.settings.billing.places)
        return total

    def used(self, grant: Grant, end: int) -> Decimal:
        """Less credits, each spread over the charges of its month; or less what Slurm has let decay by then."""
        period = Period(grant.span.start, min(end, grant.span.end))
        if grant.limit and (half_life := grant.limit.half_life):
            uses = [use for use in self._uses.get(_account(grant), ()) if period.start <= use.since < period.end]
            # On average, a day's usage is half a day younger than the day.
            ages = (max(period.end - use.since - 12 * HOUR, 0) / half_life for use in uses)
            return (
                sum((use.seconds * Decimal(0.5**age) for use, age in zip(uses, ages, strict=True)), Decimal(0)) / HOUR
            )
        used = self.charged(grant, period)
        for month in () if grant.unit else self._credited[grant.payer]:
            if inside := self.charged(grant, Period(max(month.start, period.start), min(month.end, period.end))):
                whole, currency = self.charged(grant, month), self._snapshot.settings.billing.currency
                allowed = allowed_credits(read_ledger(self._snapshot), month.name, {(grant.payer, currency): whole})
                used -= sum(amount for _, amount in allowed) * inside / whole
        return used

    def _months(self, grants: Sequence[Grant]) -> list[Period]:
        """As they are billed, which after a change of zone is up to 26 hours off the calendar."""
        data, calendar = data_span(self._snapshot) or Period(self._end, self._end), self._snapshot.settings.calendar
        start = max(min(grant.span.start for grant in grants), data.start)
        end = min(max(grant.span.end for grant in grants), self._end)
        near = calendar.split(Period(max(start - 2 * DAY, 0), end + 2 * DAY), "month") if start < end else ()
        months = (billed_period(self._snapshot, month.name) for month in near)
        return [month for month in months if month.start < end and start < month.end]

    def _add_money(self, months: list[Period]) -> None:
        snapshot = self._snapshot
        closed, first = read_ledger(snapshot).closed, first_billed_month(snapshot.settings)
        if not (months := [month for month in months if month.name >= first or month.name in closed]):
            return
        pricing = Pricing(snapshot, [month.name for month in months], self._moments, running=self._running)
        for month in months:
            if pricing.terms[month.name].currency != snapshot.settings.billing.currency:
                continue
            sums = pricing.priced(month.name).group_by("payer", "resource", "price", "since").agg(pl.sum("seconds"))
            for payer, resource, price, since, seconds in sums.rows():
                self._uses[None, payer, None].append(_Use(since, seconds, (month.name, resource, price)))
            for payer in {one.payer for one in pricing.ledger.credits if one.month == month.name and not self._running}:
                self._credited[payer].append(month)

    def _add_hours(self, months: list[Period], units: set[str]) -> None:
        if not months:
            return
        names, counted = [month.name for month in months], sorted({"core_hour", *units})
        pricing = Pricing(self._snapshot, names, self._moments, counted=counted, running=self._running)
        for name in names:
            sums = pricing.by_payer(name, counted).group_by("payer", "resource", "since").agg(pl.sum("seconds"))
            for payer, unit, since, seconds in sums.rows():
                self._uses[None, payer, unit].append(_Use(since, seconds))

    def _add_limits(self, grants: list[Grant]) -> None:
        """Slurm counts every outcome, and knows nothing of payers."""
        if not (months := self._months(grants)):
            return
        whole, limits = Period(months[0].start, months[-1].end), [(g, g.limit) for g in grants if g.limit]
        edges = {whole.start, whole.end, *(at for at in self._moments if whole.start < at < whole.end)}
        if half_life := max(limit.half_life or 0 for _, limit in limits):
            fading = Period(max(whole.start, self._end - _HALF_LIVES * half_life), min(whole.end, self._end))
            edges |= {day.start for day in self._snapshot.settings.calendar.split(fading, "day")}
        keys = ["cluster", "account", *(["user"] if any(limit.user for _, limit in limits) else [])]
        usage = usage_between(
            self._snapshot, edges, keys, {grant.unit or "" for grant in grants}, running=self._running
        )
        for grant, limit in limits:
            own = (pl.col(key).is_in(limit.runs.values(key)) for key in limit.runs.keys)
            sums = usage.filter(*own, cluster=limit.runs.cluster).group_by("since").agg(pl.sum(grant.unit or ""))
            self._uses[_account(grant)] = [_Use(*row) for row in sums.rows()]


def _account(grant: Grant) -> tuple[str | None, str, str | None]:
    return grant.limit.runs.cluster if grant.limit else None, grant.payer, grant.unit
