"""What the search box found."""

import polars as pl

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.filters import named_hosts
from serfboard.dashboard.components.links import on_cluster
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, blank, link, page_head
from serfboard.dashboard.components.words import job_name
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Url
from serfboard.queries.jobs.search import known_names, search
from serfboard.queries.visibility import restriction

_MOST_NAMES, _PAGE_ROWS = 200, 50


def found(visit: PageContext, text: str) -> list[Row]:
    rows = visit.snapshot.cached(("search", text), lambda: search(visit.snapshot, text, _MOST_NAMES)).to_dicts()
    if not rows and set(text) & set("[, "):
        hosts = known_names(visit.snapshot).filter(kind="host")
        clusters = set(hosts.filter(pl.col("value").is_in(named_hosts(text, hosts["value"].to_list())))["cluster"])
        rows = [{"cluster": name, "kind": "host", "value": text, "exact": True} for name in sorted(clusters)]
    return rows


def target(visit: PageContext, row: Row) -> Url:
    named = {row["kind"]: row["value"], "task": row.get("task_id")}
    return on_cluster(visit, visit.to("jobs").changed(named), row)


def only_answer(visit: PageContext) -> Url | None:
    """Where the text names just one thing, its page stands in for the list."""
    if not (text := (visit.address.get("q") or "").strip()):
        return visit.to("jobs")
    rows = found(visit, text)
    best = [row for row in rows if row["exact"]] or rows
    return target(visit, best[0]) if len(best) == 1 else None


def results_card(visit: PageContext) -> Node:
    rows = found(visit, text := (visit.address.get("q") or "").strip())

    def schedule(row: Row) -> Node:
        name = "pick" if row["kind"] == "host" else row["kind"]
        to = visit.to("schedule").changed({name: row["value"], "task": row.get("task_id")})
        return (
            link("On the schedule", on_cluster(visit, to, row))
            if row["kind"] not in ("name", "account", "group")
            else None
        )

    paging = Paging(visit.address, _PAGE_ROWS)
    columns = [
        Column("Found", lambda row: link(job_name(row["value"], row.get("task_id")), target(visit, row))),
        Column("Kind", lambda row: "Job name" if row["kind"] == "name" else row["kind"].capitalize()),
        *([Column("Cluster", lambda row: row["cluster"])] if len(visit.snapshot.clusters) > 1 else []),
        Column("", schedule, "number"),
    ]
    hint = (
        "Give a job's whole id, such as 4711 or 4711.3, or any part of the name of a user, project, account, group, "
        "host, queue or job."
    )
    none = "Nothing that you may see matches" if restriction(visit.snapshot) else "Nothing matches"
    body = paged(columns, rows, paging, blank(none, hint))
    cut = (
        f"Only the first {_MOST_NAMES} job names" if sum(row["kind"] == "name" for row in rows) >= _MOST_NAMES else None
    )
    return [page_head("Search"), card(visit, "results", f"“{text[:80]}”", body, about=cut)]
