"""Grid Engine's own plain sums, for reconciling."""

import polars as pl

from serfboard.queries.buckets import buckets
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import check_keys, run_columns, run_filter
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

SUMS = ("wallclock", "utime", "stime", "cpu", "memory", "io", "iow")


def qacct(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """As `qacct` adds up: whole records by their start, task records included, and wallclock not times slots."""
    check_keys(selection.keys)
    cut, wanted = buckets(snapshot, selection), run_filter(selection)
    undated = "NULL" if selection.period else "$lo"
    records = f"SELECT *, coalesce(started, {undated}) AS dated FROM ({sql_file('usage/qacct')}) WHERE {wanted.sql}"
    sums = ", ".join(f"sum(millionths({name})) / 1e6 AS {name}" for name in SUMS)
    sql = (
        f"SELECT {run_columns(selection)}bucket, {sums} {cut.spread(records, 'dated', 'dated')} "
        "WHERE within(dated, lo, hi) GROUP BY ALL"
    )
    frame = query(snapshot, sql, {"pieces": cut.pieces}, **cut.values, **wanted.values)
    return cut.labeled(frame if frame.height or selection.by else frame.clear(1).fill_null(0))
