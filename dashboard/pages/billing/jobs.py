"""From a statement's line to its jobs, and from a job to the line of the log that it was read from."""

from dataclasses import replace
from pathlib import PurePath

import polars as pl

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.links import job_link, user_link
from serfboard.dashboard.components.source_lines import source_line
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, blank, box, drawer, drawer_head, facts, link, tag
from serfboard.dashboard.components.words import count, fixed
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.billing.files import offered, runs_at
from serfboard.errors import ForbiddenError, UsageError
from serfboard.queries.billing.statement import Statement
from serfboard.reports.billing.layout import RESOURCE_TITLES
from serfboard.reports.phrases import month_title


def jobs_card(visit: PageContext, statement: Statement, payer: str | None) -> Node:
    if statement.voided or payer is None:
        return None
    address = visit.address
    month, resource, price = address.get("usage") or statement.month, address.get("resource"), address.get("price")
    question = offered(visit, "jobs", month=month, payer=payer, resource=resource, price=price)
    frame = runs_at(visit.viewer, visit.snapshot, question.address)
    # Behind an adjustment stand the records that came after its month was closed.
    frame = frame.sort("late", descending=month != statement.month, maintain_order=True)
    paging = Paging(address.without("source", "line"), 25)
    monthly = replace(visit, address=address.changed({"period": month, "from": None, "to": None}))

    def job(row: Row) -> Node:
        started = row.get("started") and int(row["started"].timestamp())
        return [job_link(monthly, row, started), " ", tag("Late", "warn") if row["late"] else None]

    def place(row: Row) -> Node:
        to = address.changed(source=row["source"], line=row["line"])
        return link(f"{PurePath(row['source']).name}:{row['line']}", to, title=row["source"])

    columns = [
        Column("Job", job),
        Column("Name", lambda row: row["name"]),
        Column("User", lambda row: user_link(monthly, row)),
        Column("Queue", lambda row: row["queue"]),
        Column("Outcome", lambda row: row["outcome"].replace("_", " ")),
        Column("Ended", lambda row: visit.clock.brief(int(row["ended"].timestamp()))),
        Column("Cores", lambda row: row["cores"], "number"),
        Column("Charged for", lambda row: RESOURCE_TITLES[row["resource"]]),
        Column("Quantity", lambda row: fixed(row["quantity"], 2), "number"),
        Column("Cost", lambda row: fixed(row["cost"], 4), "number"),
        *([Column("Source line", place, "number")] if visit.viewer.sees_money else []),
    ]

    def sheet() -> pl.DataFrame:
        return frame.select(
            pl.concat_str("job_id", "task_id", separator=".", ignore_nulls=True).alias("Job"),
            pl.col("name", "user", "queue").name.map(str.capitalize),
            pl.col("outcome").str.replace_all("_", " ").alias("Outcome"),
            pl.col("ended", "cores").name.map(str.capitalize),
            pl.col("resource").replace(RESOURCE_TITLES).alias("Charged for"),
            pl.col("quantity", "cost").name.map(str.capitalize),
            *([pl.format("{}:{}", "source", "line").alias("Source line")] if visit.viewer.sees_money else []),
            Late="late",
        )

    runs = frame.select("cluster", "job_id", "source", "line").n_unique() if frame.height else 0
    about = f"{count(runs, 'run')} in {month_title(month)}" + (f", at {price}" if price else "")
    if late := frame.filter(pl.col("late")).height:
        about += f"; {late:,} loaded after the closing"
    return card(
        visit,
        "jobs",
        "Jobs",
        paged(columns, frame, paging, blank("No run is on record")),
        about=about,
        tools=[link("All of this payer's jobs", address.only("month", "number", "payer"))] if resource else [],
        data=question,
        sheet=sheet if frame.height else None,
    )


def source_drawer(visit: PageContext, statement: Statement, payer: str | None) -> Node:
    path, line = visit.address.get("source"), visit.address.number("line", 1)
    if path is None or payer is None:
        return None
    if not visit.viewer.sees_all_jobs:
        charged = Url("").changed(month=visit.address.get("usage") or statement.month, payer=payer)
        if runs_at(visit.viewer, visit.snapshot, charged).filter(source=path, line=line).is_empty():
            raise ForbiddenError("of the logs, your roles let you read only the records behind a bill")
    sources = [source for source in visit.snapshot.manifest.sources.values() if source.path == path]
    if not sources:
        raise UsageError(f'no source is named "{path}"; the Data page lists them')
    known = facts({"File": path, "Line": f"{line:,}", "Format": sources[-1].format, "Cluster": sources[-1].cluster})
    head = drawer_head("Source line", visit.address.without("source", "line"))
    return drawer(box("", head, known), box("", *source_line(sources, line)), id="source-line")
