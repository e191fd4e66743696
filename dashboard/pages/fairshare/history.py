"""The shares of the largest nodes over time."""

import math

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.sheets import dated
from serfboard.dashboard.components.widgets import Node, blank, box, dot, graph, key, link, span
from serfboard.dashboard.components.words import percent, shortened
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.shares import share_chart
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.pages.fairshare.tree import Tree, first_level, name_of, origin_tag, round_up
from serfboard.errors import UsageError

_MOST_CHARTS = 10


def history_card(visit: PageContext, tree: Tree) -> Node:
    chosen = visit.address.get("node")
    if chosen is None:
        first = first_level(tree.nodes)
        nodes = [node for node in tree.nodes if node["path"] in tree.hues] if len(first) <= len(tree.hues) else first
    elif not (nodes := [node for node in tree.nodes if node["path"] == chosen] + tree.below(chosen)):
        raise UsageError(f'the share tree has no node "{chosen}"; its paths read like {tree.nodes[-1]["path"]}')
    largest = {node["path"] for node in sorted(nodes, key=lambda node: -(node["actual"] or 0))[:_MOST_CHARTS]}
    shown = [node for node in nodes if node["path"] in largest]
    question = visit.ask("share_history", where=[f"path={node['path']}" for node in shown])
    history = question.frame
    top = round_up(history.select(pl.max_horizontal("actual", "target").max()).item() or 0)
    rows = math.ceil(len(shown) / min(5, visit.chart_width // 220))
    across = math.ceil(len(shown) / rows) if rows else 1
    canvas = Canvas(visit.palette, visit.clock, visit.window, visit.chart_width // across + 20)

    def chart(number: int, node: Row) -> Node:
        hue = tree.hue(node["path"])
        against = "" if node["target"] is None else f" against {percent(node['target'], 1)}"
        title = span(
            "key", dot(hue), html.B(shortened(name_of(node), 16)), span("muted", percent(node["actual"], 1), against)
        )
        return box(
            "", title, graph(f"share-{number}", share_chart(history.filter(path=node["path"]), hue, top, canvas))
        )

    charts = box("multiples", *map(chart, range(len(shown)), shown), style={"--across": across})
    user = nodes[0]["user"] if chosen else None
    tools = [user and link("Their jobs", visit.to("jobs", user=user))]
    tools += [link("All groups", visit.address.without("node")) if chosen else None]
    tools += [
        key("solid", "Actual, decayed"),
        key("dashed", "Target") if history["target"].count() else None,
        origin_tag(set(history["origin"])),
    ]
    about = (
        "Click a name above for its history"
        if len(shown) == len(nodes)
        else f"The largest {len(shown)} of {len(nodes)}"
    )
    body = charts if history["actual"].count() else blank("No usage is known for this period")

    def sheet() -> pl.DataFrame:
        shares = {f"{name.capitalize()} (%)": (100 * pl.col(name)).round(6) for name in ("actual", "target")}
        return history.drop_nulls("actual").select(Node="path", Time=dated("time"), **shares)

    return card(visit, "history", "Share over time", body, about=about, tools=tools, data=question, sheet=sheet)
