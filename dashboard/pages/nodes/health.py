"""The Nodes page's choice of hosts, their headline figures, and their ranking by trouble."""

from collections.abc import Callable

import polars as pl

from serfboard.dashboard.components.cards import card, headline
from serfboard.dashboard.components.filters import chosen_hosts, host_conditions, host_menu, named_hosts
from serfboard.dashboard.components.guidance import advice, incomplete_notice, no_data, uncovered_notice
from serfboard.dashboard.components.links import host_link
from serfboard.dashboard.components.resources import chosen_noun, gpu_hosts, resource_switch, use_in
from serfboard.dashboard.components.tables import Column, Paging, paged, sorting
from serfboard.dashboard.components.widgets import Node, blank, box, figure, link, meter, page_head, span, tag
from serfboard.dashboard.components.words import UNKNOWN, capitalized, core_hours, count, number, percent
from serfboard.dashboard.figures.bands import UNPLACED
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.queries.jobs.search import known_names
from serfboard.words import listing

_SORTS = {
    "host": "Host",
    "cores": "{}s",
    "utilization": "Allocated while up",
    "runs": "Runs ended",
    "failed_starts": "Failed starts",
    "node_failures": "Runs lost",
    "failure_rate": "Failure rate",
    "down_core_seconds": "{}-hours down",
    "stranded_core_seconds": "{}-hours stranded",
}


def no_hosts(visit: PageContext) -> Node:
    if not any(row["hosts"] for row in visit.coverage):
        return box("card", blank("These records name no hosts", "The Overview has the whole cluster's use."))
    return no_data(visit)


def head(visit: PageContext) -> Node:
    chosen = visit.address.get("host")
    jobs = link("Their jobs", visit.to("jobs", host=chosen), "button") if named_hosts(chosen, _known(visit)) else None
    title = page_head(
        "Nodes",
        None,
        jobs,
        resource_switch(visit, "page", "hosts_page"),
        host_menu(visit.address.without("hosts_page"), _known(visit)),
    )
    return [title, uncovered_notice(visit), incomplete_notice(visit), *advice(visit, "sizes")]


def hosts_of(visit: PageContext) -> list[str]:
    """Of the chosen hosts, those with the chosen resource, if any has it."""
    hosts = chosen_hosts(visit.address.get("host"), _known(visit))
    equipped = set(gpu_hosts(visit)) if chosen_noun(visit) == "GPU" else set()
    return [host for host in hosts if host in equipped] or hosts


def _known(visit: PageContext) -> list[str]:
    names = known_names(visit.snapshot).filter(kind="host", cluster=visit.cluster)["value"]
    return [name for name in names if name != UNPLACED]


def _health(visit: PageContext) -> tuple[pl.DataFrame, ViewQuery]:
    question, hosts = visit.ask("host_health"), hosts_of(visit)
    health = use_in(noun := chosen_noun(visit), question.frame.filter(pl.col("host").is_in(hosts)))
    if noun == "GPU":
        sizes = visit.ask_now("hosts").frame.select("host", cores="gpus")
        health = health.drop("cores").join(sizes, on="host", how="left", maintain_order="left")
    return health, question.changed(where=host_conditions(hosts)) if health.height < question.frame.height else question


def headline_card(visit: PageContext) -> Node:
    (health, question), noun = _health(visit), chosen_noun(visit)
    if health.is_empty():
        return None

    def total(name: str) -> float | None:
        return float(health[name].sum()) if health[name].count() else None

    out = health.filter(pl.col("state").is_in(["down", "disabled"]))["host"].to_list()
    watched = health.filter(pl.col("state") != "unknown").height
    busy, down, failed = total("busy_core_seconds"), total("down_core_seconds"), total("failed_starts")
    available = (total("capacity_core_seconds") or 0) - (down or 0)
    worst = health.sort("failed_starts", descending=True, nulls_last=True).row(0, named=True)
    # A launch on several hosts fails on each of them, and is one failed start all the same.
    if health.height == visit.ask("host_health").frame.height and failed:
        failed = visit.ask("usage", measures="failed_starts").row["failed_starts"]
    part = "all" if worst["failed_starts"] == failed else f"of which {worst['failed_starts']:,}"
    unavailable = f" · {listing(out, 2)} {'is' if len(out) == 1 else 'are'} out" if out else ""
    down_hosts = count(health.filter(pl.col("down_core_seconds") > 0).height, "host")
    return headline(
        visit,
        "headline",
        figure("Hosts up now", number(watched - len(out) if watched else None), f"of {health.height:,}{unavailable}"),
        figure(
            "Allocated while up",
            percent((busy or 0) / available if available else None),
            f"{core_hours(busy)} {noun}-hours" + (", estimated sizes" if health["estimated"].any() else ""),
        ),
        figure("Lost to down time", core_hours(down), f"{noun}-hours on {down_hosts}"),
        figure("Failed starts", question.certainty.write(failed), f"{part} on {worst['host']}" if failed else None),
        data=question,
    )


