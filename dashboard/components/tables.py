"""Tables, and sorting and paging through long ones."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from serfboard.dashboard.components.sheets import sheet_of, text_of
from serfboard.dashboard.components.widgets import Node, box, link, span
from serfboard.dashboard.frame.context import Row
from serfboard.dashboard.frame.urls import Url
from serfboard.errors import UsageError, unknown_name
from serfboard.queries.keys import natural

_TEXTS = ("name", "user", "project", "account", "queue", "host", "outcome", "category")


@dataclass(frozen=True)
class Column:
    title: Node
    cell: Callable[[Row], Node] | None
    """None for a column that is only in the file."""
    classes: str = ""
    """`number` aligns to the right, `wide` takes the spare room, `prose` may wrap."""
    optional: bool = False
    """Whether it is left out where no row fills it."""
    name: str | None = None
    """Its title in the file, where that differs. A column with none is left out there."""
    value: Callable[[Row], Node] | None = None
    """For the file, where the cell has more than its value."""


@dataclass(frozen=True)
class Table:
    """One component, which `assets/lists.js` draws. A thousand cells that each were Dash's own would take a second."""

    columns: Sequence[Column]
    cells: list[list[Node]]
    row_classes: list[str]
    rows: pl.DataFrame | Sequence[Row]
    """Those of all its pages."""

    def to_plotly_json(self) -> dict[str, Any]:
        columns = [(column.title, column.classes) for column in self.columns if column.cell]
        props = {"columns": columns, "rows": self.cells, "rowClasses": self.row_classes}
        return {"namespace": "serfboard", "type": "Table", "props": props}

    def sheet(self) -> pl.DataFrame:
        rows = _listed(self.rows)
        titles = (
            text_of(column.title).rstrip(" ↓↑") if column.name is None else column.name for column in self.columns
        )
        named = {
            title: column.value or column.cell for title, column in zip(titles, self.columns, strict=True) if title
        }
        return sheet_of({title: list(map(cell, rows)) for title, cell in named.items() if cell})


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


def table(
    columns: Sequence[Column],
    rows: pl.DataFrame | Sequence[Row],
    row_classes: Callable[[Row], str] = lambda row: "",
    part: slice = slice(None),
) -> Table:
    """It shows that part of the rows, and its file has them all."""
    shown = _listed(rows[part])
    columns = [one for one in columns if not (one.optional and one.cell) or any(map(one.cell, shown))]
    cells = [[column.cell(row) for column in columns if column.cell] for row in shown]
    return Table(columns, cells, [*map(row_classes, shown)], rows)


def paged(
    columns: Sequence[Column],
    rows: pl.DataFrame | Sequence[Row],
    paging: Paging,
    empty: Node = None,
    row_classes: Callable[[Row], str] = lambda row: "",
) -> list[Node]:
    """One page of the rows and its pager, or `empty` where there are none."""
    shown = table(columns, rows, row_classes, slice(paging.offset, paging.offset + paging.size))
    return [shown if len(rows) else empty, paging.pager(len(rows) - paging.offset, len(rows))]


def _listed(rows: pl.DataFrame | Sequence[Row]) -> Sequence[Row]:
    return rows.to_dicts() if isinstance(rows, pl.DataFrame) else rows


@dataclass(frozen=True)
class Sorting:
    address: Url
    key: str
    descending: bool

    def head(self, key: str, title: Node) -> Node:
        """Text first sorts upward, and figures downward."""
        descending = not self.descending if key == self.key else key not in _TEXTS
        arrow = (" ↓" if self.descending else " ↑") if key == self.key else None
        return link(
            [title, arrow], self.address.changed(sort=f"-{key}" if descending else key, page=None), title="Sort"
        )

    def headed(self, columns: Mapping[str, Column]) -> list[Column]:
        """Each column by the key that sorts it."""
        return [self.column(key, column) for key, column in columns.items()]

    def column(self, key: str, column: Column) -> Column:
        return replace(sorted_by(column) if key == self.key else column, title=self.head(key, column.title))

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        key = natural(self.key) if self.key == "host" else self.key
        return frame.sort(key, descending=self.descending, nulls_last=True, maintain_order=True)


def sorted_by(column: Column) -> Column:
    """It stays in sight where the table is too wide."""
    return replace(column, classes=f"{column.classes} sorted")


def sorting(here: Url, keys: Collection[str], usual: str) -> Sorting:
    text = here.get("sort") or usual
    if (key := text.removeprefix("-")) not in keys:
        raise UsageError(unknown_name("column", key, keys))
    return Sorting(here, key, text.startswith("-"))
