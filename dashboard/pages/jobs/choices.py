"""The Jobs page's filters, and tables whose heads sort them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import polars as pl

from serfboard.dashboard.address import Address
from serfboard.dashboard.filters import filter_menu
from serfboard.dashboard.tables import Column
from serfboard.dashboard.visit import Visit
from serfboard.dashboard.widgets import Node, icon, link
from serfboard.dashboard.words import shortened
from serfboard.errors import UsageError, unknown_name
from serfboard.hostlists import expand_hosts
from serfboard.queries.search import known_names
from serfboard.store.tables import OUTCOMES

OF_ANY_JOB = ("user", "project", "queue", "name")
"""The filters that waiting jobs have a value for."""
FILTERS = (*OF_ANY_JOB, "host", "outcome")
_OUTCOMES = {name: name.replace("_", " ").capitalize() for name in ("running", *OUTCOMES)}
_TEXTS = ("name", "user", "project", "queue", "outcome", "category")


def conditions(visit: Visit, names: Collection[str] = FILTERS) -> list[str]:
    """The chosen filters, as a view's `where`."""
    here = visit.address
    values = {name: [value] for name in names if (value := here.get(name))}
    if "outcome" in values and here.choice("outcome", _OUTCOMES, "") == "running":
        values["outcome"] = [""]
    if "host" in values and values["host"][0] not in (known := _names(visit, "host")):
        named = set(expand_hosts(values["host"][0]))
        values["host"] = [host for host in known if {host, host.partition(".")[0]} & named] or values["host"]
    return [f"{name}={value}" for name, wanted in values.items() for value in wanted]


def filter_menus(visit: Visit, names: Collection[str]) -> list[Node]:
    here = visit.address.without("category")
    menus: list[Node] = []
    for name in names:
        if name == "name" and (value := here.get(name)):
            label = [f"Name: {shortened(value, 32)}", icon("close")]
            menus.insert(0, link(label, here.without(name, "page"), "tag accent chip", title="Remove this filter"))
        labels = _OUTCOMES if name == "outcome" else {value: value for value in _names(visit, name)}
        if labels or (here.get(name) and name != "name"):
            menus.append(filter_menu(here, name, labels, "A host, or n[01-16]" if name == "host" else ""))
    return menus


def _names(visit: Visit, kind: str) -> list[str]:
    return known_names(visit.snapshot).filter(kind=kind, cluster=visit.cluster)["value"].to_list()


@dataclass(frozen=True)
class Sorting:
    address: Address
    key: str
    descending: bool

    def headed(self, columns: Mapping[str, Column]) -> list[Column]:
        """Each column by the key that sorts it. Text first sorts upward, and figures downward."""

        def head(key: str, title: Node) -> Node:
            descending = not self.descending if key == self.key else key not in _TEXTS
            arrow = (" ↓" if self.descending else " ↑") if key == self.key else None
            return link([title, arrow], self.address.changed(sort="-" * descending + key, page=None), title="Sort")

        return [replace(column, title=head(key, column.title)) for key, column in columns.items()]

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.sort(self.key, descending=self.descending, nulls_last=True, maintain_order=True)


def sorting(here: Address, keys: Collection[str], usual: str) -> Sorting:
    text = here.get("sort") or usual
    if (key := text.removeprefix("-")) not in keys:
        raise UsageError(unknown_name("column", key, keys))
    return Sorting(here, key, text.startswith("-"))
