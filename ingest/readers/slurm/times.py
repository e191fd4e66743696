"""The four stamps of a job record, which may be epoch seconds, have an offset, or be local."""

from zoneinfo import ZoneInfo

import polars as pl

from serfboard.ingest.parsing.stamps import readings
from serfboard.ingest.readers.slurm.values import LAST_TIME, NO_TIME

STAMPS = {"Submit": "submitted", "Eligible": "eligible", "Start": "started", "End": "ended"}
_LOCAL = "%Y-%m-%dT%H:%M:%S"
_ZONELESS = pl.any_horizontal(pl.col(list(STAMPS)).str.len_bytes() == len("2026-03-01T10:00:00"))


def with_times(rows: pl.DataFrame, span: pl.Expr, zone: ZoneInfo) -> pl.DataFrame:
    """Adds the stamps in epoch seconds, `key_time` and `zoneless`. `span` is from start to end, as stated."""
    both = _readings(pl.concat([rows[theirs] for theirs in STAMPS]), zone)
    for ours, own in zip(STAMPS.values(), both.iter_slices(rows.height), strict=True):
        rows = rows.hstack(own.rename({"early": ours, "late": f"{ours}_late"}))
    # Whatever else a later dump settles about the autumn hour, the key must stay as it was.
    rows = rows.with_columns(key_time=pl.coalesce("submitted", "started", "ended"), zoneless=_ZONELESS)
    twofold = pl.any_horizontal(pl.col(name) != pl.col(f"{name}_late") for name in STAMPS.values())
    return _settled(rows, span) if rows.select(twofold.any()).item() else rows


def _readings(stamps: pl.Series, zone: ZoneInfo) -> pl.DataFrame:
    text = pl.col("text")
    rows = stamps.to_frame("text").select(text=pl.when(~text.is_in(NO_TIME)).then(text))
    given = rows["text"].count()
    rows = rows.with_columns(stated=text.cast(pl.Int64, strict=False))
    if rows["stated"].count() == given:
        return _in_range(rows.select(early="stated", late="stated"))
    rows = rows.with_columns(local=text.str.to_datetime(_LOCAL, strict=False, cache=False))
    if rows["stated"].count() + rows["local"].count() < given:
        iso = text.str.strip_chars().str.replace(" ", "T", literal=True).str.replace("Z$", "+0000")
        offset = iso.str.to_datetime(f"{_LOCAL}%z", strict=False, time_zone="UTC").dt.epoch("s")
        rows = rows.with_columns(local=iso.str.to_datetime(_LOCAL, strict=False), stated=pl.coalesce("stated", offset))
    early, late = readings(rows["local"], zone)
    return _in_range(rows.select(early=pl.coalesce("stated", early), late=pl.coalesce("stated", late)))


def _in_range(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.when(pl.col(name).is_between(1, LAST_TIME)).then(name) for name in rows.columns)


def _settled(rows: pl.DataFrame, span: pl.Expr) -> pl.DataFrame:
    """In the hour that comes twice: the readings that fit the elapsed time and the order of events."""
    submitted, eligible, started, ended = map(pl.col, STAMPS.values())
    late = {name: pl.col(f"{name}_late") for name in STAMPS.values()}

    def miss(start: pl.Expr) -> pl.Expr:
        return pl.min_horizontal((ended - start - span).abs(), (late["ended"] - start - span).abs())

    def later(name: str, condition: pl.Expr) -> pl.Expr:
        return pl.when(condition).then(late[name]).otherwise(name).alias(name)

    # Only after a resize is a start before the submission.
    resized = (pl.col("state") == "RESIZING").any().over("job_id")
    fits_better, fits_worse = miss(late["started"]) < miss(started), miss(late["started"]) > miss(started)
    too_early = (started < submitted) & ~resized & ~fits_worse.fill_null(False)
    nearer = (late["ended"] - started - span).abs() < (ended - started - span).abs()
    return (
        rows.with_columns(later("started", fits_better | too_early))
        .with_columns(later("ended", nearer | (ended < pl.max_horizontal(started, submitted))))
        .with_columns(later("submitted", late["submitted"] <= started))
        .with_columns(later("eligible", (eligible < submitted) | (late["eligible"] <= started)))
    )
