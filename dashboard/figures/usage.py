"""A measure over time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from serfboard.dashboard.components.words import shortened
from serfboard.dashboard.figures.canvas import Canvas, Figure, Part, literal
from serfboard.periods import Period


@dataclass(frozen=True)
class Series:
    name: str
    hue: str
    values: Sequence[float | None]


@dataclass(frozen=True)
class Scale:
    """How a measure's values read."""

    write: Callable[[float | None], str]
    steps: Sequence[float] = ()
    """Round distances between ticks, where those are not decimal."""


def usage_chart(
    series: Sequence[Series],
    steps: Mapping[str, Period],
    scale: Scale,
    *,
    stacked: bool,
    incomplete: int | None,
    canvas: Canvas,
    meta: Part,
) -> Figure:
    """Bars where groups add up, else lines. `steps` has the stretch of each value, by its label."""
    colors, traces = canvas.palette, []
    for one in series:
        trace: Part = {
            "name": literal(one.name),
            "x": [(step.start + step.end) / 2 for step in steps.values()],
            "y": list(one.values),
            "hoverinfo": "text",
            "hovertext": [
                f"<b>{literal(shortened(one.name, 60))}</b><br>{label}<br>{literal(scale.write(value))}"
                for label, value in zip(steps, one.values, strict=True)
            ],
        }
        if stacked:
            trace |= {"type": "bar", "width": [0.82 * (step.end - step.start) for step in steps.values()]}
            trace["marker"] = {"color": colors[one.hue], "line": {"color": colors["surface"], "width": 0.5}}
        else:
            trace |= {"type": "scatter", "mode": "lines+markers", "cliponaxis": False, "marker": {"size": 4}}
            trace["line"] = {"color": colors[one.hue], "width": 2}
        traces.append(trace)

    columns = zip(*([value or 0 for value in one.values] for one in series), strict=True)
    top = max((sum(column) if stacked else max(column) for column in columns), default=0) or 1
    distances = [*scale.steps, *(n * 10.0**power for power in range(-4, 20) for n in (1, 2, 5))]
    distance = next(d for d in distances if d * 5 >= top and len({scale.write(d * n) for n in range(4)}) == 4)
    ticks = [distance * n for n in range(int(top / distance) + 1)]
    shapes, notes = canvas.incomplete(incomplete)
    axis = canvas.time_axis()
    if stacked:
        # A date names the whole of its bar, not the bar's left edge.
        middles = {
            step.start: (step.start + step.end) // 2 for step in steps.values() if step.unit in ("day", "month", "year")
        }
        axis["tickvals"] = [middles.get(tick, tick) for tick in axis["tickvals"]]
    return canvas.figure(
        traces,
        250,
        (10, 8, 24, 14 + 7 * max(len(scale.write(tick)) for tick in ticks)),
        barmode="stack",
        xaxis=axis,
        yaxis=canvas.axis(range=[0, top * 1.06], tickvals=ticks, ticktext=[literal(scale.write(t)) for t in ticks]),
        shapes=shapes,
        annotations=notes,
        meta=meta,
    )
