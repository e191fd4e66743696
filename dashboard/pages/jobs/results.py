"""What the search box found."""

from contextlib import suppress

import polars as pl

from serfboard.dashboard.components.filters import named_hosts
from serfboard.dashboard.components.links import on_cluster
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, blank, card, link
from serfboard.dashboard.components.words import job_name
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url
from serfboard.errors import UsageError
from serfboard.queries.jobs.search import known_names, search

_MOST_NAMES, _PAGE_ROWS = 200, 50


def found(visit: PageContext, text: str) -> list[Row]:
    rows = search(visit.snapshot, text, _MOST_NAMES).to_dicts()
    if not rows and set(text) & set("[,"):
        with suppress(UsageError):
            hosts = known_names(visit.snapshot).filter(kind="host")
            clusters = set(hosts.filter(pl.col("value").is_in(named_hosts(text, hosts["value"].to_list())))["cluster"])
            rows = [{"cluster": name, "kind": "host", "value": text, "exact": True} for name in sorted(clusters)]
    return rows


def target(visit: PageContext, row: Row) -> Url:
    named = {row["kind"]: row["value"], "task": row.get("task_id")}
    return on_cluster(visit, visit.to("jobs").changed(named), row)


def only_answer(visit: PageContext, rows: list[Row]) -> Url | None:
    """Where the text names just one thing, and that on this cluster, its page stands in for the list."""
    best = [row for row in rows if row["exact"]] or rows
    if len(best) != 1 or best[0]["cluster"] != visit.cluster:
        return None
    to = target(visit, best[0])
    return Url(to.path, to.parameters + visit.address.only(*PERIOD_PARAMETERS).parameters)


def results_card(visit: PageContext, text: str, rows: list[Row]) -> Node:
    def schedule(row: Row) -> Node:
        name = "pick" if row["kind"] == "host" else row["kind"]
        to = visit.to("schedule").changed({name: row["value"], "task": row.get("task_id")})
        return link("On the schedule", on_cluster(visit, to, row)) if row["kind"] != "name" else None

    paging = Paging(visit.address, _PAGE_ROWS)
    columns = [
        Column("Found", lambda row: link(job_name(row["value"], row.get("task_id")), target(visit, row))),
        Column("Kind", lambda row: "Job name" if row["kind"] == "name" else row["kind"].capitalize()),
        *([Column("Cluster", lambda row: row["cluster"])] if len(visit.snapshot.clusters) > 1 else []),
        Column("", schedule, "number"),
    ]
    hint = (
        "Give a job's whole id, such as 4711 or 4711.3, or any part of the name of a user, project, host, queue or job."
    )
    body = paged(columns, rows, paging, blank("Nothing matches", hint))
    cut = (
        f"Only the first {_MOST_NAMES} job names" if sum(row["kind"] == "name" for row in rows) >= _MOST_NAMES else None
    )
    return card("results", f"“{text[:80]}”", body, about=cut)
