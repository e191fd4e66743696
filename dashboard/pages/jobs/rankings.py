"""Who waits how long, whose time limits are far off, and who uses what they ask for."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.links import user_link
from serfboard.dashboard.components.tables import Column, Paging, paged, sorting
from serfboard.dashboard.components.widgets import Node, box, link, meter, segments, span
from serfboard.dashboard.components.words import NONE, UNKNOWN, fixed, number, percent
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.pages.jobs.choices import conditions
from serfboard.dashboard.pages.usage.choices import key_title, scale_of

_PAGE_ROWS = 25
_WAITS = {
    "jobs_started": "Jobs started",
    "median_wait_seconds": "Median wait",
    "p90_wait_seconds": "90th percentile",
    "max_wait_seconds": "Longest",
    "mean_wait_seconds": "Mean",
    "median_eligible_wait_seconds": "Median since eligible",
    "expansion_factor": "Expansion factor",
}
_LIMITS = {
    "unused_limit_core_hours": "Core-hours asked for and not used",
    "time_limit_efficiency": "Part of the limit used",
    "core_hours": "Core-hours used",
    "runs": "Runs",
    "timed_out_runs": "Hit the limit",
}
_EFFICIENCY = {
    "core_hours": "Core-hours",
    "cpu_efficiency": "CPU efficiency",
    "memory_efficiency": "Memory efficiency",
    "max_memory_bytes": "Largest peak memory",
    "runs": "Runs",
}
_OWNERS = ("user", "project", "queue", "name")


def waits_card(visit: PageContext) -> Node:
    note = (
        "Waits count from submission, for runs that started in the period. The expansion factor is "
        "(wait + run time) ÷ run time, summed over runs that ended in it; 1 means no wait."
    )
    return _ranking(visit, "waits", "Waits", _WAITS, ("queue,size", "queue", "size", "user", "project"), None, note)


def limits_card(visit: PageContext) -> Node:
    note = (
        "Cores × (time limit − run time), over runs with a limit that ended in the period. The scheduler plans by "
        "limits, so time that is asked for and not used keeps jobs out of gaps that they would fit."
    )
    return _ranking(visit, "limits", "Time limits", _LIMITS, _OWNERS, "unused_limit_core_hours", note)


def efficiency_card(visit: PageContext) -> Node:
    note = (
        "CPU efficiency is CPU time ÷ (cores × run time). Memory efficiency is peak ÷ requested memory, weighted by "
        "run time, over runs whose record states both."
    )
    return _ranking(visit, "efficiency", "Efficiency", _EFFICIENCY, _OWNERS, "core_hours", note)


def _ranking(
    visit: PageContext,
    name: str,
    title: str,
    measures: Mapping[str, str],
    groupings: tuple[str, ...],
    rank: str | None,
    note: str,
) -> Node:
    """Groups by their `rank`, the largest first, or else in their own order."""
    here, paging = visit.address, Paging(visit.address, _PAGE_ROWS if rank else 100)
    groupings = tuple(visit.grouping if one == "project" else one for one in groupings)
    # Where one user is chosen, a ranking of users would have one row.
    by = here.choice(
        "by", (*groupings, "project", "account"), "name" if here.get("user") and "name" in groupings else groupings[0]
    )
    keys = by.split(",")
    question = visit.ask("usage", by=by, where=conditions(visit), measures=",".join(measures))
    frame = question.frame.filter(pl.any_horizontal(pl.col(*measures) > 0)).with_row_index("place")
    known = [measure for measure in measures if frame[measure].count() or measure == rank]
    barred = rank or "median_wait_seconds"
    most = max(frame[barred].drop_nulls(), default=0)

    def group(key: str, row: Row) -> Node:
        if row[key] is None or key == "size":
            return row[key] or NONE
        to = here.without("show", "by", "sort", "page").changed({key: row[key]})
        return user_link(visit, row) if key == "user" else link(row[key], to, title="Show these runs")

    def value(measure: str, row: Row) -> Node:
        amount = row[measure]
        if amount is None:
            return UNKNOWN
        if measure.endswith("efficiency"):
            return span("gauge", meter(amount, "cap-busy", "track"), percent(amount))
        text = fixed(amount, 1, "×") if measure == "expansion_factor" else scale_of(measure).write(amount)
        text = number(amount) if measure.endswith("hours") else text
        return span("gauge", meter(amount / most, "heat-3"), text) if measure == barred and most else text

    heads = [Column("Cores" if key == "size" else key_title(key), partial(group, key), "short") for key in keys]
    figures = {measure: Column(measures[measure], partial(value, measure), "number") for measure in known}
    order = sorting(here, ("place", *measures), f"-{rank}" if rank else "place")
    body = paged([*heads, *order.headed(figures)], order.apply(frame), paging, nothing(question, "No runs match"))
    options = [
        (" and ".join(map(key_title, one.split(","))).capitalize(), here.changed(by=one, page=None), one == by)
        for one in groupings
    ]
    return card(
        visit, name, title, body, box("card-note", span("muted", note)), tools=[segments(options)], data=question
    )
