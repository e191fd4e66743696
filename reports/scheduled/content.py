"""A report as texts, tables and charts, before it is given a format."""

from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class Figure:
    label: str
    value: str
    change: str


@dataclass(frozen=True)
class Series:
    name: str
    color: str
    values: list[float]


@dataclass(frozen=True)
class Chart:
    """Stacked bars over time."""

    labels: list[str]
    series: list[Series]
    fractions: bool = False
    line: Series | None = None
    """Drawn over the bars."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    names: int = 1
    """How many columns, from the left, hold names and not figures."""
    bars: list[float] = field(default_factory=list)
    """For each row, the length of a bar between its names and its figures, from 0 to 1."""
    advice: bool = False
    """Whether the last column holds sentences."""


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    chart: Chart | None = None
    table: Table | None = None
    sheet: tuple[str, pl.DataFrame] | None = None
    """The exact figures, and their name in the workbook."""
    has_money: bool = False


@dataclass(frozen=True)
class Content:
    title: str
    period: str
    scope: list[str]
    """The dates, the zone, the clusters and the filters."""
    subject: str
    made: int
    made_text: str
    provisional: bool
    summary: str
    figures: list[Figure]
    sections: list[Section]
    notes: list[str]
    totals: pl.DataFrame
    usage: pl.DataFrame
    """By the report's own keys; this is its CSV."""
    text: str = ""
    """The site's own. Here and in a section's lead, an empty line parts paragraphs."""
    logo: bytes | None = None

    @property
    def has_money(self) -> bool:
        return any(section.has_money for section in self.sections)
