"""How much of each budget is used, and when it runs out at the present pace."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Any

import polars as pl

from serfboard.errors import SettingsError
from serfboard.periods import DAY, FOREVER, Period
from serfboard.queries.billing.grants import Grant, configured_grants
from serfboard.queries.billing.pricing import NoRateError
from serfboard.queries.billing.spending import Spending
from serfboard.queries.billing.terms import configured_payers, first_billed_month
from serfboard.queries.directory.directory import logged_names
from serfboard.queries.keys import filtered
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.sources.sources import records_begin
from serfboard.queries.visibility import hiding_faults
from serfboard.store import Snapshot

PACE_SECONDS = 30 * DAY
NEARLY_SPENT = Decimal("0.9")
NOTICE_SECONDS = 30 * DAY
"""A budget that runs out or ends within so long gets a warning; a short one, within its last quarter."""
_MOST_DAYS = 400
"""Of a longer burn-down, only every so many days are worked out."""
_FARTHEST = 100 * 365 * DAY


def budgets(snapshot: Snapshot, clock: int | None = None, *, as_member: bool = False) -> pl.DataFrame:
    """One row per budget that the viewer may see, as of the last logged event."""
    grants = visible_grants(snapshot, clock, as_member=as_member)
    with hiding_faults(snapshot, "the payers"):
        return snapshot.unmasked.cached(("budgets", repr(grants)), partial(standing, snapshot.unmasked, grants))


def budget_list(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Only Slurm's limits belong to a cluster."""
    frame = budgets(snapshot)
    if selection.cluster:
        frame = frame.filter(pl.col("cluster").fill_null(selection.cluster) == selection.cluster)
    return filtered(frame, selection)


