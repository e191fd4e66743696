"""One queue's or GPU type's use over time, with the work that waited on top of it, against its capacity."""

import polars as pl

from serfboard.dashboard.components.words import fixed
from serfboard.dashboard.figures.canvas import Canvas, Figure, Part, pattern

LAYERS = {"busy": "Busy", "full": "Waited while full", "spare": "Waited beside free room"}


def demand_chart(steps: pl.DataFrame, noun: str, canvas: Canvas) -> Figure:
    """`steps` has `start`, `end`, and the means of `capacity` and of the LAYERS."""
    colors = canvas.palette
    hatched = pattern("/", colors["cap-held"], colors.tint("cap-held", 0.18), 6, 0.3)
    markers: dict[str, Part] = {
        "busy": {"color": colors["cap-busy"]},
        "full": {"color": colors["bad"]},
        "spare": {"color": hatched["bgcolor"], "pattern": hatched},
    }
    hovers = [
        f"<b>From {canvas.clock.full(row['start'])}</b>, mean {noun}s<br>"
        + "<br>".join(f"{title}: {fixed(row[name], 1)}" for name, title in ({"capacity": "Capacity"} | LAYERS).items())
        for row in steps.iter_rows(named=True)
    ]
    place = {
        "x": ((steps["start"] + steps["end"]) / 2).to_list(),
        "width": ((steps["end"] - steps["start"]) * 0.86).to_list(),
    }
    bars = [
        {"type": "bar", "name": name, "y": steps[name].to_list(), "marker": marker | {"line": {"width": 0}}, **place}
        | {"hovertext": hovers, "hoverinfo": "text"}
        for name, marker in markers.items()
    ]
    capacity = {
        "type": "scatter",
        "mode": "lines",
        "name": "capacity",
        "x": [*steps["start"], *steps["end"].tail(1)],
        "y": [*steps["capacity"], *steps["capacity"].tail(1)],
        "line": {"shape": "hv", "width": 1.5, "color": colors["text"]},
        "hoverinfo": "skip",
    }
    last = steps["capacity"].drop_nulls().tail(1)
    notes = [canvas.note("<b>Capacity</b>", 1, level, xref="paper", xanchor="left", xshift=8) for level in last]
    return canvas.figure(
        [*bars, capacity],
        200,
        (8, 72, 24, 56),
        xaxis=canvas.time_axis(fixedrange=True),
        yaxis=canvas.axis(rangemode="tozero", tickformat=","),
        barmode="stack",
        annotations=notes,
    )
