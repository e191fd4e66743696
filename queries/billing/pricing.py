"""Gives today's usage of some months a payer and a price, each month by its own terms."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, get_args

import polars as pl

from serfboard.errors import SettingsError
from serfboard.periods import Period
from serfboard.queries.billing.ledger import read_ledger
from serfboard.queries.billing.terms import (
    NO_RATES,
    Rate,
    Terms,
    configured_payers,
    configured_rates,
    configured_terms,
    month_after,
    rate_for,
)
from serfboard.queries.directory.directory import respelled
from serfboard.queries.usage.charges import AMOUNTS, RESOURCES, usage_between
from serfboard.settings.billing import Outcome
from serfboard.settings.model import EnergySettings
from serfboard.store import Snapshot
from serfboard.words import span


class NoRateError(SettingsError):
    """Usage that no rate covers. It is never billed as 0."""


class Item(NamedTuple):
    """What one line of a statement adds up."""

    payer: str
    resource: str
    price: Decimal
    currency: str


class Pricing:
    """Reads the usage once for all the months, cut wherever a price or a payer changes and at the given `moments`.

    Resources that are only `counted` need no rate. With `running`, it is the usage so far of the runs still going.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        months: Iterable[str],
        moments: Iterable[int] = (),
        columns: Iterable[str] = (),
        *,
        counted: Collection[str] = (),
        running: bool = False,
    ) -> None:
        self.ledger = read_ledger(snapshot)
        self._snapshot, self._settings = snapshot, snapshot.settings
        self._closed = self.ledger.closed
        self._rates_today = configured_rates(snapshot.settings)
        months = list(months)
        if not (self._rates_today or counted or set(months) <= set(self._closed)):
            raise NoRateError(NO_RATES)
        self.terms = {month: self._terms(month) for month in months}
        self.late_rates: dict[str, set[Rate]] = {}
        """Filled by `rows`: the rates of today that a closed month had to borrow."""

        every, cuts = self.terms.values(), set()
        rates = [*self._rates_today, *(rate for terms in every for rate in terms.rates)]
        changes = {*moments, *(at for rate in rates for at in (rate.start, rate.end))}
        for terms in every:
            cuts |= {
                terms.start,
                terms.end,
                *(at for at in changes | terms.payers.changes if terms.start < at < terms.end),
            }
        self._limits = list(dict.fromkeys(["cluster", "queue", *(key for rate in rates for key in rate.limits)]))
        keys = [key for key in self._limits if key != "payer"] + [
            key for terms in every for key in terms.payers.columns
        ]
        keys += ["source"] if self.ledger.renames else []
        resources = counted or [resource for terms in every for resource in terms.resources]
        free = {outcome for terms in every for outcome in _not_charged(terms)}
        self._usage = usage_between(snapshot, cuts, [*keys, *columns], resources, outcomes=free, running=running)

    def usage(self, month: str, *, charged: bool = False) -> pl.DataFrame:
        """All usage in the month, or that whose outcome is `charged`, with a column of seconds per resource."""
        terms = self.terms[month]
        rows = self._usage.filter(pl.col("since") >= terms.start, pl.col("since") < terms.end)
        return rows.filter(~pl.col("outcome").fill_null("").is_in(_not_charged(terms))) if charged else rows

    def by_payer(self, month: str, resources: Collection[str]) -> pl.DataFrame:
        """The charged usage, with `resource`, `seconds`, `payer`, and whether any of it is `estimated`."""
        terms, rows = self.terms[month], self.usage(month, charged=True)
        index = [name for name in rows.columns if name not in AMOUNTS]
        rows = pl.concat(
            (rows.select(*index, resource=pl.lit(name), **_quantity(name, terms.energy)) for name in resources),
            how="vertical_relaxed",
        )
        rows = rows.filter(pl.col("seconds") != 0).with_columns(cluster_today="cluster")
        if month in self._closed and self.ledger.renames:
            sources = self._snapshot.manifest.sources
            rows = _looked_up(
                rows,
                "cluster",
                ["cluster_today", "source"],
                lambda run: self.ledger.former_name(month, run["cluster_today"], sources[run["source"]]),
            )
        changes = pl.Series(sorted({0, *terms.payers.changes}))
        rows = rows.with_columns(changed=changes.gather(changes.search_sorted(rows["since"], "right") - 1))
        return _looked_up(
            rows, "payer", ["changed", *terms.payers.columns], lambda run: terms.payers.of(run, run["changed"])
        )

    def priced(self, month: str) -> pl.DataFrame:
        """As `by_payer`, of the billed resources, and with `price` as text, or null where no rate covers it."""
        terms = self.terms[month]
        priced_by = ["since", "till", "resource", "cluster_today", *self._limits]
        return _looked_up(self.by_payer(month, terms.resources), "price", priced_by, partial(self._price, terms))

    def rows(self, month: str) -> pl.DataFrame:
        """As `priced`, but all must have a price."""
        if (rows := self.priced(month))["price"].has_nulls():
            raise _no_rate(
                self.terms[month], rows.filter(pl.col("price").is_null()), self._limits, self._settings.billing.currency
            )
        return rows

    def estimated(self, month: str) -> set[tuple[str, str, Decimal]]:
        """The payer, resource and price of the lines that hold estimated energy."""
        if "kwh" not in self.terms[month].resources:
            return set()
        found = self.rows(month).filter("estimated").select("payer", "resource", "price").unique()
        return {(payer, resource, Decimal(price)) for payer, resource, price in found.rows()}

    def seconds(self, month: str) -> dict[Item, Decimal]:
        sums = self.rows(month).group_by("payer", "resource", "price").agg(pl.col("seconds").sum())
        currency = self.terms[month].currency
        return {Item(payer, resource, Decimal(price), currency): total for payer, resource, price, total in sums.rows()}

    def _terms(self, month: str) -> Terms:
        if month in self._closed:
            frozen = self.ledger.frozen_terms(month)  # whose rows can name someone whose first record came later
            rows = {key: tuple(respelled(self._snapshot, rules)) for key, rules in frozen.payers.directory.items()}
            return replace(frozen, payers=replace(frozen.payers, directory=rows))
        payers = self._snapshot.cached("payers", partial(configured_payers, self._snapshot))
        return configured_terms(self._settings, billed_period(self._snapshot, month), payers)

    def _price(self, terms: Terms, run: dict[str, Any]) -> str | None:
        rate = rate_for(terms.rates, run["resource"], run, run["since"])
        # A late record can come from a queue that nobody had priced, since nothing was known to have run there.
        if rate is None and terms.month in self._closed and terms.currency == self._settings.billing.currency:
            rate = rate_for(self._rates_today, run["resource"], run | {"cluster": run["cluster_today"]}, run["since"])
            if rate:
                limits: dict[str, Any] = {key: run[key] or "" for key in self._limits}
                rate = replace(rate, start=run["since"], end=run["till"], **limits)
                self.late_rates.setdefault(terms.month, set()).add(rate)
        return f"{rate.price:f}" if rate else None


