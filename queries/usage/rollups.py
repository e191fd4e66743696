"""Sums over runs by day or month, kept on disk so that a long period need not read every run.

Each volume has a file per rollup, named by a digest of all that bears on its runs, so that it is found only while it is
right. What has no file, such as the latest runs, is summed when it is needed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import polars as pl

from serfboard.periods import DAY, Calendar, Period
from serfboard.queries.buckets import Buckets, cut_into
from serfboard.queries.engine import execute, query
from serfboard.queries.kept import fingerprint, keep, kept_rows
from serfboard.queries.limits import time_limit
from serfboard.queries.selection import data_span
from serfboard.queries.usage.measures import HAS_WAITED, TERMS, TOUCHED, term_sql
from serfboard.queries.volumes import NAMED_PLACEMENTS, PLACEMENTS, digest_of, sealed_parts, unsealed, volumes
from serfboard.store import Snapshot
from serfboard.store.cache import CACHE, cache_file, mark_cache, may_write_cache, sweep_cache, writing_cache
from serfboard.store.catalog import file_list, literal, reading
from serfboard.store.manifest import Part
from serfboard.store.scan_range import ScanRange

UTC = ZoneInfo("UTC")
UNDATED = -1
"""The `unit` of attempts that state no time at all."""
RUNS = "(SELECT *, 1 AS share, false AS overflow FROM derived.runs)"
# Each job's wait, in the shape of a run.
WAITS = """(
    SELECT cluster, run, cores, submitted, submitted AS started, r.started AS until, NULL::BIGINT AS ended,
        r.started - submitted AS elapsed, false AS estimated, 1 AS share
    FROM derived.runs r WHERE first_of_job AND r.started > submitted
)"""
# Each start with its `wait`, as a run of no length.
STARTS = f"""(
    SELECT cluster, run, submitted, started, started AS until, NULL::BIGINT AS ended, started - submitted AS wait
    FROM derived.runs WHERE started >= submitted AND {HAS_WAITED}
)"""


@dataclass(frozen=True)
class Rollup:
    name: str
    table: str
    unit: str | None
    """Of the calendar; the column `unit` has its start. With none, runs are taken whole."""
    keys: tuple[str, ...]
    terms: Mapping[str, str]
    """Aggregates by name. Those named in `measures.TERMS` are whole numbers."""
    zone: ZoneInfo | None = None
    """By default the site's."""

    def calendar(self, snapshot: Snapshot) -> Calendar:
        return Calendar(self.zone or snapshot.settings.timezone)


def _terms(*names: str, by_host: bool = False) -> dict[str, str]:
    return {name: term_sql(name, by_host=by_host) for name in names}


_OWNERS = ("cluster", "user", "group", "account", "project", "department", "queue")
_COUNTS = ("runs", "not_started", "core_millionths", "estimated_millionths")
_USUAL = (*_COUNTS, "jobs", "running", "gpu_millionths", "cpu_millionths")
_MORE = ("wall_millionths", "memory_millionths", "starts", "started_jobs", "timeouts")
_SERVED = {"first": "min(started)", "last": "max(until)"}
SERVICE = Rollup("rolled_service", NAMED_PLACEMENTS, None, ("cluster", "host"), _SERVED)
MONTHS = Rollup("rolled_months", RUNS, "month", _OWNERS, _terms(*_USUAL))
ROLLUPS = (
    MONTHS,
    Rollup("rolled_hours", RUNS, "hour", ("cluster",), _terms(*_COUNTS[1:], "starts"), UTC),
    Rollup("rolled_days", RUNS, "day", _OWNERS, _terms(*_USUAL, *_MORE)),
    Rollup("rolled_waits", WAITS, "hour", ("cluster",), _terms("core_millionths"), UTC),
    Rollup("rolled_starts", STARTS, "day", ("cluster", "wait"), _terms("starts")),
    SERVICE,
    Rollup("rolled_host_days", PLACEMENTS, "day", ("cluster", "host"), _terms(*_COUNTS, by_host=True)),
)

_EVERY, _WHOLE = "every rollup", "whole"


