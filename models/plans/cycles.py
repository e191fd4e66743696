"""Numbers the cycles and gives them times.

A cycle has no identity of its own, so it is stored as an ordinal within a source. Sources that overlap are aligned
into chains, chains are put in time order, and times are interpolated between the cycles that show theirs.
"""

from bisect import bisect_right
from collections import defaultdict
from itertools import combinations

import numpy as np
import polars as pl

from serfboard.models.model import Inputs
from serfboard.periods import DAY
from serfboard.store.tables import ONLY_WAITING

DEFAULT_PACE = 15.0
EXACT_WITHIN = 5
"""Seconds between its bounds, up to which a time from the clock counts as exact."""
GIVES_WAY_WITHIN = 900
"""Seconds from a snapshot of higher rank, within which another is no cycle."""
STRAYS_BY = 60
"""Seconds by which a stamp can be out of order and still be believed."""
_STORED = """
    SELECT c.*, k.time AS clock, k.not_before AS clock_from, k.not_after AS clock_until
    FROM stored.cycles c LEFT JOIN (
        FROM stored.cycle_clocks QUALIFY row_number() OVER (PARTITION BY source, ordinal ORDER BY time DESC) = 1
    ) k USING (source, ordinal) ORDER BY source, ordinal
"""
_INTERVALS = """
    SELECT cluster, arg_max(try_cast(value AS DOUBLE), time) FROM stored.configuration
    WHERE kind = 'scheduler' AND name = 'interval_seconds' GROUP BY cluster
"""
_COLUMNS = ("cluster", "time", "earliest", "latest", "exact", "until", "entries", "source", "ordinal", "completed_by")


def build(inputs: Inputs) -> pl.DataFrame:
    """`until` is when the next cycle took over, or the cycle's own time where the log ends. One that `is_pass` is no
    status listing. It is `completed_by` the source whose first lines are the rest of it."""
    stored, intervals, timelines = inputs.query(_STORED), inputs.query(_INTERVALS), [pl.DataFrame()]
    for (cluster,), cycles in stored.partition_by("cluster", as_dict=True).items():
        passes, snapshots = cycles.filter(kind="pass"), cycles.filter(kind="snapshot")
        if snapshots.height and not passes["entries"].sum():
            timeline = _of_snapshots(snapshots)
        else:
            timeline = _of_passes(passes, dict(intervals.iter_rows()).get(cluster))
            # Listings tell no reservations, so they take over only once the log of passes is plainly given up.
            if (
                timeline.height
                and (later := snapshots.filter(pl.col("time") - DAY > pl.lit(timeline["time"][-1]))).height
            ):
                timeline = pl.concat([timeline, _of_snapshots(later)], how="diagonal_relaxed")
        if timeline.height:
            kinds = {"is_pass": pl.col("kind") == "pass", "tells_running": pl.col("rank").ne_missing(ONLY_WAITING)}
            timelines.append(timeline.select(*_COLUMNS, cycle=pl.int_range(1, pl.len() + 1), **kinds))
    return pl.concat(timelines, how="diagonal_relaxed")


def _of_snapshots(cycles: pl.DataFrame) -> pl.DataFrame:
    time, rank = pl.col("time"), pl.col("rank").fill_null(0)
    cycles = cycles.filter((rank > ONLY_WAITING) | (rank.max() == ONLY_WAITING))
    # A resource manager's listing has no promises. Between two of its scheduler's, it would seem to withdraw them all.
    best = pl.when(rank == rank.max()).then(time)
    apart = pl.min_horizontal(time - best.forward_fill(), best.backward_fill() - time)
    return (
        cycles.sort("time", rank, "entries", "digest")
        .filter((rank == rank.max()) | (apart > GIVES_WAY_WITHIN))
        .unique("time", keep="last", maintain_order=True)
        .with_columns(
            earliest=time,
            latest=time,
            exact=True,
            until=time.shift(-1).fill_null(time).clip(upper_bound=time + DAY),
            completed_by=None,
        )
    )


