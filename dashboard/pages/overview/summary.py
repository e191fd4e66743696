"""The Overview page: capacity, and under it what needs attention, the next reservations and the top users."""

import polars as pl

from serfboard.dashboard.components.guidance import advice, no_data, none_or_unknown
from serfboard.dashboard.components.promises import moved
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import Node, box, card, dot, link, meter, span
from serfboard.dashboard.components.words import NONE, UNKNOWN, core_hours, job_name, number, percent
from serfboard.dashboard.figures.bars import reservation_title
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.page import Content
from serfboard.dashboard.pages.overview.attention import attention_card
from serfboard.dashboard.pages.overview.capacity import now_card, over_time_card

_ROWS = 7


def render(visit: PageContext) -> Content:
    covered = visit.window.start < visit.window.end
    lower = [attention_card(visit, 5), _reservations(visit), _top_users(visit)]
    body = [now_card(visit), over_time_card(visit) if covered else no_data(visit), box("columns", *lower)]
    return Content([*advice(visit, "plans", "records"), *body, *advice(visit, "sizes")])


def _reservations(visit: PageContext) -> Node:
    def what(row: Row) -> Node:
        if row["kind"] != "job":
            return reservation_title(row)
        to = visit.to("schedule", job=row["job_id"], task=row["task_id"])
        return span("key", dot(visit.hue(row["project"])), link(job_name(row["job_id"], row["task_id"]), to))

    question = visit.ask_now("reservations", where=["state=promised", "state=undated", "state=active"])
    rows = question.frame.sort(pl.col("state") == "undated", "last_promise", maintain_order=True)
    columns = [
        Column(
            "Starts", lambda row: "Unknown" if row["state"] == "undated" else visit.clock.brief(row["last_promise"])
        ),
        Column("For", what, "short"),
        Column("Cores", lambda row: number(row["cores"]), "number"),
        Column("Held", lambda row: number(row["held_cores"]), "number"),
        Column("Moved", lambda row: moved(row["slipped_seconds"]), "number"),
    ]
    if total := question.frame.height:
        body = table(columns, rows.head(_ROWS).to_dicts())
    else:
        body = none_or_unknown(visit, "plans", "Nothing is reserved")
    about = link(f"{_ROWS} of {total:,}", visit.to("reservations")) if total > _ROWS else None
    return card("reservations", "Next reservations", body, about=about, data=question)


def _top_users(visit: PageContext) -> Node:
    question = visit.ask("usage", by="user,project", measures="core_seconds")
    used = pl.col("core_seconds")
    users = (
        question.frame.group_by("user")
        .agg(used.sum(), pl.col("project").sort_by(used).last())
        .filter(used > 0)
        .sort(-used, "user")
    )
    if users.is_empty():
        unknown = none_or_unknown(visit, "records", "No finished jobs")
        return card("users", "Top users", unknown, data=question)
    total, most = float(users["core_seconds"].sum()), users["core_seconds"][0]

    def name(row: Row) -> Node:
        to = visit.to("usage", where=f"user={row['user'] or ''}", by="project", **dict(visit.scope.parameters))
        to = visit.to("jobs", user=row["user"], **dict(visit.scope.parameters)) if row["user"] else to
        return link(row["user"] or NONE, to, "name")

    columns = [
        Column("User", name, "short"),
        Column("Main project", lambda row: span("muted", row["project"] or UNKNOWN), "short"),
        Column("", lambda row: meter(row["core_seconds"] / most, visit.hue(row["project"])), "wide"),
        Column("Core-hours", lambda row: core_hours(row["core_seconds"]), "number"),
        Column("Share", lambda row: percent(row["core_seconds"] / total), "number"),
    ]
    about = f"of {core_hours(total)} finished core-hours"
    return card("users", "Top users", table(columns, users.head(_ROWS).to_dicts()), about=about, data=question)
