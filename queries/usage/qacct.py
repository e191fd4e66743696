"""Grid Engine's own plain sums, for reconciling."""

import polars as pl

from serfboard.queries.buckets import buckets
from serfboard.queries.directory.directory import check_site_keys
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import run_columns, run_filter
from serfboard.queries.selection import Selection
from serfboard.queries.usage.usage import clusters_with_data
from serfboard.store import Snapshot

SUMS = ("wallclock", "utime", "stime", "cpu", "memory", "io", "iow")
_LOGS = ("gridengine-accounting", "gridengine-reporting")


def qacct(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """As `qacct` adds up: whole records by their start, task records included, and wallclock not times slots."""
    check_site_keys(snapshot, selection.keys)
    cut = buckets(snapshot, selection)
    wanted = run_filter(selection.without(*cut.directory.tables))
    undated = "NULL" if selection.period else "$lo"
    records = f"SELECT *, coalesce(started, {undated}) AS dated FROM ({sql_file('usage/qacct')}) WHERE {wanted.sql}"
    sums = ", ".join(f"sum(millionths({name})) / 1e6 AS {name}" for name in SUMS)
    records = cut.directory.onto(f"{cut.spread(records, 'dated', 'dated')} WHERE within(dated, lo, hi)", "r.dated")
    sql = f"SELECT {run_columns(selection)}bucket, {sums} FROM ({records}) GROUP BY ALL"
    frame = query(snapshot, sql, cut.frames, **cut.values | wanted.values)
    if frame.height or selection.by:
        return cut.labeled(frame)
    logged = {one.cluster for one in snapshot.manifest.sources.values() if one.format.startswith(_LOGS)}
    is_known = logged.intersection(clusters_with_data(snapshot, selection))
    return cut.labeled(frame.clear(1).fill_null(0) if is_known else frame.clear(1))
