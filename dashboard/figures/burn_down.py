"""What is left of a budget, against the calendar."""

import polars as pl

from serfboard.dashboard.components.words import number
from serfboard.dashboard.figures.canvas import Canvas, Figure, Part
from serfboard.periods import DAY


def burn_down_chart(days: pl.DataFrame, budget: float, ahead: tuple[int, float] | None, canvas: Canvas) -> Figure:
    """`ahead` is where the present pace leads: a time, and what is left then."""
    colors, window = canvas.palette, canvas.window
    if days.height == 1:  # a line needs two points
        before = days.with_columns(
            day=pl.lit("the day before"), time=pl.col("time") - DAY, remaining=budget, running=0.0
        )
        days = pl.concat([before, days])
    times, net = days["time"].to_list(), (days["remaining"] - days["running"]).to_list()
    line: Part = {"type": "scatter", "mode": "lines", "x": times, "hoverinfo": "skip"}
    hovers = [
        f"<b>{number(left)}</b> left after {day}"
        + (f"<br>Running jobs had taken {number(running)} of that" if running else "")
        for day, left, running in days.select("day", "remaining", "running").rows()
    ]
    traces = [
        line
        | {"name": "net", "y": net, "line": {"width": 0}, "fill": "tozeroy", "fillcolor": colors.tint("heat-4", 0.14)},
        line
        | {"name": "left", "y": days["remaining"].to_list(), "line": {"color": colors["heat-4"], "width": 2}}
        | {"fill": "tonexty", "fillcolor": colors["warn"], "hoverinfo": "text", "hovertext": hovers},
    ]
    if days["even"].count():
        even = {"name": "even", "x": [window.start, window.end], "y": [budget, 0]}
        traces.append(line | even | {"line": {"color": colors["text-3"], "width": 1.2}})
    if ahead:
        pace = {"name": "pace", "x": [times[-1], ahead[0]], "y": [net[-1], ahead[1]]}
        traces.append(line | pace | {"line": {"color": colors["heat-4"], "width": 1.5, "dash": "3px,3px"}})
    return canvas.figure(
        traces,
        280,
        (14, 16, 24, 64),
        hovermode="x",
        xaxis=canvas.time_axis(fixedrange=True),
        yaxis=canvas.axis(
            range=[min(0, *net) * 1.05, (budget or 1) * 1.04],
            tickformat=",",
            zeroline=True,
            zerolinecolor=colors["text-3"],
        ),
    )
