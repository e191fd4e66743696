"""Does each user and group get its share, and since when?"""

import math
from dataclasses import dataclass

import polars as pl

from serfboard.dashboard import html
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.shares import share_chart
from serfboard.dashboard.guidance import advice, lacks, no_data
from serfboard.dashboard.page import Content, Page
from serfboard.dashboard.palette import OTHER, assign_hues
from serfboard.dashboard.tables import Column, Paging, paged
from serfboard.dashboard.visit import Question, Row, Visit
from serfboard.dashboard.widgets import Node, blank, box, card, dot, graph, icon_link, key, link, meter, span, tag
from serfboard.dashboard.words import UNKNOWN, duration, number, percent, shortened
from serfboard.errors import UsageError
from serfboard.queries.fairshare import ON_TARGET
from serfboard.queries.keys import RUN_KEYS
from serfboard.queries.visibility import OTHERS

_VERDICTS = {"over": ("▲ Over", "warn"), "under": ("▼ Under", "accent"), "on_target": ("On target", "plain")}
_BOUNDS = {"floor": "≥ ", "ceiling": "≤ "}
_MOST_CHARTS, _MOST_OPEN = 10, 80


@dataclass(frozen=True)
class Tree:
    """The view's rows, in tree order, and how they are to be shown."""

    nodes: list[Row]
    hues: dict[str, str]
    """Of the largest projects, or else of the largest top-level groups, by path."""

    def below(self, path: str) -> list[Row]:
        return [node for node in self.nodes if _parent(node["path"]) == path and node["depth"]]

    def hue(self, path: str) -> str:
        return next((hue for group, hue in self.hues.items() if f"{path}/".startswith(f"{group}/")), OTHER)


def render(visit: Visit) -> Content:
    if visit.window.start == visit.window.end:
        return Content([no_data(visit)])
    question = visit.ask("fairshare")
    nodes = question.frame.to_dicts()
    targets = any(node["target"] is not None for node in nodes[1:])
    notices = advice(visit, *([] if targets else ["shares"]), *([] if nodes and nodes[0]["usage"] else ["records"]))
    if len(nodes) < 2:
        return Content([*notices, box("card", blank("No usage or shares are known"))])
    if not targets and all(node["depth"] <= 1 for node in nodes):  # no tree gives an order, so usage does
        nodes[1:] = sorted(nodes[1:], key=lambda node: -(node["actual"] or 0))
    tree = _tree(visit, nodes)
    body = [*notices, _tree_card(visit, tree, question), _history_card(visit, tree), _footnotes(visit, nodes[0])]
    return Content(body, _lead(tree))


def _parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def _name(node: Row) -> str:
    return str(node["path"].rpartition("/")[2])


def _headings(nodes: list[Row]) -> list[str]:
    """Where groups, accounts and so on each divide the whole anew, they stand under headings named after their keys."""
    return [_name(node) for node in nodes if node["depth"] == 1 and node["usage"] is None and nodes[0]["usage"]]


def _first_level(nodes: list[Row]) -> list[Row]:
    if not _headings(nodes):
        return [node for node in nodes if node["depth"] == 1]
    members = [node for node in nodes if node["depth"] == 2]
    return [node for node in members if node["target"] and not node["user"]] or members


def _tree(visit: Visit, nodes: list[Row]) -> Tree:
    """Projects keep the hues that they have on other pages, at whatever depth they stand."""
    groups = [node for node in nodes if node["depth"] and node["project"] and not node["user"]]
    nested = tuple(f"{node['path']}/" for node in groups)
    groups = [node for node in groups if not node["path"].startswith(nested)] or _first_level(nodes)
    usual = {
        node["path"]: visit.project_hues[node["project"]] for node in groups if node["project"] in visit.project_hues
    }
    ranked = sorted((node for node in groups if _name(node) != OTHERS), key=lambda node: -(node["actual"] or 0))
    return Tree(nodes, assign_hues((node["path"] for node in ranked), usual))


def _lead(tree: Tree) -> str:
    judged = [node for node in tree.nodes if node["verdict"] and node["ratio"] is not None]
    groups = [node for node in judged if node["path"] in tree.hues] or judged
    if not groups:
        return ""
    low, high = (extreme(groups, key=lambda node: node["ratio"]) for extreme in (min, max))
    sentences = [f"{_name(high)} has used {high['ratio']:.1f}× its share."] * (high["verdict"] == "over")
    sentences += [f"{_name(low)} has had {low['ratio']:.1f}× its share."] * (low["verdict"] == "under")
    return " ".join(sentences) or f"Every group is within {percent(ON_TARGET)} of its share."


