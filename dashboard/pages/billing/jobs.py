"""From a statement's line to its jobs, and from a job to the line of the log that it was read from."""

from pathlib import PurePath

import polars as pl

from serfboard.dashboard.components.links import job_link, user_link
from serfboard.dashboard.components.source_lines import source_line
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, blank, box, card, drawer, drawer_head, facts, link, tag
from serfboard.dashboard.components.words import count
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.billing.files import offered, runs_at
from serfboard.errors import ForbiddenError, UsageError
from serfboard.reports.billing.layout import RESOURCE_TITLES
from serfboard.reports.billing.statement import Statement
from serfboard.reports.phrases import month_title

DRILL_PARAMETERS = ("usage", "resource", "price", "page", "source", "line")


def jobs_card(visit: PageContext, statement: Statement, payer: str) -> Node:
    if statement.voided:
        return None
    address = visit.address
    month, resource, price = address.get("usage") or statement.month, address.get("resource"), address.get("price")
    question = offered(visit, "jobs", month=month, payer=payer, resource=resource, price=price)
    frame = runs_at(visit.viewer, visit.snapshot, question.address)
    # Behind an adjustment stand the records that came after its month was closed.
    frame = frame.sort("late", descending=month != statement.month, maintain_order=True)
    paging = Paging(address.without("source", "line"), 25)

    def job(row: Row) -> Node:
        started = row.get("started") and int(row["started"].timestamp())
        return [job_link(visit, row, started), " ", tag("Late", "warn") if row["late"] else None]

    def place(row: Row) -> Node:
        to = address.changed(source=row["source"], line=row["line"])
        return link(f"{PurePath(row['source']).name}:{row['line']}", to, title=row["source"])

    columns = [
        Column("Job", job),
        Column("Name", lambda row: row["name"]),
        Column("User", lambda row: user_link(visit, row)),
        Column("Queue", lambda row: row["queue"]),
        Column("Outcome", lambda row: row["outcome"].replace("_", " ")),
        Column("Ended", lambda row: visit.clock.brief(int(row["ended"].timestamp()))),
        Column("Cores", lambda row: row["cores"], "number"),
        Column("Charged for", lambda row: RESOURCE_TITLES[row["resource"]]),
        Column("Quantity", lambda row: f"{row['quantity']:,.2f}", "number"),
        Column("Cost", lambda row: f"{row['cost']:,.4f}", "number"),
        *([Column("Source line", place, "number")] if visit.viewer.sees_money else []),
    ]
    runs = frame.select("cluster", "job_id", "source", "line").n_unique() if frame.height else 0
    about = f"{count(runs, 'run')} in {month_title(month)}" + (f", at {price}" if price else "")
    if late := frame.filter(pl.col("late")).height:
        about += f"; {late:,} loaded after the closing"
    return card(
        "jobs",
        "Jobs",
        paged(columns, frame, paging, blank("No run is on record")),
        about=about,
        tools=[link("All of this payer's jobs", address.only("month", "number", "payer"))] if resource else [],
        data=question,
    )


def source_drawer(visit: PageContext, statement: Statement, payer: str) -> Node:
    path, line = visit.address.get("source"), visit.address.number("line", 1)
    if path is None:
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
