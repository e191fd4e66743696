"""The runs, sorted, filtered and paged by the store."""

import polars as pl

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.guidance import lacks, no_match
from serfboard.dashboard.components.jobs import all_runs, cpu_efficiency, elapsed_seconds, run_columns, state_tag
from serfboard.dashboard.components.links import job_link, user_link
from serfboard.dashboard.components.tables import Column, Paging, sorting, table
from serfboard.dashboard.components.widgets import Node, link, span
from serfboard.dashboard.components.words import UNKNOWN, core_hours, count, duration, number, percent
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.periods import HOUR
from serfboard.queries.jobs.runs import count_runs, run_order, sorted_runs

_PAGE_ROWS = 50


def grid_card(visit: PageContext, question: ViewQuery, title: str = "Runs") -> Node:
    clock, paging = visit.clock, Paging(visit.address, _PAGE_ROWS)

    def narrowing(name: str) -> Column:
        def cell(row: Row) -> Node:
            to = visit.address.without("job", "page").changed({name: row[name]})
            return link(row[name], to, "plain", title=f"Only {row[name]}") if row[name] else UNKNOWN

        return Column(name.capitalize(), cell, "short")

    columns = {
        "job_id": Column("Job", lambda row: job_link(visit, row, row["started"])),
        "name": narrowing("name"),
        "user": Column("User", lambda row: user_link(visit, row), "short"),
        visit.grouping: narrowing(visit.grouping),
        "queue": narrowing("queue"),
        "outcome": Column("Outcome", lambda row: state_tag(row["outcome"] or "RUNNING")),
        "started": Column("Started", lambda row: clock.full(row["started"]), "number"),
        "wait_seconds": Column("Waited", lambda row: duration(row["wait_seconds"]), "number"),
        "elapsed": Column("Ran", ran, "number"),
        "cores": Column("Cores", lambda row: number(row["cores"]), "number"),
        "core_seconds": Column("Core-hours", _hours, "number"),
        "cpu_efficiency": Column("CPU use", lambda row: percent(cpu_efficiency(row)), "number"),
    }
    order = sorting(visit.address, columns, "-started")
    total = count_runs(visit.snapshot, question.selection)
    runs = sorted_runs(
        visit.snapshot,
        question.selection,
        order.key,
        descending=order.descending,
        limit=paging.size,
        offset=paging.offset,
    )
    body = table(order.headed(columns), runs.to_dicts()) if total else no_match(visit, question, "No runs match")
    about = (count(total, "run") if total else "") + (
        "; gray figures are estimates" if runs["estimated_core_seconds"].sum() else ""
    )
    if lacks(visit, "listings") and runs.filter(pl.col("outcome").is_null(), pl.col("user").is_null()).height:
        about += "; without job listings, a job's name and user are unknown until it ends"

    def sheet() -> pl.DataFrame:
        used, estimate = pl.col("core_seconds"), pl.col("estimated_core_seconds")
        return all_runs(visit, question, run_order(order.key, descending=order.descending)).select(
            *run_columns(visit.grouping, pl.coalesce("wall_seconds", estimate / pl.col("cores"))),
            (pl.when(estimate > 0).then(estimate).otherwise(used) / HOUR).alias("Core-hours"),
            pl.when(used > 0).then(100 * pl.col("cpu_seconds") / used).alias("CPU use (%)"),
        )

    pager = paging.pager(total - paging.offset, total)
    return card(visit, "runs", title, body, pager, about=about, data=question, sheet=sheet if total else None)


def ran(run: Row) -> Node:
    if run["started"] is None:
        return UNKNOWN
    text = duration(elapsed_seconds(run))
    return span("muted", text) if run["wall_seconds"] is None else text


def _hours(run: Row) -> Node:
    estimate = run["estimated_core_seconds"]
    return span("muted", core_hours(estimate)) if estimate else core_hours(run["core_seconds"])