def _origin(origins: set[str]) -> Node:
    if origins == {"scheduler"}:
        return tag("From the scheduler", "ok")
    return tag("Partly estimated" if "scheduler" in origins else "Estimate", "warn")


def _tree_card(visit: Visit, tree: Tree, question: Question) -> Node:
    here, paging = visit.address, Paging(visit.address, 200)
    parents = {_parent(node["path"]) for node in tree.nodes[1:]} - {"/"}
    # A small tree opens whole, a large one folded; `fold` lists the nodes that differ from that.
    flipped = set(here.values("fold"))
    folded = parents & flipped if len(tree.nodes) <= _MOST_OPEN else parents - flipped
    if len(tree.nodes) <= _MOST_OPEN and "user" in _headings(tree.nodes)[:-1]:  # or they push the groups out of sight
        folded ^= {"/user"}
    hidden = tuple(f"{path}/" for path in folded)
    rows = [node for node in tree.nodes[1:] if not node["path"].startswith(hidden)]
    top = _round_up(max(max(node["actual"] or 0, node["target"] or 0) for node in rows))
    waiting = _figures(visit, tree, "waiting", "jobs") if visit.ask("waiting").row["origin"] else {}
    used = {} if lacks(visit, "records") else _figures(visit, tree, "usage", "core_hours", measures="core_hours")

    def name(node: Row) -> Node:
        path = node["path"]
        label = link(shortened(_name(node), 40), here.changed(node=path), "name", title="Show its history")
        look = ("right", "Unfold") if path in folded else ("down", "Fold")
        toggle = icon_link(*look, here.changed(fold=sorted(flipped ^ {path}), page=None), "indent")
        mark = dot(tree.hue(path)) if path in tree.hues or node["depth"] == 1 else None
        indent = {"paddingLeft": f"{(node['depth'] - 1) * 18}px"}
        return span("node", toggle if path in parents else span("indent"), mark, label, style=indent)

    def bullet(node: Row) -> Node:
        mark = None if node["target"] is None else span("swatch target", style={"left": f"{node['target'] / top:.2%}"})
        hue = tree.hue(node["path"])
        return span("bullet", meter((node["actual"] or 0) / top, "cap-busy" if hue == OTHER else hue), mark)

    scale = span("scale", *(span("", f"{top * n * 25:g}%") for n in range(5)))
    columns = [
        Column("Group and user", name),
        Column("Target", lambda node: _BOUNDS.get(node["bound"], "") + percent(node["target"], 1), "number"),
        Column("Actual", lambda node: percent(node["actual"], 1), "number actual"),
        Column(scale, bullet, "bullets"),
        Column("Core-hours in period", lambda node: number(used.get(node["path"])), "number"),
        Column("Jobs waiting", lambda node: number(waiting.get(node["path"])), "number"),
        Column("Verdict", lambda node: tag(*_VERDICTS[node["verdict"]]) if node["verdict"] else UNKNOWN),
        Column("", lambda node: _reason(node, waiting.get(node["path"])), "reason"),
    ]

    targets = any(node["target"] is not None for node in rows)
    columns = [column for column in columns if targets or column.title not in ("Target", "Verdict", "")]

    def classes(node: Row) -> str:
        chosen = " chosen-row" if node["path"] == here.get("node") else ""
        return ("group" if node["path"] in parents or node["depth"] == 1 else "leaf") + chosen

    body = paged(columns, rows, paging, row_classes=classes)
    tools = [
        key("busy", "Actual, decayed"),
        key("target", "Target") if targets else None,
        _origin({tree.nodes[0]["origin"]}),
    ]
    return card("tree", "Share tree", body, about="Percent of the whole cluster", tools=tools, data=question)


def _figures(visit: Visit, tree: Tree, view: str, column: str, **more: str) -> dict[str, float]:
    """None for a node that holds jobs whose owners the viewer may not see."""
    figures, viewer = _all_figures(visit, tree, view, column, **more), visit.viewer
    own = {node["path"] for node in tree.nodes if node["user"] == viewer.name or node["project"] in viewer.leads}
    return {path: amount for path, amount in figures.items() if viewer.sees_all_jobs or path in own}


def _all_figures(visit: Visit, tree: Tree, view: str, column: str, **more: str) -> dict[str, float]:
    if not (headings := _headings(tree.nodes)):
        has_owners = any(node["user"] or node["project"] for node in tree.nodes)
        return _sums(tree, visit.ask(view, by="user,project", **more), column) if has_owners else {}
    figures: dict[str, float] = {}
    for heading in set(headings) & set(RUN_KEYS):
        amounts = dict(visit.ask(view, by=heading, **more).frame.select(heading, column).rows())
        figures |= {node["path"]: amounts.get(_name(node)) or 0 for node in tree.below(f"/{heading}")}
    return figures


