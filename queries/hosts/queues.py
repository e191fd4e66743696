"""Which hosts serve each queue now."""

import polars as pl

from serfboard.queries.engine import query
from serfboard.queries.hosts.hosts import hosts
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

_SERVING = """
    SELECT DISTINCT cluster, queue, host FROM derived.queue_hosts JOIN derived.spans USING (cluster)
    WHERE queue IS NOT NULL AND coalesce($at, last) BETWEEN start AND "end" + 3600
"""


def hosts_by_queue(snapshot: Snapshot, moment: Selection) -> pl.DataFrame:
    """The view `hosts`, with a row for each `queue` that a host serves."""
    return query(snapshot, _SERVING, at=moment.at).join(hosts(snapshot, moment), on=["cluster", "host"])
