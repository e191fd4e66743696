"""The Overview's lists of the next reservations and the top users."""

import polars as pl

from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.promises import current_reservations, moved
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import Node, dot, link, meter, span
from serfboard.dashboard.components.words import NONE, UNKNOWN, core_hours, job_name, number, percent
from serfboard.dashboard.figures.bars import reservation_title
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.store.columns import OTHERS

_ROWS = 7


def reservations_card(visit: PageContext) -> Node:
    def what(row: Row) -> Node:
        if row["kind"] != "job":
            return reservation_title(row)
        to = visit.to_schedule(None, job=row["job_id"], task=row["task_id"])
        return span("key", dot(visit.hue(row["project"])), link(job_name(row["job_id"], row["task_id"]), to))

    question = current_reservations(visit)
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
    total = rows.height
    body = table(columns, rows.head(_ROWS)) if total else nothing(question, "Nothing is reserved")
    about = link(f"{_ROWS} of {total:,}", visit.to("reservations")) if total > _ROWS else None
    return card(visit, "reservations", "Next reservations", body, about=about, data=question)


def users_card(visit: PageContext) -> Node:
    key = visit.grouping
    question = visit.ask("usage", by=f"user,{key}", measures="core_seconds")
    used = pl.col("core_seconds")
    users = (
        question.frame.group_by("user")
        .agg(used.sum(), project=pl.col(key).sort_by(used).last())
        .filter(used > 0)
        .sort(-used, "user")
    )
    if users.is_empty():
        return card(visit, "users", "Top users", nothing(question, "No finished jobs"))
    total, most = float(users["core_seconds"].sum()), users["core_seconds"][0]

    def name(row: Row) -> Node:
        if row["user"] == OTHERS:
            return span("muted", OTHERS)
        to = visit.to("jobs", user=row["user"]) if row["user"] else visit.to("usage", where="user=", by=key)
        return link(row["user"] or NONE, to, "name")

    columns = [
        Column("User", name, "short"),
        Column(f"Main {key}", lambda row: span("muted", row["project"] or UNKNOWN), "short"),
        Column("", lambda row: meter(row["core_seconds"] / most, visit.hue(row["project"])), "wide"),
        Column("Core-hours", lambda row: core_hours(row["core_seconds"]), "number"),
        Column("Share", lambda row: percent(row["core_seconds"] / total), "number"),
    ]
    about = f"of {core_hours(total)} finished core-hours"
    return card(visit, "users", "Top users", table(columns, users.head(_ROWS).to_dicts()), about=about, data=question)