def ranking_card(visit: PageContext) -> Node:
    health, question = _health(visit)
    order = sorting(visit.address, ("trouble", *_SORTS), "trouble")

    def sortable(key: str, cell: Callable[[Row], Node], classes: str = "") -> Column:
        return order.column(key, Column(_SORTS[key].format(capitalized(chosen_noun(visit))), cell, classes))

    def allocated(row: Row) -> Node:
        over = row["over_capacity"]
        bar = meter(row["utilization"], "warn" if over else "heat-4", "track")
        return span("metered", bar, span("text-warn" if over else "", percent(row["utilization"])))

    def amount(column: str, tone: str = "") -> Column:
        def cell(row: Row) -> Node:
            write = question.certainty.write if column in ("runs", "failed_starts") else number
            text = core_hours(row[column]) if column.endswith("seconds") else write(row[column])
            return span(tone if row[column] else "muted", text)

        return sortable(column, cell, "number")

    columns = [
        sortable("host", lambda row: host_link(visit, row["host"], "name")),
        Column("State", _state, value=_state_name),
        amount("cores"),
        sortable("utilization", allocated),
        amount("runs"),
        amount("failed_starts", "text-warn"),
        *([amount("node_failures", "text-warn")] if health["node_failures"].sum() else []),
        sortable(
            "failure_rate",
            lambda row: span("" if row["failure_rate"] else "muted", percent(row["failure_rate"])),
            "number",
        ),
        amount("down_core_seconds"),
        *([amount("stranded_core_seconds")] if chosen_noun(visit) == "core" else []),
        Column("Note", lambda row: _note(visit, row), "prose", optional=True),
        Column("", lambda row: link("Jobs", visit.to("jobs", host=row["host"])), "number"),
    ]
    none = blank("No host is known to have been in service in this period")
    rows = paged(columns, order.apply(health.with_row_index("trouble")), Paging(visit.address, 10), none)
    about = (
        "Those with most trouble first, then the least used"
        if order.key == "trouble" and not order.descending
        else None
    )
    return card(visit, "ranking", "Hosts to look at", rows, about=about, data=question)


def _state_name(row: Row) -> str:
    return "failing" if row["failing"] and row["state"] not in ("down", "disabled") else str(row["state"])


def _state(row: Row) -> Node:
    match name := _state_name(row):
        case "down" | "disabled":
            return tag(f"✕ {name.capitalize()}", "bad")
        case "failing":
            return tag("◆ Failing", "warn")
    return tag("Up") if name == "up" else UNKNOWN


def _note(visit: PageContext, row: Row) -> str:
    if row["state"] in ("down", "disabled"):
        return f"{row['state'].capitalize()} since {visit.clock.brief(row['since'])}" + (
            f": {row['note']}" if row["note"] else ""
        )
    if row["failing"]:
        lost = row["node_failures"] > row["failed_starts"]
        return "Jobs are often lost with it" if lost else "Jobs sent to it often leave no record of a run"
    if row["over_capacity"]:
        return "It is larger than estimated" if row["estimated"] else "More was allocated than it has"
    if (row["stranded_core_seconds"] or 0) > 0.05 * (row["capacity_core_seconds"] or 0):
        return "Its jobs often take all its memory, or keep others off it"
    return ""
