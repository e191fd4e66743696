"""Tables, and sorting and paging through long ones."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from serfboard.dashboard.components import html
from serfboard.dashboard.components.widgets import Node, box, link, span
from serfboard.dashboard.frame.context import Row
from serfboard.dashboard.frame.urls import Url
from serfboard.errors import UsageError, unknown_name
from serfboard.queries.keys import natural

_TEXTS = ("name", "user", "project", "queue", "host", "outcome", "category")


@dataclass(frozen=True)
class Column:
    title: Node
    cell: Callable[[Row], Node]
    classes: str = ""
    """`number` aligns to the right, `wide` takes the spare room, `prose` may wrap."""
    optional: bool = False
    """Whether it is left out where no row fills it."""


@dataclass(frozen=True)
class Paging:
    address: Url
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
    rows = list(rows)
    columns = [column for column in columns if not column.optional or any(map(column.cell, rows))]
    head = html.Tr([html.Th(column.title, className=column.classes, scope="col") for column in columns])
    body = [
        html.Tr([html.Td(column.cell(row), className=column.classes) for column in columns], className=row_classes(row))
        for row in rows
    ]
    # A table that is too wide scrolls, which the keyboard can only do with the focus on it.
    return box("table", html.Table([html.Thead(head), html.Tbody(body)]), tabIndex=0)


def paged(
    columns: Sequence[Column],
    rows: pl.DataFrame | Sequence[Row],
    paging: Paging,
    empty: Node = None,
    row_classes: Callable[[Row], str] = lambda row: "",
) -> list[Node]:
    """One page of the rows and its pager, or `empty` where there are none."""
    page = rows[paging.offset : paging.offset + paging.size]
    shown = table(columns, page.to_dicts() if isinstance(page, pl.DataFrame) else page, row_classes)
    return [shown if len(rows) else empty, paging.pager(len(rows) - paging.offset, len(rows))]


@dataclass(frozen=True)
class Sorting:
    address: Url
    key: str
    descending: bool

    def head(self, key: str, title: Node) -> Node:
        """Text first sorts upward, and figures downward."""
        descending = not self.descending if key == self.key else key not in _TEXTS
        arrow = (" ↓" if self.descending else " ↑") if key == self.key else None
        return link([title, arrow], self.address.changed(sort="-" * descending + key, page=None), title="Sort")

    def headed(self, columns: Mapping[str, Column]) -> list[Column]:
        """Each column by the key that sorts it."""
        return [replace(column, title=self.head(key, column.title)) for key, column in columns.items()]

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        key = natural(self.key) if self.key == "host" else self.key
        return frame.sort(key, descending=self.descending, nulls_last=True, maintain_order=True)


def sorting(here: Url, keys: Collection[str], usual: str) -> Sorting:
    text = here.get("sort") or usual
    if (key := text.removeprefix("-")) not in keys:
        raise UsageError(unknown_name("column", key, keys))
    return Sorting(here, key, text.startswith("-"))
