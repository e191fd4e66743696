"""Whether more hardware is needed, and which: the capacity, the use and the waiting work of queues and GPU types."""

from dataclasses import replace

import polars as pl

from serfboard.models.hosts.demand import FULL_BELOW
from serfboard.queries.buckets import buckets
from serfboard.queries.engine import query, sql_file
from serfboard.queries.hosts.utilization import pooled
from serfboard.queries.jobs.waiting import STALE_SECONDS, queued_jobs
from serfboard.queries.keys import TIME_KEYS, check_keys, run_columns, run_filter
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

_KEYS = ("cluster", "queue", "gpu_type")


def demand(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """By queue, unless it is asked for by GPU type. Queues can share hosts, so they are never added up."""
    check_keys(selection.keys, (*_KEYS, *TIME_KEYS))
    asked = [key for key in ("queue", "gpu_type") if key in selection.keys] or ["queue"]
    selection = replace(selection, by=(*(key for key in asked if key not in selection.by), *selection.by))
    cut, wanted = buckets(snapshot, selection), run_filter(selection, _KEYS)
    # Why a job waits is private, and decides whether it counts. Nothing of its owner is used.
    pending = queued_jobs(snapshot.unmasked, Selection(cluster=selection.cluster))
    sql = sql_file("hosts/demand").format(
        keys=run_columns(selection), hours=cut.spread(f"FROM named WHERE {wanted.sql}", "start", '"end"')
    )
    values = {"by_queue": "queue" in asked, "by_type": "gpu_type" in asked, "stale": STALE_SECONDS}
    frames = {"pieces": cut.pieces, "pending": pending}
    waited = query(snapshot, sql, frames, full_below=FULL_BELOW, **values, **cut.values, **wanted.values)

    keys, at = [*(key for key in selection.by if key in _KEYS), "bucket"], pl.col
    supply = pooled(snapshot, selection, cut, free_parts=False)
    frame = supply.join(waited, on=keys, how="full", coalesce=True, nulls_equal=True)
    frame = frame.with_columns(at(waited.columns[len(keys) :]).fill_null(0))
    sized, of_gpus = at("sized_seconds") > 0, "gpu_type" in asked
    queued, full = (at("queued_gpus"), at("queued_gpus_full")) if of_gpus else (at("queued"), at("queued_full"))
    figures = frame.select(
        *keys,
        capacity_core_seconds="capacity",
        busy_core_seconds=at("busy").fill_null(0),
        queued_core_seconds="queued",
        utilization="utilization",
        capacity_gpu_seconds="gpu_capacity",
        busy_gpu_seconds=at("gpu_busy").fill_null(0),
        queued_gpu_seconds="queued_gpus",
        gpu_utilization="gpu_utilization",
        jobs_started=at("starts").round().cast(pl.Int64),
        mean_wait_seconds=pl.when(at("starts") > 0).then(at("wait") / at("starts")),
        waiting_seconds="waiting_seconds",
        full_seconds=pl.when(sized).then("full_seconds"),
        saturation=pl.when(sized).then(at("full_seconds") / at("sized_seconds")),
        queued_while_full=pl.when(sized, queued > 0).then(full / queued),
        estimated="estimated",
    )
    return cut.labeled(figures.with_columns(at("^.*_seconds$").round(6)))
