"""What ran before a moment and what was planned after it, as one list; and the reservations still to come."""

from dataclasses import replace

import polars as pl

from serfboard.errors import UsageError
from serfboard.periods import DAY, FOREVER, Period
from serfboard.queries.engine import query, query_once, sql_file
from serfboard.queries.keys import filtered, natural
from serfboard.queries.schedule.covering import covering
from serfboard.queries.schedule.plans import advance_reservations, chosen_cycles, plan
from serfboard.queries.schedule.timeline_sizes import FEW_ROWS, MOST_ROWS, timeline_size
from serfboard.queries.selection import Selection, cluster_by_cluster, data_span
from serfboard.store import Snapshot

PLAN_LIFE = DAY
"""A plan older than this says nothing of the moment."""
LINGER = 3600
"""Seconds for which plans may go on showing a job that has ended."""


def moment_of(snapshot: Snapshot, selection: Selection) -> int:
    """The time of the selected cycle, or the selected moment, and never later than the last logged event."""
    span = data_span(snapshot, selection.cluster)
    times = chosen_cycles(snapshot, selection)["time"].drop_nulls().to_list() if selection.cycle is not None else []
    return min(max(times, default=FOREVER if selection.at is None else selection.at), span.end if span else 0)


@cluster_by_cluster
def current_cycles(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Of the chosen cycles, those that are not too old to hold at the selected moment."""
    oldest = moment_of(snapshot, selection.moment) - PLAN_LIFE
    return chosen_cycles(snapshot, selection.moment).filter((pl.col("time") >= oldest).fill_null(True))


def current_plan(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The plan that holds at the selected moment, with the `time` of its cycle."""
    cycles = current_cycles(snapshot, selection)
    return plan(snapshot, selection.moment).join(cycles, on=["cluster", "cycle"], maintain_order="left")


def without_ended(snapshot: Snapshot, selection: Selection, rows: pl.DataFrame) -> pl.DataFrame:
    """A plan's rows, less the jobs that a record shows to have ended by the moment, as on the timeline. The scheduler
    goes on booking those for a cycle or two. The plan of a numbered cycle stays as it was written."""
    moment = Selection(cluster=selection.cluster, at=selection.at)
    job = [pl.col("cluster"), pl.col("job_id"), pl.col("task_id").fill_null("1")]
    on_hosts = pl.col("state") != "RESERVING"

    def ended() -> pl.DataFrame:
        booked = current_plan(snapshot, moment).filter(on_hosts).select(job)
        if booked.is_empty():
            return booked
        bars = timeline(snapshot, replace(moment, period=Period(moment_of(snapshot, moment) - 1, FOREVER)))
        return booked.join(bars.filter(on_hosts, pl.col("state") != "FINISHED").select(job), booked.columns, "anti")

    if selection.cycle is not None:
        return rows
    return rows.join(snapshot.cached(("ended", moment), ended), on=job, how="anti", maintain_order="left")


def occupying(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The rows of the current plan that keep other jobs from their cores, now or later."""
    sql = "SELECT DISTINCT cluster FROM derived.booked_objects WHERE is_lendable(kind, resource)"
    lending = query(snapshot, sql)["cluster"]
    rows = without_ended(snapshot, selection, current_plan(snapshot, selection))
    return rows.remove(pl.col("cluster").is_in(set(lending)), state="SUSPENDED")


@cluster_by_cluster
def timeline(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """`state` is the plan's, or FINISHED. A job with no limit has no `end`; a reservation with no date, no `start`."""
    period, jobs = selection.bounds, selection.values("job_id")
    moment, plan = moment_of(snapshot, selection), current_plan(snapshot, selection)
    planned = min(plan["time"].drop_nulls().unique(), default=moment)
    # Long before the plan, only the jobs that had started by then can be in it.
    last = period.end if period.end < planned - PLAN_LIFE else max(moment, min(period.end, moment + 7 * DAY))
    frames = {
        "placed": _placed(snapshot, selection, Period(min(period.start, planned - LINGER), last + 300)),
        "plan": plan.filter(pl.col("job_id").is_in(jobs)) if jobs else plan,
    }
    frame = query_once(
        snapshot,
        sql_file("schedule/timeline"),
        frames,
        lo=period.start,
        hi=period.end,
        moment=moment,
        planned=planned,
        linger=LINGER,
    )
    return filtered(frame, selection)


def _placed(snapshot: Snapshot, selection: Selection, period: Period) -> pl.DataFrame:
    """At least the runs of the period, by host. The steps of a replay share them."""
    jobs, hosts = selection.values("job_id"), selection.values("host")
    sql = """
        SELECT cluster, job_id, task_id, run, started, until, outcome, host, queue, "user", project, name, submitted,
            time_limit_seconds, reservation_id, cores * share AS cores, NOT fits AS estimated_place
        FROM derived.placements($lo, $hi)
        WHERE started <= $hi AND until >= $lo AND coalesce(cluster = $cluster, true)
            AND ($low::VARCHAR IS NULL OR (job_id BETWEEN $low AND $high AND list_contains($jobs::VARCHAR[], job_id)))
            AND (len($hosts::VARCHAR[]) = 0 OR list_contains($hosts::VARCHAR[], host))
    """

    def read() -> pl.DataFrame:
        wide = replace(selection, period=period)
        if not jobs and all(timeline_size(snapshot, wide, most) > most for most in (FEW_ROWS, MOST_ROWS)):
            raise UsageError(f"this timeline has over {MOST_ROWS:,} rows; choose a shorter period, or export `runs`")
        named = {"jobs": jobs, "low": min(jobs, default=None), "high": max(jobs, default=None), "hosts": hosts}
        return query_once(snapshot, sql, None, cluster=selection.cluster, lo=period.start, hi=period.end, **named)

    return covering(snapshot, ("placed", (selection.cluster, tuple(jobs), tuple(hosts))), period, read)


@cluster_by_cluster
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
    return filtered(_upcoming(snapshot, selection).sort("start", nulls_last=True, maintain_order=True), selection)


@cluster_by_cluster
def _upcoming(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    ahead = replace(selection, period=Period(moment_of(snapshot, selection), FOREVER), where=())
    sizes = {"cores": pl.when(pl.col("cores").count() > 0).then(pl.col("cores").sum()).cast(pl.Int64)}
    sizes["hosts"] = pl.col("host").drop_nulls().n_unique()
    jobs = (
        _still_reserving(snapshot, ahead)
        .group_by("cluster", "job_id", "task_id", "name", "user", "project", "start", "end", maintain_order=True)
        .agg(**sizes)
        .select(pl.lit("job").alias("kind"), pl.all())
    )
    advance = (
        set_aside(snapshot, ahead)
        .group_by("cluster", "reservation_id", "name", "user", "start", "end", maintain_order=True)
        .agg(**sizes, kind=pl.lit("advance"))
    )
    return pl.concat([jobs, advance], how="diagonal_relaxed")


def _still_reserving(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The plan's reservations, without those of jobs that a record shows to have started since."""
    moment, plan = moment_of(snapshot, selection), current_plan(snapshot, selection).filter(state="RESERVING")
    plan = plan.with_columns(pl.col("host").fill_null("(unplaced)"))
    planned = min(plan["time"].drop_nulls(), default=moment)
    sql = """
        FROM plan p WHERE NOT EXISTS (
            FROM derived.runs($planned, $moment) r
            WHERE started > $planned AND until > $planned AND started <= $moment AND started > p.time
                AND r.cluster = p.cluster AND r.job_id = p.job_id
                AND coalesce(r.task_id, '1') = coalesce(p.task_id, '1')
        )
    """
    if planned < moment:
        plan = query(snapshot, sql, {"plan": plan}, planned=planned, moment=moment)
    return plan.sort("cluster", natural("job_id"), natural("task_id"))
