"""When each host will be empty, if nothing more is placed on it."""

from dataclasses import replace

import polars as pl

from serfboard.periods import FOREVER, Period
from serfboard.queries.hosts.hosts import hosts
from serfboard.queries.keys import filtered
from serfboard.queries.schedule.timeline import PLAN_LIFE, moment_of, timeline
from serfboard.queries.selection import Selection, cluster_by_cluster
from serfboard.store import Snapshot


@cluster_by_cluster
def last_jobs(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """`job_id` is the one that ends last. Where a job has no limit, or a reservation no date, the time is empty and
    `open_ended` counts such jobs."""
    ahead = replace(selection, period=Period(moment_of(snapshot, selection) - PLAN_LIFE, FOREVER), where=())
    bars = timeline(snapshot, ahead).filter(pl.col("state") != "FINISHED")
    end, reserved = pl.col("end").fill_null(FOREVER), pl.col("state") == "RESERVING"
    per_host = (
        bars.unique(["cluster", "host", "job_id", "task_id", "start"], maintain_order=True)
        .sort(end, maintain_order=True)
        .group_by("cluster", "host")
        .agg(
            running=(~reserved).sum(),
            running_until=end.filter(~reserved).max(),
            reserving=reserved.sum(),
            planned_until=end.max(),
            open_ended=(end == FOREVER).sum(),
            job_id=pl.col("job_id").last(),
            task_id=pl.col("task_id").last(),
            user=pl.col("user").last(),
        )
    )
    frame = (
        hosts(snapshot, replace(selection, where=()))
        .select("cluster", "host", known=pl.col("busy_cores").is_not_null())
        .join(per_host, on=["cluster", "host"], how="left", maintain_order="left")
        .with_columns(
            # Without a plan, that nothing runs is unknown.
            *(pl.coalesce(n, pl.when("known").then(0)).cast(pl.Int64) for n in ("running", "reserving", "open_ended")),
            pl.col("running_until", "planned_until").replace(FOREVER, None),
        )
    )
    return filtered(frame.drop("known"), selection)
