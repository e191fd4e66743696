"""The Nodes page: headline figures, the heat map, and the hosts ranked by trouble."""

import polars as pl

from serfboard.dashboard.components.filters import chosen_hosts, host_conditions, host_menu
from serfboard.dashboard.components.guidance import advice, incomplete_notice, no_data
from serfboard.dashboard.components.host_heat import heat_card
from serfboard.dashboard.components.tables import Column, Paging, paged, sorting
from serfboard.dashboard.components.widgets import Node, blank, box, card, download, figure, link, meter, span, tag
from serfboard.dashboard.components.words import UNKNOWN, core_hours, count, number, percent
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.dashboard.frame.page import Content
from serfboard.dashboard.pages.nodes.inventory import inventory_card
from serfboard.queries.keys import natural
from serfboard.words import listing

_SORTS = {
    "host": "Host",
    "cores": "Cores",
    "utilization": "Allocated while up",
    "runs": "Runs ended",
    "failed_starts": "Failed starts",
    "failure_rate": "Failure rate",
    "down_core_seconds": "Core-hours down",
    "stranded_core_seconds": "Core-hours stranded",
}


def render(visit: PageContext) -> Content:
    question = visit.ask("host_health")
    known = question.frame.sort(natural("host"))["host"].to_list()
    if not known and any(row["runs"] and not row["hosts"] for row in visit.coverage):
        return Content([box("card", blank("These records name no hosts", "The Overview has the whole cluster's use."))])
    if not known or visit.window.start == visit.window.end:
        return Content([no_data(visit)])
    hosts = chosen_hosts(visit.address.get("host"), known)
    health = question.frame.filter(pl.col("host").is_in(hosts))
    if len(hosts) < len(known):
        question = question.changed(where=host_conditions(hosts))
    body = [
        incomplete_notice(visit),
        *advice(visit, "sizes"),
        _headline(health, question),
        heat_card(visit, hosts),
        _ranking(visit, health, question),
        inventory_card(visit, hosts),
        *advice(visit, "states", "records"),
    ]
    return Content(body, controls=[host_menu(visit.address, known)])


def _headline(health: pl.DataFrame, question: ViewQuery) -> Node:
    def total(name: str) -> float | None:
        return float(health[name].sum()) if health[name].count() else None

    out = health.filter(pl.col("state").is_in(["down", "disabled"]))["host"].to_list()
    watched = health.filter(pl.col("state") != "unknown").height
    busy, down, failed = total("busy_core_seconds"), total("down_core_seconds"), total("failed_starts")
    available = (total("capacity_core_seconds") or 0) - (down or 0)
    worst = health.sort("failed_starts", descending=True, nulls_last=True).row(0, named=True)
    part = "all" if worst["failed_starts"] == failed else f"of which {worst['failed_starts']:,}"
    unavailable = f" · {listing(out, 2)} {'is' if len(out) == 1 else 'are'} out" if out else ""
    down_hosts = count(health.filter(pl.col("down_core_seconds") > 0).height, "host")
    return box(
        "card figures",
        figure("Hosts up now", number(watched - len(out) if watched else None), f"of {health.height:,}{unavailable}"),
        figure(
            "Allocated while up",
            percent((busy or 0) / available if available else None),
            f"{core_hours(busy)} core-hours" + (", estimated sizes" if health["estimated"].any() else ""),
        ),
        figure("Lost to down time", core_hours(down), f"core-hours on {down_hosts}"),
        figure("Failed starts", number(failed), f"{part} on {worst['host']}" if failed else None),
        download(question),
        id="headline",
    )


def _ranking(visit: PageContext, health: pl.DataFrame, question: ViewQuery) -> Node:
    order = sorting(visit.address, ("trouble", *_SORTS), "trouble")

    def heading(column: str) -> Node:
        return order.head(column, _SORTS[column])

    def allocated(row: Row) -> Node:
        over = row["over_capacity"]
        bar = meter(row["utilization"], "warn" if over else "heat-4", "track")
        return span("metered", bar, span("text-warn" if over else "", percent(row["utilization"])))

    def amount(column: str, tone: str = "") -> Column:
        def cell(row: Row) -> Node:
            text = core_hours(row[column]) if column.endswith("seconds") else number(row[column])
            return span(tone if row[column] else "muted", text)

        return Column(heading(column), cell, "number")

    def schedule(row: Row) -> Node:
        return link(row["host"], visit.to("schedule", host=row["host"]), "name")

    columns = [
        Column(heading("host"), schedule),
        Column("State", _state),
        amount("cores"),
        Column(heading("utilization"), allocated),
        amount("runs"),
        amount("failed_starts", "text-warn"),
        Column(
            heading("failure_rate"),
            lambda row: span("" if row["failure_rate"] else "muted", percent(row["failure_rate"])),
            "number",
        ),
        amount("down_core_seconds"),
        amount("stranded_core_seconds"),
        Column("Note", lambda row: _note(visit, row), "prose", optional=True),
    ]
    rows = paged(columns, order.apply(health.with_row_index("trouble")), Paging(visit.address, 10))
    about = "Those with most trouble first" if order.key == "trouble" and not order.descending else None
    return card("ranking", "Hosts to look at", rows, about=about, data=question)


def _state(row: Row) -> Node:
    if row["state"] in ("down", "disabled"):
        return tag(f"✕ {row['state'].capitalize()}", "bad")
    if row["failing"]:
        return tag("◆ Failing", "warn")
    return tag("Up") if row["state"] == "up" else UNKNOWN


def _note(visit: PageContext, row: Row) -> str:
    if row["state"] in ("down", "disabled"):
        return f"{row['state'].capitalize()} since {visit.clock.brief(row['since'])}" + (
            f": {row['note']}" if row["note"] else ""
        )
    if row["failing"]:
        return "Jobs sent to it often fail before they start"
    if row["over_capacity"]:
        return "It is larger than estimated" if row["estimated"] else "More was allocated than it has"
    if (row["stranded_core_seconds"] or 0) > 0.05 * (row["capacity_core_seconds"] or 0):
        return "Its memory runs out before its cores"
    return ""
