"""The share tree as a table: each node's target against its use."""

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.guidance import lacks
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, dot, icon_link, key, link, meter, span, tag
from serfboard.dashboard.components.words import UNKNOWN, number, percent, shortened
from serfboard.dashboard.figures.palette import OTHER
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.dashboard.pages.fairshare.tree import (
    Tree,
    headings_of,
    name_of,
    of_share,
    origin_tag,
    parent_of,
    round_up,
    whose,
)
from serfboard.queries.fairshare.fairshare import ON_TARGET
from serfboard.queries.keys import RUN_KEYS

VERDICTS = {"over": ("▲ Over", "warn"), "under": ("▼ Under", "accent"), "on_target": ("On target", "plain")}
_BOUNDS = {"floor": "≥ ", "ceiling": "≤ "}
MOST_OPEN, _PAGE_ROWS = 80, 25
"""A larger tree comes in pages, or the history would lie far below it."""


def tree_card(visit: PageContext, tree: Tree) -> Node:
    here, small = visit.address, len(tree.nodes) <= MOST_OPEN
    paging = Paging(here, MOST_OPEN if small else _PAGE_ROWS)
    parents = {parent_of(node["path"]) for node in tree.nodes[1:]} - {"/"}
    # A small tree opens whole, a large one folded; `fold` lists the nodes that differ from that.
    flipped = set(here.values("fold"))
    folded = parents & flipped if small else parents - flipped
    if small and "user" in headings_of(tree.nodes)[:-1]:  # or they push the groups out of sight
        folded ^= {"/user"}
    hidden = tuple(f"{path}/" for path in folded)
    rows = [node for node in tree.nodes[1:] if not node["path"].startswith(hidden)]
    top = round_up(max(max(node["actual"] or 0, node["target"] or 0) for node in rows))
    digits = 2 if sum(0 < (node["target"] or 0) < 0.01 for node in rows) > len(rows) / 2 else 1
    sure = visit.ask("waiting", by="user").certainty
    waiting = _figures(visit, tree, "waiting", "jobs") if sure.state != "unknown" else {}
    waiting = {path: jobs for path, jobs in waiting.items() if jobs or sure.known}
    used = {} if lacks(visit, "records") else _figures(visit, tree, "usage", "core_hours", measures="core_hours")

    def name(node: Row) -> Node:
        path = node["path"]
        label = link(shortened(name_of(node), 40), here.changed(node=path), "name", title="Show its history")
        look = ("right", "Unfold") if path in folded else ("down", "Fold")
        toggle = icon_link(*look, here.changed(fold=sorted(flipped ^ {path})), "indent")
        mark = dot(tree.hue(path)) if path in tree.hues or node["depth"] == 1 else None
        indent = {"paddingLeft": f"{(node['depth'] - 1) * 18}px"}
        return span("node", toggle if path in parents else span("indent"), mark, label, style=indent)

    def bullet(node: Row) -> Node:
        mark = None if node["target"] is None else span("swatch target", style={"left": f"{node['target'] / top:.2%}"})
        hue = tree.hue(node["path"])
        return span("bullet", meter((node["actual"] or 0) / top, "cap-busy" if hue == OTHER else hue), mark)

    scale = span("scale", *(span("", f"{top * n * 25:g}%") for n in range(5)))
    columns = [
        Column("Group and user", name, value=lambda node: node["path"]),
        Column(
            "Target",
            lambda node: _BOUNDS.get(node["bound"], "") + percent(node["target"], digits),
            "number",
            value=lambda node: percent(node["target"]),
        ),
        Column("Actual", lambda node: percent(node["actual"], digits), "number actual"),
        Column(scale, bullet, "bullets", name=""),
        Column("Core-hours in period", lambda node: number(used.get(node["path"])), "number"),
        Column("Jobs waiting", lambda node: sure.write(waiting.get(node["path"])), "number"),
        Column("Verdict", lambda node: tag(*VERDICTS[node["verdict"]]) if node["verdict"] else UNKNOWN),
        Column("", lambda node: _reason(node, waiting.get(node["path"])), "reason", name="Why"),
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
        origin_tag({tree.nodes[0]["origin"]}),
    ]
    return card(
        visit,
        "tree",
        "Share tree",
        body,
        about="Percent of the whole cluster",
        tools=tools,
        data=visit.ask("fairshare"),
    )


def _figures(visit: PageContext, tree: Tree, view: str, column: str, **more: str) -> dict[str, float]:
    """None for a node that holds jobs whose owners the viewer may not see."""
    figures, viewer = _all_figures(visit, tree, view, column, **more), visit.viewer
    own = {node["path"] for node in tree.nodes if node["user"] == viewer.name or node["project"] in viewer.leads}
    return {path: amount for path, amount in figures.items() if viewer.sees_all_jobs or path in own}


def _all_figures(visit: PageContext, tree: Tree, view: str, column: str, **more: str) -> dict[str, float]:
    if not (headings := headings_of(tree.nodes)):
        has_owners = any(node["user"] or node["project"] for node in tree.nodes)
        return _sums(tree, visit.ask(view, by="user,project", **more), column) if has_owners else {}
    figures: dict[str, float] = {}
    for heading in set(headings) & set(RUN_KEYS):
        amounts = dict(visit.ask(view, by=heading, **more).frame.select(heading, column).rows())
        figures |= {node["path"]: amounts.get(name_of(node)) or 0 for node in tree.below(f"/{heading}")}
    return figures


def _sums(tree: Tree, question: ViewQuery, column: str) -> dict[str, float]:
    """A figure by user and project, counted toward the node that fits best and all above that."""
    projects: dict[str, str | None] = {}
    for node in tree.nodes:
        projects[node["path"]] = node["project"] or projects.get(parent_of(node["path"]))
    homes = {(node["user"], projects[node["path"]]): node["path"] for node in reversed(tree.nodes)}
    sums = dict.fromkeys(projects, 0.0)
    for user, project, amount in question.frame.select("user", "project", column).rows():
        path = homes.get((user, project)) or (project and homes.get((None, project))) or homes.get((user, None))
        while path and path != "/":
            sums[path] += amount or 0
            path = parent_of(path)
    return sums


def _reason(node: Row, waiting: float | None) -> str:
    if node["verdict"] is None:
        return ""
    if node["verdict"] == "on_target" and node["bound"] and abs((node["ratio"] or 0) - 1) > ON_TARGET:
        return f"Above {whose(node)} floor" if node["bound"] == "floor" else f"Below {whose(node)} ceiling"
    if node["verdict"] == "on_target":
        return f"Within {percent(ON_TARGET)} of {whose(node)} share"
    if node["ratio"] is None:
        return "Has no share"
    queue = (
        "" if waiting is None or node["verdict"] == "over" else "; has work waiting" if waiting else "; nothing waiting"
    )
    return f"{of_share(node)}{queue}" if node["ratio"] else f"No recent use{queue}"