def _of_passes(cycles: pl.DataFrame, interval: float | None) -> pl.DataFrame:
    begun = pl.col("ordinal") > 0
    fragments, whole = cycles.filter(ordinal=0), cycles.filter(begun | pl.col("rank").is_not_null())
    if whole.is_empty():  # lines with no separator at all are a cycle when there is nothing better
        whole, fragments = fragments.sort("not_before", "digest").tail(1), fragments.clear()
    chains = _chains(whole.with_columns(completed_by=pl.lit(None, pl.Int32)))
    # Bare separators cannot be placed among cycles that have a time.
    placed = sorted((chain for chain in chains if _order(chain)), key=_order) or chains
    stamps: list[pl.Series | list[int]] = [[], *(chain["time"].drop_nulls() for chain in placed), []]
    placed = [_without_strays(chain, [*stamps[at][-2:]], [*stamps[at + 2][:2]]) for at, chain in enumerate(placed)]
    pace = _pace(placed, interval)
    stretches: list[pl.DataFrame] = []
    for chain in placed:
        if stretches and _adjoins(stretches[-1], chain, pace):
            rest = fragments.filter(source=chain["source"][0])
            stretches[-1] = pl.concat([_completed(stretches[-1], rest), chain.filter(begun)])
        else:
            stretches.append(chain)
    # A last separator with no entries is not yet a cycle.
    timed = [_with_times(stretch if stretch["entries"][-1] else stretch.head(-1), pace) for stretch in stretches]
    return pl.concat(timed) if timed else pl.DataFrame()


def _chains(cycles: pl.DataFrame) -> list[pl.DataFrame]:
    """Each run of overlapping sources as one list of cycles. Of two copies of a cycle the fuller is kept."""
    segments = {source: rows for (source,), rows in cycles.partition_by("source", as_dict=True).items()}
    links: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for one, other, shift in _overlaps(cycles, segments):
        links[one].append((other, shift))
        links[other].append((one, -shift))
    chains, shifts = [], {}
    for root in segments:
        if root in shifts:
            continue
        shifts[root], members = 0, [root]
        for member in members:
            for other, shift in links[member]:
                if other not in shifts:
                    shifts[other] = shifts[member] + shift
                    members.append(other)
        rows = pl.concat(segments[member].with_columns(at=pl.col("ordinal") + shifts[member]) for member in members)
        rows = rows.with_columns(pl.col("^clock.*$").max().over("at")).sort("at", "entries", "ordinal")
        chains.append(_by_the_clock(rows.unique("at", keep="last", maintain_order=True).drop("at")))
    return chains


def _by_the_clock(cycles: pl.DataFrame) -> pl.DataFrame:
    """A cycle that does not show its time takes it from the follower that saw it appear."""
    watched = pl.col("time").is_null() & pl.col("clock").is_not_null()
    return cycles.with_columns(
        pl.when(watched).then(pl.col("clock_from", "clock_until")), time=pl.coalesce("time", "clock")
    )


def _overlaps(cycles: pl.DataFrame, segments: dict[int, pl.DataFrame]) -> list[tuple[int, int, int]]:
    """Two sources, and what to add to the second's ordinals to get the first's."""
    # A cycle that starts a job happens only once.
    anchors = cycles.filter(pl.col("time").is_not_null()).select("time", "digest", "source", "ordinal")
    pairs = anchors.join(anchors, on=["time", "digest"]).filter(pl.col("source") < pl.col("source_right"))
    found = pairs.select("source", "source_right", pl.col("ordinal") - pl.col("ordinal_right")).unique().rows()
    # Otherwise only an earlier copy of the same file can be told: all but its unfinished last cycle begins the other.
    openings = defaultdict(list)
    for source, rows in segments.items():
        openings[rows["digest"][0]].append(source)
    for one, other in (pair for alike in openings.values() for pair in combinations(alike, 2)):
        shared = max(1, min(segments[one].height, segments[other].height) - 1)
        a, b = (
            segments[source].with_columns(pl.col("clock_until").backward_fill())[:shared] for source in (one, other)
        )
        # While nothing changes, the cycles after a rotation are like those before. A follower saw them come later.
        seen_apart = ((a["clock_until"] < b["clock_from"]) | (b["clock_until"] < a["clock_from"])).any()
        if (a["digest"] != 0).any() and a["digest", "time"].equals(b["digest", "time"]) and not seen_apart:
            found.append((one, other, 0))
    return found


def _order(chain: pl.DataFrame) -> float:
    # A chain that starts no job comes after the cycle that started its newest one.
    clues = pl.coalesce(pl.col("time").median(), pl.col("not_before").max() + 0.5, pl.col("not_after").min(), 0)
    return float(chain.select(clues).item())


