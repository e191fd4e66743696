"""Finds runs that two sources tell at times whole quarters of an hour apart, since one was read in the wrong zone.

One such pair proves nothing, because a recurring job can repeat itself to the second. Several jobs with one shift do,
and that proof is kept in the table `zone_shifts`.
"""

from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.errors import SourceError
from serfboard.periods import HOUR
from serfboard.store.identity.jobs import FARTHEST_ZONES, IS_SLURM, QUARTER_HOUR, START, UNTIL, meets, of
from serfboard.store.transaction import Transaction

WITNESSES = 3

_SOURCES = ["source", "source_right"]
_JOB = ["job", "ran"]
_TIMES = ("submitted", "eligible", "started", "ended", "seen", "key_time")


def _apart(name: str) -> pl.Expr:
    return pl.col(name) - of(name)


_SHIFT = pl.col("shift")
_GOING = pl.col("going") | of("going")
_ONCE = pl.all_horizontal("first", "last", of("first"), of("last"))
_EXACT = (_apart("start") == _SHIFT) & (_GOING | (_apart("until") == _SHIFT) | (_apart("wall_seconds") == 0))


def on_one_clock(
    transaction: Transaction, records: pl.DataFrame, notes: list[str], *, refuse: bool, witnesses: int
) -> pl.DataFrame:
    """Adds `shift`, and takes it off the times. `index` must be the row number.

    Refuses `new` records that may, or may not, repeat others.
    """
    records = records.with_columns(shift=pl.lit(0, pl.Int64))
    if not records["zoneless"].any() or records["source"].n_unique() == 1:
        return records
    start, own = pl.col("start"), (*_JOB, "source")
    each = (
        # Other schedulers' logs are in epoch seconds, and are matched with their listings by overlap.
        records.filter(IS_SLURM | pl.col("zoneless"))
        .select(
            *("index", "job", "job_id", "source", "path", "submitted", "wall_seconds", "new"),
            pl.col("zoneless").fill_null(False),
            ran=pl.col("started").is_not_null(),
            going=pl.col("outcome").is_null(),
            final=~pl.col("outcome").is_in(["requeued", "node_failure"]).fill_null(True),
            start=START,
            until=UNTIL,
        )
        .with_columns(first=start == start.min().over(own), last=start == start.max().over(own))
    )
    differing = each.filter(start.n_unique().over(_JOB) > 1, pl.col("source").n_unique().over(_JOB) > 1)
    if differing.is_empty():
        return records
    proven = transaction.scan("zone_shifts").select("source", source_right="other", shift="seconds").collect()
    proven = pl.concat([proven, _mirrored(proven)])
    pairs, pieces = _shifted_pairs(differing, proven), _pieces_that_miss(transaction, differing)
    # A run that two sources tell at one time shows that they share a clock.
    once = each.filter("ran", "first", "last", start % QUARTER_HOUR != 0).select("job", "start", "source")
    shared = pl.concat([pairs.select(_SOURCES), pieces.select(_SOURCES)]).unique().join(once, on="source")
    shared = shared.join(once, left_on=["job", "start", "source_right"], right_on=once.columns)
    shared = shared.group_by(_SOURCES).agg(shared=pl.len())
    proofs = (
        pairs.filter(_is_witness())
        .group_by(*_SOURCES, "shift")
        .agg(pl.col("job").n_unique(), pl.first("path_right"))
        .join(shared, on=_SOURCES, how="left")
        .filter(pl.col("job") >= witnesses + pl.col("shared").fill_null(0))
        .join(proven, on=proven.columns, how="anti")
    )
    transaction.append("zone_shifts", proofs.select("source", other="source_right", seconds="shift"))
    notes += [
        f"its jobs are already loaded from {path}, with times {abs(shift) / HOUR:g} h "
        f"{'earlier' if shift > 0 else 'later'}, so one of the two was read in the wrong zone. Those jobs count once; "
        "`serfboard forget` the wrong one, and load it with --timezone"
        for path, shift in proofs.select("path_right", "shift").rows()
    ]
    proven = pl.concat([proven, proofs.select(proven.columns), _mirrored(proofs)]).unique()
    twins = pl.col("index").replace(_twins(transaction, differing, proven))
    records = _at_times_of(records, records.select(*_TIMES, "outcome")[records.select(twins).to_series()])
    if refuse:
        doubtful = pl.concat([_doubtful(_shifted_pairs(differing, proven), records), pieces], how="diagonal")
        _refuse(doubtful.join(shared.join(proven, on=_SOURCES, how="anti"), on=_SOURCES, how="anti"))
    return records


