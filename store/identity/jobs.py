"""Which records name one job: by another form of its id, or on another cluster."""

from collections.abc import Iterable
from functools import reduce
from operator import xor
from shlex import quote

import polars as pl

from serfboard.errors import SourceError
from serfboard.periods import HOUR
from serfboard.settings import DEFAULT_CLUSTER
from serfboard.store.manifest import Source
from serfboard.store.tables import TABLES

START = pl.coalesce("started", "seen", "key_time", 0)
UNTIL = pl.max_horizontal(START, pl.coalesce("ended", "seen"))
"""A record's stretch of time. That of an attempt which never started is a moment."""
IS_SLURM = pl.col("scheduler").eq_missing("slurm")
USER_NAME = pl.when(~pl.col("user").str.contains("^[0-9]+$")).then("user")
"""Null for a uid, which is what a removed login leaves."""
QUARTER_HOUR, FARTHEST_ZONES = 900, 22 * HOUR

HAS_OTHER_ID = pl.col("raw_id").is_not_null() & (
    (pl.col("raw_id") != pl.col("job_id")) | pl.col("task_id").is_not_null()
)
_ONLY_RAW = pl.col("raw_id").is_not_null() & ~HAS_OTHER_ID
_NO_RAW = pl.col("raw_id").is_null() & (pl.col("task_id").is_not_null() | pl.col("job_id").str.contains("[+]"))
UNMATCHED = IS_SLURM & (_ONLY_RAW | _NO_RAW)
"""A record whose job may have another id that it does not state."""
_COMPARED = ("source", "submitted", "cores", "host", "server", "zoneless")


def hashed(*values: pl.Expr | str) -> pl.Expr:
    """Column by column, which takes half the time of hashing whole rows."""
    return reduce(xor, ((pl.col(v) if isinstance(v, str) else v).hash(seed) for seed, v in enumerate(values)))


ID = hashed("job_id", "task_id", "step")
OTHER_ID = (
    # Slurm's raw ids are a series of their own, in which each task has a number, and any other job has its id.
    pl.when(IS_SLURM, pl.col("raw_id").is_not_null() | pl.col("task_id").is_null())
    .then(hashed("step", pl.coalesce("raw_id", "job_id")))
    .when(pl.col("raw_id").is_not_null())
    .then(hashed("raw_id", "task_id", "step"))
)
CONTENT = hashed(*(name for name in TABLES["runs"].columns if name not in ("source", "line")))


def of(name: str) -> pl.Expr:
    """A column of the second record of a pair."""
    return pl.col(f"{name}_right")


def with_jobs(records: pl.DataFrame) -> pl.DataFrame:
    """Adds `job`, which is equal in all records of one job, and of one step."""
    home = pl.col("cluster").hash(9)
    records = records.with_columns(id=ID, job=ID ^ home)
    if not records["raw_id"].count():
        return records
    ids = records.select("id", "job", "rank", "cluster", slurm=IS_SLURM, told=HAS_OTHER_ID, other=OTHER_ID)
    raw = ids.filter("slurm", ~pl.col("told")).join(ids.filter("slurm", "told"), on=["other", "cluster"])
    # Each of LSF's two clusters names the other's id, and the one that ran the job ranks higher.
    ends = ids.filter(~pl.col("slurm"))
    forwarded = ends.join(ends, left_on=["id", "other"], right_on=["other", "id"]).filter(pl.col("rank") < of("rank"))
    return _renamed(records, pl.concat(pairs.select(old="job", job=of("job")) for pairs in (raw, forwarded)))


