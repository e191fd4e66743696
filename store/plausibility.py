"""Checks what any reader made of its text against itself and against the clock.

A record that contradicts itself is stored with what is still credible, and `suspect` says why. A row that is dated in
the future waits in the table `held` until its time has come. So nothing that reads the store needs to know of either.
"""

import time
from dataclasses import dataclass
from functools import cache

import polars as pl

from serfboard.periods import DAY, HOUR
from serfboard.store.manifest import Manifest, Part
from serfboard.store.records import merge_records
from serfboard.store.tables import RECORD_TABLES, TABLES
from serfboard.store.transaction import Transaction

FUTURE = "is dated in the future"
EARLY = "starts over a year before its submission"
MEMORY = "states an impossible amount of memory"
"""For any other reason, `stated` and `counted` are seconds."""
CLOCKS_DIFFER = 600
ZONES_DIFFER = 26 * HOUR
_MOST_THREADS = 1024
"""That one granted core can keep busy: a job that is not bound to its cores can take the whole host."""
_NO_DATA_SECONDS = (2**31 - 1, 2**32 - 1, 2**63 / 1e9, 2**64 / 1e9)
_NO_DATA_BYTES = 2**60

clock = time.time


@dataclass(frozen=True)
class _Rule:
    reason: str
    column: str
    broken: pl.Expr
    credible: pl.Expr


@cache
def _rules() -> list[_Rule]:
    """Each sees what those before it have corrected."""
    submitted, started, ended, wall = map(pl.col, ("submitted", "started", "ended", "wall_seconds"))
    span, nothing = ended - started, pl.lit(None)
    # From the submission, since a record that was cut at midnight or resumed from a checkpoint counts earlier time.
    lifetime = pl.coalesce(ended, "seen") - pl.min_horizontal(submitted, started)
    # Other hosts measure the elapsed time. Slurm's stamps, read in a wrong zone, can miss a change of the clocks.
    most = lifetime * 1.01 + pl.when(scheduler="slurm").then(HOUR + 120).otherwise(120)

    def impossible(seconds: pl.Expr) -> pl.Expr:
        marks = ((seconds - mark).abs() < 2 for mark in _NO_DATA_SECONDS)
        return pl.any_horizontal(seconds < 0, seconds > most * pl.col("cores").clip(1) * _MOST_THREADS, *marks)

    cpu, parts = pl.col("cpu_seconds"), pl.col("user_seconds") + pl.col("system_seconds")
    worked = (cpu > 10) & ~impossible(cpu) & (span > 10) & pl.col("step").is_null()
    return [
        # Not any start before the submission: Grid Engine renews that of a whole array when it requeues one task.
        _Rule(
            EARLY,
            "started",
            (started < submitted - 366 * DAY) & (ended >= submitted),
            pl.max_horizontal(submitted, ended - wall),
        ),
        _Rule(
            "states more elapsed time than its lifetime", "wall_seconds", wall > most.fill_null(1e9), span.fill_null(0)
        ),
        _Rule("states no elapsed time beside its CPU time", "wall_seconds", (wall <= 0) & worked, span),
        _Rule("states an impossible CPU time", "cpu_seconds", impossible(cpu), pl.when(~impossible(parts)).then(parts)),
        *(
            _Rule("states an impossible CPU time", name, impossible(pl.col(name)), nothing)
            for name in ("user_seconds", "system_seconds")
        ),
        *(
            _Rule(MEMORY, name, pl.col(name) >= _NO_DATA_BYTES, nothing)
            for name in ("memory_bytes", "max_memory_bytes")
        ),
    ]


def credible(
    transaction: Transaction, table: str, rows: pl.DataFrame, merge_group: str, *, zoned: bool
) -> pl.DataFrame:
    """The rows to store now. `zoned` says that their stamps may have been read in a wrong zone."""
    horizon = int(clock()) + (ZONES_DIFFER if zoned else CLOCKS_DIFFER)
    rows, dates = TABLES[table].conform(rows), _dates(table)
    if any((rows[name].max() or 0) > horizon for name in dates):  # type: ignore[operator]
        due = pl.max_horizontal(dates)
        shown = pl.selectors.by_name("cluster", "job_id", "task_id", "source", "line", require_all=False)
        held = rows.filter(due > horizon).select(shown, due=due, row=pl.struct(pl.all()).struct.json_encode())
        transaction.append("held", held.with_columns(table=pl.lit(table)), merge_group)
        rows = rows.filter((due <= horizon).fill_null(True))
    if table == "cycles":  # one job with a wrong start stands in every cycle for as long as it runs
        return rows.with_columns(pl.when(pl.col("not_before") <= horizon).then("not_before"))
    return _corrected(rows) if table in RECORD_TABLES else rows


def due_parts(manifest: Manifest) -> list[Part]:
    return [part for part in manifest.parts_of("held") if (part.earliest or 0) <= clock() + CLOCKS_DIFFER]


def release_due(transaction: Transaction) -> None:
    """Stores the held rows whose time has come."""
    for part in due_parts(transaction.manifest):
        is_due = pl.col("due") <= int(clock()) + CLOCKS_DIFFER
        held = transaction.scan("held", [part]).collect()
        transaction.replace(part, held.lazy().filter(~is_due))
        for (table,), due in held.filter(is_due).partition_by("table", as_dict=True).items():
            rows = due["row"].str.json_decode(pl.Struct(TABLES[table].columns)).struct.unnest()
            rows = rows.with_columns(due["cluster"], due["source"])  # the cluster may have been renamed since
            if table in RECORD_TABLES:
                merge_records(transaction, table, _corrected(rows))
            else:
                transaction.append(table, rows, part.merge_group)


def _dates(table: str) -> list[str]:
    """The columns that tell when something happened, unlike those that plan ahead."""
    if table in RECORD_TABLES:
        return ["submitted", "started", "ended", "seen"]
    return [name for name in ("time", "seen") if name in TABLES[table].columns and table != "books"]


def _corrected(records: pl.DataFrame) -> pl.DataFrame:
    """`suspect`, `stated` and `counted` tell of the first rule that a record breaks."""
    broken = records.lazy().select(pl.any_horizontal(rule.broken for rule in _rules()).any())
    if not broken.collect(engine="in-memory").item():  # lazily, so that what the rules share is computed once
        return records
    for rule in _rules():
        value = rule.credible.cast(records.schema[rule.column])
        told = {"suspect": pl.lit(rule.reason), "stated": pl.col(rule.column), "counted": value}
        tells = rule.broken & pl.col("suspect").is_null()
        records = records.with_columns(
            pl.when(rule.broken).then(value).otherwise(rule.column).alias(rule.column),
            *(pl.when(tells).then(new).otherwise(name).alias(name) for name, new in told.items()),
        )
    return records
