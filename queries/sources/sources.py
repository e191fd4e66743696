"""What was read, what was rejected, and what each cluster's sources cover."""

import polars as pl

from serfboard.periods import DAY
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import filtered
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot


def sources(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    sql = """
        SELECT cluster, path AS source, format, lines, used, ignored, rejected, unfinished, bytes,
            timezone, as_of, loaded, assumed
        FROM stored.sources WHERE coalesce(cluster = $cluster, true) ORDER BY cluster, path, id
    """
    return filtered(query(snapshot, sql, cluster=selection.cluster), selection)


def rejects(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    sql = """
        SELECT s.path AS source, line, reason, text, r.cluster
        FROM stored.rejects r JOIN stored.sources s ON s.id = r.source
        WHERE coalesce(r.cluster = $cluster, true) ORDER BY s.path, s.id, line
    """
    return filtered(query(snapshot, sql, cluster=selection.cluster), selection)


def coverage(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Per cluster: the first and last event, and how much there is of each kind of data."""
    every = query(snapshot, sql_file("sources/coverage"))
    return filtered(every.filter(cluster=selection.cluster) if selection.cluster else every, selection)


def events(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """What the scheduler logged of each job's life."""
    period = selection.bounds
    sql = """
        SELECT cluster, time, job_id, task_id, event, actor, host, detail FROM stored.events
        WHERE coalesce(cluster = $cluster, true) AND within(time, $lo, $hi)
            AND (len($jobs::VARCHAR[]) = 0 OR list_contains($jobs::VARCHAR[], job_id))
        GROUP BY ALL ORDER BY cluster, time, min(line)
    """
    jobs = selection.values("job_id")
    frame = query(snapshot, sql, cluster=selection.cluster, lo=period.start, hi=period.end, jobs=jobs)
    return filtered(frame, selection)


def records_begin(snapshot: Snapshot, cluster: str | None = None) -> int | None:
    """The first record, if the data reaches over a day further back. That time has only the jobs that lasted."""
    known = coverage(snapshot, Selection(cluster=cluster))
    first, record = known.select(pl.min("first", "first_record")).row(0)
    return record if record and record - first > DAY else None
