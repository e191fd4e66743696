"""The heat map of hosts, with the queries behind it. Nodes always shows it, and Schedule when jobs are too many."""

import math

from serfboard.dashboard.components.guidance import incomplete_since
from serfboard.dashboard.components.links import zoom_links
from serfboard.dashboard.components.widgets import Node, card, graph, key, span
from serfboard.dashboard.components.words import duration
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.heat import MOST_ROWS, columns_for, heat_map
from serfboard.dashboard.frame.context import PageContext
from serfboard.queries.buckets import step_for


def heat_card(visit: PageContext, hosts: list[str]) -> Node:
    step = step_for(visit.window, columns_for(len(hosts)))
    use = visit.ask("utilization", by="host,time", step=f"{step}s")
    failures = visit.ask("usage", by="host,time", step=f"{step}s", measures="not_started")
    drawing = heat_map(
        hosts,
        use.frame,
        visit.ask("outages").frame,
        failures.frame,
        step=step,
        incomplete=incomplete_since(visit),
        canvas=Canvas(visit.palette, visit.clock, visit.window, visit.chart_width - 80),
        meta=zoom_links(visit) | {"cell": str(visit.to("schedule"))},
    )
    legend = [span("key", "0%", span("swatch heat"), "100%"), key("down", "Down"), key("failed", "Failed start")]
    shared = f" and {math.ceil(len(hosts) / MOST_ROWS)} hosts to a row" if len(hosts) > MOST_ROWS else ""
    about = f"Share of cores allocated, in steps of {duration(step)}{shared}. Click to see the jobs."
    return card("heat", "Allocation by host", graph("heat-map", drawing), about=about, tools=legend, data=use)
