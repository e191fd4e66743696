"""The Budgets page."""

import polars as pl

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.guidance import spelled
from serfboard.dashboard.components.widgets import Node, blank, graph, hue_key, page_head, span
from serfboard.dashboard.figures.burn_down import burn_down_chart
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.pages.budgets.table import budget_card
from serfboard.errors import UsageError
from serfboard.periods import DAY, FOREVER, Period
from serfboard.queries.billing.budgets import budgets, burn_down, visible_grants
from serfboard.reports.phrases import budget_outlook, budget_unit


def _burn_down(visit: PageContext) -> Node:
    rows, grants = budgets(visit.snapshot).to_dicts(), visible_grants(visit.snapshot)
    if not rows:
        return None
    number = visit.address.number("budget", next((at for at, row in enumerate(rows, 1) if row["warning"]), 1))
    if number > len(rows):
        raise UsageError(f"there is no budget {number}; choose one from the table")
    row, grant = rows[number - 1], grants[number - 1]
    title, unit = f"What is left for {row['payer']}", budget_unit(row["unit"])
    if row["used"] is None:
        return card(visit, "burn-down", title, blank("Unknown", span("", *spelled(budget_outlook(row)))))
    days = visit.snapshot.cached(("burn-down", repr(grant)), lambda: burn_down(visit.snapshot.unmasked, grant))
    if days.is_empty():
        return card(visit, "burn-down", title, blank("The data does not reach into its time"))
    first, (now, left) = days["time"][0] - DAY, days.select("time", pl.col("remaining") - pl.col("running")).row(-1)
    end = grant.span.end if grant.span.end < FOREVER else now + max(now - first, DAY) // 2
    ahead = None
    if (pace := float(row["per_day"] or 0) / DAY) and left > 0 and not (grant.limit and grant.limit.half_life):
        until = min(end, now + int(left / pace))
        ahead = until, left - pace * (until - now)
    canvas = Canvas(visit.palette, visit.clock, Period(grant.span.start or first, end), visit.chart_width - 80)
    legend = [hue_key("heat-4", f"Left, in {unit}; dashed at this pace"), hue_key("warn", "Running jobs")]
    if days["even"].count():
        legend.append(hue_key("text-3", "An even pace"))
    titles = {"Day": "day", f"Left, {unit}": "remaining", "Running jobs": "running", "At an even pace": "even"}
    return card(
        visit,
        "burn-down",
        title,
        graph("burn-down-chart", burn_down_chart(days, float(grant.amount), ahead, canvas)),
        about=budget_outlook(row),
        tools=legend,
        data=visit.ask_now("budgets"),
        sheet=lambda: days.select(pl.col(name).alias(heading) for heading, name in titles.items()),
    )


PAGE = Page(
    "budgets",
    "Budgets",
    "budgets",
    [
        Card("head", lambda visit: page_head("Budgets")),
        Card("burn-down", _burn_down, ("budget",)),
        Card("budgets", budget_card, ("budgets_page",)),
    ],
    has_period=False,
    needs_data=False,
)
