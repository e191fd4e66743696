"""Groups the large parts of the store by time, and tells whether what was derived from a group still holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from serfboard.periods import DAY
from serfboard.queries.engine import execute, query, sql_file
from serfboard.queries.kept import fingerprint
from serfboard.store import Snapshot, transaction
from serfboard.store.manifest import Part
from serfboard.store.scan_range import ScanRange

VOLUME_SECONDS = 128 * DAY
NAMED_PLACEMENTS, PLACEMENTS = "derived.named_placements", "derived.placements"

# What bears on a run beyond its own record: the SQL that defines it, what holds for all runs, and other records.
_VIEWS = ("macros", "derived/runs", "derived/named_placements", "derived/placements")
_RULES = """
    SELECT DISTINCT hash(cluster, kind, object, name, value) FROM stored.configuration WHERE kind IN ('resource', 'pe')
    QUALIFY time = max(time) OVER (PARTITION BY cluster, kind, object, name)
"""
_ALIASES = " UNION ALL SELECT hash(n) FROM derived.host_names n WHERE name <> host"
_COMMON = dict.fromkeys((NAMED_PLACEMENTS, PLACEMENTS), _RULES + _ALIASES)
_SIZES = """
    SELECT hash(cluster, host, cores) AS mark, start, "end", first
    FROM derived.capacity JOIN derived.service USING (cluster, host) WHERE cores IS NOT NULL
"""
_ADJUSTED = """
    SELECT run, hash(run, started, round(cpu_seconds, 6), round(memory_gb_seconds, 6), round(io_gb, 6), hosts) AS mark
    FROM derived.run_details
    UNION ALL SELECT run, hash(r) FROM derived.reruns r
    UNION ALL SELECT run, hash(run) FROM derived.superseded_runs
"""
_PLACED = "SELECT run, hash(run, hosts, cores) AS mark FROM derived.planned_hosts"


def sealed_parts(snapshot: Snapshot) -> list[Part]:
    """Those that are never merged, and whose runs all have an end."""
    large = (part for part in snapshot.manifest.parts_of("runs") if part.rows >= transaction.LARGE_PART_ROWS)
    return [part for part in large if not part.merge_group and part.earliest is not None]


def unsealed(snapshot: Snapshot) -> ScanRange:
    sealed = {part.file for part in sealed_parts(snapshot)}
    return ScanRange([part for part in snapshot.manifest.parts_of("runs") if part.file not in sealed])


def volumes(parts: Iterable[Part]) -> list[list[Part]]:
    grouped = defaultdict(list)
    for part in sorted(parts, key=lambda part: part.high // VOLUME_SECONDS):
        grouped[part.high // VOLUME_SECONDS].append(part)
    return list(grouped.values())


def digest_of(snapshot: Snapshot, parts: Sequence[Part], table: str) -> str:
    """Changes whenever the rows that some sealed parts give in the table do."""
    common = snapshot.cached(
        ("common", table), lambda: fingerprint(sorted(query(snapshot, _COMMON.get(table, _RULES)).to_series()))
    )
    days = range(min(part.low for part in parts) // DAY, max(part.high for part in parts) // DAY + 1)
    marks = [
        _marks(snapshot, "adjusted", _ADJUSTED),
        *([_marks(snapshot, "placed", _PLACED)] if table in _COMMON else []),
    ]
    own = [[by_day.get(day) for day in days] for by_day in marks]
    sizes = [_sizes(snapshot, parts)] if table == PLACEMENTS else []
    return fingerprint([part.file for part in parts], own, common, *sizes, *map(sql_file, _VIEWS))


def _sizes(snapshot: Snapshot, parts: Sequence[Part]) -> list[tuple[int, int, int]]:
    """Only those of the parts' time, so that a host that is added or enlarged leaves earlier volumes as they are."""
    every = snapshot.cached("host sizes", lambda: query(snapshot, _SIZES))
    lo, hi = min(part.earliest or 0 for part in parts) - DAY, max(part.latest or 0 for part in parts) + 1
    own = every.filter(pl.col("first") < hi, pl.col("start") < hi, pl.col("end") > lo)
    return sorted(own.select("mark", pl.col("start", "end").clip(lo, hi)).rows())


def _marks(snapshot: Snapshot, name: str, marks: str) -> dict[int, int]:
    """For each day of key times, a digest of the marks of the sealed runs."""

    def compute() -> dict[int, int]:
        sql = f"""
            CREATE OR REPLACE TABLE marks_{name} AS SELECT key_time // {DAY} AS day, bit_xor(mark) AS mark
            FROM stored.runs JOIN ({marks}) ON run = run_number(source, line) GROUP BY day
        """
        execute(snapshot, sql, reach=ScanRange(sealed_parts(snapshot)))
        return dict(query(snapshot, f"FROM marks_{name}").rows())

    return snapshot.cached(("marks", name), compute)
