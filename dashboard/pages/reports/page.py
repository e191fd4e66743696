"""The Reports page."""

from collections.abc import Callable
from dataclasses import replace

from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.pages.reports.deliveries import (
    edition_drawer,
    head,
    next_card,
    no_reports,
    past_card,
    preview_card,
)
from serfboard.dashboard.pages.reports.files import reports_for


def _of_reports(name: str, draw: Callable[[PageContext], Node], *reads: str, when: tuple[str, ...] = ()) -> Card:
    return Card(name, lambda visit: draw(replace(visit, snapshot=reports_for(visit.site))), reads, when)


PAGE = Page(
    "reports",
    "Reports",
    "reports",
    [
        _of_reports("head", head),
        _of_reports("next", next_card),
        _of_reports("preview", preview_card, "part", "due", when=("report",)),
        _of_reports("past", past_card, "page"),
    ],
    _of_reports("drawer", edition_drawer, when=("edition",)),
    has_period=False,
    needs_data=False,
    is_for=lambda viewer, _: viewer.sees_all_usage,
    instead=no_reports,
)
