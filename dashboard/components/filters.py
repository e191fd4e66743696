"""Narrows a page to one value of a key, or to a list of hosts."""

import re
from collections import defaultdict
from collections.abc import Mapping
from difflib import get_close_matches

from serfboard.dashboard.components.widgets import Node, chooser, complaint, field, form, menu_items
from serfboard.dashboard.components.words import shortened
from serfboard.dashboard.frame.urls import Url
from serfboard.errors import UsageError
from serfboard.hostlists import expand_hosts, fold_hosts

MOST_OPTIONS = 150
"""Any other value can be typed."""
_MOST_CONDITIONS = 200


def filter_menu(here: Url, name: str, labels: Mapping[str, str], hint: str = "", fault: str | None = None) -> Node:
    """A typed value that is none of the labels is said beside it."""
    current, cleared = here.get(name), here.without(name, "page")
    options = [("All", cleared, current is None)]
    options += [
        (shortened(label, 48), cleared.changed({name: value}), value == current)
        for value, label in list(labels.items())[:MOST_OPTIONS]
    ]
    search = form(cleared, field(name, "", "search", placeholder=hint or f"Find a {name}"), classes="menu-search")
    menu = chooser(
        name.capitalize(),
        shortened(labels.get(current, current), 24) if current else "All",
        search if hint or len(labels) > 8 else None,
        *menu_items(options),
        classes="active" if current else "",
    )
    if current and current not in labels and not hint:
        near = get_close_matches(current.lower(), labels, 1)
        fault = f'"{shortened(current, 40)}" is not in this list' + (f'; did you mean "{near[0]}"?' if near else ".")
    return [menu, complaint(fault)]


def host_menu(here: Url, hosts: list[str]) -> Node:
    fault = host_fault(here.get("host"), hosts)
    return filter_menu(here, "host", {host: host for host in hosts}, "A host, or n[01-16]", fault)


def named_hosts(text: str | None, known: list[str]) -> list[str]:
    """The text is one host, or a list such as `n[01-16],gpu1`. Capitals, spaces and domains make no difference."""
    try:
        return _matched(text or "", known)[0]
    except UsageError:
        return []


def host_fault(text: str | None, known: list[str]) -> str | None:
    """What of the text names no host."""
    try:
        found, missing = _matched(text or "", known)
    except UsageError as error:
        return str(error)
    cure = "" if found else f"; give a name such as {known[0] if known else 'n01'}, or a list like n[01-16]"
    return f"no host is named {shortened(fold_hosts(missing), 60)}{cure}." if missing else None


def _matched(text: str, known: list[str]) -> tuple[list[str], list[str]]:
    if not text or text in known:
        return [text] if text else [], []
    spellings = defaultdict(set)
    for host in known:
        for spelling in (host, host.lower(), host.lower().partition(".")[0]):
            spellings[spelling].add(host)
    listed = re.sub(r"[\s,;]+", ",", text).strip(",")
    named = {
        name: spellings.get(name) or spellings.get(name.lower()) or spellings.get(name.lower().partition(".")[0], set())
        for name in (expand_hosts(listed) if listed else [])
    }
    # Two names that differ only in their domain are two hosts.
    found = {host for name, hosts in named.items() for host in hosts if _same(name, host)}
    return [host for host in known if host in found], [name for name, hosts in named.items() if found.isdisjoint(hosts)]


def _same(name: str, host: str) -> bool:
    return "." not in name or "." not in host or name.lower() == host.lower()


def host_conditions(hosts: list[str]) -> list[str]:
    """For a view's `where`. A link has no room for thousands of conditions, so then the download is of all hosts."""
    return [f"host={host}" for host in hosts] if len(hosts) <= _MOST_CONDITIONS else []


def chosen_hosts(text: str | None, known: list[str]) -> list[str]:
    """All where the text names none, which `host_menu` then says."""
    return named_hosts(text, known) or known
