"""The Reservations page's card of the room that the plan leaves."""

import polars as pl

from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, link, segments, span
from serfboard.dashboard.components.words import UNKNOWN, duration, number
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.periods import DAY, FOREVER, HOUR

_LIMITS = (60, 900, HOUR, 4 * HOUR, 12 * HOUR, DAY, FOREVER)
_ROOMS = {"queue": "Queues", "host": "Hosts", "holes": "Holes"}
_ROWS = 6


def room_card(visit: PageContext) -> Node:
    here = visit.address
    room, paging = here.choice("room", _ROOMS, "queue"), Paging(here, _ROWS, "room_page")
    question = visit.ask_now("holes" if room == "holes" else "openings")
    host = Column("Host", lambda row: link(row["host"], visit.to_schedule(None, host=row["host"])), "short")
    if room == "holes":
        title, about = "Holes in the plan", "Cores that are free for a bounded time, the largest area first."
        rows = question.frame.sort(-pl.col("cores") * pl.col("seconds"), maintain_order=True)
        columns = [
            host,
            Column("Queues", lambda row: span("muted", row["queues"].replace(" ", ", ")), "short"),
            Column("From", lambda row: "Now" if row["start"] <= visit.now else visit.clock.brief(row["start"])),
            Column("For", lambda row: duration(row["seconds"]), "number"),
            Column("Cores", lambda row: number(row["cores"]), "number"),
        ]
    else:
        title, about = "What could start now", "Free cores, by the time limit that a job asks for."
        about += " Queues that share hosts count the same cores." if room == "queue" else ""
        rows = _by_limit(question.frame, room)
        first = host if room == "host" else Column("Queue", lambda row: row["queue"] or UNKNOWN, "short")
        columns = [first, *map(_limit_column, _LIMITS)]
    body = [*paged(columns, rows, paging), span("muted card-note", about)]
    if rows.is_empty() or question.certainty.state == "unknown":
        none = "The plan has no holes" if room == "holes" else "No core is free for a new job"
        body = [nothing(question, none)]
    rooms = segments((label, here.changed(room=name, room_page=None), name == room) for name, label in _ROOMS.items())
    return card(visit, "room", title, *body, tools=[rooms], data=question)


def _by_limit(openings: pl.DataFrame, key: str) -> pl.DataFrame:
    """For each time limit, the most cores of each host, summed over the hosts of a queue."""
    lasts, limits = pl.col("seconds").fill_null(FOREVER), list(map(str, _LIMITS))
    return (
        openings.group_by(list({key, "host"}), maintain_order=True)
        .agg(pl.col("cores").filter(lasts >= limit).max().fill_null(0).alias(str(limit)) for limit in _LIMITS)
        .group_by(key, maintain_order=True)
        .agg(pl.col(limits).sum())
        .sort(limits, descending=True, maintain_order=True)
    )


def _limit_column(limit: int) -> Column:
    def cell(row: Row) -> Node:
        return span("" if row[str(limit)] else "muted", number(row[str(limit)]))

    return Column("Any" if limit == FOREVER else duration(limit), cell, "number")
