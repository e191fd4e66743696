"""The chapter on budgets."""

from typing import Any

from serfboard.periods import FOREVER
from serfboard.queries.billing.budgets import burn_down, standing
from serfboard.queries.billing.grants import Grant, configured_grants
from serfboard.queries.billing.terms import configured_payers
from serfboard.reports.phrases import budget_outlook, budget_unit, one_line
from serfboard.reports.scheduled.content import Chart, Section, Series, Table
from serfboard.reports.scheduled.scope import HUES, OTHER_HUE, Scope, tick
from serfboard.words import UNKNOWN, number, percent

_MOST_BARS = 120


def grants(scope: Scope) -> Section | None:
    """Those of the period, as they stood at its end. A filtered report has only those that are wholly its own."""
    snapshot, selection, period = scope.snapshot, scope.selection, scope.selection.bounds
    found = [
        one
        for one in configured_grants(snapshot, period.end - 1)
        if one.span.start < period.end and period.start < one.span.end
    ]
    if found and (scope.shared or scope.report.anonymous):
        payers = configured_payers(snapshot)
        if (
            keys := [scope.report.split]
            if scope.part is not None
            else [key for key, _ in selection.where if key != "cluster"]
        ):
            found = [
                one
                for one in found
                if any(one.belongs_to(key, {*selection.values(key)}, payers) for key in keys if key)
            ]
        found = [one for one in found if not any(one.belongs_to(key, {name}, payers) for key, name in selection.unless)]
        if scope.report.anonymous:
            found = [one for one in found if not (one.limit.user if one.limit else payers.key == "user")]
    if not found:
        return None
    frame = standing(snapshot, found, period.end)
    rows = frame.to_dicts()
    lead = " ".join(
        f"The budget of {one_line(row['payer'])} is {row['warning']}. {budget_outlook(row)}"
        for row in rows
        if row["warning"]
    )
    header = ["Payer", "Budget", "Used", "Running", "Left", "Last day", "Runs out"]
    table = Table(header, [_row(row) for row in rows])
    chart = _burn_down(scope, found[0]) if len(found) == 1 and rows[0]["used"] is not None else None
    lead, has_money = lead or "As they stood at the end of the period.", any(not one.unit for one in found)
    return Section("Grants", lead, chart, table, ("Grants", frame), has_money)


def _row(row: dict[str, Any]) -> list[str]:
    figures = (row[name] for name in ("budget", "used", "running", "remaining"))
    budget, used, running, left = (UNKNOWN if one is None else number(float(one)) for one in figures)
    used += f" ({row['state'] if row['used'] is None else percent(row['used_fraction'])})"
    dates = (str(row[name] or UNKNOWN) for name in ("last_day", "runs_out"))
    return [one_line(row["payer"]), f"{budget} {budget_unit(row['unit'])}", used, running, left, *dates]


def _burn_down(scope: Scope, grant: Grant) -> Chart | None:
    days = burn_down(scope.snapshot, grant, scope.selection.bounds.end)
    days = days.reverse().gather_every(days.height // _MOST_BARS + 1).reverse()
    if days.height < 2:
        return None
    left = (days["remaining"] - days["running"]).clip(0)
    series = [Series("Left", HUES[0], left.to_list())]
    if days["running"].sum():
        series.append(Series("Taken by running jobs", HUES[4], (days["remaining"].clip(0) - left).to_list()))
    even = (
        Series("At an even pace", OTHER_HUE, days["even"].to_list())
        if grant.span.start and grant.span.end < FOREVER
        else None
    )
    return Chart([tick(day, "day") for day in days["day"]], series, line=even)
