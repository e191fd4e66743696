"""Capacity, and the parts that it divides into."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from serfboard.models.rollups.terms import PLACEMENTS, RUNS
from serfboard.queries.buckets import Buckets, buckets
from serfboard.queries.directory.directory import check_site_keys
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import TIME_KEYS, filtered, run_columns, run_filter
from serfboard.queries.parallel import side_by_side
from serfboard.queries.selection import Selection
from serfboard.queries.sources.upkeep import plan_gaps
from serfboard.queries.usage.measures import BUSY, BUSY_GPUS, Measure
from serfboard.queries.usage.sums import sums
from serfboard.store import Snapshot

PARTS = ("busy", "down", "held", "stranded", "idle")
OF_HOSTS = ("cluster", "host")
_OF_POOLS = (*OF_HOSTS, "queue", "gpu_type")
_NO_COUNTS: Mapping[str, Measure] = {}


def utilization(
    snapshot: Snapshot,
    selection: Selection,
    own: Collection[str] = _OF_POOLS,
    *,
    counts: Mapping[str, Measure] = _NO_COUNTS,
    free_parts: bool = True,
) -> pl.DataFrame:
    """The `own` keys have a capacity. Under any other, such as a user, each group's use stands against all of it.

    The `counts` of runs come from the same pass. Without `free_parts`, held, stranded and idle cores are not sought.
    """
    check_site_keys(snapshot, selection.keys)
    cut = buckets(snapshot, selection)
    free_parts &= selection.keys <= {*OF_HOSTS, *TIME_KEYS}  # what one group leaves, another may have used
    frame = pooled(snapshot, selection, cut, own, counts, free_parts=free_parts)
    figures = frame.select(
        *(key for key in selection.by if key not in TIME_KEYS),
        "bucket",
        *(pl.col(name).round(6).alias(f"{name}_core_seconds") for name in ("capacity", *PARTS)),
        "utilization",
        "estimated",
        over_capacity=pl.col("utilization") > 1 + 1e-9,
        capacity_gpu_seconds=pl.col("gpu_capacity").round(6),
        busy_gpu_seconds=pl.col("gpu_busy").round(6),
        gpu_utilization="gpu_utilization",
        down_gpu_seconds=pl.col("gpu_down").round(6),
        **{name: pl.col(name).fill_null(0) for name in counts},
    )
    return cut.labeled(figures)


def pooled(
    snapshot: Snapshot,
    selection: Selection,
    cut: Buckets,
    own: Collection[str] = _OF_POOLS,
    counts: Mapping[str, Measure] = _NO_COUNTS,
    *,
    free_parts: bool,
) -> pl.DataFrame:
    """Per group and `bucket`: `capacity`, its PARTS and `utilization`, and those that GPUs have too."""
    shared, mine = [key for key in selection.by if key in own], selection.keys & set(own)
    hosts = run_filter(selection, own)
    sql = sql_file("hosts/utilization").format(
        keys=run_columns(replace(selection, by=tuple(shared))),
        wanted=hosts.sql,
        spells=cut.spread("FROM spells", "start", '"end"'),
    )
    pools = {"of_queues": "queue" in mine, "by_queue": "queue" in shared, "of_types": "gpu_type" in mine}
    frames = {"pieces": cut.pieces, "gaps": plan_gaps(snapshot)}
    supply, busy = side_by_side(
        lambda: query(snapshot, sql, frames, free_parts=free_parts, **pools, **cut.values, **hosts.values),
        lambda: (_busy_by_type if "gpu_type" in mine else _busy)(snapshot, selection, cut, counts),
    )
    has_others = set(selection.by) - {*own, *TIME_KEYS}
    frame = busy.join(
        supply, on=[*shared, "bucket"], how="left" if has_others else "full", coalesce=True, nulls_equal=True
    )
    frame = frame.with_columns(pl.col("busy", "gpu_busy").fill_null(0))
    if frame.is_empty() and not selection.by:
        frame = frame.clear(1)  # no source covers the period, so every figure is unknown
    gpus = pl.col("gpu_capacity") - pl.col("gpu_down").fill_null(0)
    frame = divide_capacity(frame).with_columns(gpu_utilization=pl.when(gpus > 1e-9).then(pl.col("gpu_busy") / gpus))
    return frame if free_parts else frame.with_columns(pl.lit(None, pl.Float64).alias(part) for part in PARTS[2:])


def _busy(snapshot: Snapshot, selection: Selection, cut: Buckets, counts: Mapping[str, Measure]) -> pl.DataFrame:
    table = PLACEMENTS if "host" in selection.keys else RUNS
    busy = sums(snapshot, selection, cut, {"busy": BUSY, "gpu_busy": BUSY_GPUS, **counts}, table)
    return busy.filter(pl.sum_horizontal("busy", "gpu_busy", *counts) > 0)


def _busy_by_type(
    snapshot: Snapshot, selection: Selection, cut: Buckets, counts: Mapping[str, Measure]
) -> pl.DataFrame:
    """By the type that each host has, since few records state the one that they got."""
    by = dict.fromkeys([*OF_HOSTS, *(key for key in selection.by if key != "gpu_type")])
    busy = _busy(snapshot, replace(selection.without("gpu_type"), by=tuple(by)), cut, counts)
    types = query(snapshot, "SELECT cluster, host, nullif(gpu_type, '') AS gpu_type FROM derived.gpu_hosts")
    types = filtered(types, Selection(where=tuple(pair for pair in selection.where if pair[0] == "gpu_type")))
    groups = [key for key in selection.by if key not in TIME_KEYS]
    return busy.join(types, on=OF_HOSTS).group_by(*groups, "bucket").agg(pl.col("busy", "gpu_busy", *counts).sum())


def divide_capacity(frame: pl.DataFrame) -> pl.DataFrame:
    """Adds `idle` and `utilization`, so that the known parts add up to the larger of capacity and busy."""
    available = pl.col("capacity") - pl.col("down").fill_null(0)
    frame = frame.with_columns(
        utilization=pl.when(available > 1e-9).then(pl.col("busy") / available),
        idle=(pl.col("capacity") - pl.col("busy")).clip(lower_bound=0),
    )
    # Usage that no host is known for leaves less free than the hosts' own figures add up to.
    for part in PARTS[1:4]:
        frame = frame.with_columns(pl.col(part).clip(upper_bound=pl.coalesce("idle", "capacity", 0)))
        frame = frame.with_columns(pl.col("idle") - pl.col(part).fill_null(0))
    return frame
