"""The room that a plan leaves: its holes, and what could start at once."""

import polars as pl

from serfboard.queries.engine import query, sql_file
from serfboard.queries.hosts.hosts import hosts_at
from serfboard.queries.keys import filtered, natural
from serfboard.queries.schedule.plans import chosen_cycles
from serfboard.queries.schedule.timeline import moment_of, occupying, set_aside
from serfboard.queries.selection import Selection, cluster_by_cluster
from serfboard.store import Snapshot

_OUTLOOK = {
    "free": ("hi", "unoccupied"),
    "job": ("job_id", "task", "start"),
    "unused": ("reservation_id", "start", "end"),
}


def look_ahead(snapshot: Snapshot, selection: Selection, name: str) -> pl.DataFrame:
    """Runs an SQL file on the rows of `outlook.sql`, for the plan of the selected moment."""
    now, moment = selection.moment, moment_of(snapshot, selection)

    def ask() -> pl.DataFrame:
        is_up = ~pl.col("state").is_in(["down", "disabled"])
        frames = {
            "plan": occupying(snapshot, now),
            "available": hosts_at(snapshot, now)
            .filter(is_up)
            .drop_nulls(["cores", "busy_cores"])
            .with_columns(pl.col("cores") - pl.col("down_cores").fill_null(0)),
            "advance": set_aside(snapshot, now),
            "chosen": chosen_cycles(snapshot, now),
        }
        rows = query(snapshot, sql_file("schedule/outlook"), frames, moment=moment)
        frames |= {
            kind: rows.filter(kind=kind).select("cluster", "host", "lo", "cores", *more)
            for kind, more in _OUTLOOK.items()
        }
        return query(snapshot, sql_file(f"schedule/{name}"), frames, moment=moment)

    return snapshot.cached((name, now), ask)


@cluster_by_cluster
def holes(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Cores that stay free for good are no hole; `openings` has those too."""
    found = look_ahead(snapshot, selection, "holes").drop_nulls("end")
    if queues := selection.values("queue"):
        found = found.filter(pl.col("queue").is_in(queues))
    frame = (
        found.group_by("host", "cores", "start", "end", "cluster")
        .agg(queues=pl.col("queue").drop_nulls().sort().str.join(" "))
        .with_columns(seconds=pl.col("end") - pl.col("start"))
        .sort("cluster", natural("host"), "start", "cores")
    )
    return filtered(frame, selection.without("queue"))


@cluster_by_cluster
def openings(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The most cores that a job could get at once, by how long it wants them. With no `end` it may keep them."""
    frame = (
        look_ahead(snapshot, selection, "holes")
        .filter(pl.col("start") == moment_of(snapshot, selection), pl.col("queue_cores") > 0)
        .with_columns(cores="queue_cores", seconds=pl.col("end") - pl.col("start"))
        # A queue's slots can cut several rectangles to one height, of which the longest counts.
        .sort("end", nulls_last=True)
        .unique(["cluster", "host", "queue", "cores"], keep="last")
        .select("queue", "host", "cores", "seconds", "end", "free_memory_bytes", "cluster")
        .sort("cluster", "queue", natural("host"), "cores")
    )
    return filtered(frame, selection)
