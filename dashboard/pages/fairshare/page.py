"""The Fair share page: its verdict in a sentence, the cards, and whose figures they are."""

from collections.abc import Callable

from dash import html

from serfboard.dashboard.components.guidance import advice, no_data, uncovered_notice
from serfboard.dashboard.components.widgets import Node, blank, box, page_head
from serfboard.dashboard.components.words import duration, percent
from serfboard.dashboard.frame.certainty import Certainty
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.pages.fairshare.history import history_card
from serfboard.dashboard.pages.fairshare.table import MOST_OPEN, tree_card
from serfboard.dashboard.pages.fairshare.tree import Tree, name_of, of_share, tree_of
from serfboard.queries.fairshare.fairshare import ON_TARGET
from serfboard.queries.fairshare.trees import UNKNOWN


def _head(visit: PageContext) -> Node:
    nodes = (question := visit.ask("fairshare")).frame.to_dicts()
    notices = advice(
        visit, *([] if _has_targets(nodes) else ["shares"]), *([] if nodes and nodes[0]["usage"] else ["records"])
    )
    if len(nodes) < 2:
        return [page_head("Fair share"), *notices, box("card", blank("No usage or shares are known"))]
    return [
        page_head("Fair share", _lead(tree_of(visit, nodes), question.certainty)),
        *notices,
        uncovered_notice(visit),
    ]


def _with_tree(draw: Callable[[PageContext, Tree], Node]) -> Callable[[PageContext], Node]:
    def drawn(visit: PageContext) -> Node:
        if len(nodes := visit.ask("fairshare").frame.to_dicts()) < 2:
            return None
        # Where no tree gives an order, or the list is too long to read through, usage gives one.
        if (not _has_targets(nodes) or len(nodes) > MOST_OPEN) and all(node["depth"] <= 1 for node in nodes):
            nodes[1:] = sorted(nodes[1:], key=lambda node: -(node["actual"] or 0))
        return draw(visit, tree_of(visit, nodes))

    return drawn


def _has_targets(nodes: list[Row]) -> bool:
    return any(node["target"] is not None for node in nodes[1:])


def _lead(tree: Tree, certainty: Certainty) -> str:
    judged = [node for node in tree.nodes if node["verdict"] and node["ratio"] is not None]
    groups = [node for node in judged if node["path"] in tree.hues] or judged
    if not groups:
        return ""
    low, high = (extreme(groups, key=lambda node: node["ratio"]) for extreme in (min, max))
    sentences = [f"{name_of(high)} has used {of_share(high)}."] if high["verdict"] == "over" else []
    sentences += [f"{name_of(low)} has had {of_share(low)}."] if low["verdict"] == "under" else []
    which = "Every group" if certainty.known else "Each group that you may see"
    return " ".join(sentences) or f"{which} is within {percent(ON_TARGET)} of its share."


def _footnotes(visit: PageContext, tree: Tree) -> Node:
    nodes, root, notes = tree.nodes, tree.nodes[0], []
    if life := root["half_life_seconds"]:
        decay = f" An hour used {duration(life)} ago counts half as much as one used now."
        notes.append(html.P([html.Strong(f"The half-life is {duration(life)}."), decay]))
    if any(name_of(node) == UNKNOWN for node in nodes):
        who = " has the jobs whose owner no source names, such as running ones that only a plan shows."
        who += " Core-hours count once a job ends."
        notes.append(html.P([html.Strong(UNKNOWN), who]))
    if root["origin"] == "scheduler":
        whose = f" Target and Actual are the scheduler's own, as of {visit.clock.full(root['as_of'])}."
    else:
        whose = " Actual is serfboard's estimate from the job records, and may differ from the scheduler's."
    verdicts = f" Over and Under mean more than {percent(ON_TARGET)} off target." if _has_targets(nodes) else ""
    return box("footnotes", *notes, html.P([html.Strong("Whose figures?"), whose, verdicts]))


PAGE = Page(
    "fairshare",
    "Fair share",
    "fairshare",
    [
        Card("head", _head),
        Card("tree", _with_tree(tree_card), ("node", "fold", "page")),
        Card("history", _with_tree(history_card), ("node",)),
        Card("notes", _with_tree(_footnotes)),
    ],
    usual_period="30d",
    one_cluster=True,
    instead=no_data,
)
