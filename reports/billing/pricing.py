"""Gives today's usage of some months a payer and a price, each month by its own terms."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from serfboard.errors import SettingsError
from serfboard.periods import Period
from serfboard.queries.usage.charges import RESOURCES, usage_between
from serfboard.reports.billing.ledger import read_ledger
from serfboard.reports.billing.payers import PayerRule
from serfboard.reports.billing.terms import (
    Rate,
    Terms,
    configured_payers,
    configured_rates,
    configured_terms,
    month_after,
    rate_for,
)
from serfboard.reports.phrases import span
from serfboard.store import Snapshot


class NoRateError(SettingsError):
    """Usage that no rate covers. It is never billed as 0."""


class Item(NamedTuple):
    """What one line of a statement adds up."""

    payer: str
    resource: str
    price: Decimal
    currency: str


class Pricing:
    """Reads the runs once for all the months, cut wherever a price or a payer changes and at the given `moments`."""

    def __init__(
        self, snapshot: Snapshot, months: Iterable[str], moments: Iterable[int] = (), columns: Iterable[str] = ()
    ) -> None:
        self.ledger = read_ledger(snapshot)
        self._settings = snapshot.settings
        self._closed = self.ledger.closed
        self._rates_today = configured_rates(snapshot.settings)
        months = list(months)
        payers = configured_payers(snapshot.settings) if set(months) - set(self._closed) else []
        self.terms = {month: self._terms(month, payers) for month in months}
        self.late_rates: dict[str, set[Rate]] = {}
        """Filled by `rows`: the rates of today that a closed month had to borrow."""

        cuts = set()
        for terms in self.terms.values():
            dated: list[Rate | PayerRule] = [*terms.rates, *terms.payers, *self._rates_today]
            changes = [*moments, *(at for rule in dated for at in (rule.start, rule.end))]
            cuts |= {terms.start, terms.end, *(at for at in changes if terms.start < at < terms.end)}
        keys = ["cluster", "queue", "outcome", *(key for terms in self.terms.values() for key in terms.payer_keys)]
        keys += ["source"] if self.ledger.renames else []
        self._usage = usage_between(snapshot, cuts, [*keys, *columns]).with_columns(
            pl.col("outcome").fill_null("unknown")
        )

    def usage(self, month: str) -> pl.DataFrame:
        """All finished usage in the month, charged or not, with a column of seconds per resource."""
        terms = self.terms[month]
        return self._usage.filter(pl.col("since") >= terms.start, pl.col("since") < terms.end)

    def rows(self, month: str) -> pl.DataFrame:
        """The charged usage, with `resource`, `seconds`, `payer`, and `price` as text."""
        terms = self.terms[month]
        rows = self.usage(month).filter(pl.col("outcome").is_in(terms.outcomes))
        index = [name for name in rows.columns if name not in RESOURCES]
        rows = rows.unpivot(terms.resources, index=index, variable_name="resource", value_name="seconds")
        rows = rows.filter(pl.col("seconds") != 0).with_columns(cluster_today="cluster")
        if month in self._closed and self.ledger.renames:
            rows = _looked_up(
                rows,
                "cluster",
                ["cluster_today", "source"],
                lambda run: self.ledger.former_name(month, run["cluster_today"], run["source"]),
            )
        rows = _looked_up(rows, "payer", ["since", *terms.payer_keys], lambda run: terms.payer_of(run, run["since"]))
        priced_by = ["since", "till", "resource", "cluster", "cluster_today", "queue"]
        rows = _looked_up(rows, "price", priced_by, lambda run: self._price(terms, run))
        if rows["price"].has_nulls():
            raise _no_rate(terms, rows.filter(pl.col("price").is_null()))
        return rows

    def seconds(self, month: str) -> dict[Item, Decimal]:
        sums = self.rows(month).group_by("payer", "resource", "price").agg(pl.col("seconds").sum())
        currency = self.terms[month].currency
        return {Item(payer, resource, Decimal(price), currency): total for payer, resource, price, total in sums.rows()}

    def _terms(self, month: str, payers: list[PayerRule]) -> Terms:
        if month in self._closed:
            return self.ledger.frozen_terms(month)
        # A month begins where its closed neighbor ended, so a change of zone neither skips nor repeats an hour.
        period = self._settings.calendar.period(month)
        if before := self._closed.get(month_after(month, -1)):
            period = replace(period, start=before.terms.end)
        if after := self._closed.get(month_after(month)):
            period = replace(period, end=after.terms.start)
        return configured_terms(self._settings, period, payers)

    def _price(self, terms: Terms, run: dict[str, Any]) -> str | None:
        rate = rate_for(terms.rates, run["resource"], run["cluster"], run["queue"], run["since"])
        # A late record can come from a queue that nobody had priced, since nothing was known to have run there.
        if rate is None and terms.month in self._closed and terms.currency == self._settings.billing.currency:
            rate = rate_for(self._rates_today, run["resource"], run["cluster_today"], run["queue"], run["since"])
            if rate:
                rate = Rate(rate.resource, rate.price, run["cluster"], run["queue"] or "", run["since"], run["till"])
                self.late_rates.setdefault(terms.month, set()).add(rate)
        return f"{rate.price:f}" if rate else None


def _looked_up(
    rows: pl.DataFrame, name: str, keys: list[str], find: Callable[[dict[str, Any]], str | None]
) -> pl.DataFrame:
    """Adds a column, asking `find` once for each combination of the keys."""
    cases = rows.select(keys).unique()
    cases = cases.with_columns(pl.Series(name, [find(case) for case in cases.iter_rows(named=True)], pl.String))
    return rows.drop(name, strict=False).join(cases, on=keys, how="left", nulls_equal=True)


def _no_rate(terms: Terms, rows: pl.DataFrame) -> NoRateError:
    keys = ["resource", "cluster_today", "queue"]
    holes = rows.group_by(keys).agg(pl.col("since").min(), pl.col("till").max()).sort(keys)
    listed = [
        f'  {resource} on cluster "{cluster}", queue "{queue or ""}", {span(terms.calendar, Period(since, till))}'
        for resource, cluster, queue, since, till in holes.rows()
    ]
    cure = 'Add a [[billing.rate]] that covers it (price = "0" makes it free), or move billing.start.'
    return NoRateError("\n".join([f"{terms.month} has usage with no rate:", *listed, cure]))