def without_copies(records: pl.DataFrame, sources: dict[int, Source], *, refuse: bool) -> pl.DataFrame:
    """Makes one job of the same runs under two cluster names, or refuses them if one of the two is `new`."""
    if records["cluster"].n_unique() == 1:
        return records
    ran = records.filter(pl.col("started").is_not_null())
    ran = pl.concat([ran, ran.filter(IS_SLURM).with_columns(id=OTHER_ID).drop_nulls("id")])
    stated = {source.id: source.stated_cluster for source in sources.values()}
    own_name = pl.col("source").replace_strict(stated, default=None, return_dtype=pl.String)
    tables = {one.id: repr((one.path, sorted(one.clusters))) for one in sources.values() if one.clusters}
    table = pl.col("source").replace_strict(tables, default=None, return_dtype=pl.String)
    ran = _compared(ran, "id", "job", "new", stated=own_name, table=table)
    # One id can have thousands of attempts. Where two histories overlap, one of them begins or ends.
    start = pl.col("start")
    ends = ran.filter((start == start.min().over("id", "cluster")) | (start == start.max().over("id", "cluster")))
    copies = ends.join(ran, on="id").filter(
        pl.col("cluster") != of("cluster"),
        pl.col("job") != of("job"),
        _agree("stated") | (pl.col("submitted") - of("submitted")).is_not_null(),
        (pl.col("table") != of("table")).fill_null(True),  # one that lists them under two clusters knows best
        _may_be_one(),
    )
    copies = pl.concat([copies, copies.select(_swapped(copies.columns))])
    if refuse and (new := copies.filter("new")).height:
        pair = new.row(0, named=True)
        ours, theirs = quote(pair["cluster"]), quote(pair["cluster_right"])
        old, name = (ours, theirs) if ours == DEFAULT_CLUSTER else (theirs, ours)
        cure = f"load it with --cluster {theirs}"
        if old == theirs:
            cure += f", or run `serfboard cluster rename {old} {name} --yes` and load it again"
        raise SourceError(
            f"{sources[pair['source']].path}: job {pair['job_id']} is already loaded as cluster "
            f'"{pair["cluster_right"]}", from {sources[pair["source_right"]].path}, and would count twice as '
            f'"{pair["cluster"]}"; {cure}'
        )
    return _renamed(records, copies.filter(of("job") < pl.col("job")).select(old="job", job=of("job")))


def refuse_unmatched(runs: pl.LazyFrame, new: list[int], sources: dict[int, Source]) -> None:
    """Slurm's array task 3_1 has the raw id 14, and only a record with both tells so."""
    if runs.filter(_ONLY_RAW).head(1).collect().is_empty():
        return
    sides = [_compared(runs.filter(IS_SLURM, kind).drop_nulls("started").collect()) for kind in (_NO_RAW, _ONLY_RAW)]
    start, until = pl.col("start"), pl.col("until")
    in_any_zone = pl.when(until > start).then((until - start) * QUARTER_HOUR + start % QUARTER_HOUR)
    for stamp in (start, until, pl.col("submitted"), in_any_zone):
        # An array's tasks are alike, so they are taken together.
        tasks, numbered = (
            side.group_by(*_COMPARED, "name", stamp=stamp, size="cores").agg(
                pl.first("job_id", "task_id"), start.min(), until.max()
            )
            for side in sides
        )
        pairs = tasks.join(numbered, on=["stamp", "size"])
        pairs = pairs.filter(_may_be_one(), pl.col("source").is_in(new) | of("source").is_in(new))
        for pair in pairs.head(1).iter_rows(named=True):
            task = "_".join(filter(None, (pair["job_id"], pair["task_id"])))
            raise SourceError(
                f"{sources[pair['source']].path}: job {task} may be job {pair['job_id_right']} of "
                f"{sources[pair['source_right']].path}, and would count twice. One dump has only JobID and the other "
                "only JobIDRaw; dump again with both among sacct's fields, or do without one of the two"
            )


def _compared(records: pl.DataFrame, *columns: str, **more: pl.Expr) -> pl.DataFrame:
    return records.select(
        "cluster", "job_id", "task_id", *_COMPARED, *columns, name=USER_NAME, start=START, until=UNTIL, **more
    )


def _agree(name: str) -> pl.Expr:
    return (pl.col(name) == of(name)).fill_null(True)


def _may_be_one() -> pl.Expr:
    """Two runs that meet, if need be in another zone, and that nothing tells apart."""
    apart = pl.coalesce(pl.col("submitted") - of("submitted"), pl.col("start") - of("start"))
    zones = (pl.col("zoneless") | of("zoneless")) & (apart % QUARTER_HOUR == 0) & (apart.abs() <= FARTHEST_ZONES)
    meet = (_agree("submitted") & meets(0)) | (zones & meets(apart))
    return pl.all_horizontal(meet, *map(_agree, ("name", "cores", "host", "server")))


def meets(shift: pl.Expr | int) -> pl.Expr:
    """Whether a pair overlaps or adjoins, once the first is moved back by so many seconds."""
    return (pl.col("start") - shift <= of("until")) & (of("start") <= pl.col("until") - shift)


def _swapped(columns: Iterable[str]) -> list[pl.Expr]:
    other = {name: name.removesuffix("_right") if name.endswith("_right") else f"{name}_right" for name in columns}
    return [pl.col(twin if twin in other else name).alias(name) for name, twin in other.items()]


def _renamed(records: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    names = names.group_by("old").min()
    return records.with_columns(pl.col("job").replace(names["old"], names["job"]))