def _at_times_of(records: pl.DataFrame, twins: pl.DataFrame) -> pl.DataFrame:
    """The shift is not the same for all stamps of a job during which the clocks change."""
    both = records.hstack(twins.select(pl.all().name.suffix("_right"), start_right=START))
    both = both.with_columns(shift=START - of("start"))
    ended = pl.col("outcome").is_not_null() & of("outcome").is_not_null()
    shared = {"submitted": _SHIFT != 0, "key_time": _apart("submitted").is_not_null()}
    times = (
        pl.when(shared.get(name, ended), _apart(name).is_not_null())
        .then(of(name))
        .otherwise(pl.col(name) - _SHIFT)
        .alias(name)
        for name in _TIMES
    )
    return both.with_columns(times).select(records.columns)


def _mirrored(shifts: pl.DataFrame) -> pl.DataFrame:
    return shifts.select(source="source_right", source_right="source", shift=-_SHIFT)


def _shifted_pairs(each: pl.DataFrame, proven: pl.DataFrame) -> pl.DataFrame:
    """New records beside those of other sources that they would overlap after a `shift`."""
    new, is_edge = each.filter("new"), pl.col("first") | pl.col("last")
    pairs = pl.concat(
        [new.filter(is_edge).join(each, on=_JOB), new.filter(~is_edge).join(each.filter(is_edge), on=_JOB)]
    )
    # Where sacct -T cuts a run, its times are round, and tell nothing unless the whole record is repeated.
    telling = (_apart("start") == _apart("until")) | _GOING
    by_times = (
        pl.when(_apart(name) % QUARTER_HOUR == 0, telling | (pl.col(name) % QUARTER_HOUR != 0)).then(_apart(name))
        for name in ("start", "until")
    )

    return (
        pairs.filter(_apart("source") != 0, pl.col("zoneless") | of("zoneless"), _apart("start") != 0)
        .join(proven, on=_SOURCES, how="left")
        .with_columns(proven=_SHIFT.is_not_null(), shift=pl.coalesce(_apart("submitted"), *by_times, _SHIFT))
        .filter(_SHIFT != 0, _SHIFT % QUARTER_HOUR == 0, _SHIFT.abs() <= FARTHEST_ZONES)
        .filter(meets(_SHIFT) | (meets(0) & pl.col("proven") & _apart("submitted").is_null()))
    )


def _pieces_that_miss(transaction: Transaction, each: pl.DataFrame) -> pl.DataFrame:
    """Pieces from sacct -T that would adjoin after a `shift`, and have no two submissions to compare clocks by.

    Dumps that are alike in zone and in lacking Submit are taken to share a clock, and to have a gap or an overlap.
    """
    start, until, cut = map(pl.col, ("start", "until", "cut"))
    zones = {source.id: source.timezone for source in transaction.manifest.sources.values()}
    zone = pl.when("zoneless").then(pl.col("source").replace_strict(zones, default=None, return_dtype=pl.String))
    runs = each.filter("ran", until > start + 1).with_columns(zone=zone)
    heads = runs.filter("last", (until + 1) % QUARTER_HOUR <= 1).with_columns(cut=until + until % 2, is_head=True)
    tails = runs.filter("first", start % QUARTER_HOUR == 0).with_columns(cut=start, is_head=False)
    ends = pl.concat([heads, tails])

    def side(name: str, *, head: bool) -> pl.Expr:
        return pl.when(pl.col("is_head") == head).then(name).otherwise(of(name))

    gap = side("cut", head=False) - side("cut", head=True)
    pairs = (
        ends.filter("new")
        .join(ends, on=_JOB)
        .with_columns(shift=_apart("cut"))
        .filter(pl.col("is_head") != of("is_head"), _apart("source") != 0, _apart("start") != 0)
        .filter(_SHIFT != 0, _SHIFT.abs() <= FARTHEST_ZONES, pl.col("zoneless") | of("zoneless"))
        .filter(_apart("submitted").is_null(), (gap < 0) | side("going", head=True))
        .filter(pl.col("zone").ne_missing(of("zone")) | pl.coalesce("submitted", of("submitted")).is_not_null())
        .remove(side("submitted", head=False) - gap > side("start", head=True))
    )
    third = runs.select("job", third="source", since=start, till=until + 1)
    bridged = pairs.join(third, on="job").filter(
        *(pl.col("third") != pl.col(name) for name in _SOURCES),
        cut.is_between("since", "till") | of("cut").is_between("since", "till"),
    )
    return pairs.join(bridged, on=["index", "index_right"], how="anti")