def budget_findings(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """For the view `attention`. If the budgets cannot be worked out, that is a finding with no subject."""
    try:
        warned = budget_list(snapshot, selection).drop_nulls("warning")
    except SettingsError:
        return pl.DataFrame({"kind": ["budget"]})
    midnight, now = snapshot.settings.calendar.midnight, (data_span(snapshot) or Period(0, 0)).end
    left = [
        midnight(last_day + timedelta(1)) - now if warning == "expiring" else None
        for warning, last_day in warned.select("warning", "last_day").rows()
    ]
    found = warned.with_columns(kind=pl.lit("budget"), detail=pl.Series(left, dtype=pl.Float64))
    amount = pl.when(pl.col("used").is_not_null()).then(pl.col("used_fraction").fill_null(1))
    found = found.select("kind", "cluster", "detail", subject="payer", amount=amount)
    return found.sort("amount", descending=True, maintain_order=True)


def visible_grants(snapshot: Snapshot, clock: int | None = None, *, as_member: bool = False) -> list[Grant]:
    """Finance sees all, support those in hours, and others their own and those of the projects that they lead.
    `as_member` adds the hours of the projects in which they have run."""
    with hiding_faults(snapshot, "the budgets"):
        grants, viewer = configured_grants(snapshot.unmasked, clock), snapshot.visibility
    if not (grants and viewer) or viewer.all_usage:
        return grants
    if viewer.all_jobs:
        return [grant for grant in grants if grant.unit]
    with hiding_faults(snapshot, "the payers"):
        payers = configured_payers(snapshot.unmasked)
    joined = logged_names(snapshot, "project") if as_member else set()
    return [
        grant
        for grant in grants
        if grant.belongs_to("project", viewer.projects, payers)
        or grant.belongs_to("user", {viewer.user}, payers)
        or (grant.unit and not (grant.limit and grant.limit.user) and grant.belongs_to("project", joined, payers))
    ]


def standing(snapshot: Snapshot, grants: Sequence[Grant], at: int = FOREVER) -> pl.DataFrame:
    """Usage counts by when it took place, whichever statement carries it. The snapshot must hide nothing."""
    billing, calendar = snapshot.settings.billing, snapshot.settings.calendar
    places = max(billing.places, 2) if any(grant.unit for grant in grants) else billing.places
    figure = pl.Decimal(38, places)
    schema = {
        "payer": pl.String(),
        **dict.fromkeys(("first_day", "last_day"), pl.Date()),
        **dict.fromkeys(("budget", "used", "remaining"), figure),
        "currency": pl.String(),
        "used_fraction": pl.Float64(),
        "per_day": figure,
        "runs_out": pl.Date(),
        **dict.fromkeys(("state", "unit"), pl.String()),
        "running": figure,
        **dict.fromkeys(("warning", "cluster", "fault"), pl.String()),
    }
    if not grants:
        return pl.DataFrame(schema=schema)
    data = data_span(snapshot) or Period(0, 0)
    now, end = min(data.end, at), min(data.end + 1, at)
    paced_from = calendar.containing(max(now - PACE_SECONDS, 0), "day").start
    if (begin := records_begin(snapshot)) and paced_from < begin <= now - DAY:
        paced_from = begin
    billed_from = calendar.period(first_billed_month(snapshot.settings)).start
    finished, going = (Spending(snapshot, grants, end, [paced_from, at], running=one) for one in (False, True))

    @cache
    def ever(running: bool) -> Spending:
        return Spending(snapshot, [Grant("", Decimal(0), "core_hour", Period(0, FOREVER))], end, [], running=running)

    def figures(grant: Grant, amount: Decimal) -> dict[str, Any]:
        span = grant.span
        running = going.charged(grant, Period(span.start, min(span.end, end)))
        used = finished.used(grant, end)
        if (counted := _counted(grant, finished, going, end)) is not None:
            used, running = max(counted - running, Decimal(0)), min(running, counted)
        used = round(used, places)
        lately = Period(max(paced_from, span.start, 0 if grant.unit else billed_from), now)
        known = now - max(lately.start, data.start)
        pace = finished.charged(grant, lately) / known if known > 0 and now < span.end else None
        left = amount - used - running
        runs_out = now + max(int(left / pace), 0) if pace and used < amount else FOREVER
        at_risk = runs_out < min(span.end, now + _FARTHEST) and not (grant.limit and grant.limit.half_life)
        state = "spent" if used >= amount and (used or grant.limit) else "runs out" if at_risk else "within"
        seen = finished.knows(grant) or going.knows(grant) or any(ever(one).knows(grant) for one in (False, True))
        notice = now + min(NOTICE_SECONDS, (span.end - span.start) // 4)
        warnings = {
            "spent": state == "spent",
            "nearly spent": (used + running > 0 and left <= amount * (1 - NEARLY_SPENT))
            or (at_risk and runs_out <= notice),
            "expiring": span.end <= notice and not grant.limit,
        }
        return {
            "used": used,
            "remaining": amount - used,
            "used_fraction": float(used / amount) if amount else None,
            "per_day": None if pace is None else round(pace * DAY, places),
            "runs_out": calendar.local(runs_out).date() if at_risk else None,
            "state": state if seen else "payer not seen",
            "running": round(running, places),
            "warning": next(filter(warnings.get, warnings), None),
        }

    rows = []
    for grant in grants:
        span, amount = grant.span, round(grant.amount, places)
        reached = grant.limit or (data.end and data.start < span.end and span.start < end)
        try:
            row = figures(grant, amount) if reached else {"state": "no data"}
        except NoRateError as error:
            row = {"state": "no rate", "warning": "missing a rate", "fault": str(error)}
        row |= {
            "payer": grant.payer,
            "first_day": calendar.local(span.start).date() if span.start else None,
            "last_day": calendar.local(span.end - 1).date() if span.end < FOREVER else None,
            "budget": amount,
            "currency": None if grant.unit else billing.currency,
            "unit": grant.unit or billing.currency,
            "warning": row.get("warning") if span.start <= now and end <= span.end else None,
            "cluster": grant.limit.runs.cluster if grant.limit else None,
        }
        rows.append(row)
    return pl.DataFrame(rows, schema=schema)


def burn_down(snapshot: Snapshot, grant: Grant, at: int = FOREVER) -> pl.DataFrame:
    """For the end of each `day` of the grant so far, as a `time`: what is `remaining` after the finished runs, what
    the `running` ones had used by then, and what would remain at an `even` pace from its first day to its last."""
    calendar, span, data = snapshot.settings.calendar, grant.span, data_span(snapshot) or Period(0, 0)
    end = min(data.end + 1, at, span.end)
    days = list(calendar.split(Period(max(span.start, data.start), end), "day"))
    days = days[:: -1 - len(days) // _MOST_DAYS][::-1]
    edges = [at, *(day.end for day in days)]
    finished, going = (Spending(snapshot, [grant], end, edges, running=one) for one in (False, True))
    rest = Decimal(0)  # by which Slurm's own count differs from the records, as it does after a reset by hand
    if (counted := _counted(grant, finished, going, end)) is not None:
        rest = max(counted - going.charged(grant, Period(span.start, end)), rest) - finished.used(grant, end)
    rows = []
    for day in days:
        time = min(day.end, end)
        even = float(grant.amount) * (span.end - time) / (span.end - span.start)
        remaining, running = (
            grant.amount - finished.used(grant, time) - rest,
            going.charged(grant, Period(span.start, time)),
        )
        rows.append(
            (day.name, time, float(remaining), float(running), even if span.start and span.end < FOREVER else None)
        )
    schema = {"day": pl.String(), "time": pl.Int64(), **dict.fromkeys(("remaining", "running", "even"), pl.Float64())}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _counted(grant: Grant, finished: Spending, going: Spending, end: int) -> Decimal | None:
    """Slurm's own count, running jobs included, and what the records show since it was listed."""
    limit = grant.limit
    if not limit or limit.counted is None or not grant.span.start <= limit.seen <= end + DAY:
        return None
    since = Period(limit.seen, min(end, grant.span.end))
    left = Decimal(0.5 ** (max(since.end - since.start, 0) / limit.half_life)) if limit.half_life else 1
    return limit.counted * left + finished.used(replace(grant, span=since), end) + going.charged(grant, since)
