"""Share trees, and which node takes whose usage."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

OUTSIDE = "(outside the tree)"
"""Stands beside the root's children, for usage that the scheduler charges to no node. It is no part of the whole."""
OTHERS = "(others)"
"""Under a project: its users who have no node there."""
UNKNOWN = "(unknown)"
_DEFAULT = "default"

Names = tuple[str, ...]
"""A node's path, from below the root."""


class Payer(NamedTuple):
    user: str | None
    project: str | None


@dataclass(frozen=True)
class Node:
    names: Names
    user: str | None = None
    project: str | None = None
    shares: float | None = None
    target: float | None = None
    bound: str | None = None
    """`floor` or `ceiling`, where the target is only that."""

    @property
    def path(self) -> str:
        return "/" + "/".join(self.names)


@dataclass(frozen=True)
class Roster:
    """Whom the scheduler's configuration knows."""

    users: frozenset[str] = frozenset()
    projects: frozenset[str] = frozenset()
    admitted: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By project, where it has an access list."""
    barred: Mapping[str, frozenset[str]] = field(default_factory=dict)
    unknown_shares: float | None = None
    """Of the group for those whom the tree does not list."""

    def admits(self, user: str, project: str | None) -> bool:
        name = project or ""
        return user in self.admitted.get(name, (user,)) and user not in self.barred.get(name, ())


@dataclass(frozen=True)
class ShareLayout:
    nodes: list[Node]
    """Each parent before its children."""
    takers: dict[Payer, Names]


def names_of(path: str) -> Names:
    return tuple(name for name in path.split("/") if name)


def in_tree_order(nodes: Iterable[Node]) -> list[Node]:
    """Siblings keep their order, except the users under a `default`, which come in none."""
    children: dict[Names, list[Node]] = defaultdict(list)
    pending: list[Node] = []
    for node in nodes:
        (children[node.names[:-1]] if node.names else pending).append(node)
    ordered = []
    while pending:
        ordered.append(node := pending.pop())
        below = children[node.names]
        pending += reversed(sorted(below, key=lambda child: child.names) if _is_default(node) else below)
    return ordered


def flat_layout(shares: Mapping[str, float], payers: Collection[Payer]) -> ShareLayout:
    """One node per user. Those who have no shares here have no target, rather than one of 0."""
    whole = sum(shares.values())
    nodes = [Node((), target=1.0 if whole else None)]
    for user in sorted({*shares, *(payer.user for payer in payers if payer.user)}):
        target = shares[user] / whole if whole and user in shares else None
        nodes.append(Node((user,), user, shares=shares.get(user), target=target))
    if any(not payer.user for payer in payers):
        nodes.append(Node((UNKNOWN,)))
    return ShareLayout(nodes, {payer: (payer.user or UNKNOWN,) for payer in payers})


def project_layout(tree: Collection[Node], roster: Roster, payers: Collection[Payer]) -> ShareLayout:
    """Grid Engine's: a job with a project counts for that project and its user there, and for no node elsewhere."""
    nodes = _identified(tree, roster.projects | {payer.project for payer in payers if payer.project})
    nodes += _default_users(nodes, roster, payers)
    users = {Payer(node.user, node.project): node.names for node in nodes if node.user}
    projects = {node.project: node for node in reversed(nodes) if node.project}
    parents = {node.names[:-1] for node in nodes}
    takers, added = {}, {}
    for payer in payers:
        project = projects.get(payer.project or "")
        if payer in users:
            takers[payer] = users[payer]
        elif project and project.names not in parents:
            takers[payer] = project.names
        else:
            node = Node((*project.names, OTHERS), project=project.project) if project else Node((OUTSIDE,))
            takers[payer], added[node.names] = node.names, node
    return ShareLayout(in_tree_order([*nodes, *added.values()]), takers)


def account_layout(tree: Collection[Node], roster: Roster, payers: Collection[Payer]) -> ShareLayout:
    """Slurm's: a job counts for its user under its account. A user can stand under several."""
    users = {Payer(node.user, node.project): node.names for node in tree if node.user}
    accounts = {node.project: node.names for node in tree if node.project and not node.user}
    takers, added = dict(users), {}
    for payer in set(payers) - set(users):
        account = accounts.get(payer.project or "")
        node = Node((*account, OTHERS), project=payer.project) if account else Node((OUTSIDE,))
        takers[payer], added[node.names] = node.names, node
    return ShareLayout(in_tree_order([*tree, *(added[names] for names in sorted(added))]), takers)


def _is_default(node: Node) -> bool:
    return node.names[-1:] == (_DEFAULT,)


def _identified(tree: Collection[Node], projects: Collection[str]) -> list[Node]:
    """The configuration gives only names: one is a project if a project is so named, and any other leaf is a user."""
    parents = {node.names[:-1] for node in tree}
    found: dict[Names, Node] = {}
    for node in in_tree_order(tree):
        if node.names:
            name, above = node.names[-1], found[node.names[:-1]].project
            project = above or node.project or (name if name in projects else None)
            is_user = node.names not in parents and not _is_default(node) and bool(above or not project)
            node = replace(node, project=project, user=node.user or (name if is_user else None))
        found[node.names] = node
    return list(found.values())


def _default_users(nodes: list[Node], roster: Roster, payers: Collection[Payer]) -> list[Node]:
    """A `default` leaf stands for every user with no node of their own there. They divide its target among them."""
    placed = {Payer(node.user, node.project) for node in nodes if node.user}
    everyone = roster.users | {payer.user for payer in payers if payer.user}
    added = []
    for default in filter(_is_default, nodes):
        listed = [at for at, node in enumerate(nodes) if node.names[:-1] == default.names]
        if not all(nodes[at].user for at in listed):
            continue
        # A report has spelled the users out already; only those who have run since are missing.
        users = {payer.user for payer in payers if payer.user and payer.project == default.project}
        users |= set() if listed else {user for user in everyone if roster.admits(user, default.project)}
        missing = sorted(user for user in users if Payer(user, default.project) not in placed)
        if missing:
            each = None if default.target is None else default.target / (len(listed) + len(missing))
            for at in listed:
                nodes[at] = replace(nodes[at], target=each)
            added += [replace(default, names=(*default.names, user), user=user, target=each) for user in missing]
            placed.update(Payer(user, default.project) for user in missing)
    return added
