"""Which end holds where Slurm's finished records of one attempt differ.

An administrator can correct an end. But `sacct -T` also shortens a job, and prints a record that looks just the same.
"""

from datetime import datetime, time
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.store.identity.jobs import IS_SLURM, QUARTER_HOUR, of
from serfboard.store.manifest import Source
from serfboard.store.transaction import Transaction

_ENDED = pl.col("ended")


def with_overruled(transaction: Transaction, table: str, records: pl.DataFrame, unstored: pl.DataFrame) -> pl.DataFrame:
    """Adds `overruled`, and puts those last: a better or later source gives an earlier end, which is no cut."""
    told = records.filter(IS_SLURM, ~pl.col("outdated"), pl.col("suspect").is_null(), _ENDED.is_not_null())
    told = told.filter(_ENDED.n_unique().over("attempt") > 1)
    if told.is_empty():
        return records.with_columns(overruled=False)
    standing = pl.struct("rank", "written").rank("dense")
    told = told.select("place", "attempt", "source", "started", "ended", "shift", standing=standing)
    ends = told.filter(_ENDED.max().over("attempt", "source") == _ENDED)
    pairs = ends.join(told, on="attempt")
    # A window can end before its job starts, or where the next one takes the job over.
    goes_on = ((of("started") - _ENDED).is_between(0, 1)) & (of("started") > pl.col("started"))
    pairs = pairs.filter(
        ((of("started") <= _ENDED) & (of("started") < of("ended"))).any().over("place"),
        ~goes_on.any().over("place"),
        pl.col("standing") > of("standing"),
        of("ended") > _ENDED,
    ).with_columns(ended=_ENDED + pl.col("shift"))
    pairs = pairs.remove(_ENDED.is_in(midnights(pairs["ended"], transaction.manifest.sources)))
    if pairs.height:
        pairs = pairs.join(_window_ends(transaction, table, pairs["source"], unstored), ["source", "ended"], "anti")
    records = records.with_columns(overruled=pl.col("place").is_in(pairs["place_right"].implode()))
    return records.sort("attempt", "outdated", "overruled", maintain_order=True)


def _window_ends(transaction: Transaction, table: str, sources: pl.Series, unstored: pl.DataFrame) -> pl.DataFrame:
    """A cut is the last end in its dump. It is at a whole minute, or the second before, or several jobs share it."""
    wanted, names = set(sources), (table, f"shadowed_{table}")
    stored = (
        transaction.scan(name, [part for part in transaction.manifest.parts_of(name) if wanted & set(part.sources)])
        for name in names
    )
    return (
        pl.concat([unstored.lazy(), *stored])
        .filter(pl.col("source").is_in(wanted), pl.col("composed").is_null())
        .filter(_ENDED.max().over("source") == _ENDED)
        .group_by("source", "ended")
        .agg(jobs=pl.struct("job_id", "task_id").n_unique())
        .filter((pl.col("jobs") > 1) | ((_ENDED + 1) % 60 <= 1))
        .collect()
    )


def midnights(ends: pl.Series, sources: dict[int, Source]) -> list[int]:
    """Those of these ends that are at midnight or the second before, where most windows end."""
    zones = {ZoneInfo(source.timezone or "UTC") for source in sources.values()} | {ZoneInfo("UTC")}
    return [
        end
        for end in ends.filter((ends + 1) % QUARTER_HOUR <= 1).unique()
        if any(datetime.fromtimestamp(end + 1, zone).time() <= time(0, 0, 1) for zone in zones)
    ]
