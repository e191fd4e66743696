"""What may be missing from a period's figures."""

import polars as pl

from serfboard.periods import DAY, Period
from serfboard.queries.directory.lookup import lookup
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import run_filter
from serfboard.queries.selection import Selection
from serfboard.queries.sources.sources import coverage
from serfboard.store import Snapshot

SHORTEST_SILENCE = DAY
LONGEST_LIMIT = 31 * DAY
"""A time limit beyond this is a way of saying "no limit", and tells nothing about how long jobs run."""


def completeness(snapshot: Snapshot, selection: Selection, period: Period) -> pl.DataFrame:
    """Per cluster: how far its data reaches, and how many of the selected runs have only an estimate."""
    directory = lookup(snapshot, selection)
    wanted = run_filter(selection.without("host", *directory.tables))
    runs = f"FROM derived.runs($lo, $hi) WHERE estimated AND started < $hi AND until >= $lo AND {wanted.sql}"
    sql = sql_file("usage/completeness").format(estimated=directory.onto(runs, "least(r.until, $hi - 1)"))
    values = wanted.values | directory.values | {"lo": period.start, "hi": period.end}
    return query(snapshot, sql, directory.frames, longest_limit=LONGEST_LIMIT, **values)


def is_covered(snapshot: Snapshot, selection: Selection, period: Period) -> bool:
    """Whether records span all but the edges of a period, on each chosen cluster that has data in it or in the
    selection's own. Only then can the two be compared.

    A long job starts before its log does, so the log begins with the first job that ended.
    """
    slack, named, own = (period.end - period.start) // 20, selection.values("cluster"), selection.bounds
    silent = silences(snapshot, period).filter(start=period.start, end=period.end)["cluster"]
    covered = [
        row["first_record"] <= period.start + slack
        and row["last"] >= period.end - slack
        and row["cluster"] not in silent
        for row in coverage(snapshot, Selection(cluster=selection.cluster)).drop_nulls("first_record").to_dicts()
        if (not named or row["cluster"] in named)
        and row["first_record"] < max(period.end, own.end)
        and row["last"] >= min(period.start, own.start)
    ]
    return bool(covered) and all(covered)


def silences(snapshot: Snapshot, period: Period) -> pl.DataFrame:
    """Long stretches of the period in which no run ended, as when a log file was lost. The longest comes first."""
    sql = """
        SELECT cluster, greatest(start, $lo) AS start, least("end", $hi) AS "end" FROM derived.record_gaps b
        WHERE overlap(b.start, b."end", $lo, $hi) >= $shortest
        ORDER BY overlap(b.start, b."end", $lo, $hi) DESC, cluster, b.start
    """
    return query(snapshot, sql, lo=period.start, hi=period.end, shortest=SHORTEST_SILENCE)
