"""When the `first` run on each host started, and until when the `last` ran."""

import polars as pl

from serfboard.queries.engine import query
from serfboard.queries.usage.rollups import SERVICE, table_of
from serfboard.store import Snapshot


def build(snapshot: Snapshot) -> pl.DataFrame:
    sql = "SELECT cluster, host, min(first) AS first, max(last) AS last FROM {} GROUP BY ALL"
    return query(snapshot, sql.format(table_of(snapshot, SERVICE)))
