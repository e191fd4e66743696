"""What the scheduler last said of each host."""

import polars as pl

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.filters import host_conditions
from serfboard.dashboard.components.links import host_link
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.components.words import UNKNOWN, fixed, number, size
from serfboard.dashboard.frame.context import PageContext

_COLUMNS = {
    "status": Column("Scheduler's status", lambda row: row["status"] or UNKNOWN),
    "cores": Column("Cores", lambda row: number(row["cores"]), "number"),
    "busy_cores": Column("Busy", lambda row: number(row["busy_cores"]), "number"),
    "load": Column("Load", lambda row: fixed(row["load"], 2), "number"),
    "gpus": Column("GPUs", lambda row: number(row["gpus"]), "number"),
    "busy_gpus": Column("Busy GPUs", lambda row: number(row["busy_gpus"]), "number"),
    "gpu_type": Column("GPU type", lambda row: row["gpu_type"]),
    "memory_bytes": Column("Memory", lambda row: size(row["memory_bytes"]), "number"),
    "properties": Column("Properties", lambda row: (row["properties"] or "").replace(",", ", "), "prose"),
    "note": Column("Note", lambda row: row["note"], "prose"),
}
_REPORTED = ("status", "load", "properties", "note")


def inventory_card(visit: PageContext, hosts: list[str]) -> Node:
    """A column that no host fills is left out, and so is the card where the scheduler has said nothing."""
    question = visit.ask_now("hosts")
    frame = question.frame.filter(pl.col("host").is_in(hosts))
    filled = [name for name in _COLUMNS if any(frame[name].drop_nulls())]
    if not set(filled) & set(_REPORTED):
        return None
    if len(hosts) < question.frame.height:
        question = question.changed(where=host_conditions(hosts))
    name = Column("Host", lambda row: host_link(visit, row["host"], "name"))
    paging = Paging(visit.address, 10, "hosts_page")
    rows = paged([name, *(_COLUMNS[one] for one in filled)], frame, paging)
    return card(visit, "inventory", "Hosts now", rows, about="As the scheduler last reported them", data=question)
