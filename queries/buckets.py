"""Cuts a selection's period into the stretches that its keys of time ask for.

Joining runs to stretches by range is slow, so time is also cut into equal cells: a run lists the cells it touches,
and those join by number to `pieces`, each the overlap of one cell and one stretch.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
import polars as pl

from serfboard.errors import UsageError
from serfboard.periods import DAY, HOUR, Calendar, Period
from serfboard.queries.directory.lookup import Lookup, lookup
from serfboard.queries.keys import TIME_KEYS, natural
from serfboard.queries.selection import Selection
from serfboard.queries.usage.prime import prime_stretches
from serfboard.store import Snapshot

MOST_BUCKETS = 200_000
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, *(HOUR * n for n in (1, 2, 3, 4, 6, 12)))
_STEPS += tuple(DAY * n for n in (1, 2, 4, 7, 14, 28, 91, 364))


@dataclass(frozen=True)
class Buckets:
    by: tuple[str, ...]
    window: Period
    stretches: pl.DataFrame
    """`lo`, `hi`, the `bucket` that it counts toward, numbered in time order, and a column per key of time."""
    directory: Lookup = field(default_factory=Lookup)
    """None of its values changes within a stretch."""

    @cached_property
    def width(self) -> int:
        return max(1, int((self.stretches["hi"] - self.stretches["lo"]).quantile(0.75, "higher") or 1))

    @cached_property
    def pieces(self) -> pl.DataFrame:
        """The stretches, cut at the edges of each `cell`."""
        start, lo, hi = self.window.start, pl.col("lo"), pl.col("hi")
        cell_start = start + pl.col("cell") * self.width
        cells = pl.int_ranges((lo - start) // self.width, (hi - 1 - start) // self.width + 1)
        inside = {"lo": pl.max_horizontal(lo, cell_start), "hi": pl.min_horizontal(hi, cell_start + self.width)}
        return self.stretches.select("bucket", lo, hi, cell=cells).explode("cell").with_columns(**inside)

    def within(self, period: Period) -> "Buckets":
        clipped = self.stretches.with_columns(pl.col("lo", "hi").clip(period.start, period.end))
        return Buckets(self.by, period, clipped.filter(pl.col("lo") < pl.col("hi")))

    @property
    def values(self) -> dict[str, object]:
        return {"lo": self.window.start, "hi": self.window.end, "width": self.width} | self.directory.values

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return {"pieces": self.pieces} | self.directory.frames

    def spread(self, rows: str, start: str, end: str) -> str:
        """SQL for each of the rows beside every piece that it may touch, given its first and last moment."""
        cell = "(least(greatest({}, $lo), $hi - 1) - $lo) // $width"
        cells = f"unnest(numbers_between({cell.format(start)}, {cell.format(end)}))"
        number = "0" if self.width >= self.window.end - self.window.start else cells
        inside = f"SELECT *, {number} AS cell FROM ({rows}) WHERE {start} < $hi AND {end} >= $lo"
        return f"FROM ({inside}) JOIN pieces USING (cell)"

    def labeled(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A frame grouped by `bucket`, with the keys first and the rows in their order."""
        order = ["bucket" if key in TIME_KEYS else natural(key) for key in self.by]
        if shown := [key for key in self.by if key in TIME_KEYS]:
            frame = frame.join(self.stretches.select("bucket", *shown).unique(), on="bucket", how="left")
        frame = frame.sort(order, nulls_last=True) if order else frame
        return frame.select(*self.by, pl.exclude("bucket", *self.by))


def step_for(period: Period, points: int) -> int:
    """A round number of seconds that cuts the period into at most so many steps."""
    return next((step for step in _STEPS if step * points >= period.end - period.start), _STEPS[-1])


def step_end(step: int, calendar: Calendar) -> pl.Expr:
    """Where the row of the column `time` ends."""
    if step % DAY:
        return pl.col("time") + step

    def ends(times: pl.Series) -> pl.Series:
        after = {at: calendar.containing(at + step + DAY // 2, "day").start for at in times.unique()}
        return times.replace_strict(after, return_dtype=pl.Int64)

    return pl.col("time").map_batches(ends, pl.Int64)


def buckets(snapshot: Snapshot, selection: Selection) -> Buckets:
    window, calendar = selection.window(snapshot), selection.calendar(snapshot)
    keys = [key for key in TIME_KEYS if key in selection.keys]
    named = {key: _stretches(key, window, calendar, selection.step) for key in keys if key != "prime"}
    if "prime" in keys:
        named["prime"] = dict(prime_stretches(snapshot, selection, window))
    directory = lookup(snapshot, selection)
    changes = directory.changes(window) | {max(at, window.start) for starts in named.values() for at in starts}
    edges = sorted({window.start, window.end, *changes})
    stretches = pl.DataFrame(list(pairwise(edges)), schema={"lo": pl.Int64, "hi": pl.Int64}, orient="row")
    for key, starts in named.items():
        schema = {"lo": pl.Int64, key: pl.Int64 if key == "time" else pl.String}
        stretches = stretches.join_asof(pl.DataFrame(list(starts.items()), schema=schema, orient="row"), on="lo")
        if wanted := selection.values(key):
            stretches = stretches.filter(pl.col(key).cast(pl.String).fill_null("").is_in(wanted))

    shown = [key for key in selection.by if key in TIME_KEYS]
    bucket = pl.col("lo").min().over(shown) if shown else pl.lit(0, pl.Int64)
    return Buckets(selection.by, window, stretches.with_columns(bucket=bucket), directory)


def unit_edges(period: Period, calendar: Calendar, unit: str) -> np.ndarray:
    """Of the units of the calendar that overlap the period."""
    if unit == "hour":  # too many to ask the calendar for each
        return np.arange(calendar.containing(period.start, unit).start, period.end + HOUR, HOUR)
    units = list(calendar.split(period, unit))
    return np.array([*(one.start for one in units), *(one.end for one in units[-1:])], np.int64)


def _stretches(key: str, window: Period, calendar: Calendar, step: int | None) -> dict[int, str | int | None]:
    """The key's value from each moment at which it changes."""
    step = step or step_for(window, 200)
    shortest = {"time": step, "hour": HOUR}.get(key, DAY)
    if (window.end - window.start) // shortest > MOST_BUCKETS:
        raise UsageError(f"by {key}, this period has over {MOST_BUCKETS:,} rows; choose a shorter one or a longer unit")
    if key == "time":
        midnight = calendar.containing(window.start, "day").start
        if step % DAY == 0:  # whole days follow the calendar, with its 23- and 25-hour days
            return {day.start: day.start for day in islice(calendar.split(window, "day"), 0, None, step // DAY)}
        return {at: at for at in range(window.start - (window.start - midnight) % step, window.end, step)}
    return {period.start: period.name for period in calendar.split(window, key)}
