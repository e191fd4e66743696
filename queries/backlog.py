"""The work that waited, over time."""

from dataclasses import replace

import polars as pl

from serfboard.queries.buckets import buckets
from serfboard.queries.engine import query
from serfboard.queries.keys import TIME_KEYS, check_keys
from serfboard.queries.selection import Selection
from serfboard.queries.waiting import STALE_SECONDS, waiting
from serfboard.store import Snapshot

_WAITS = """
    FROM (
        SELECT cores, submitted AS since, started AS until FROM derived.runs
        WHERE coalesce(cluster = $cluster, true) AND first_of_job AND started > submitted
        UNION ALL
        SELECT cores, as_of - longest_wait_seconds, least(last + 1, as_of + $stale)
        FROM pending JOIN derived.spans USING (cluster) WHERE longest_wait_seconds > 0
    )
"""


def backlog(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Cores × the time waited for them, by jobs that have started since or still wait. Deleted jobs are left out."""
    check_keys(selection.keys, TIME_KEYS)
    cut = buckets(snapshot, selection)
    pending = waiting(snapshot, replace(selection, period=None, where=(), by=("cluster", "job_id")))
    sql = (
        "SELECT bucket, coalesce(sum(cores * overlap(since, until, lo, hi)), 0)::BIGINT AS queued_core_seconds "
        f"{cut.spread(_WAITS, 'since', 'until')} GROUP BY ALL"
    )
    frames = {"pieces": cut.pieces, "pending": pending}
    return cut.labeled(query(snapshot, sql, frames, cluster=selection.cluster, stale=STALE_SECONDS, **cut.values))
