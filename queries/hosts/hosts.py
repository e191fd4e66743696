"""Hosts at a moment, and their outages."""

from functools import partial
from typing import cast

import polars as pl

from serfboard.periods import FOREVER
from serfboard.queries.engine import query, sql_file
from serfboard.queries.hosts.utilization import PARTS, divide_capacity
from serfboard.queries.keys import filtered, natural
from serfboard.queries.schedule.timeline import current_cycles, occupying
from serfboard.queries.selection import Selection, cluster_by_cluster, data_span
from serfboard.store import Snapshot


def hosts(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Each host's size and state, and how the plan of that moment divides its cores. Without a plan that is unknown."""
    return filtered(hosts_at(snapshot, selection.moment).drop("blocked"), selection)


@cluster_by_cluster
def hosts_at(snapshot: Snapshot, moment: Selection) -> pl.DataFrame:
    """With how many cores are `blocked`: no job could get them, whether or not a reservation holds them too."""
    return snapshot.cached(("hosts", moment), partial(_hosts, snapshot, moment))


def _hosts(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    chosen, span = current_cycles(snapshot, selection), data_span(snapshot, selection.cluster)
    at = chosen["time"].max() if selection.cycle else selection.at
    frames = {"chosen": chosen, "plan": occupying(snapshot, selection)}
    present, at = at is None, cast(int, (span.end if span else FOREVER - 1) if at is None else at)
    values = {"cluster": selection.cluster, "at": at, "present": present, "planned": chosen["time"].min() or at}
    frame = query(snapshot, sql_file("hosts/hosts"), frames, **values)
    frame = divide_capacity(frame.with_columns(capacity="cores")).select(
        "cluster",
        "host",
        "cores",
        "gpus",
        "memory_bytes",
        "state",
        "since",
        "origin",
        *(pl.col(part).cast(pl.Int64).alias(f"{part}_cores") for part in PARTS),
        *("load", "status", "properties", "note", "gpu_type", "busy_gpus", "blocked"),
    )
    return frame.sort("cluster", natural("host"))


def outages(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """When hosts were down or disabled. One that is still so has no end."""
    window = selection.window(snapshot)
    sql = """
        SELECT cluster, host, state, start, nullif("end", forever()) AS "end" FROM derived.host_states
        WHERE state <> 'up' AND coalesce(cluster = $cluster, true) AND start < $hi AND host_states."end" > $lo
        ORDER BY cluster, start, host
    """
    rows = query(snapshot, sql, cluster=selection.cluster, lo=window.start, hi=selection.bounds.end)
    return filtered(rows, selection)


def capacity_warnings(snapshot: Snapshot) -> list[str]:
    """One for each `[[capacity]]` entry none of whose hosts any source names."""
    if not (snapshot.settings.capacity and snapshot.clusters):
        return []
    matched = set(query(snapshot, "SELECT position FROM derived.stated_capacity WHERE seen").to_series())
    return [
        f"capacity[{position}]: no source names any of its hosts ({', '.join(entry.hosts[:3])}); check the spelling"
        for position, entry in enumerate(snapshot.settings.capacity, 1)
        if position not in matched
    ]
