"""The work that waited, over time."""

from dataclasses import replace

import polars as pl

from serfboard.models.rollups.terms import WAITS
from serfboard.queries.buckets import buckets
from serfboard.queries.engine import query
from serfboard.queries.jobs.waiting import STALE_SECONDS, waiting
from serfboard.queries.keys import TIME_KEYS, check_keys
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import MEASURES
from serfboard.queries.usage.sums import sums
from serfboard.store import Snapshot

_PENDING = """
    SELECT cores, unsized_jobs, as_of - longest_wait_seconds AS since, least(last + 1, as_of + $stale) AS until
    FROM pending JOIN derived.spans USING (cluster) WHERE longest_wait_seconds > 0
"""


def backlog(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Cores × the time waited for them, by jobs that have started since or still wait. Deleted jobs are left out,
    and those whose size no source tells are counted apart."""
    check_keys(selection.keys, TIME_KEYS)
    cut = buckets(snapshot, selection)
    pending = waiting(snapshot, replace(selection, period=None, where=(), by=("cluster", "job_id")))
    sql = (
        "SELECT bucket, coalesce(sum(cores * overlap(since, until, lo, hi)), 0)::DOUBLE AS queued, "
        "coalesce(sum(unsized_jobs * overlap(since, until, lo, hi)), 0)::BIGINT AS unsized "
        f"{cut.spread(_PENDING, 'since', 'until')} GROUP BY ALL"
    )
    still = query(snapshot, sql, {"pieces": cut.pieces, "pending": pending}, stale=STALE_SECONDS, **cut.values)
    before = sums(snapshot, selection, cut, {"queued": MEASURES["core_seconds"]}, WAITS).cast({"queued": pl.Float64})
    both = pl.concat([still, before], how="diagonal").group_by("bucket")
    queued = pl.col("queued").sum().round().cast(pl.Int64)
    return cut.labeled(both.agg(queued_core_seconds=queued, unsized_job_seconds=pl.col("unsized").sum()))
