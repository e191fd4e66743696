"""The starts that plans promised, how they moved, and why."""

import polars as pl

from serfboard.periods import FOREVER
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import filtered
from serfboard.queries.schedule.plans import chosen_cycles
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

CHANGES_AT_ONCE = 40_000
"""Seeking the cause of a change takes several kilobytes."""
_CHANGES = """
    SELECT r.job_id, r.task_id, p.cycle, p.time, start AS promised_start, moved AS moved_seconds,
        move, "user", project, cores, queue, p.cluster, reservation, change
    FROM derived.promises p JOIN derived.reservers r USING (reservation) JOIN chosen c ON c.cluster = p.cluster
    WHERE p.cycle <= c.cycle AND ($lo IS NULL OR within(p.time, $lo, $hi))
        AND (len($jobs::VARCHAR[]) = 0 OR list_contains($jobs::VARCHAR[], p.job_id))
    ORDER BY p.cluster, p.cycle, length(p.job_id), p.job_id, length(task), task
"""
_EXPLANATION = ("cause", "cause_jobs", "cause_hosts", "cause_reservation")
_ABOUT = ("move", "user", "project", "cores", "queue", "cluster", "reservation", "cause_tasks")


def promises(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Up to the selected moment. A first promise has no cause; every other cause is inferred."""
    return filtered(_as_text(_explained(snapshot, selection)), selection)


def moves(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The changes of promise, with a creep as one row. Its cause is the one that moved it furthest."""
    move = ("reservation", "move")
    steps = _explained(snapshot, selection).filter(pl.col("move") > 0)
    by_cause = steps.group_by(*move, "cause", maintain_order=True).agg(
        pl.col("cause_jobs", "cause_hosts", "cause_tasks").explode().drop_nulls().unique(maintain_order=True),
        pl.col("cause_reservation").min(),
        weight=pl.col("moved_seconds").sum().abs(),
    )
    frame = (
        steps.group_by(move, maintain_order=True)
        .agg(
            pl.col("job_id", "task_id", "cycle", "time", "user", "project", "cores", "queue", "cluster").first(),
            pl.col("promised_start").last(),
            pl.col("moved_seconds").sum(),
            last=pl.col("time").last(),
            steps=pl.len(),
        )
        .join(by_cause.sort("weight", maintain_order=True).unique(move, keep="last"), on=move, maintain_order="left")
    )
    columns = ("job_id", "task_id", "cycle", "time", "last", "steps", "promised_start", "moved_seconds")
    return filtered(_as_text(frame.select(*columns, *_EXPLANATION, *_ABOUT)), selection)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col("cause_jobs", "cause_hosts", "cause_tasks").list.join(" ").replace("", None))


def _explained(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    period = selection.period
    changes = query(
        snapshot,
        _CHANGES,
        {"chosen": chosen_cycles(snapshot, selection)},
        lo=period and period.start,
        hi=period.end if period else FOREVER,
        jobs=selection.values("job_id"),
    )
    # Causes cost the most, so they are sought only for the rows that were asked for.
    causes = pl.concat(_causes(snapshot, some) for some in list(changes.iter_slices(CHANGES_AT_ONCE)) or [changes])
    return (
        changes.join(causes, on="change", how="left", maintain_order="left")
        .with_columns(cause=pl.when(pl.col("move") > 0).then(pl.col("cause").fill_null("unknown")))
        .select(*changes.columns[:6], *_EXPLANATION, *_ABOUT)
    )


def _causes(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    low, high = changes["cycle"].min() or 0, changes["cycle"].max() or 0
    return query(snapshot, sql_file("reservations/causes"), {"wanted": changes.select("change")}, low=low, high=high)
