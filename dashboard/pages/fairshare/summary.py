"""The Fair share page: its verdict in a sentence, the cards, and whose figures they are."""

from serfboard.dashboard.components import html
from serfboard.dashboard.components.guidance import advice, no_data
from serfboard.dashboard.components.widgets import Node, blank, box
from serfboard.dashboard.components.words import duration, percent
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.page import Content
from serfboard.dashboard.pages.fairshare.history import history_card
from serfboard.dashboard.pages.fairshare.table import MOST_OPEN, tree_card
from serfboard.dashboard.pages.fairshare.tree import Tree, name_of, of_share, tree_of
from serfboard.queries.fairshare.fairshare import ON_TARGET
from serfboard.queries.fairshare.trees import UNKNOWN


def render(visit: PageContext) -> Content:
    if visit.window.start == visit.window.end:
        return Content([no_data(visit)])
    question = visit.ask("fairshare")
    nodes = question.frame.to_dicts()
    targets = any(node["target"] is not None for node in nodes[1:])
    notices = advice(visit, *([] if targets else ["shares"]), *([] if nodes and nodes[0]["usage"] else ["records"]))
    if len(nodes) < 2:
        return Content([*notices, box("card", blank("No usage or shares are known"))])
    # Where no tree gives an order, or the list is too long to read through, usage gives one.
    if (not targets or len(nodes) > MOST_OPEN) and all(node["depth"] <= 1 for node in nodes):
        nodes[1:] = sorted(nodes[1:], key=lambda node: -(node["actual"] or 0))
    tree = tree_of(visit, nodes)
    body = [*notices, tree_card(visit, tree, question), history_card(visit, tree), _footnotes(visit, nodes, targets)]
    return Content(body, _lead(tree))


def _lead(tree: Tree) -> str:
    judged = [node for node in tree.nodes if node["verdict"] and node["ratio"] is not None]
    groups = [node for node in judged if node["path"] in tree.hues] or judged
    if not groups:
        return ""
    low, high = (extreme(groups, key=lambda node: node["ratio"]) for extreme in (min, max))
    sentences = [f"{name_of(high)} has used {of_share(high)}."] if high["verdict"] == "over" else []
    sentences += [f"{name_of(low)} has had {of_share(low)}."] if low["verdict"] == "under" else []
    return " ".join(sentences) or f"Every group is within {percent(ON_TARGET)} of its share."


def _footnotes(visit: PageContext, nodes: list[Row], targets: bool) -> Node:
    root, notes = nodes[0], []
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
    verdicts = f" Over and Under mean more than {percent(ON_TARGET)} off target." * targets
    return box("footnotes", *notes, html.P([html.Strong("Whose figures?"), whose, verdicts]))
