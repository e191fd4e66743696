"""The share tree as `qconf -sstree` lists it: nodes that name their children by number."""

from collections.abc import Iterator

from serfboard.ingest.reader import Batch
from serfboard.ingest.readers.gridengine.qconf_objects import Object, items


def add_share_tree(batch: Batch, nodes: list[Object], time: int) -> None:
    """The first node is the root. Of several trees in one file, the last holds."""
    tree: dict[str, Object] = {}
    for node in nodes:
        if tree and node["id"] == next(iter(tree)):
            tree = {}
        if node["id"] in tree:
            node.reject(batch, "id", "another node of the share tree has this id")
        else:
            tree[node["id"]] = node
    if tree:
        batch.add("shares", [{"time": time, **row} for row in _walk(batch, tree)])
    for node in tree.values():
        node.reject(batch, "id", "no node of the share tree has this one as its child")


def _walk(batch: Batch, unvisited: dict[str, Object]) -> Iterator[dict[str, object]]:
    root = unvisited.pop(next(iter(unvisited)))
    pending: list[tuple[Object, str, float | None, float | None]] = [(root, "", _shares(batch, root), 1.0)]
    while pending:
        node, path, shares, target = pending.pop()
        numbers = items(node["childnodes"])
        # The name decides whether a node is a project, so `type` is only a hint, for a leaf that nothing else explains.
        project = node["name"] if node["type"] == "1" and not numbers and node["name"] != "default" else None
        yield {"line": node.line, "path": path or "/", "project": project, "shares": shares, "target": target}
        children = [unvisited.pop(number) for number in numbers if number in unvisited]
        parts = [_shares(batch, child) for child in children]
        if len(children) < len(numbers):
            node.reject(batch, "childnodes", "names a node that is missing, or has another parent; was the list cut?")
        # With one sibling's shares unknown, so is the part of each.
        known = len(children) == len(numbers) and None not in parts
        whole = sum(part or 0 for part in parts)
        for child, part in zip(children, parts, strict=True):
            share = target * (part or 0) / (whole or 1) if known and target is not None else None
            pending.append((child, f"{path}/{child['name'] or child['id']}", part, share))


def _shares(batch: Batch, node: Object) -> float | None:
    if node["shares"].isascii() and node["shares"].isdigit() and len(node["shares"]) <= 10:
        return float(node["shares"])
    node.reject(batch, "shares", f'shares is "{node["shares"][:40]}", not a number')
    return None
