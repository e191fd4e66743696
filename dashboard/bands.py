"""Lays a timeline out as rectangles, in one band per host. The vertical unit is one core."""

from dataclasses import dataclass

import polars as pl

from serfboard.dashboard.lanes import Role, pack
from serfboard.periods import FOREVER, Period

SET_ASIDE = "SET_ASIDE"
UNPLACED = "(unplaced)"
_IDENTITY = ("job_id", "task_id", "reservation_id", "state", "start", "end")


@dataclass(frozen=True)
class Layout:
    bands: pl.DataFrame
    """`host`, `cores`, `top` and `height`, which exceeds `cores` on an oversubscribed host."""
    boxes: pl.DataFrame
    """The timeline's columns with `top` and `height`; `total` and `hosts` are those of the whole job."""

    @property
    def height(self) -> int:
        return int(self.bands["height"].sum())


def lay_out(bars: pl.DataFrame, hosts: pl.DataFrame, window: Period) -> Layout:
    """`hosts` has `host` and `cores` in the order of the bands. Bars outside the window only keep lanes steady."""
    role = (
        pl.when(pl.col("state") == SET_ASIDE)
        .then(int(Role.SET_ASIDE))
        .when(pl.col("reservation_id").is_not_null())
        .then(int(Role.GUEST))
        .otherwise(int(Role.JOB))
    )
    bars = (
        bars.filter(pl.col("start").is_not_null())
        .with_columns(total=pl.col("cores").sum().over(_IDENTITY), hosts=pl.col("host").n_unique().over(_IDENTITY))
        .join(hosts.select("host", capacity="cores"), on="host")
        .with_columns(
            until=pl.col("end").fill_null(FOREVER),
            # An even split over hosts gives fractions of a core; rounding those up would feign oversubscription.
            lanes=pl.col("cores").fill_null(1).floor().clip(1).cast(pl.Int64),
            role=role,
        )
        .sort("start", pl.col("until") > pl.col("start"), pl.col("role") != 1, -pl.col("lanes"), *_IDENTITY, "queue")
        .with_row_index("bar")
    )
    placed = [
        piece
        for (_, capacity), own in bars.select("host", "capacity", "bar", "start", "until", "lanes", "role")
        .partition_by("host", "capacity", as_dict=True, include_key=False)
        .items()
        for piece in pack(own.iter_rows(), capacity or 0)
    ]
    pieces = (
        pl.DataFrame(placed, schema={"bar": pl.UInt32, "lane": pl.Int64, "height": pl.Int64}, orient="row")
        .join(bars, on="bar")
        .filter(pl.col("start") < window.end, (pl.col("until") > window.start) | (pl.col("start") >= window.start))
    )
    needed = pieces.group_by("host").agg(needed=(pl.col("lane") + pl.col("height")).max())
    bands = (
        hosts.join(needed, on="host", how="left", maintain_order="left")
        .select("host", "cores", height=pl.max_horizontal("cores", "needed", 1).cast(pl.Int64))
        .with_columns(top=pl.col("height").cum_sum() - pl.col("height"))
    )
    pieces = pieces.join(bands.select("host", "top"), on="host").with_columns(top=pl.col("top") + pl.col("lane"))
    return Layout(bands, _merged(pieces))


def _merged(pieces: pl.DataFrame) -> pl.DataFrame:
    """Pieces of one job that touch, as on adjacent hosts, become one box."""
    pieces = pieces.sort(*_IDENTITY, "top")
    same_job = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in _IDENTITY)
    touches = pl.col("top") == (pl.col("top") + pl.col("height")).shift()
    return (
        pieces.group_by(box=(~(same_job & touches).fill_null(False)).cum_sum(), maintain_order=True)
        .agg(pl.exclude("height", "bar", "lane", "lanes", "role", "capacity").first(), pl.col("height").sum())
        .drop("box")
    )
