"""One node's actual share against its target, over time."""

import polars as pl

from serfboard.dashboard.figures.canvas import Canvas, Figure, Part
from serfboard.words import percent


def share_chart(history: pl.DataFrame, hue: str, top: float, canvas: Canvas) -> Figure:
    colors = canvas.palette
    history = history.drop_nulls("actual")
    line: Part = {"type": "scatter", "mode": "lines", "x": history["time"].to_list(), "hoverinfo": "skip"}
    hovers = [
        f"<b>{percent(actual, 1)}</b>{'' if target is None else f' against {percent(target, 1)}'}<br>"
        f"{canvas.clock.full(time)}<br>{'From the scheduler' if origin == 'scheduler' else 'Estimate'}"
        for time, actual, target, origin in history.select("time", "actual", "target", "origin").rows()
    ]
    target = line | {"name": "target", "y": history["target"].to_list()}
    target["line"] = {"color": colors["text-2"], "width": 1.3, "dash": "3px,3px", "shape": "hv"}
    actual: Part = line | {
        "name": "actual",
        "y": history["actual"].to_list(),
        "line": {"color": colors[hue], "width": 2},
    }
    actual |= {"hoverinfo": "text", "hovertext": hovers}
    if history["target"].count():
        actual |= {"fill": "tonexty", "fillcolor": colors.tint(hue, 0.16)}
    latest = line | {"mode": "markers", "x": actual["x"][-1:], "y": actual["y"][-1:], "cliponaxis": False}
    return canvas.figure(
        [target, actual, latest | {"marker": {"color": colors[hue], "size": 7}}],
        130,
        (14, 12, 22, 38),
        hovermode="x",
        xaxis=canvas.time_axis(fixedrange=True),
        yaxis=canvas.axis(
            range=[-0.02 * top, 1.02 * top],
            tickvals=[0, top / 2, top],
            ticktext=[f"{top * n * 50:g}%" for n in range(3)],
        ),
    )
