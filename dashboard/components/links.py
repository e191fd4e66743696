"""Links to the pages of jobs and users, from wherever a row names one, and from a chart to its zoom."""

from serfboard.dashboard.components.widgets import Node, link, span
from serfboard.dashboard.components.words import UNKNOWN, job_name
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url
from serfboard.store.columns import OTHERS


def on_cluster(visit: PageContext, to: Url, row: Row) -> Url:
    """Where a page shows several clusters, the row tells which."""
    return to.changed(cluster=row["cluster"]) if row.get("cluster") and len(visit.snapshot.clusters) > 1 else to


def job_address(visit: PageContext, row: Row, started: int | None = None) -> Url:
    return on_cluster(visit, visit.to("jobs", job=row["job_id"], task=row["task_id"], run=started), row)


def job_link(visit: PageContext, row: Row, started: int | None = None) -> Node:
    return link(job_name(row["job_id"], row["task_id"]), job_address(visit, row, started))


def user_link(visit: PageContext, row: Row) -> Node:
    if row["user"] == OTHERS:
        return span("muted", OTHERS)
    return link(row["user"], on_cluster(visit, visit.to("jobs", user=row["user"]), row)) if row["user"] else UNKNOWN


def host_link(visit: PageContext, host: str, classes: str = "") -> Node:
    return link(host, visit.to("schedule", host=host), classes, title="On the schedule")


def zoom_links(visit: PageContext) -> dict[str, str]:
    """For a figure's `meta`."""
    whole = visit.address.without(*PERIOD_PARAMETERS, "page")
    return {"zoom": str(whole), "home": str(whole)}
