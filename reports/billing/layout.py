"""What a statement's PDF says, as the plain texts that its template sets."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import polars as pl

from serfboard.periods import HOUR, Period
from serfboard.queries.billing.money import places_of
from serfboard.queries.billing.pricing import Pricing
from serfboard.queries.billing.statement import KINDS, ROUNDING, Line, Statement, totals
from serfboard.queries.billing.terms import Rate, Terms
from serfboard.reports.caveats import caveats
from serfboard.reports.phrases import exact, month_title, one_line
from serfboard.store import Snapshot
from serfboard.words import UNKNOWN, counted, key_name, span

RESOURCE_TITLES = {
    "core_hour": "Core-hours",
    "gpu_hour": "GPU-hours",
    "memory_gb_hour": "Memory GiB-hours",
    "node_hour": "Node-hours",
    "billing_hour": "Billing-hours",
    "kwh": "Energy in kWh",
    ROUNDING: "Rounding",
}
MOST_USERS = 15


def price_text(price: Decimal | None, places: int) -> str:
    return "" if price is None else f"{price:,.{max(places, places_of(price))}f}"


def amounts(sums: dict[str, Decimal]) -> list[str]:
    return [f"{exact(amount)} {currency}" for currency, amount in sums.items()]


def item_title(line: Line) -> str:
    if line.resource is None:
        return "Credit"
    title = RESOURCE_TITLES[line.resource]
    return (
        title
        if line.kind == "usage"
        else f"Adjustment: {title if title[1].isupper() else title[0].lower() + title[1:]}"
    )


class Layout:
    def __init__(self, snapshot: Snapshot, statement: Statement) -> None:
        self._statement = statement
        self._billing = snapshot.settings.billing
        self._caveats = [] if statement.closed else [one.text for one in caveats(snapshot, statement.terms.period)]
        rows = Pricing(snapshot, [statement.month], columns=["user"]).rows(statement.month)
        hours = [
            (pl.col("seconds").filter(pl.col("resource") == name).sum().cast(pl.Float64) / HOUR).alias(name)
            for name in statement.terms.resources
        ]
        self._users = (
            rows.group_by("payer", "user")
            .agg(hours)
            .sort(statement.terms.resources[0], "user", descending=[True, False])
        )

    def content(self, payer: str | None) -> dict[str, Any]:
        """For one payer, or for all behind a summary."""
        statement, terms = self._statement, self._statement.terms
        facts = [("Period", f"{span(terms.calendar, terms.period)} ({terms.zone})"), ("Digest", statement.digest)]
        if statement.closed:
            facts = [
                ("Number", statement.number),
                ("Date", f"{terms.calendar.local(statement.closed.time):%F}"),
                *facts,
            ]
        if statement.edition > 1:
            facts.append(("Replaces", f"{statement.month}/{statement.edition - 1}, which is void"))
        return {
            "title": f"Statement {statement.number}" if statement.closed else f"Draft statement {statement.month}",
            "subtitle": f"Computing in {month_title(statement.month)}",
            "draft": not statement.closed,
            "caveats": self._caveats,
            "issuer": self._billing.issuer.strip().splitlines(),
            "footer": self._billing.footer.strip(),
            "facts": facts,
            "resources": [RESOURCE_TITLES[name] for name in terms.resources],
            "method": _method(terms),
            "summary": self._summary() if payer is None else None,
            "payers": [self._payer(name) for name in (statement.payers if payer is None else [payer])],
        }

    def _summary(self) -> dict[str, Any]:
        statement = self._statement

        def rows(name: str, part: Statement) -> Iterable[list[str]]:
            by_kind = [totals(line for line in part.lines if line.kind == kind) for kind in KINDS]
            for currency, total in zip(part.totals, amounts(part.totals), strict=True):
                yield [one_line(name), *(exact(sums.get(currency)) or UNKNOWN for sums in by_kind), total]

        return {
            "count": counted(len(statement.payers), "payer"),
            "totals": amounts(statement.totals),
            "rows": [row for payer in statement.payers for row in rows(payer, statement.of(payer))],
            "total_rows": list(rows("Total", statement)),
            "findings": statement.findings,
        }

    def _payer(self, name: str) -> dict[str, Any]:
        own, terms = self._statement.of(name), self._statement.terms
        users = self._users.filter(payer=name).drop("payer")
        if users.height > MOST_USERS:
            rest = users[MOST_USERS - 1 :]
            others = rest.select(pl.lit(f"{rest.height} others").alias("user"), pl.exclude("user").sum())
            users = pl.concat([users[: MOST_USERS - 1], others])
        paid = {(line.resource, line.price) for line in own.lines if line.kind == "usage"}
        return {
            "name": one_line(name),
            "totals": amounts(own.totals),
            "lines": [_line(line, terms) for line in own.lines],
            "users": [[one_line(user or UNKNOWN), *(f"{h:,.2f}" for h in hours)] for user, *hours in users.rows()],
            "rates": [
                _rate(rate, terms)
                for rate in sorted(terms.rates, key=lambda rate: (rate.resource, rate.start))
                if (rate.resource, rate.price) in paid and rate.payer in (None, name) and _in_effect(rate, terms)
            ],
        }


def _line(line: Line, terms: Terms) -> dict[str, Any]:
    note = line.note
    if note is None and line.seconds and line.kind == "adjustment":
        note = (
            "recorded after that month was closed"
            if line.seconds > 0
            else "billed, but since corrected or no longer on record"
        )
    amount = exact(line.amount) + ("" if line.currency == terms.currency else f" {line.currency}")
    return {
        "item": item_title(line),
        "note": note and one_line(note),
        "cells": [line.usage_period, exact(line.quantity), price_text(line.price, terms.places), amount],
    }


def _in_effect(rate: Rate, terms: Terms) -> Period | None:
    """Until the next rate of the same scope takes over."""
    successors = [
        other.start
        for other in terms.rates
        if (other.resource, other.limits) == (rate.resource, rate.limits)
        and other.start > rate.start
        and other.end >= min(rate.end, terms.end)
    ]
    period = Period(max(rate.start, terms.start), min(rate.end, terms.end, *successors))
    return period if period.start < period.end else None


def _rate(rate: Rate, terms: Terms) -> list[str]:
    limits = [f"{key_name(key)} {value}" for key, value in rate.limits.items() if value]
    narrower = {key for other in terms.rates if other.resource == rate.resource for key in other.limits} - {"payer"}
    rest = "all other jobs" if narrower - {"cluster", "queue"} else "all other queues" if narrower else "all queues"
    return [
        RESOURCE_TITLES[rate.resource],
        ", ".join(limits) or rest,
        span(terms.calendar, _in_effect(rate, terms) or terms.period),
        f"{price_text(rate.price, terms.places)} {terms.currency}",
    ]


def _method(terms: Terms) -> str:
    outcomes = ", ".join(outcome.replace("_", " ") for outcome in terms.outcomes) or "none"
    energy = terms.energy
    watts = {"core": energy.watts_per_core, "GPU": energy.watts_per_gpu}
    guess = " and ".join(f"{amount} W per {name}" for name, amount in watts.items() if amount)
    units = {
        "core_hour": "A core-hour is one core allocated for one hour. ",
        "node_hour": "A node-hour is one hour on each host that a job ran on. ",
        "billing_hour": "A billing-hour is one hour times the weight that the scheduler gave the job. ",
        "kwh": "Energy is a job's part of what its hosts measured"
        + (f", or failing that is estimated at {guess}" if guess else "")
        + (f", times {energy.pue} for cooling and supply. " if energy.pue != 1 else ". "),
    }
    return (
        "".join(units.get(resource, "") for resource in terms.resources)
        + "A job that spans the month's end or a change of rate is split "
        f"by time. Finished runs with these outcomes are charged: {outcomes}. Each line is rounded once, half up."
    )
