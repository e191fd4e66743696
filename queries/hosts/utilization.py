"""Capacity, and the parts that it divides into."""

from dataclasses import replace

import polars as pl

from serfboard.models.rollups.terms import PLACEMENTS, RUNS
from serfboard.queries.buckets import buckets
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import RUN_KEYS, check_keys, run_columns, run_filter
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import BUSY
from serfboard.queries.usage.sums import sums
from serfboard.store import Snapshot

PARTS = ("busy", "down", "held", "stranded", "idle")
_OF_HOSTS = ("cluster", "host")


def utilization(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Capacity belongs to hosts. Under another key, such as a queue, each group's use stands against all of it."""
    check_keys(selection.keys)
    cut = buckets(snapshot, selection)
    others = {key for key in selection.keys if key in RUN_KEYS and key not in _OF_HOSTS}
    of_hosts = replace(selection, by=tuple(key for key in selection.by if key not in others))
    shared = [key for key in of_hosts.by if key in RUN_KEYS] + ["bucket"]

    hosts = run_filter(selection, _OF_HOSTS)
    supply_sql = sql_file("hosts/utilization").format(
        keys=run_columns(of_hosts),
        spells=cut.spread(f"FROM spells WHERE {hosts.sql}", "start", '"end"'),
    )
    supply = query(snapshot, supply_sql, {"pieces": cut.pieces}, **cut.values, **hosts.values)

    table = PLACEMENTS if "host" in selection.keys else RUNS
    busy = sums(snapshot, selection, cut, {"busy": BUSY}, table).filter(pl.col("busy") > 0)

    frame = busy.join(supply, on=shared, how="left" if others & set(selection.by) else "full", coalesce=True)
    frame = frame.with_columns(pl.col("busy").fill_null(0))
    if frame.is_empty() and not selection.by:
        frame = frame.clear(1)  # no source covers the period, so every figure is unknown
    frame = divide_capacity(frame)
    if others:
        frame = frame.with_columns(pl.lit(None, pl.Float64).alias(part) for part in PARTS[2:])
    figures = [pl.col(name).round(6).alias(f"{name}_core_seconds") for name in ("capacity", *PARTS)]
    over = pl.col("utilization") > 1 + 1e-9
    kept = [key for key in selection.by if key in RUN_KEYS]
    return cut.labeled(frame.select(*kept, "bucket", *figures, "utilization", "estimated", over_capacity=over))


def divide_capacity(frame: pl.DataFrame) -> pl.DataFrame:
    """Adds `idle` and `utilization`, so that the known parts add up to the larger of capacity and busy."""
    available = pl.col("capacity") - pl.col("down").fill_null(0)
    frame = frame.with_columns(
        utilization=pl.when(available > 1e-9).then(pl.col("busy") / available),
        idle=(pl.col("capacity") - pl.col("busy")).clip(lower_bound=0),
    )
    # Usage that no host is known for leaves less free than the hosts' own figures add up to.
    for part in PARTS[1:4]:
        frame = frame.with_columns(pl.col(part).clip(upper_bound=pl.col("idle").fill_null(0)))
        frame = frame.with_columns(pl.col("idle") - pl.col(part).fill_null(0))
    return frame
