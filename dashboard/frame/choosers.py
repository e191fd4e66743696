"""The top bar's choice of cluster and period."""

from dash import html

from serfboard.dashboard.components.widgets import Node, box, chooser, field, form, menu_items, span
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url
from serfboard.periods import Period, parse_duration

OF_ANY_CLUSTER = ("show", "measure", "by", "compare")
"""The choices that outlast a change of cluster. Hosts, jobs and users differ between clusters, so filters do not."""
_SPANS = ("5m", "15m", "1h", "6h", "24h", "3d", "7d", "30d", "90d", "365d")


def cluster_chooser(visit: PageContext) -> Node:
    clusters = visit.snapshot.clusters
    if len(clusters) < 2:
        return span("chosen fixed", span("muted", "Cluster"), html.B(clusters[0])) if clusters else None
    here = visit.address.only(*PERIOD_PARAMETERS, *OF_ANY_CLUSTER)
    options = [(name, here.changed(cluster=name), name == visit.cluster) for name in clusters]
    every = [] if visit.one_cluster else [("All clusters", here, visit.cluster is None)]
    return chooser("Cluster", visit.cluster or "All", *menu_items(every + options))


def period_chooser(visit: PageContext, label: str) -> Node:
    if visit.span is None:
        return None
    clock, calendar = visit.clock, visit.clock.calendar
    here = visit.address.without(*PERIOD_PARAMETERS, "page", "spot")
    current = visit.scope.get("period") or ("all" if visit.selection.period is None and not label else None)

    def column(title: str, periods: list[Period], *more: tuple[str, str]) -> Node:
        named = [*((clock.period(period), period.name) for period in periods), *more]
        options = [(text, here.changed(period=name), name == current) for text, name in named]
        return box("menu-column", box("menu-title", title), *menu_items(options))

    def latest(unit: str, most: int) -> list[Period]:
        periods = [calendar.containing(visit.now, unit)]
        while len(periods) < most and visit.span and periods[-1].start > visit.span.start:
            periods.append(calendar.before(periods[-1]))
        return periods

    spans = [name for name in _SPANS if parse_duration(name) < visit.span.end - visit.span.start][-7:]
    fiscal = calendar.fiscal_year_start != 1
    columns = box(
        "menu-columns",
        column("Up to the latest data", [calendar.period(n, latest=visit.now) for n in spans], ("All data", "all")),
        column("Months and quarters", latest("month", 5) + latest("quarter", 3)),
        column("Years", latest("year", 2) + latest("fiscal_year", 4) + latest("fiscal_quarter", 2))
        if fiscal
        else column("Years", latest("year", 8)),
    )
    return chooser("Period", label or clock.period(visit.selection.period), columns, _custom(visit, here))


def _custom(visit: PageContext, here: Url) -> Node:
    # The fields hold whole minutes, so the end is rounded up.
    start, end = (
        f"{visit.clock.calendar.local(at):%Y-%m-%dT%H:%M}" for at in (visit.window.start, visit.window.end + 59)
    )
    return form(
        here,
        field("from", "From", "datetime-local", start),
        field("to", "To", "datetime-local", end),
        html.Button("Apply", type="submit", className="button primary"),
        classes="menu-form",
    )
