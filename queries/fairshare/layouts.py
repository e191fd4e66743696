"""The share trees of PBS and of Maui, in which one name, rather than a user and a project, decides who pays."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from serfboard.queries.fairshare.trees import UNKNOWN, Names, Node, Payer, Roster, ShareLayout, in_tree_order

_UNLISTED, _DEFAULT = "unknown", "DEFAULT"
_TORQUE_NAME_LENGTH = 8
KINDS = ("user", "group", "account", "queue", "qos")


def group_layout(tree: Collection[Node], roster: Roster, payers: Collection[Payer]) -> ShareLayout:
    """PBS's: whoever is not listed joins `unknown` with one share. Each payer's `user` is the name of an entity."""
    nodes = {node.names: node for node in (Node(()), *tree)}
    nodes.setdefault((_UNLISTED,), Node((_UNLISTED,), shares=0))
    if roster.unknown_shares is not None:
        nodes[_UNLISTED,] = Node((_UNLISTED,), shares=roster.unknown_shares)
    # Torque's usage file cuts names.
    cut = {names[-1][:_TORQUE_NAME_LENGTH]: names for names in nodes if names}
    listed = cut | {names[-1]: names for names in nodes if names}
    takers = {}
    for payer in sorted(payers, key=lambda payer: payer.user or ""):
        name = payer.user or UNKNOWN
        takers[payer] = listed.get(name, (_UNLISTED, name))
        nodes.setdefault(takers[payer], Node(takers[payer], shares=1))
    siblings: dict[Names, float] = defaultdict(float)
    for node in nodes.values():
        siblings[node.names[:-1]] += (node.shares or 0) if node.names else 0
    placed: dict[Names, Node] = {(): Node((), target=1.0)}
    for node in in_tree_order(nodes.values())[1:]:
        parent = node.names[:-1]
        target = (placed[parent].target or 0) * (node.shares or 0) / (siblings[parent] or 1)
        is_leaf = node.names not in siblings and node.names != (_UNLISTED,)
        placed[node.names] = replace(node, user=node.names[-1] if is_leaf else None, target=target)
    return ShareLayout(list(placed.values()), takers)


def kinds_layout(tree: Collection[Node], roster: Roster, payers: Collection[Payer]) -> ShareLayout:
    """Maui's: each kind of credential divides the whole anew. A payer's `project` is the kind, and `user` the name."""
    stated: dict[Names, Node] = {node.names: node for node in tree if len(node.names) == 2}
    takers: dict[Payer, Names] = {
        payer: (payer.project, payer.user) if payer.project and payer.user else () for payer in payers
    }
    everyone = sorted(names for names in {*stated, *takers.values()} if names and names[1] != _DEFAULT)
    nodes = [Node(())]
    for kind in KINDS:
        members = [names for names in everyone if names[0] == kind]
        nodes += [Node((kind,))] if members else []
        for names in members:
            own, default = stated.get(names, Node(names)), stated.get((kind, _DEFAULT), Node(names))
            nodes.append(
                replace(own if own.target else default, names=names, user=names[1] if kind == "user" else None)
            )
    known = {node.names for node in nodes}
    return ShareLayout(nodes, {payer: names for payer, names in takers.items() if names in known})