def _without_strays(cycles: pl.DataFrame, before: list[int], after: list[int]) -> pl.DataFrame:
    """Cycles are logged in order, so the fewest stamps that contradict that are wrong. A few from the files
    `before` and `after` bear on those at the ends."""
    known = pl.concat([pl.Series(before, dtype=pl.Int64), cycles["time"], pl.Series(after, dtype=pl.Int64)])
    if ((known.cum_max() - known) > STRAYS_BY).any():
        at = known.is_not_null().arg_true().to_numpy()
        known.scatter(np.delete(at, _in_order(known.drop_nulls().to_list())), None)
        is_believed = pl.lit(known.slice(len(before), cycles.height).is_not_null())
        cycles = cycles.with_columns(pl.when(is_believed).then(pl.col("time", "clock_from", "clock_until")))
    # A job with a wrong start stands in every cycle for as long as it runs.
    since = pl.col("not_before")
    wrong = since.filter(since > pl.lit(known.backward_fill().slice(len(before), cycles.height)) + STRAYS_BY)
    return cycles.with_columns(pl.when(~since.is_in(wrong.implode())).then(since))


def _in_order(times: list[int]) -> list[int]:
    """The positions of the longest sequence that never goes back; of several, the one that ends earliest."""
    tails: list[int] = []
    lengths = []
    for time in times:
        lengths.append(length := bisect_right(tails, time))
        tails[length : length + 1] = [time]
    found: list[int] = []
    for position in reversed(range(len(lengths))):
        if lengths[position] == len(tails) - len(found) - 1:
            found.append(position)
    return found


def _anchors(cycles: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    times = cycles["time"]
    return times.is_not_null().arg_true().to_numpy().astype(int), times.drop_nulls().cum_max().to_numpy()


def _pace(chains: list[pl.DataFrame], interval: float | None) -> float:
    """Seconds per cycle."""
    gaps = [gap for at, times in map(_anchors, chains) for gap in np.diff(times) / np.diff(at)]
    return float(np.median(gaps)) if len(gaps) >= (5 if interval else 1) else interval or DEFAULT_PACE


def _adjoins(before: pl.DataFrame, after: pl.DataFrame, pace: float) -> bool:
    """Whether no file seems to be missing between the two."""
    (at_before, times_before), (at_after, times_after) = _anchors(before), _anchors(after)
    if not (len(at_before) and len(at_after)):
        return True
    expected = pace * (before.height - at_before[-1] + at_after[0])
    return bool(0 <= times_after[0] - times_before[-1] <= max(3 * expected, expected + 300))


def _completed(cycles: pl.DataFrame, fragment: pl.DataFrame) -> pl.DataFrame:
    if fragment.is_empty():
        return cycles
    last, rest = cycles.tail(1), fragment.row(0, named=True)
    last = last.with_columns(
        pl.max_horizontal("time", pl.lit(rest["time"], pl.Int64)),
        pl.max_horizontal("not_before", pl.lit(rest["not_before"], pl.Int64)),
        pl.min_horizontal("not_after", pl.lit(rest["not_after"], pl.Int64)),
        pl.col("entries") + rest["entries"],
        completed_by=pl.lit(rest["source"], pl.Int32),
    )
    return pl.concat([cycles.head(-1), last])


def _with_times(cycles: pl.DataFrame, pace: float) -> pl.DataFrame:
    """Between two anchors cycles are taken as evenly spaced, and beyond the last as keeping their pace."""
    position = np.arange(cycles.height)
    at, times = _anchors(cycles)
    if len(at):
        beyond = position - position.clip(at[0], at[-1])
        guess = pl.lit(pl.Series(np.rint(np.interp(position, at, times) + pace * beyond)).cast(pl.Int64))
    else:
        guess = pl.coalesce(pl.col("not_before").max(), pl.col("not_after").min()).cast(pl.Int64)
    known = pl.col("time")
    since, until = pl.coalesce("clock_from", known), pl.coalesce("clock_until", known)
    return (
        cycles.with_columns(
            exact=known.is_not_null() & (until - since <= EXACT_WITHIN),
            earliest=pl.coalesce(since, pl.max_horizontal(since.forward_fill(), pl.col("not_before").cum_max())),
            latest=pl.coalesce(until.backward_fill(), "not_after"),
            guess=guess,
        )
        # A reservation that is overdue says nothing about the time.
        .with_columns(latest=pl.when((pl.col("latest") >= pl.col("earliest")).fill_null(True)).then("latest"))
        .with_columns(time=pl.when(pl.col("guess").is_not_null()).then(_between_bounds()).cum_max())
        .with_columns(until=pl.col("time").shift(-1).fill_null(pl.col("time")))
    )


def _between_bounds() -> pl.Expr:
    return pl.max_horizontal(pl.min_horizontal("guess", "latest"), "earliest")
