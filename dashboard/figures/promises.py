"""A job's promised start, by the time of the plan that gave it."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from serfboard.dashboard.figures.canvas import Canvas, Figure, time_ticks
from serfboard.dashboard.frame.context import Row
from serfboard.periods import Period

_MOST_STEPS = 2000
_HEIGHT, _DISC = 170, 19


def promise_chart(promises: pl.DataFrame, moves: Mapping[int, Row], until: int, hue: str, canvas: Canvas) -> Figure:
    """`promises` are one job's rows of that view, and `moves` those that get their number drawn."""
    colors, clock = canvas.palette, canvas.clock
    steps = pl.concat([promises.gather_every(promises.height // _MOST_STEPS + 1), promises.tail(1)])
    times, starts = steps["time"].to_list(), steps["promised_start"].to_list()
    low, high = promises.select(low=pl.min("promised_start"), high=pl.max("promised_start")).row(0)
    margin = max(10, (high - low) // 6)
    ticks = time_ticks(Period(low - margin, high + margin), clock, 6)
    line = {
        "type": "scatter",
        "name": "promise",
        "mode": "lines",
        "x": [*times[:-1], until],
        "y": starts,
        "line": {"shape": "hv", "width": 2, "color": colors[hue]},
        "hovertext": [
            f"At {clock.brief(time)}:<br><b>{clock.brief(start)}</b>"
            for time, start in zip([*times[:-1], until], starts, strict=True)
        ],
        "hoverinfo": "text",
    }
    numbers = {
        "type": "scatter",
        "name": "moves",
        "mode": "markers+text",
        "x": _apart(
            [(move["last"], move["promised_start"]) for move in moves.values()], high - low + 2 * margin, canvas
        ),
        "y": [move["promised_start"] for move in moves.values()],
        "text": list(map(str, moves)),
        "textfont": {"color": colors["surface"], "size": 11, "weight": 600},
        "marker": {"size": _DISC, "color": colors["text-2"], "line": {"width": 1.5, "color": colors["surface"]}},
        "hoverinfo": "skip",
        "cliponaxis": False,
    }
    first = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": starts[0], "y1": starts[0], "layer": "below"}
    return canvas.figure(
        [line, numbers],
        _HEIGHT,
        (10, 10, 24, 62 if high - low < 300 else 52),
        xaxis=replace(canvas, width=canvas.width + 40).time_axis(fixedrange=True),
        yaxis=canvas.axis(range=[low - margin, high + margin], tickvals=list(ticks), ticktext=list(ticks.values())),
        shapes=[first | {"line": {"dash": "dot", "width": 1, "color": colors["text-3"]}}],
    )


def _apart(points: list[tuple[int, int]], seconds_high: int, canvas: Canvas) -> list[float]:
    """The points' times, with each moved left until its disc hides no later one."""
    wide = _DISC * (canvas.window.end - canvas.window.start) / canvas.width
    tall = _DISC * seconds_high / (_HEIGHT - 34)
    placed: list[tuple[float, int]] = []
    for time, start in reversed(points):
        x = float(time)
        for other_x, other_y in sorted(placed, reverse=True):
            if ((x - other_x) / wide) ** 2 + ((start - other_y) / tall) ** 2 < 0.8:
                x = other_x - wide * 0.9
        placed.append((max(x, canvas.window.start), start))
    return [x for x, _ in reversed(placed)]
