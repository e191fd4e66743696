"""Reads what a card shows back as a table of exact values."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal

import polars as pl
from dash import html
from dash.development.base_component import Component

from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.components.words import HIDDEN, UNKNOWN, Written


def walk(node: Node) -> Iterator[Node]:
    """The node and all within it."""
    if isinstance(node, list | tuple):
        for child in node:
            yield from walk(child)
    elif node is not None:
        yield node
        if isinstance(node, Component):
            yield from walk(getattr(node, "children", None))


def text_of(node: Node) -> str:
    return " ".join(" ".join(map(str, _texts(node))).split())


def sheet_of(columns: Mapping[str, Sequence[Node]]) -> pl.DataFrame:
    """Each column's cells by its title, to which their unit is added."""
    series = []
    for title, cells in columns.items():
        values, units = zip(*map(_value, cells), strict=True) if cells else ((), ())
        unit = next(filter(None, units), "")
        series.append(_series(f"{title} ({unit})" if unit else title, values))
    return pl.DataFrame(series)


def sheet_of_figures(node: Node) -> pl.DataFrame:
    """A row for each headline figure and each fact."""
    rows: list[tuple[Node, Node, Node, Node]] = []
    for part in walk(node):
        if isinstance(part, html.Dl):
            terms = list(part.children)
            rows += [(term, value, None, None) for term, value in zip(terms[::2], terms[1::2], strict=True)]
        elif getattr(part, "className", "") == "figure":
            label, line, note = part.children
            rows.append((label, line.children[0], line.children[1:], note))
    values = [_value(row[1]) for row in rows]
    return pl.DataFrame(
        [
            _series("Figure", [text_of(row[0]) for row in rows]),
            _series("Value", [value for value, _ in values]),
            _series("Unit", [unit or None for _, unit in values]),
            _series("Note", ["; ".join(filter(None, map(text_of, row[2:]))) or None for row in rows]),
        ]
    )


def _texts(node: Node) -> list[object]:
    return [part for part in walk(node) if isinstance(part, str | int | float | Decimal) and str(part).strip()]


def _value(cell: Node) -> tuple[object, str]:
    match _texts(cell):
        case [Written() as text] if text != HIDDEN:
            return text.value, text.unit
        case [one]:
            return None if one == UNKNOWN else str(one) if isinstance(one, str) else one, ""
        case several:
            exact = (p.value if isinstance(p, Written) and isinstance(p.value, str | datetime) else p for p in several)
            return " ".join(_plain(part).strip() for part in exact) or None, ""


def _series(name: str, values: Sequence[object]) -> pl.Series:
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int, float}:
        return pl.Series(name, values, pl.Float64, strict=False)
    if len(kinds) == 1:
        return pl.Series(name, values)
    return pl.Series(name, [None if value is None else _plain(value) for value in values], pl.String)


def _plain(value: object) -> str:
    return f"{value:%Y-%m-%dT%H:%M:%SZ}" if isinstance(value, datetime) else str(value)


def dated(*columns: str) -> pl.Expr:
    """Epoch seconds as times, for a sheet that is made from a frame."""
    return (pl.col(*columns).cast(pl.Int64) * 10**6).cast(pl.Datetime("us", "UTC"))
