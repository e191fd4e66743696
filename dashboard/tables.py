"""Tables, and paging through long ones."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dash import html

from serfboard.dashboard.address import Address
from serfboard.dashboard.visit import Row
from serfboard.dashboard.widgets import Node, box, link, span


@dataclass(frozen=True)
class Column:
    title: Node
    cell: Callable[[Row], Node]
    classes: str = ""
    """`number` aligns to the right, `wide` takes the spare room, `prose` may wrap."""


@dataclass(frozen=True)
class Paging:
    address: Address
    size: int
    parameter: str = "page"
    explicit: bool = False
    """Whether a link to the first page must say so, because the address alone may open on another."""

    @property
    def number(self) -> int:
        return self.address.number(self.parameter, 1)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def pager(self, remaining: int, total: int | None = None) -> Node:
        """`remaining` counts the rows from this page's first on; one more than fits shows that more follow."""
        if self.number == 1 and remaining <= self.size:
            return None
        shown = f"{self.offset + 1:,}–{self.offset + min(remaining, self.size):,}" if remaining > 0 else "No more rows"
        first = 1 if self.explicit else None
        earlier = self.address.changed(
            {self.parameter: self.number - 1 if self.number > 2 and remaining > 0 else first}
        )
        later = self.address.changed({self.parameter: self.number + 1})
        return box(
            "pager",
            span("muted", shown, f" of {total:,}" if total and remaining > 0 else None),
            link("Previous", earlier, "button") if self.number > 1 else None,
            link("Next", later, "button") if remaining > self.size else None,
        )


def table(columns: Sequence[Column], rows: Iterable[Row], row_classes: Callable[[Row], str] = lambda row: "") -> Node:
    head = html.Tr([html.Th(column.title, className=column.classes, scope="col") for column in columns])
    body = [
        html.Tr([html.Td(column.cell(row), className=column.classes) for column in columns], className=row_classes(row))
        for row in rows
    ]
    # A table that is too wide scrolls, which the keyboard can only do with the focus on it.
    return box("table", html.Table([html.Thead(head), html.Tbody(body)]), tabIndex=0)
