"""Lays a timeline out as rectangles, in bands: one per host, queue or job. The vertical unit is one lane."""

from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from serfboard.dashboard.lanes import Piece, Role, pack
from serfboard.periods import FOREVER, Period

SET_ASIDE = "SET_ASIDE"
UNPLACED = "(unplaced)"
_IDENTITY = ("job_id", "task_id", "reservation_id", "start", "state", "end")
_DISPATCH_SECONDS = 300
"""A run starts a little after its dispatch, by a clock that may differ from the scheduler's."""


@dataclass(frozen=True)
class Layout:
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


def lay_out(
    bars: pl.DataFrame,
    bands: pl.DataFrame,
    window: Period,
    *,
    whole: bool = False,
    hindsight: pl.DataFrame | None = None,
    dispatches: pl.DataFrame | None = None,
) -> Layout:
    """`bands` has `band` and `capacity`, from the top down. Each bar has its `band`, its `amount`, and that in `lanes`.

    Bars before the window only keep lanes steady. So does `hindsight`, the same time as it is known today: an old
    plan has starts and ends that the records later correct. With `whole` no bar is cut, so bands grow past their use.
    `dispatches` has `job_id`, `task_id` and the time `sent`, in its order.
    """
    bars, pins = _in_order(bars, bands, window, dispatches), {}
    if hindsight is not None:
        later = _in_order(hindsight, bands, window, dispatches)
        pins = _pins(bars, later, _packed(later, whole, {}))
    schema = {"bar": pl.UInt32, "lane": pl.Int64, "height": pl.Int64}
    placed = pl.DataFrame(_packed(bars, whole, pins), schema=schema, orient="row")
    pieces = placed.join(bars, on="bar").filter(in_sight(window))
    needed = pieces.group_by("band").agg(needed=(pl.col("lane") + pl.col("height")).max())
    # Such bands can differ a thousandfold, and each needs room for its name and a gap to the next.
    roomy = pl.max_horizontal(pl.col("height") + pl.col("height").sum() // 60, pl.col("height").sum() // 24)
    bands = (
        bands.join(needed, on="band", how="left", maintain_order="left")
        .with_columns(height=pl.max_horizontal("capacity", "needed", 1).cast(pl.Int64))
        .with_columns(height=roomy if whole else "height")
        .with_columns(top=pl.col("height").cum_sum() - pl.col("height"))
    )
    pieces = pieces.join(bands.select("band", "top"), on="band").with_columns(top=pl.col("top") + pl.col("lane"))
    return Layout(bands, _merged(pieces))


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
        .with_columns(total=pl.col("amount").sum().over(_IDENTITY), hosts=pl.col("host").n_unique().over(_IDENTITY))
        .with_columns(pl.col("lanes").sum().over(*_IDENTITY, "band"))
        .sort("queue", "host")
        .unique([*_IDENTITY, "band"], keep="first")
        .join(bands.select("band", "capacity"), on="band")
        .with_columns(
            until=pl.col("end").fill_null(FOREVER),
            # An even split over hosts gives fractions of a core; rounding those up would feign oversubscription.
            lanes=(pl.col("lanes") + 0.01).floor().clip(1).cast(pl.Int64),
            role=role,
        )
        .sort("start", pl.col("role") != 1, -pl.col("lanes"), *_IDENTITY)
    )
    if dispatches is not None:
        bars = bars.with_columns(task=pl.col("task_id").fill_null("1")).join_asof(
            dispatches.select("job_id", "sent", task=pl.col("task_id").fill_null("1")),
            left_on="start",
            right_on="sent",
            by=["job_id", "task"],
            tolerance=_DISPATCH_SECONDS,
            check_sortedness=False,
        )
    bars = bars.with_columns(sent=pl.coalesce(pl.col("^sent$"), "start")).drop("task", strict=False)
    return _since_last_empty(bars, window).with_row_index("bar")


def _packed(bars: pl.DataFrame, whole: bool, pins: dict[int, int]) -> list[Piece]:
    columns = bars.select("band", "capacity", "bar", "start", "until", "lanes", "role")
    sent = dict(bars.filter(pl.col("sent") < pl.col("start")).select("bar", "sent").iter_rows())
    return [
        piece
        for (_, capacity), own in columns.partition_by("band", "capacity", as_dict=True, include_key=False).items()
        for piece in pack(own.iter_rows(), capacity or 0, whole=whole, pins=pins, sent=sent)
    ]


def _pins(bars: pl.DataFrame, later: pl.DataFrame, pieces: list[Piece]) -> dict[int, int]:
    """The lanes that each bar has in hindsight."""
    lanes: dict[int, int] = defaultdict(int)
    for bar, lane, height in pieces:
        lanes[bar] |= ((1 << height) - 1) << lane
    job = pl.concat_str(
        "band",
        pl.coalesce("job_id", "reservation_id"),
        pl.col("task_id").fill_null("1"),
        separator=" ",
        ignore_nulls=True,
    )
    then, now = (
        frame.filter(pl.col("state") != "RESERVING").select("bar", "start", job=job) for frame in (bars, later)
    )
    same = then.join_asof(
        now, on="start", by="job", strategy="nearest", tolerance=_DISPATCH_SECONDS, check_sortedness=False
    )
    return {bar: lanes[other] for bar, other in same.select("bar", "bar_right").drop_nulls().rows()}


def _since_last_empty(bars: pl.DataFrame, window: Period) -> pl.DataFrame:
    """What came before a band last stood empty has no bearing on the lanes in the window."""
    sent = pl.col("sent").cum_min(reverse=True)
    fresh = (sent >= pl.col("until").cum_max().shift()).fill_null(True) & (pl.col("start") < window.start)
    spell = fresh.cum_sum()
    return bars.filter((spell == spell.max()).over("band"))


def _merged(pieces: pl.DataFrame) -> pl.DataFrame:
    """Pieces of one job that touch, as on adjacent hosts, become one box."""
    pieces = pieces.sort(*_IDENTITY, "top")
    same_job = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in _IDENTITY)
    touches = pl.col("top") == (pl.col("top") + pl.col("height")).shift()
    return (
        pieces.group_by(box=(~(same_job & touches).fill_null(False)).cum_sum(), maintain_order=True)
        .agg(pl.exclude("height", "bar", "lane", "lanes", "role", "capacity", "sent").first(), pl.col("height").sum())
        .drop("box")
    )