def is_worthwhile(snapshot: Snapshot, rollup: Rollup, period: Period) -> bool:
    """A small store needs no rollups. Here one is first made only by a question that reads most runs anyway."""
    if not sealed_parts(snapshot):
        return False
    if rollup is MONTHS and 2 * len(ScanRange.during(snapshot.manifest, period).parts) > len(sealed_parts(snapshot)):
        return True
    return snapshot.unmasked.remembers(_EVERY) or (_folder(snapshot, rollup) / _WHOLE).exists()


def make_rollups(snapshot: Snapshot) -> None:
    """For a process that will ask much. Rollups that depend on the question are then made too, as they are needed."""
    for rollup in ROLLUPS if sealed_parts(snapshot) else ():
        table_of(snapshot, rollup)
    snapshot.cached(_EVERY, bool)


def table_of(snapshot: Snapshot, rollup: Rollup) -> str:
    _files_of(snapshot, rollup)
    return f"derived.{rollup.name}"


def query_rollup(
    snapshot: Snapshot,
    rollup: Rollup,
    units: Period,
    sql: str,
    frames: Mapping[str, pl.DataFrame] | None = None,
    /,
    **values: object,
) -> pl.DataFrame:
    """For SQL that reads the rollup's table, and needs no `unit` outside the period. Other files are not opened."""
    files = _files_of(snapshot, rollup)
    near = [file for file, span in files.items() if span.start < units.end and units.start < span.end]
    # With none in reach, one is still needed for its columns.
    return query(snapshot, sql, frames, files=file_list(_folder(snapshot, rollup), near or list(files)[:1]), **values)


def _folder(snapshot: Snapshot, rollup: Rollup) -> Path:
    return snapshot.folder / CACHE / rollup.name


def _files_of(snapshot: Snapshot, rollup: Rollup) -> dict[str, Period]:
    with time_limit(None):
        return snapshot.unmasked.cached(("derived", rollup.name), partial(_create, snapshot.unmasked, rollup))


def _create(snapshot: Snapshot, rollup: Rollup) -> dict[str, Period]:
    """Makes `derived.NAME`, and leaves its files for other processes if it may. Gives those, each with its units."""
    name, folder = rollup.name, _folder(snapshot, rollup)
    kept, rest = kept_rows(snapshot, f"{name}_files"), kept_rows(snapshot, f"{name}_rest")
    if kept is not None and rest is not None and all((folder / file).exists() for file in kept["file"]):
        execute(snapshot, f"CREATE TABLE {name}_rest AS SELECT {_typed(rollup, 'HUGEINT')} FROM rest", {"rest": rest})
        files, tables = {file: Period(start, end) for file, start, end in kept.rows()}, [f"{name}_rest"]
    else:
        files, tables = _sum_all(snapshot, rollup)
    branches = [f"FROM {table}" for table in tables]
    if files:
        branches.append(reading(f"coalesce(getvariable('files'), {file_list(folder, files)})"))
    execute(snapshot, f"CREATE VIEW derived.{name} AS {' UNION ALL '.join(branches)}")
    return files


def _sum_all(snapshot: Snapshot, rollup: Rollup) -> tuple[dict[str, Period], list[str]]:
    """The files, and the names of the tables in memory, that together hold the rollup."""
    files, tables = {}, [_sum_rest(snapshot, rollup)]
    calendar = rollup.calendar(snapshot)
    recipe = (_sql(rollup, cut_into(Period(0, 1), calendar, "day")), rollup.unit, calendar.zone.key)
    for number, parts in enumerate(volumes(sealed_parts(snapshot))):
        file = cache_file(snapshot.folder, rollup.name, fingerprint(recipe, digest_of(snapshot, parts, rollup.table)))
        if file.exists() or _write(snapshot, rollup, parts, file):
            files[file.name] = _units_of(snapshot, rollup, parts)
        else:
            tables.append(f"{rollup.name}_{number}")
            _sum_volume(snapshot, rollup, parts, f"CREATE OR REPLACE TABLE {tables[-1]} AS", "")
    if files and len(tables) == 1:
        sweep_cache(snapshot.folder, rollup.name, files)
        mark_cache(snapshot.folder, rollup.name, _WHOLE)
        if rollup is MONTHS:  # then a command that only exports usage has nothing left to derive
            rest = query(snapshot, f"SELECT {_typed(rollup, 'DECIMAL(38, 0)')} FROM {tables[0]}")
            listed = [{"file": file, "start": span.start, "end": span.end} for file, span in files.items()]
            keep(snapshot, "spans", query(snapshot, "FROM derived.spans"))
            keep(snapshot, f"{rollup.name}_rest", rest)
            keep(snapshot, f"{rollup.name}_files", pl.DataFrame(listed))
    return files, tables


