"""Makes one row of an attempt's records: the best of them, completed from the others."""

from itertools import pairwise

import polars as pl

from serfboard.settings import DEFAULT_CLUSTER
from serfboard.store.identity.ends import midnights
from serfboard.store.identity.jobs import CONTENT, HAS_OTHER_ID, IS_SLURM, START, UNTIL, USER_NAME
from serfboard.store.manifest import Source
from serfboard.store.tables import TABLES

_FINISHED = pl.col("outcome").is_not_null()
_CREDIBLE = pl.col("suspect").is_null()
_VALUES = [name for name, kind in TABLES["runs"].columns.items() if not kind.is_nested()]
_PRECEDENCE = [
    _FINISHED,
    _CREDIBLE,
    IS_SLURM & (pl.col("wall_seconds") > 0).fill_null(False),  # sacct -T gives a job that is yet to start no time
    *map(pl.col, ("rank", "seen")),
    pl.col("submitted").is_not_null(),
    pl.col("completeness"),
    pl.col("cluster") != DEFAULT_CLUSTER,
    # The latest word on a job corrects the others. All records that say the same share the place of the last of them.
    pl.col("last_written"),
    pl.col("line").filter(pl.col("written") == pl.col("last_written")).max().over("content"),
    # The rest only makes the choice the same on every load. Of equal records, the first to be stored stays.
    *(pl.col(name) for name in _VALUES if name not in ("source", "line")),
    -pl.col("source"),
    -pl.col("line"),
]

# Only sacct lets its user choose the fields. In other formats an empty field says that there is none.
_DESCRIBED = ("name", "group", "account", "project", "queue", "category", "eligible", "time_limit_seconds")
_GIVEN = ("nodes", "gpus", "memory_bytes", "reservation_id", "qos", "gpu_type", "billing")
_USED = ("exit_code", "max_memory_bytes", "cpu_seconds", "user_seconds", "system_seconds", "energy_joules")


def in_precedence(records: pl.DataFrame, sources: dict[int, Source]) -> pl.DataFrame:
    dates = {number: source.written or source.loaded * 10**9 for number, source in sources.items()}
    written = pl.col("source").replace_strict(dates, default=0, return_dtype=pl.Int64)
    return records.with_columns(written=written, last_written=written.max().over("content")).sort(
        _PRECEDENCE, descending=True, nulls_last=True
    )


def with_standing(records: pl.DataFrame, sources: dict[int, Source]) -> pl.DataFrame:
    """Sorts the records by attempt, winner first. Adds `outdated`, and `redundant` for those that need not be kept."""
    source, ended = pl.col("source"), pl.col("ended")
    # A later piece of a run is no new version of an earlier one, nor of the whole.
    cut = pl.when(ended.is_in(midnights(records["ended"], sources))).then(ended)
    piece = [pl.when(IS_SLURM).then(time).alias(f"piece_{at}") for at, time in enumerate((pl.col("started"), cut))]
    version = [*map(pl.col, ("attempt", "path", "rank")), _FINISHED, _CREDIBLE, *piece]
    # What a source says again, or says of a run that it goes on to finish, would only pile up.
    repeats = ~pl.struct("attempt", "source", "started", "ended", "user", "completeness").is_first_distinct()
    passed = ~_FINISHED & ~pl.struct("attempt", "source", "started").is_first_distinct()
    records = records.with_columns(outdated=source < source.max().over(version), redundant=repeats | passed)
    order = ["place"]
    if records["outdated"].any():  # a new version takes the place of the old one, and so also beats a copy of that
        records = records.with_columns(of_copies=pl.col("place").min().over("attempt", "content"))
        records = records.with_columns(
            best=pl.min("of_copies").over(version), plain=~pl.col("outdated").any().over(version)
        )
        order = ["outdated", "best", "plain", "place"]
    return records.sort("attempt", *order)


def rows_of(records: pl.DataFrame) -> pl.DataFrame:
    """One row for each attempt. Where it is not simply the winner, it is marked as `composed`."""
    wins = pl.col("attempt").is_first_distinct()
    rows = winners = records.filter(wins)
    if winners.height < records.height:
        rows = _filled(records.filter(~pl.col("redundant") | wins), winners)
        rows = rows.update(_whole_runs(records.filter(IS_SLURM, ~pl.col("outdated")), rows), on="attempt")
    changed = pl.DataFrame(rows[name].ne_missing(winners[name]) for name in _VALUES).select(pl.any_horizontal(pl.all()))
    rows = rows.with_columns(composed=pl.when(changed.to_series() | (pl.col("shift") != 0)).then(True))
    return rows.with_columns(content=CONTENT) if rows["composed"].any() else rows


