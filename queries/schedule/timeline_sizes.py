"""How many rows a timeline would have, found without making it."""

import polars as pl

from serfboard.periods import Period
from serfboard.queries.engine import query
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

MOST_ROWS = 1_000_000
FEW_ROWS = 150_000
"""Up to so many, a chart can lay each one out."""
_SEASON = 2**22
"""48 days."""
_RECORDS = """
    SELECT count(*) FROM (
        SELECT 1 FROM stored.runs($lo, $hi) WHERE started < $hi AND ended >= $lo AND coalesce(cluster = $cluster, true)
        LIMIT $most
    )
"""
_PLACEMENTS = """
    SELECT count(*) FROM (
        SELECT 1 FROM derived.placements($lo, $hi)
        WHERE started < $hi AND until >= $lo AND coalesce(cluster = $cluster, true)
            AND (len($hosts::VARCHAR[]) = 0 OR list_contains($hosts::VARCHAR[], host))
        LIMIT $most
    )
"""


def timeline_size(snapshot: Snapshot, selection: Selection, most: int = FEW_ROWS) -> int:
    """About how many rows `timeline` has, at a small part of its cost. It counts no further than past `most`."""
    period, hosts = selection.bounds, selection.values("host")
    values = {"cluster": selection.cluster, "lo": period.start, "hi": period.end, "hosts": hosts}
    parts = [part for part in snapshot.manifest.parts_of("runs") if period.start <= part.high and part.low < period.end]
    # Where there may be too many, the bare records mostly show it.
    crowded = not hosts and sum(part.rows for part in parts) > most
    if crowded and query(snapshot, _RECORDS, None, most=most + 1, **values).item() > most:
        return most + 1
    # What lies within a period that was counted before, and found small, is small.
    counted: dict[Period, int] = snapshot.cached(("timeline sizes", (selection.cluster, most, *hosts)), dict)
    for wider, size in list(counted.items()):
        if wider == period or (size <= FEW_ROWS and wider.start <= period.start and period.end <= wider.end):
            return size
    if len(counted) > 100:
        counted.clear()
    return counted.setdefault(period, query(snapshot, _PLACEMENTS, None, most=most + 1, **values).item())


def era_start(snapshot: Snapshot, cluster: str | None, moment: int, rows: int) -> int:
    """A time between `rows` and twice as many runs before the moment, or else at least a season before it. Eras are
    cut from the start of the season before, so nearby moments get the same answer, whatever is loaded later."""
    origin = max(0, moment // _SEASON - 1) * _SEASON
    sql = """
        SELECT hour * 3600 AS start, (sum(count(*)) OVER (ORDER BY hour) - count(*))::BIGINT AS earlier
        FROM (
            SELECT started // 3600 AS hour FROM derived.runs($lo, $hi)
            WHERE started >= $lo AND until >= $lo AND started < $hi AND coalesce(cluster = $cluster, true)
        )
        GROUP BY hour ORDER BY hour
    """
    hours = query(snapshot, sql, cluster=cluster, lo=origin, hi=origin + 2 * _SEASON)
    eras = hours.filter(pl.col("start") <= moment).filter((pl.col("earlier") // rows).is_first_distinct())
    return int(eras["start"][-2]) if eras.height > 2 else origin
