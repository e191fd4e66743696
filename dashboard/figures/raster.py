"""Bars that are too many to draw one by one, as a picture. A pixel is as strong as the part of it that they cover."""

import base64
import io

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from serfboard.dashboard.figures.bars import UNMATCHED, fill
from serfboard.dashboard.figures.canvas import Canvas, Part

_STRENGTHS = 12
"""With the 19 fills, they fit a palette of 256 colors."""
_FAINTEST = 2
"""So that the least of bars still shows."""
_Edges = tuple[NDArray[np.float64], ...]
"""Left, right, upper and lower, in pixels."""


def raster(parts: pl.DataFrame, canvas: Canvas, lanes: int, rows: int) -> Part:
    """An image for a figure's layout. Where a filter leaves some out, those that match are at full strength."""
    window, shape = canvas.window, (rows, canvas.width)
    plain = pl.col("look").is_in(["FINISHED", "RUNNING"])
    parts = parts.select(
        "hue",
        ((pl.col("x0", "x1") - window.start) * (shape[1] / (window.end - window.start))).clip(0, shape[1]),
        y0=(pl.col("top") * (rows / lanes)).clip(0, rows),
        y1=((pl.col("top") + pl.col("height")) * (rows / lanes)).clip(0, rows),
        look=pl.when(plain & (pl.col("hue") != UNMATCHED)).then("look").otherwise(pl.lit("REMAINING")),
    )
    fills = parts.select("look", "hue").unique().sort(pl.all()).with_row_index("code", 1)
    parts = parts.join(fills, on=["look", "hue"])
    matching, others = parts.filter(pl.col("hue") != UNMATCHED), parts.filter(hue=UNMATCHED)

    measured = others if others.height else matching
    strength = (_coverage(_edges(measured), shape) * _STRENGTHS + 0.5).clip(_FAINTEST, _STRENGTHS).astype(np.uint8)
    pixels = _owners(measured, shape) * _STRENGTHS + (strength - 1)
    if others.height and matching.height:
        owners = _owners(matching, shape)
        pixels = np.where(owners, owners * _STRENGTHS + (_STRENGTHS - 1), pixels)
    colors = [fill(look, hue, canvas.palette) for look, hue in fills.select("look", "hue").rows()]
    corner = {"xref": "x", "yref": "y", "x": window.start, "y": 0, "sizex": window.end - window.start, "sizey": lanes}
    return corner | {"source": _png(pixels, colors), "sizing": "stretch", "layer": "below"}


def _edges(parts: pl.DataFrame) -> _Edges:
    return tuple(parts[name].to_numpy() for name in ("x0", "x1", "y0", "y1"))


def _coverage(edges: _Edges, shape: tuple[int, int]) -> NDArray[np.float32]:
    """Each corner is shared among the four pixels around it. Summing across and down then fills the rectangles."""

    def steps(low: NDArray[np.float64], high: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        first, last = low.astype(np.int64), high.astype(np.int64)
        before, after = low - first, high - last
        weights = np.array([1 - before, before, after - 1, -after], np.float32)
        return np.array([first, first + 1, last, last + 1]), weights

    (columns, across), (rows, down) = steps(*edges[:2]), steps(*edges[2:])
    corners = np.zeros((shape[0] + 2, shape[1] + 2), np.float32)
    for row, weight in zip(rows, down, strict=True):
        np.add.at(corners.ravel(), (row * corners.shape[1] + columns).ravel(), (weight * across).ravel())
    return corners.cumsum(axis=0, out=corners).cumsum(axis=1, out=corners)[:-2, :-2]


def _owners(parts: pl.DataFrame, shape: tuple[int, int]) -> NDArray[np.uint8]:
    """For each pixel, the code of the bar that reaches furthest among those that touch it, or 0."""
    x0, x1, y0, y1 = _edges(parts)
    left, upper = x0.astype(np.int64).clip(max=shape[1] - 1), y0.astype(np.int64).clip(max=shape[0] - 1)
    right, lower = np.ceil(x1).astype(np.int64).clip(left + 1), np.ceil(y1).astype(np.int64).clip(upper + 1)
    bar = np.repeat(np.arange(parts.height), lower - upper)
    row = np.arange(bar.size) + (lower - (lower - upper).cumsum())[bar]
    reach = np.zeros(shape, np.int32)
    keys = (right << 8 | parts["code"].to_numpy()).astype(np.int32)
    np.maximum.at(reach.ravel(), row * shape[1] + left[bar], keys[bar])
    np.maximum.accumulate(reach, axis=1, out=reach)
    return reach.astype(np.uint8) * (reach >= np.arange(1, shape[1] + 1, dtype=np.int32) << 8)


def _png(pixels: NDArray[np.uint8], colors: list[str]) -> str:
    """A pixel is its color's number from 1, times the number of strengths, plus its strength from 0."""
    shades = (f"{color[1:]}{255 * (step + 1) // _STRENGTHS:02x}" for color in colors for step in range(_STRENGTHS))
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.putpalette(bytes(4 * _STRENGTHS) + bytes.fromhex("".join(shades)), "RGBA")
    picture.save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