def billed_period(snapshot: Snapshot, month: str) -> Period:
    """A month begins where its closed neighbor ended, so a change of zone neither skips nor repeats an hour."""
    closed, period = read_ledger(snapshot).closed, snapshot.settings.calendar.period(month)
    if month in closed:
        return closed[month].terms.period
    if before := closed.get(month_after(month, -1)):
        period = replace(period, start=before.terms.end)
    if after := closed.get(month_after(month)):
        period = replace(period, end=after.terms.start)
    return period


def _not_charged(terms: Terms) -> list[str]:
    return [outcome for outcome in get_args(Outcome) if outcome not in terms.outcomes]


def _quantity(resource: str, energy: EnergySettings) -> dict[str, pl.Expr]:
    """Energy is in kilowatt-seconds, with so many digits that nothing is rounded, and so its sums are exact too."""
    if resource != "kwh":
        return {"seconds": pl.col(resource), "estimated": pl.lit(False)}
    joules, cores, gpus = (pl.col(name).cast(pl.Decimal(38, 15)) for name in RESOURCES["kwh"])
    guessed = cores * (energy.watts_per_core or Decimal(0)) + gpus * (energy.watts_per_gpu or Decimal(0))
    return {"seconds": (joules + guessed) * (energy.pue / 1000), "estimated": guessed != 0}


def _looked_up(
    rows: pl.DataFrame, name: str, keys: list[str], find: Callable[[dict[str, Any]], str | None]
) -> pl.DataFrame:
    """Adds a column, asking `find` once for each combination of the keys."""
    cases = rows.select(keys).unique()
    cases = cases.with_columns(pl.Series(name, [find(case) for case in cases.iter_rows(named=True)], pl.String))
    return rows.drop(name, strict=False).join(cases, on=keys, how="left", nulls_equal=True)


def _no_rate(terms: Terms, rows: pl.DataFrame, limits: list[str], currency: str) -> NoRateError:
    keys = ["resource", *limits]
    holes = rows.with_columns(cluster="cluster_today").group_by(keys).agg(pl.min("since"), pl.max("till")).sort(keys)
    listed = []
    for resource, *values, since, till in holes.rows():
        place = ", ".join(f'{key} "{value or ""}"' for key, value in zip(limits, values, strict=True))
        listed.append(f"  {resource} on {place}, {span(terms.calendar, Period(since, till))}")
    cure = 'Add a [[billing.rate]] that covers it (price = "0" makes it free), or move billing.start.'
    if terms.currency != currency:
        cure = f"It was closed in {terms.currency}, so no rate in {currency} can apply. Void it, and close it again."
    return NoRateError("\n".join([f"{terms.month} has usage with no rate:", *listed, cure]))
