"""The Jobs page's filters."""

from collections.abc import Collection

from serfboard.dashboard.components.filters import filter_menu, host_menu, named_hosts
from serfboard.dashboard.components.jobs import titled
from serfboard.dashboard.components.widgets import Node, chip
from serfboard.dashboard.components.words import shortened
from serfboard.dashboard.frame.context import PageContext
from serfboard.queries.jobs.search import known_names
from serfboard.store.tables import OUTCOMES

OF_ANY_JOB = ("user", "project", "account", "group", "queue", "name")
"""The filters that waiting jobs have a value for."""
FILTERS = (*OF_ANY_JOB, "host", "outcome")
_OUTCOMES = {name: titled(name) for name in ("running", *OUTCOMES)}


def conditions(visit: PageContext, names: Collection[str] = FILTERS) -> list[str]:
    """The chosen filters, as a view's `where`."""
    here = visit.address
    values = {name: [value] for name in names if (value := here.get(name))}
    if "outcome" in values and here.choice("outcome", _OUTCOMES, "") == "running":
        values["outcome"] = [""]
    if "host" in values:
        values["host"] = named_hosts(values["host"][0], _names(visit, "host")) or values["host"]
    return [f"{name}={value}" for name, wanted in values.items() for value in wanted]


def filter_menus(visit: PageContext, names: Collection[str]) -> list[Node]:
    here = visit.address.without("category")
    menus: list[Node] = []
    for name in names:
        if name == "name" and (value := here.get(name)):
            menus.insert(0, chip(f"Name: {shortened(value, 32)}", here.without(name, "page")))
        labels = _OUTCOMES if name == "outcome" else {value: value for value in _names(visit, name)}
        usual = name not in ("account", "group") or name == visit.grouping
        if name != "name" and ((labels and usual) or here.get(name)):
            menus.append(host_menu(here, list(labels)) if name == "host" else filter_menu(here, name, labels))
    return menus


def _names(visit: PageContext, kind: str) -> list[str]:
    return known_names(visit.snapshot).filter(kind=kind, cluster=visit.cluster)["value"].to_list()