def _typed(rollup: Rollup, kind: str) -> str:
    whole = [f"{term}::{kind} AS {term}" for term in rollup.terms if term in TERMS]
    return f"* REPLACE ({', '.join(whole)})" if whole else "*"


def _write(snapshot: Snapshot, rollup: Rollup, parts: list[Part], file: Path) -> bool:
    if not may_write_cache(snapshot.folder):
        return False
    try:
        with writing_cache(file) as temporary:
            # Parquet has no wider integer that is quick to read. Sums that do not fit stay without a file.
            before = f"COPY (SELECT {_typed(rollup, 'BIGINT')} FROM ("
            after = f")) TO {literal(str(temporary))} (FORMAT parquet, COMPRESSION lz4)"
            _sum_volume(snapshot, rollup, parts, before, after)
    except (duckdb.ConversionException, duckdb.IOException, OSError):
        return False
    return True


def _units_of(snapshot: Snapshot, rollup: Rollup, parts: list[Part]) -> Period:
    calendar, unit = rollup.calendar(snapshot), rollup.unit or "year"
    first = calendar.containing(max(min(part.earliest or 0 for part in parts) - DAY, 0), unit)
    return Period(first.start, calendar.containing(max(part.latest or 0 for part in parts), unit).end)


def _sum_volume(snapshot: Snapshot, rollup: Rollup, parts: list[Part], before: str, after: str) -> None:
    cut = cut_into(_units_of(snapshot, rollup, parts), rollup.calendar(snapshot), rollup.unit or "year")
    # Runs that only a plan shows have negative numbers, and belong to the rest.
    execute(snapshot, f"{before} {_sql(rollup, cut, 'run > 0')} {after}", {"pieces": cut.pieces}, ScanRange(parts))


def _sum_rest(snapshot: Snapshot, rollup: Rollup) -> str:
    """The name of a table with the sums of the runs that are in no volume."""
    span, table = data_span(snapshot) or Period(0, 0), f"{rollup.name}_rest"
    cut = cut_into(Period(span.start, span.end + 1), rollup.calendar(snapshot), rollup.unit or "year")
    sql = f"CREATE OR REPLACE TABLE {table} AS {_sql(rollup, cut)}"
    execute(snapshot, sql, {"pieces": cut.pieces}, unsealed(snapshot))
    return table


def _sql(rollup: Rollup, cut: Buckets, condition: str = "true") -> str:
    keys = ", ".join(f'"{key}"' for key in rollup.keys)
    terms = ", ".join(f"{sql} AS {term}" for term, sql in rollup.terms.items())
    if not rollup.unit:
        return f"SELECT {keys}, {terms} FROM {rollup.table} WHERE {condition} GROUP BY ALL"
    runs = f"SELECT *, coalesce(started, submitted, $lo) AS dated FROM {rollup.table} WHERE {condition}"
    sql = f"""
        SELECT {keys}, if(started IS NULL AND submitted IS NULL, {UNDATED}, bucket) AS unit, {terms}
        {cut.spread(runs, "dated", "coalesce(until, dated)")} WHERE {TOUCHED} GROUP BY ALL
    """
    for name in ("lo", "hi", "width"):  # COPY takes no bound values
        sql = sql.replace(f"${name}", f"{cut.values[name]}::BIGINT")
    return sql
