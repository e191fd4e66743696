"""A menu that narrows a page to one value of a key."""

from collections.abc import Mapping

from serfboard.dashboard.address import Address
from serfboard.dashboard.widgets import Node, chooser, field, form, menu_items
from serfboard.dashboard.words import shortened

MOST_OPTIONS = 150
"""Any other value can be typed."""


def filter_menu(here: Address, name: str, labels: Mapping[str, str], hint: str = "") -> Node:
    current, cleared = here.get(name), here.without(name, "page")
    options = [("All", cleared, current is None)]
    options += [
        (shortened(label, 48), cleared.changed({name: value}), value == current)
        for value, label in list(labels.items())[:MOST_OPTIONS]
    ]
    search = form(cleared, field(name, "", "search", placeholder=hint or f"Find a {name}"), classes="menu-search")
    return chooser(
        name.capitalize(),
        shortened(labels.get(current, current), 24) if current else "All",
        search if hint or len(labels) > 8 else None,
        *menu_items(options),
        classes="active" if current else "",
    )
