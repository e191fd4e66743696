"""What ran before a moment and what was planned after it, as one list; and the reservations still to come."""

from dataclasses import replace

import polars as pl

from serfboard.errors import UsageError
from serfboard.periods import DAY, FOREVER, Period
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import filtered
from serfboard.queries.plans import advance_reservations, chosen_cycles, plan
from serfboard.queries.selection import Selection, data_span
from serfboard.store import Snapshot

PLAN_LIFE = DAY
"""A plan older than this says nothing of the moment."""
MOST_ROWS = 1_000_000


def moment_of(snapshot: Snapshot, selection: Selection) -> int:
    """The time of the selected cycle, or the selected moment, and never later than the last logged event."""
    span = data_span(snapshot, selection.cluster)
    times = chosen_cycles(snapshot, selection)["time"].drop_nulls().to_list() if selection.cycle is not None else []
    return min(max(times, default=FOREVER if selection.at is None else selection.at), span.end if span else 0)


def current_plan(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The plan that holds at the selected moment, with the `time` of its cycle."""
    moment = Selection(cluster=selection.cluster, at=selection.at, cycle=selection.cycle)
    oldest = moment_of(snapshot, moment) - PLAN_LIFE
    fresh = chosen_cycles(snapshot, moment).filter((pl.col("time") >= oldest).fill_null(True))
    return plan(snapshot, moment).join(fresh, on=["cluster", "cycle"], maintain_order="left")


def timeline_size(snapshot: Snapshot, selection: Selection) -> int:
    """About how many rows `timeline` has, at a small part of its cost."""
    period = selection.period or Period(0, FOREVER)
    sql = """
        SELECT count(*) FROM derived.placements
        WHERE started < $hi AND until >= $lo AND coalesce(cluster = $cluster, true)
            AND (len($hosts::VARCHAR[]) = 0 OR list_contains($hosts::VARCHAR[], host))
    """
    hosts = selection.values("host")
    return int(query(snapshot, sql, cluster=selection.cluster, lo=period.start, hi=period.end, hosts=hosts).item())


def era_start(snapshot: Snapshot, selection: Selection, moment: int, rows: int) -> int:
    """A time between `rows` and twice as many of the timeline's rows before the moment, or 0. History is cut into
    eras from its beginning, so nearby moments get the same answer, and later data does not change it."""
    sql = """
        SELECT hour * 3600 AS start, (sum(count(*)) OVER (ORDER BY hour) - count(*))::BIGINT AS earlier
        FROM (
            SELECT started // 3600 AS hour FROM derived.placements
            WHERE started IS NOT NULL AND coalesce(cluster = $cluster, true)
                AND (len($hosts::VARCHAR[]) = 0 OR list_contains($hosts::VARCHAR[], host))
        )
        GROUP BY hour ORDER BY hour
    """
    hosts = selection.values("host")

    def count() -> pl.DataFrame:
        return query(snapshot, sql, cluster=selection.cluster, hosts=hosts)

    hours = count() if hosts else snapshot.remember(("starts by hour", selection.cluster), count)
    eras = hours.filter(pl.col("start") <= moment).filter((pl.col("earlier") // rows).is_first_distinct())
    return int(eras["start"][-2]) if eras.height > 2 else 0


def timeline(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """`state` is the plan's, or FINISHED. A job with no limit has no `end`; a reservation with no date, no `start`."""
    period, jobs = selection.period or Period(0, FOREVER), selection.values("job_id")
    if not jobs and timeline_size(snapshot, selection) > MOST_ROWS:
        raise UsageError(f"this timeline has over {MOST_ROWS:,} rows; choose a shorter period, or export `runs`")
    moment, planned = moment_of(snapshot, selection), current_plan(snapshot, selection)
    frame = query(
        snapshot,
        sql_file("timeline"),
        {"plan": planned},
        cluster=selection.cluster,
        lo=period.start,
        hi=period.end,
        moment=moment,
        planned=min(planned["time"].drop_nulls().unique(), default=moment),
        jobs=jobs,
        hosts=selection.values("host"),
    )
    return filtered(frame, selection)


def set_aside(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The advance reservations as known at the selected moment, each cut short where it was released by then."""
    moment, released = moment_of(snapshot, selection), pl.col("released")
    return (
        advance_reservations(snapshot, replace(selection, where=()))
        .filter((pl.col("granted") <= moment).fill_null(True))
        .with_columns(end=pl.min_horizontal("end", pl.when(released <= moment).then(released)))
        .filter(pl.col("end").fill_null(FOREVER) > pl.col("start"))
    )


def upcoming(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Reservations for jobs, and advance reservations that have not ended, in the order of their start."""
    ahead = replace(selection, period=Period(moment_of(snapshot, selection), FOREVER), where=())
    sizes = {"cores": pl.when(pl.col("cores").count() > 0).then(pl.col("cores").sum()).cast(pl.Int64)}
    sizes["hosts"] = pl.col("host").drop_nulls().n_unique()
    jobs = (
        timeline(snapshot, replace(ahead, period=Period(moment_of(snapshot, selection) - PLAN_LIFE, FOREVER)))
        .filter(state="RESERVING")
        .group_by("cluster", "job_id", "task_id", "name", "user", "project", "start", "end", maintain_order=True)
        .agg(**sizes)
        .select(pl.lit("job").alias("kind"), pl.all())
    )
    advance = (
        set_aside(snapshot, ahead)
        .group_by("cluster", "reservation_id", "name", "user", "start", "end", maintain_order=True)
        .agg(**sizes, kind=pl.lit("advance"))
    )
    both = pl.concat([jobs, advance], how="diagonal_relaxed").sort("start", nulls_last=True, maintain_order=True)
    return filtered(both, selection)
