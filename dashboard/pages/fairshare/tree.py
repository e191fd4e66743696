"""The nodes of the share tree, and their hues."""

import math
from dataclasses import dataclass

from serfboard.dashboard.components.widgets import Node, tag
from serfboard.dashboard.components.words import times
from serfboard.dashboard.figures.palette import OTHER, assign_hues
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.store.columns import OTHERS


@dataclass(frozen=True)
class Tree:
    """The view's rows, in tree order, and how they are to be shown."""

    nodes: list[Row]
    hues: dict[str, str]
    """Of the largest projects, or else of the largest top-level groups, by path."""

    def below(self, path: str) -> list[Row]:
        return [node for node in self.nodes if parent_of(node["path"]) == path and node["depth"]]

    def hue(self, path: str) -> str:
        return next((hue for group, hue in self.hues.items() if f"{path}/".startswith(f"{group}/")), OTHER)


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def name_of(node: Row) -> str:
    return str(node["path"].rpartition("/")[2])


def whose(node: Row) -> str:
    return "their" if node["user"] else "its"


def of_share(node: Row) -> str:
    return f"{times(node['ratio'])} {whose(node)} share"


def headings_of(nodes: list[Row]) -> list[str]:
    """Where groups, accounts and so on each divide the whole anew, they stand under headings named after their keys."""
    return [name_of(node) for node in nodes if node["depth"] == 1 and node["usage"] is None and nodes[0]["usage"]]


def first_level(nodes: list[Row]) -> list[Row]:
    if not headings_of(nodes):
        return [node for node in nodes if node["depth"] == 1]
    members = [node for node in nodes if node["depth"] == 2]
    return [node for node in members if node["target"] and not node["user"]] or members


def tree_of(visit: PageContext, nodes: list[Row]) -> Tree:
    """Projects keep the hues that they have on other pages, at whatever depth they stand."""
    groups = [node for node in nodes if node["depth"] and node["project"] and not node["user"]]
    nested = tuple(f"{node['path']}/" for node in groups)
    groups = [node for node in groups if not node["path"].startswith(nested)] or first_level(nodes)
    usual = {
        node["path"]: visit.project_hues[node["project"]] for node in groups if node["project"] in visit.project_hues
    }
    ranked = sorted((node for node in groups if name_of(node) != OTHERS), key=lambda node: -(node["actual"] or 0))
    return Tree(nodes, assign_hues((node["path"] for node in ranked), usual))


def origin_tag(origins: set[str]) -> Node:
    if origins == {"scheduler"}:
        return tag("From the scheduler", "ok")
    return tag("Partly estimated" if "scheduler" in origins else "Estimate", "warn")


def round_up(fraction: float) -> float:
    fraction = round(fraction, 9)  # shares can add up to a hair over their whole
    return next(
        (top for top in (0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8) if top >= fraction), max(1, math.ceil(fraction))
    )
