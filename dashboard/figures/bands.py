"""Lays a timeline out as rectangles, in bands: one per host, queue or job. The vertical unit is one lane."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import polars as pl

from serfboard.dashboard.components.jobs import DISPATCH_SECONDS
from serfboard.dashboard.figures.lanes import Piece, Role, pack
from serfboard.periods import FOREVER, Period

SET_ASIDE = "SET_ASIDE"
UNPLACED = "(unplaced)"
_IDENTITY = ("job_id", "task_id", "reservation_id", "start", "state", "end")
_PIECE = {"bar": pl.UInt32, "lane": pl.Int64, "height": pl.Int64}


@dataclass(frozen=True)
class BandLayout:
    bands: pl.DataFrame
    """`band`, `capacity`, `top`, `height`, and the lanes `needed`: more than `capacity` if oversubscribed."""
    boxes: pl.DataFrame
    """The timeline's columns with `top` and `height`; `total` and `hosts` are those of the whole job."""

    @property
    def height(self) -> int:
        return int(self.bands["height"].sum())


def in_sight(window: Period) -> pl.Expr:
    """Of a timeline's rows."""
    start = pl.col("start")
    return (start < window.end) & ((pl.col("end").fill_null(FOREVER) > window.start) | (start >= window.start))


def deal_lanes(
    bars: pl.DataFrame,
    bands: pl.DataFrame,
    window: Period,
    *,
    whole: bool = False,
    hindsight: pl.DataFrame | None = None,
    dispatches: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The bars in pieces, each with a `lane` and a `height`. They hold for any part of the window.

    `bands` has `band` and `capacity`. Each bar has its `band`, its `amount`, and that in `lanes`. Bars before the
    window only keep lanes steady. So does `hindsight`, the pieces of the same time as it is known today: an old plan
    has starts and ends that the records later correct. With `whole` no bar is cut, so bands grow past their use.
    `dispatches` has `job_id`, `task_id` and the time `sent`, in its order.
    """
    bars = _in_order(bars, bands, window, dispatches)
    settled, pins = (pl.DataFrame(schema=_PIECE), {}) if hindsight is None else _as_in_hindsight(bars, hindsight)
    packed = _packed(bars.join(settled, on="bar", how="anti", maintain_order="left"), whole, pins)
    placed = pl.concat([settled, pl.DataFrame(packed, schema=_PIECE, orient="row")])
    return placed.join(bars, on="bar")


def arrange(pieces: pl.DataFrame, bands: pl.DataFrame, window: Period, *, whole: bool = False) -> BandLayout:
    """Stacks the bands from the top down, each as tall as the pieces in sight need."""
    pieces = pieces.filter(in_sight(window))
    needed = pieces.group_by("band").agg(needed=(pl.col("lane") + pl.col("height")).max())
    # Such bands can differ a thousandfold, and each needs room for its name and a gap to the next.
    roomy = pl.max_horizontal(pl.col("height") + pl.col("height").sum() // 60, pl.col("height").sum() // 24)
    bands = (
        bands.join(needed, on="band", how="left", maintain_order="left")
        .with_columns(height=pl.max_horizontal("capacity", "needed", 1).cast(pl.Int64))
        .with_columns(height=roomy if whole else "height")
        .with_columns(top=pl.col("height").cum_sum() - pl.col("height"))
    )
    top = pl.col("band").replace_strict(bands["band"], bands["top"], default=None, return_dtype=pl.Int64)
    return BandLayout(bands, _merged(pieces.with_columns(top=top + pl.col("lane")).drop_nulls("top")))


def _in_order(bars: pl.DataFrame, bands: pl.DataFrame, window: Period, dispatches: pl.DataFrame | None) -> pl.DataFrame:
    """One numbered bar per job and band."""
    role = (
        pl.when(pl.col("state") == SET_ASIDE)
        .then(int(Role.SET_ASIDE))
        .when(pl.col("reservation_id").is_not_null())
        .then(int(Role.GUEST))
        .otherwise(int(Role.JOB))
    )
    bars = (
        bars.filter(pl.col("start") < window.end)
        .sort(*_IDENTITY, "queue", "host")
        .with_columns(job=pl.struct(_IDENTITY).rle_id())
        .with_columns(total=pl.col("amount").sum().over("job"), hosts=pl.col("host").n_unique().over("job"))
        .with_columns(pl.col("lanes").sum().over("job", "band"))
        .unique(["job", "band"], keep="first")
        .join(bands.select("band", "capacity"), on="band")
        .with_columns(
            until=pl.col("end").fill_null(FOREVER),
            # An even split over hosts gives fractions of a core; rounding those up would feign oversubscription.
            lanes=(pl.col("lanes") + 0.01).floor().clip(1).cast(pl.Int64),
            role=role,
        )
        .sort("start", pl.col("role") != 1, -pl.col("lanes"), "job", "band")
    )
    if dispatches is not None:
        bars = bars.with_columns(task=pl.col("task_id").fill_null("1")).join_asof(
            dispatches.select("job_id", "sent", task=pl.col("task_id").fill_null("1")),
            left_on="start",
            right_on="sent",
            by=["job_id", "task"],
            tolerance=DISPATCH_SECONDS,
            check_sortedness=False,
        )
    bars = bars.with_columns(sent=pl.coalesce(pl.col("^sent$"), "start")).drop("task", strict=False)
    return _since_last_empty(bars, window).with_row_index("bar")


def _packed(bars: pl.DataFrame, whole: bool, pins: dict[int, int]) -> list[Piece]:
    sent = dict(bars.filter(pl.col("sent") < pl.col("start")).select("bar", "sent").iter_rows())
    rows = bars.sort("band", "bar").select("band", "capacity", "bar", "start", "until", "lanes", "role").iter_rows()
    return [
        piece
        for (_, capacity), own in groupby(rows, key=itemgetter(0, 1))
        for piece in pack([row[2:] for row in own], capacity or 0, whole=whole, pins=pins, sent=sent)
    ]


def _as_in_hindsight(bars: pl.DataFrame, hindsight: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, int]]:
    """The pieces of the bars that are over before anything differs in their band, and the lanes of the others."""
    name = pl.struct("band", pl.coalesce("job_id", "reservation_id"), pl.col("task_id").fill_null("1")).hash()
    started, about = pl.col("state") != "RESERVING", ("bar", "start", "until", "lanes")
    later = hindsight.filter(started).select(*about, name=name).unique("bar").sort("bar")
    same = bars.select(*about, "band", name=pl.when(started).then(name)).join_asof(
        later.with_columns(began="start"),
        on="start",
        by="name",
        strategy="nearest",
        tolerance=DISPATCH_SECONDS,
        check_sortedness=False,
    )
    alike = pl.col("start").eq_missing(pl.col("began")) & pl.col("lanes").eq_missing(pl.col("lanes_right"))
    ends = pl.when(pl.col("until") > pl.col("until_right")).then("until_right").otherwise(FOREVER)
    differs = pl.when(alike).then(ends).otherwise("start").min().over("band")
    pieces = same.select("bar", "bar_right", settled=alike & (pl.col("until") <= differs)).join(
        hindsight.select("lane", "height", bar_right="bar"), on="bar_right"
    )
    pins: dict[int, int] = defaultdict(int)
    for bar, lane, height in pieces.filter(~pl.col("settled")).select(*_PIECE).iter_rows():
        pins[bar] |= ((1 << height) - 1) << lane
    return pieces.filter("settled").select(*_PIECE), dict(pins)


def _since_last_empty(bars: pl.DataFrame, window: Period) -> pl.DataFrame:
    """What came before a band last stood empty has no bearing on the lanes in the window."""
    sent = pl.col("sent").cum_min(reverse=True)
    fresh = (sent >= pl.col("until").cum_max().shift()).fill_null(True) & (pl.col("start") < window.start)
    spell = fresh.cum_sum()
    return bars.filter((spell == spell.max()).over("band"))


def _merged(pieces: pl.DataFrame) -> pl.DataFrame:
    """Pieces of one job that touch, as on adjacent hosts, become one box."""
    places = pieces.select("job", "top", "height").with_row_index("piece").sort("job", "top")
    bottom = pl.col("top") + pl.col("height")
    goes_on = ((pl.col("job") == pl.col("job").shift()) & (pl.col("top") == bottom.shift())).fill_null(False)
    boxes = places.select(
        pl.col("piece").filter(~goes_on),
        height=bottom.filter(~goes_on.shift(-1, fill_value=False)) - pl.col("top").filter(~goes_on),
    )
    kept = pieces.drop("bar", "job", "lane", "lanes", "role", "capacity", "sent")
    return kept[boxes["piece"]].with_columns(boxes["height"])