def _is_witness() -> pl.Expr:
    """A job that each source has once, with the same course, and that is not submitted anew as the other ends."""
    follows = (pl.col("submitted") == of("until")) | (of("submitted") == pl.col("until"))
    uncut = (pl.col("start") % QUARTER_HOUR != 0) | _apart("submitted").is_not_null()
    return _EXACT & _ONCE & pl.col("final") & of("final") & uncut & ~follows.fill_null(False)


def _twins(transaction: Transaction, each: pl.DataFrame, proven: pl.DataFrame) -> dict[int, int]:
    """For each record that repeats another, the one whose times hold: that in epoch seconds, or of the first path."""

    def is_one_reading(pair: dict[str, int]) -> bool:
        """In the hour that comes twice, a record alone cannot tell which of the two it means."""
        zone = ZoneInfo(transaction.manifest.sources[pair["source"]].timezone or "UTC")
        return len({datetime.fromtimestamp(pair[at], zone).replace(tzinfo=None) for at in ("start", "twin")}) == 1

    tried = pl.DataFrame(
        {"shift": list({shift + change for shift in (0, *proven["shift"]) for change in (-HOUR, 0, HOUR)} - {0})}
    )
    twins = (
        each.filter("zoneless")
        .join(tried, how="cross")
        .with_columns(twin=pl.col("start") - _SHIFT)
        .join(each, left_on=[*_JOB, "twin"], right_on=[*_JOB, "start"])
        .with_columns(start_right="twin")
        .filter(_EXACT, ~of("zoneless") | (of("path") < pl.col("path")) | _is_older_at_one_path())
        .filter((_apart("submitted") - _SHIFT).abs().fill_null(0).is_in([0, HOUR]))
        .join(proven.rename({"shift": "known"}), on=_SOURCES, how="left")
        .with_columns(proven=(pl.col("known") == _SHIFT) | (pl.col("known") == _apart("submitted")))
        .sort(of("zoneless"), of("path"), descending=True)
    )
    targets = {
        pair["index"]: pair["index_right"]
        for pair in twins.select("index", "index_right", "source", "start", "twin", "proven").to_dicts()
        if pair["proven"] or is_one_reading(pair)
    }

    def last(index: int) -> int:
        return last(targets[index]) if index in targets else index

    return {index: last(index) for index in targets}


def _is_older_at_one_path() -> pl.Expr:
    return (of("path") == pl.col("path")) & (_apart("source") < 0)


def _doubtful(pairs: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    starts = records.select(START).to_series()
    joined = starts.gather(pairs["index"]) == starts.gather(pairs["index_right"])
    # If a recurring job's two histories were one, they would match from where one begins to where one ends.
    throughout = pl.all_horizontal(*((pl.col(edge) | of(edge)).any() for edge in ("first", "last")), _EXACT.all()).over(
        "job", *_SOURCES, "shift"
    )
    return pairs.filter("ran", ~joined, pl.col("proven") | _ONCE | throughout)


def _refuse(doubtful: pl.DataFrame) -> None:
    for pair in doubtful.head(1).iter_rows(named=True):
        raise SourceError(
            f"{pair['path']}: job {pair['job_id']} is also in {pair['path_right']}, {abs(pair['shift']) / HOUR:g} h "
            f"{'earlier' if pair['shift'] > 0 else 'later'}, and nothing tells whether it ran twice or one file was "
            "read in the wrong zone. Give the right --timezone, after `serfboard forget --source` if it is the other "
            "file that is wrong; or for sacct, dump both again with Submit and SLURM_TIME_FORMAT=%s"
        )
