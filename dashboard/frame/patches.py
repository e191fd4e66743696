"""Sends only what has changed in a card. A selection changes a few shapes of a chart, and most commits, nothing."""

import json
from collections.abc import Iterator
from functools import reduce
from hashlib import blake2b
from operator import getitem
from typing import Any

from dash import Patch, no_update
from plotly.io.json import to_json_plotly

from serfboard.dashboard.components.widgets import Node

_Path = tuple[str | int, ...]
Digests = dict[str, str]


def update(children: list[Node], before: Digests | None) -> tuple[Any, Any]:
    """The slot's new children, whole or as a `Patch`, and their digests."""
    plain = json.loads(to_json_plotly(children))  # writing out components is slow, so it is done once
    pieces = dict(_pieces(plain, ()))
    digests = {"/".join(map(str, path)): _digest(piece) for path, piece in pieces.items()}
    if digests == before:
        return no_update, no_update
    if not before or before.keys() != digests.keys() or () in pieces:
        return plain, digests
    patch = Patch()
    for (path, piece), (name, digest) in zip(pieces.items(), digests.items(), strict=True):
        # A drag has changed the axes in the browser.
        if digest != before[name] or "axis" in str(path[-1]):
            reduce(getitem, path[:-1], patch)[path[-1]] = piece
    return patch, digests


def _digest(piece: object) -> str:
    return blake2b(json.dumps(piece).encode(), digest_size=8).hexdigest()


def _pieces(node: Node, path: _Path) -> Iterator[tuple[_Path, object]]:
    """Each trace and each part of a layout, and around them the largest parts that hold no chart."""
    if not _has_chart(node):
        yield path, node
    elif isinstance(node, list):
        for index, child in enumerate(node):
            yield from _pieces(child, (*path, index))
    else:
        yield (*path, "type"), node["type"]
        for name, value in node["props"].items():
            if name == "figure":
                for part, items in (("data", enumerate(value["data"])), ("layout", value["layout"].items())):
                    yield from (((*path, "props", name, part, key), item) for key, item in items)
            else:
                yield from _pieces(value, (*path, "props", name))


def _has_chart(node: Node) -> bool:
    if isinstance(node, list):
        return any(map(_has_chart, node))
    return (
        isinstance(node, dict)
        and "props" in node
        and (node["type"] == "Graph" or _has_chart(node["props"].get("children")))
    )
