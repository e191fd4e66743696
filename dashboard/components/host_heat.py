"""The heat map of hosts, with the queries behind it. Nodes always shows it, and Schedule when jobs are too many."""

import math
from functools import partial

import polars as pl

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.guidance import incomplete_since
from serfboard.dashboard.components.links import zoom_links
from serfboard.dashboard.components.resources import use_in
from serfboard.dashboard.components.sheets import dated
from serfboard.dashboard.components.widgets import Node, graph, key, span
from serfboard.dashboard.components.words import capitalized, duration
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.heat import MOST_ROWS, columns_for, heat_map
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS
from serfboard.periods import HOUR
from serfboard.queries.buckets import step_for
from serfboard.queries.hosts.utilization import utilization
from serfboard.queries.keys import natural
from serfboard.queries.usage.measures import MEASURES


def heat_card(visit: PageContext, hosts: list[str], noun: str = "core") -> Node:
    step = step_for(visit.window, columns_for(len(hosts)))
    use = visit.ask("utilization", by="host,time", step=f"{step}s")
    counts = {"failed_starts": MEASURES["failed_starts"]}
    steps = partial(utilization, visit.snapshot, use.selection, counts=counts, free_parts=False)
    used = use_in(noun, visit.snapshot.cached(("host steps", use.selection), steps))
    drawing = heat_map(
        hosts,
        used,
        visit.ask("outages").frame,
        step=step,
        incomplete=incomplete_since(visit),
        canvas=Canvas(visit.palette, visit.clock, visit.window, visit.chart_width - 80),
        meta=zoom_links(visit) | {"cell": str(visit.to("schedule").without(*PERIOD_PARAMETERS))},
    )
    legend = [span("key", "0%", span("swatch heat"), "100%"), key("down", "Down"), key("failed", "Failed start")]
    shared = f" and {math.ceil(len(hosts) / MOST_ROWS)} hosts to a row" if len(hosts) > MOST_ROWS else ""
    about = f"Share of {noun}s allocated, in steps of {duration(step)}{shared}. Click to see the jobs."
    chart = graph("heat-map", drawing)

    def sheet() -> pl.DataFrame:
        busy, capacity = pl.col("busy_core_seconds"), pl.col("capacity_core_seconds")
        cells = used.filter(pl.col("host").is_in(hosts)).sort(natural("host"), "time")
        share = pl.when(capacity > 0).then((100 * busy / capacity).round(1))
        return cells.select(
            **{
                "Host": pl.col("host"),
                "From": dated("time"),
                "Allocated (%)": share,
                f"{capitalized(noun)}-hours": busy / HOUR,
            }
        )

    return card(visit, "heat", "Allocation by host", chart, about=about, tools=legend, data=use, sheet=sheet)
