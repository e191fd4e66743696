"""Sums over runs by day or month, kept on disk so that a long period need not read every run.

Large parts of the store are grouped into volumes by time, and each volume has a file per rollup. A file's name is a
digest of its parts and of all else that bears on their runs, so it is found only while it is right. What has no file,
such as the latest runs, is summed when it is needed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import polars as pl

from serfboard.periods import DAY, Calendar, Period
from serfboard.queries.buckets import Buckets, cut_into
from serfboard.queries.engine import execute, query, sql_file
from serfboard.queries.kept import fingerprint, keep, kept_rows
from serfboard.queries.limits import time_limit
from serfboard.queries.measures import TERMS, TOUCHED, term_sql
from serfboard.queries.selection import data_span
from serfboard.store import Snapshot, transaction
from serfboard.store.cache import CACHE, cache_file, may_write_cache, sweep_cache, writing_cache
from serfboard.store.catalog import file_list, literal, reading
from serfboard.store.manifest import Part
from serfboard.store.reach import Reach

VOLUME_SECONDS = 128 * DAY
UNDATED = -1
"""The `unit` of attempts that state no time at all."""
RUNS = "(SELECT *, 1 AS share, false AS overflow FROM derived.runs)"
PLACEMENTS = "derived.placements"
# Each job's wait, in the shape of a run.
WAITS = """(
    SELECT cluster, run, cores, submitted, submitted AS started, r.started AS until, NULL::BIGINT AS ended,
        r.started - submitted AS elapsed, false AS estimated, 1 AS share
    FROM derived.runs r WHERE first_of_job AND r.started > submitted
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
_USUAL = (*_COUNTS, "jobs", "gpu_millionths", "cpu_millionths")
_MORE = ("wall_millionths", "memory_millionths", "starts", "started_jobs", "timeouts")
_SERVICE = {"first": "min(started)", "last": "max(until)"}
MONTHS = Rollup("rolled_months", RUNS, "month", _OWNERS, _terms(*_USUAL))
ROLLUPS = (
    MONTHS,
    Rollup("rolled_totals", RUNS, "day", ("cluster",), _terms(*_USUAL, *_MORE)),
    Rollup("rolled_days", RUNS, "day", _OWNERS, _terms(*_USUAL, *_MORE)),
    Rollup("rolled_waits", WAITS, "day", ("cluster",), _terms("core_millionths")),
    Rollup("rolled_service", "derived.named_placements", None, ("cluster", "host"), _SERVICE),
    Rollup("rolled_host_days", PLACEMENTS, "day", ("cluster", "host"), _terms(*_COUNTS, by_host=True)),
)

# What bears on a run beyond its own record: by table, the SQL that defines it, and what holds for all runs.
_VIEWS = ("macros", "derived/runs", "derived/named_placements", "derived/placements")
_RULES = """
    SELECT DISTINCT hash(cluster, kind, object, name, value) FROM stored.configuration WHERE kind IN ('resource', 'pe')
    QUALIFY time = max(time) OVER (PARTITION BY cluster, kind, object, name)
"""
_ALIASES = " UNION ALL SELECT hash(n) FROM derived.host_names n WHERE name <> host"
_SIZES = """ UNION ALL SELECT hash(cluster, host, start, "end", cores) FROM derived.capacity WHERE cores IS NOT NULL"""
_COMMON = {"derived.named_placements": _RULES + _ALIASES, PLACEMENTS: _RULES + _ALIASES + _SIZES}
_ADJUSTED = """
    SELECT run, hash(run, started, round(cpu_seconds, 6), round(memory_gb_seconds, 6), round(io_gb, 6), hosts) AS mark
    FROM derived.run_details
    UNION ALL SELECT run, hash(r) FROM derived.reruns r
    UNION ALL SELECT run, hash(run) FROM derived.superseded_runs
"""
_PLACED = " UNION ALL SELECT run, hash(run, hosts, cores) FROM derived.planned_hosts"
_MARKS = """
    SELECT key_time // 86400 AS day, bit_xor(mark) AS mark
    FROM stored.runs JOIN ({adjusted}) ON run = run_number(source, line) GROUP BY day
"""


@dataclass
class _Volume:
    parts: list[Part] = field(default_factory=list)
    file: Path = Path()


def is_worthwhile(snapshot: Snapshot, rollup: Rollup, period: Period) -> bool:
    """A small store needs no rollups. Here one is first made only by a question that reads most runs anyway."""
    if not _sealed(snapshot):
        return False
    if (rollup is MONTHS or rollup not in ROLLUPS) and 2 * len(Reach.during(snapshot.manifest, period).parts) > len(
        _sealed(snapshot)
    ):
        return True
    return snapshot.whole.remembers(("derived", rollup.name)) or (snapshot.folder / CACHE / rollup.name).exists()


def make_rollups(snapshot: Snapshot) -> None:
    for rollup in ROLLUPS if _sealed(snapshot) else ():
        table_of(snapshot, rollup)


def table_of(snapshot: Snapshot, rollup: Rollup) -> str:
    with time_limit(None):
        snapshot.whole.remember(("derived", rollup.name), partial(_create, snapshot.whole, rollup))
    return f"derived.{rollup.name}"


def create(snapshot: Snapshot, name: str) -> None:
    _create(snapshot, next(rollup for rollup in ROLLUPS if rollup.name == name))


def _create(snapshot: Snapshot, rollup: Rollup) -> None:
    """Makes `derived.NAME`, and leaves its files for other processes if it may."""
    name = rollup.name
    kept, rest = kept_rows(snapshot, f"{name}_files"), kept_rows(snapshot, f"{name}_rest")
    folder = snapshot.folder / CACHE / name
    if kept is not None and rest is not None and all((folder / file).exists() for file in kept["file"]):
        execute(snapshot, f"CREATE TABLE {name}_rest AS SELECT {_typed(rollup, 'HUGEINT')} FROM rest", {"rest": rest})
        files, tables = kept["file"].to_list(), [f"{name}_rest"]
    else:
        files, tables = _sum_all(snapshot, rollup)
    branches = [f"FROM {table}" for table in tables] + ([reading(file_list(folder, files))] if files else [])
    execute(snapshot, f"CREATE VIEW derived.{name} AS {' UNION ALL '.join(branches)}")


def _sum_all(snapshot: Snapshot, rollup: Rollup) -> tuple[list[str], list[str]]:
    """The names of the files, and of the tables in memory, that together hold the rollup."""
    files, tables = [], [_sum_rest(snapshot, rollup)]
    for number, volume in enumerate(_volumes(snapshot, rollup)):
        if volume.file.exists() or _write(snapshot, rollup, volume):
            files.append(volume.file.name)
        else:
            tables.append(f"{rollup.name}_{number}")
            _sum_volume(snapshot, rollup, volume, f"CREATE OR REPLACE TABLE {tables[-1]} AS", "")
    if files and len(tables) == 1:
        sweep_cache(snapshot.folder, rollup.name, files)
        if rollup is MONTHS:  # then a command that only exports usage has nothing left to derive
            keep(snapshot, "spans", query(snapshot, "FROM derived.spans"))
            keep(
                snapshot,
                f"{rollup.name}_rest",
                query(snapshot, f"SELECT {_typed(rollup, 'DECIMAL(38, 0)')} FROM {tables[0]}"),
            )
            keep(snapshot, f"{rollup.name}_files", pl.DataFrame({"file": files}))
    return files, tables


def _sealed(snapshot: Snapshot) -> list[Part]:
    """The parts that are never merged, and whose runs all have an end."""
    large = (part for part in snapshot.manifest.parts_of("runs") if part.rows >= transaction.LARGE_PART_ROWS)
    return [part for part in large if not part.shelf and part.earliest is not None]


def _volumes(snapshot: Snapshot, rollup: Rollup) -> Iterator[_Volume]:
    volumes: dict[int, _Volume] = defaultdict(_Volume)
    for part in _sealed(snapshot):
        volumes[part.high // VOLUME_SECONDS].parts.append(part)
    if not volumes:
        return
    marks = _marks(snapshot, placed=rollup.table in _COMMON)
    common = sorted(query(snapshot, _COMMON.get(rollup.table, _RULES)).to_series())
    recipe = (_sql(rollup, cut_into(Period(0, 1), rollup.calendar(snapshot), "day")), *map(sql_file, _VIEWS))
    alike = fingerprint(recipe, rollup.unit, rollup.calendar(snapshot).zone.key, common)
    for volume in volumes.values():
        days = range(min(part.low for part in volume.parts) // DAY, max(part.high for part in volume.parts) // DAY + 1)
        own = [part.file for part in volume.parts], [mark for day, mark in marks.items() if day in days]
        volume.file = cache_file(snapshot.folder, rollup.name, fingerprint(alike, own))
        yield volume


def _marks(snapshot: Snapshot, *, placed: bool) -> dict[int, int]:
    """For each day of key times, a digest of what other records add to the runs of the volumes."""

    def compute() -> dict[int, int]:
        table = f"marks_{placed}"
        sql = _MARKS.format(adjusted=_ADJUSTED + _PLACED * placed)
        execute(snapshot, f"CREATE TABLE {table} AS {sql}", reach=Reach(_sealed(snapshot)))
        return dict(query(snapshot, f"FROM {table} ORDER BY day").rows())

    return snapshot.remember(("marks", placed), compute)


def _typed(rollup: Rollup, kind: str) -> str:
    whole = [f"{term}::{kind} AS {term}" for term in rollup.terms if term in TERMS]
    return f"* REPLACE ({', '.join(whole)})" if whole else "*"


def _write(snapshot: Snapshot, rollup: Rollup, volume: _Volume) -> bool:
    if not may_write_cache(snapshot.folder):
        return False
    try:
        with writing_cache(volume.file) as temporary:
            # Parquet has no wider integer that is quick to read. Sums that do not fit stay without a file.
            before = f"COPY (SELECT {_typed(rollup, 'BIGINT')} FROM ("
            after = f")) TO {literal(str(temporary))} (FORMAT parquet, COMPRESSION lz4)"
            _sum_volume(snapshot, rollup, volume, before, after)
    except (duckdb.ConversionException, duckdb.IOException, OSError):
        return False
    return True


def _sum_volume(snapshot: Snapshot, rollup: Rollup, volume: _Volume, before: str, after: str) -> None:
    calendar, unit = rollup.calendar(snapshot), rollup.unit or "year"
    first = calendar.containing(max(min(part.earliest or 0 for part in volume.parts) - DAY, 0), unit)
    last = calendar.containing(max(part.latest or 0 for part in volume.parts), unit)
    cut = cut_into(Period(first.start, last.end), calendar, unit)
    # Runs that only a plan shows have negative numbers, and belong to the rest.
    execute(snapshot, f"{before} {_sql(rollup, cut, 'run > 0')} {after}", {"pieces": cut.pieces}, Reach(volume.parts))


def _sum_rest(snapshot: Snapshot, rollup: Rollup) -> str:
    """The name of a table with the sums of the runs that are in no volume."""
    span, table = data_span(snapshot) or Period(0, 0), f"{rollup.name}_rest"
    cut = cut_into(Period(span.start, span.end + 1), rollup.calendar(snapshot), rollup.unit or "year")
    sealed = {part.file for part in _sealed(snapshot)}
    reach = Reach([part for part in snapshot.manifest.parts_of("runs") if part.file not in sealed])
    sql = f"CREATE OR REPLACE TABLE {table} AS {_sql(rollup, cut)}"
    execute(snapshot, sql, {"pieces": cut.pieces}, reach)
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
