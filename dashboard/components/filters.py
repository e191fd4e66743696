"""Narrows a page to one value of a key, or to a list of hosts."""

from collections.abc import Mapping

from serfboard.dashboard.components.widgets import Node, chooser, field, form, menu_items
from serfboard.dashboard.components.words import shortened
from serfboard.dashboard.frame.urls import Url
from serfboard.errors import UsageError
from serfboard.hostlists import expand_hosts

MOST_OPTIONS = 150
"""Any other value can be typed."""
_MOST_CONDITIONS = 200


def filter_menu(here: Url, name: str, labels: Mapping[str, str], hint: str = "") -> Node:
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


def host_menu(here: Url, hosts: list[str]) -> Node:
    return filter_menu(here, "host", {host: host for host in hosts}, "A host, or n[01-16]")


def named_hosts(text: str, known: list[str]) -> list[str]:
    """The text is one host, or a list such as `n[01-16]`. It may leave out the domain."""
    named = {text} if text in known else set(expand_hosts(text))
    return [host for host in known if host in named or host.partition(".")[0] in named]


def host_conditions(hosts: list[str]) -> list[str]:
    """For a view's `where`. A link has no room for thousands of conditions, so then the download is of all hosts."""
    return [f"host={host}" for host in hosts] if len(hosts) <= _MOST_CONDITIONS else []


def chosen_hosts(text: str | None, known: list[str]) -> list[str]:
    """All where there is no text."""
    if not text:
        return known
    if hosts := named_hosts(text, known):
        return hosts
    example = known[0] if known else "n01"
    raise UsageError(f'no host matches "{text}"; give a name such as {example}, or a list like n[01-16]')