def _filled(records: pl.DataFrame, winners: pl.DataFrame) -> pl.DataFrame:
    """Each group of columns comes from the best record that meets the first of its conditions that any meets."""

    def stated(name: str, *conditions: pl.Expr) -> list[pl.Expr]:
        return [pl.all_horizontal(pl.col(name).is_not_null(), IS_SLURM, ~pl.col("outdated"), *conditions)]

    raw, ran = pl.col("raw_id"), pl.col("started").is_not_null()
    donors: dict[tuple[str, ...], list[pl.Expr]] = {("user",): [USER_NAME.is_not_null(), pl.col("user").is_not_null()]}
    if records.select(IS_SLURM.any()).item():
        donors |= {(name,): stated(name) for name in (*_DESCRIBED, *_GIVEN)}
        donors |= {(name,): stated(name, _FINISHED, _CREDIBLE) for name in _USED}
        donors["job_id", "task_id", "raw_id"] = [IS_SLURM & HAS_OTHER_ID, IS_SLURM & raw.is_null()]
        donors["submitted", "key_time"] = stated("submitted")
        donors["host", "hosts"] = stated("host", ran.first().over("attempt"))
        donors["outcome", "status"] = stated("status", _FINISHED, ran == ran.first().over("attempt"))
    place = pl.int_range(pl.len())
    places = records.select(
        "attempt",
        place=place,
        **{
            f"{names[0]} {at}": pl.when(condition).then(place)
            for names, conditions in donors.items()
            for at, condition in enumerate(conditions)
        },
    )
    places = places.group_by("attempt", maintain_order=True).min()
    for names in donors:
        winners = winners.with_columns(
            records.select(names)[places.select(pl.coalesce(pl.col(f"^{names[0]} .$"), "place")).to_series()]
        )
    return winners


def _whole_runs(records: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The times of the attempts that come in pieces. Each stretch counts once, as the best record of it has it."""
    start, until, attempt = pl.col("start"), pl.col("until"), "attempt"
    paused = pl.col("attributes").str.extract(r'"suspended_seconds":(\d+)').cast(pl.Int64, strict=False).fill_null(0)
    pieces = (
        records.filter(pl.col("started").is_not_null(), _CREDIBLE.first().over(attempt) == _CREDIBLE)
        .with_columns(start=START, until=UNTIL)
        .filter((start < start.first().over(attempt)).any().over(attempt) | _ends_later(until).any().over(attempt))
        .with_columns(
            wall=pl.coalesce("wall_seconds", until - start - paused), finished=_FINISHED & ~pl.col("overruled")
        )
        .sort("finished", "rank", until - start, descending=True, maintain_order=True)
        .group_by(attempt)
        .agg("start", "until", "wall", last=until.filter("finished", until > start).max())
        .join(rows.drop_nulls("started").select(attempt, "submitted", "started"), on=attempt)
    )
    wholes = []
    for number, starts, ends, walls, last, submitted, started in pieces.iter_rows():
        first = started
        for since, till in sorted(zip(starts, ends, strict=True), reverse=True):
            first = min(first, since) if till >= first - 1 else first
        first = max(first, min(started, submitted or 0))
        edges = sorted({first, *(edge for edge in (*starts, *ends) if first < edge <= (last or 0))})
        rates = [(a, b, wall / (b - a)) for a, b, wall in zip(starts, ends, walls, strict=True) if b > a]
        parts = (next((rate * (b - a) for lo, hi, rate in rates if lo <= a < hi), 0) for a, b in pairwise(edges))
        wholes.append((number, first, last, last and round(sum(parts), 3)))
    columns = rows.select(attempt, "started", "ended", "wall_seconds").schema
    return pl.DataFrame(wholes, schema=columns, orient="row")


def _ends_later(until: pl.Expr) -> pl.Expr:
    return _FINISHED & (until > until.first().over("attempt"))
