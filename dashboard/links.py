"""Links to the pages of jobs and users, from wherever a row names one, and from a chart to its zoom."""

from serfboard.dashboard.address import PERIOD_PARAMETERS, Address
from serfboard.dashboard.visit import Row, Visit
from serfboard.dashboard.widgets import Node, link, span
from serfboard.dashboard.words import UNKNOWN, job_name
from serfboard.queries.visibility import OTHERS


def on_cluster(visit: Visit, to: Address, row: Row) -> Address:
    """Where a page shows several clusters, the row tells which."""
    return to.changed(cluster=row["cluster"]) if row.get("cluster") and len(visit.snapshot.clusters) > 1 else to


def job_address(visit: Visit, row: Row, started: int | None = None) -> Address:
    return on_cluster(visit, visit.to("jobs", job=row["job_id"], task=row["task_id"], run=started), row)


def job_link(visit: Visit, row: Row, started: int | None = None) -> Node:
    return link(job_name(row["job_id"], row["task_id"]), job_address(visit, row, started))


def user_link(visit: Visit, row: Row) -> Node:
    if row["user"] == OTHERS:
        return span("muted", OTHERS)
    return link(row["user"], on_cluster(visit, visit.to("jobs", user=row["user"]), row)) if row["user"] else UNKNOWN


def zoom_links(visit: Visit) -> dict[str, str]:
    """For a figure's `meta`."""
    whole = visit.address.without(*PERIOD_PARAMETERS, "page")
    return {"zoom": str(whole), "home": str(whole)}