def _sums(tree: Tree, question: Question, column: str) -> dict[str, float]:
    """A figure by user and project, counted toward the node that fits best and all above that."""
    projects: dict[str, str | None] = {}
    for node in tree.nodes:
        projects[node["path"]] = node["project"] or projects.get(_parent(node["path"]))
    homes = {(node["user"], projects[node["path"]]): node["path"] for node in reversed(tree.nodes)}
    sums = dict.fromkeys(projects, 0.0)
    for user, project, amount in question.frame.select("user", "project", column).rows():
        path = homes.get((user, project)) or (project and homes.get((None, project))) or homes.get((user, None))
        while path and path != "/":
            sums[path] += amount or 0
            path = _parent(path)
    return sums


def _round_up(fraction: float) -> float:
    return next(
        (top for top in (0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8) if top >= fraction), max(1, math.ceil(fraction))
    )


def _reason(node: Row, waiting: float | None) -> str:
    if node["verdict"] is None:
        return ""
    whose = "their" if node["user"] else "its"
    if node["verdict"] == "on_target" and node["bound"] and abs((node["ratio"] or 0) - 1) > ON_TARGET:
        return f"Above {whose} floor" if node["bound"] == "floor" else f"Below {whose} ceiling"
    if node["verdict"] == "on_target":
        return f"Within {percent(ON_TARGET)} of {whose} share"
    if node["ratio"] is None:
        return "Has no share"
    queue = (
        "" if waiting is None or node["verdict"] == "over" else "; has work waiting" if waiting else "; nothing waiting"
    )
    times = "Under 0.1×" if node["ratio"] < 0.05 else f"{node['ratio']:.1f}×"
    return f"{times} {whose} share{queue}" if node["ratio"] else f"No recent use{queue}"


def _history_card(visit: Visit, tree: Tree) -> Node:
    chosen = visit.address.get("node")
    if chosen is None:
        first = _first_level(tree.nodes)
        nodes = [node for node in tree.nodes if node["path"] in tree.hues] if len(first) <= len(tree.hues) else first
    elif not (nodes := [node for node in tree.nodes if node["path"] == chosen] + tree.below(chosen)):
        raise UsageError(f'the share tree has no node "{chosen}"; its paths read like {tree.nodes[-1]["path"]}')
    largest = {node["path"] for node in sorted(nodes, key=lambda node: -(node["actual"] or 0))[:_MOST_CHARTS]}
    shown = [node for node in nodes if node["path"] in largest]
    question = visit.ask("share_history", where=[f"path={node['path']}" for node in shown])
    history = question.frame
    top = _round_up(history.select(pl.max_horizontal("actual", "target").max()).item() or 0)
    across = max(1, min(len(shown), 5, visit.chart_width // 220))
    canvas = Canvas(visit.palette, visit.clock, visit.window, visit.chart_width // across + 20)

    def chart(number: int, node: Row) -> Node:
        hue = tree.hue(node["path"])
        against = "" if node["target"] is None else f" against {percent(node['target'], 1)}"
        title = span(
            "key", dot(hue), html.B(shortened(_name(node), 16)), span("muted", percent(node["actual"], 1), against)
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
        _origin(set(history["origin"])),
    ]
    about = (
        "Click a name above for its history"
        if len(shown) == len(nodes)
        else f"The largest {len(shown)} of {len(nodes)}"
    )
    body = charts if history["actual"].count() else blank("No usage is known for this period")
    return card("history", "Share over time", body, about=about, tools=tools, data=question)


def _footnotes(visit: Visit, root: Row) -> Node:
    notes = []
    if life := root["half_life_seconds"]:
        decay = f" An hour used {duration(life)} ago counts half as much as one used now."
        notes.append(html.P([html.Strong(f"The half-life is {duration(life)}."), decay]))
    if root["origin"] == "scheduler":
        whose = f" Target and Actual are the scheduler's own, as of {visit.clock.full(root['as_of'])}."
    else:
        whose = " Actual is serfboard's estimate from the job records, and may differ from the scheduler's."
    verdicts = f" Over and Under mean more than {percent(ON_TARGET)} off target."
    return box("footnotes", *notes, html.P([html.Strong("Whose figures?"), whose, verdicts]))


PAGE = Page(
    "fairshare", "Fair share", "fairshare", render, ("node", "fold", "page"), usual_period="30d", one_cluster=True
)
