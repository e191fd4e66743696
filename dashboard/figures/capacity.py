"""Capacity over time, divided into its parts."""

from collections.abc import Sequence

import polars as pl

from serfboard.dashboard.components.words import count, number, percent
from serfboard.dashboard.figures.canvas import Canvas, Figure, Part, pattern
from serfboard.dashboard.figures.palette import Palette
from serfboard.periods import FOREVER, Calendar, Period
from serfboard.queries.buckets import step_end

PARTS = {
    "busy": "Busy",
    "held": "Held for reservations",
    "stranded": "Stranded",
    "down": "Down",
    "idle": "Idle",
}


def mean_cores(
    by_time: pl.DataFrame, step: int, known: Period, calendar: Calendar, blind: Sequence[Period]
) -> pl.DataFrame:
    """`utilization` by time as `start`, `end` and mean cores. The first and last step only count where data is.
    In the `blind` times jobs are missing, so nothing is known to be idle."""
    start, end = pl.col("time").clip(known.start), step_end(step, calendar).clip(upper_bound=known.end)
    frame = by_time.with_columns(start=start, end=end).filter(pl.col("end") > pl.col("start"))
    seconds = pl.col("end") - pl.col("start")
    cores = [(pl.col(f"{name}_core_seconds") / seconds).round(2).alias(name) for name in (*PARTS, "capacity")]
    seen = ((pl.col("end") <= one.start) | (pl.col("start") >= one.end) for one in blind)
    return frame.select("start", "end", *cores).with_columns(pl.when(pl.lit(True), *seen).then("idle"))


def queued_cores(backlog: pl.DataFrame, step: int, known: Period, calendar: Calendar) -> pl.DataFrame:
    """`backlog` by time as `start`, `end` and the mean cores `queued`. Of those, the `unsized` are jobs whose size no
    source tells, at one core each."""
    start, end = pl.col("time").clip(known.start), step_end(step, calendar).clip(upper_bound=known.end)
    sized, unsized = (pl.col(name) / (end - start) for name in ("queued_core_seconds", "unsized_job_seconds"))
    steps = backlog.filter(end > start)
    return steps.select(start=start, end=end, queued=(sized + unsized).round(2), unsized=unsized.round(2))


def queued_hovers(steps: pl.DataFrame, canvas: Canvas, noun: str = "core") -> list[str]:
    return [
        f"<b>{canvas.clock.full(start)}</b><br>Jobs waited for {'at least ' if unsized else ''}"
        f"{count(round(cores), noun)}, on average"
        + (f"<br>{count(round(unsized, 1), 'job')} of unknown size" if unsized else "")
        for start, cores, unsized in steps.select("start", "queued", "unsized").rows()
    ]


def part_fill(part: str, colors: Palette) -> Part:
    ink = colors[f"cap-{part}"]
    if part in ("busy", "idle"):
        return {"fillcolor": ink}
    paper, shape = colors.tint(f"cap-{part}", 0.18), {"held": "/", "stranded": ".", "down": "x"}[part]
    return {"fillcolor": paper, "fillpattern": pattern(shape, ink, paper, 5 if shape == "." else 6, 0.3)}


def stacked_parts(cores: pl.DataFrame, canvas: Canvas, noun: str = "core", **axes: str) -> list[Part]:
    if cores.is_empty():
        return []
    # Each step is drawn from its start to its end, and falls to nothing across a gap in the data.
    gaps = cores.filter(pl.col("end") != pl.col("start").shift(-1)).select(start="end")
    points = pl.concat([cores, gaps, cores.tail(1).with_columns(start="end")], how="diagonal").sort("start")
    line = {"type": "scatter", "mode": "lines", "line": {"width": 0, "shape": "hv"}, **axes}
    traces = [
        line
        | {"name": part, "x": points["start"].to_list(), "y": points[part].fill_null(0).to_list()}
        | {"stackgroup": "capacity", "hoverinfo": "skip", **part_fill(part, canvas.palette)}
        for part in PARTS
        if cores[part].count()
    ]
    hovers = [
        f"<b>{canvas.clock.full(row['start'])}</b>, mean {noun}s<br>"
        + "<br>".join(f"{title}: {'unknown' if row[n] is None else number(row[n])}" for n, title in PARTS.items())
        for row in cores.iter_rows(named=True)
    ]
    targets = {
        "type": "bar",
        "x": ((cores["start"] + cores["end"]) / 2).to_list(),
        "width": (cores["end"] - cores["start"]).to_list(),
        "y": cores.select(pl.max_horizontal("capacity", "busy")).to_series().to_list(),
        "marker": {"color": "rgba(0,0,0,0)", "line": {"width": 0}},
    }
    return [*traces, targets | axes | {"hovertext": hovers, "hoverinfo": "text"}]


def planned_steps(bars: pl.DataFrame, moment: int, canvas: Canvas, **axes: str) -> list[Part]:
    """The cores that the plan allocates after the moment: with its reservations, and to running jobs alone."""
    ahead = (
        bars["state", "cores", "start", "end"]
        .drop_nulls("start")
        .select("state", "cores", start=pl.col("start").clip(moment), end=pl.col("end").fill_null(FOREVER))
    )
    ahead = ahead.filter(pl.col("end") > pl.col("start"))
    traces = []
    for name, jobs, strength in (
        ("planned", ahead, 0.18),
        ("running", ahead.filter(pl.col("state") != "RESERVING"), 0.42),
    ):
        changes = [jobs.select(time="start", change="cores"), jobs.select(time="end", change=-pl.col("cores"))]
        steps = (
            pl.concat(changes)
            .group_by(pl.col("time").clip(canvas.window.start, canvas.window.end))
            .agg(pl.col("change").sum())
            .sort("time")
        )
        outline = {"shape": "hv", "width": int(name == "planned"), "color": canvas.palette["cap-busy"]}
        traces.append(
            {"type": "scatter", "mode": "lines", "name": name, "line": outline, "hoverinfo": "skip", **axes}
            | {"x": steps["time"].to_list(), "y": steps["change"].cum_sum().round(2).to_list()}
            | {"fill": "tozeroy", "fillcolor": canvas.palette.tint("cap-busy", strength)}
        )
    return traces


def ceiling(cores: pl.DataFrame) -> float:
    return float(cores.select(pl.max_horizontal("capacity", "busy").max()).item() or 1)


def _margin(cores: float) -> int:
    """Pixels for the axis's longest label."""
    return max(48, 8 + 7 * len(f"{cores:,.0f}"))


def capacity_chart(
    cores: pl.DataFrame, incomplete: int | None, canvas: Canvas, meta: Part, noun: str, *, means: bool
) -> Figure:
    top, height = ceiling(cores), 236
    shapes, notes = canvas.incomplete(incomplete)
    complete = cores.drop_nulls("idle")
    totals = complete.select((pl.col(*PARTS) * (pl.col("end") - pl.col("start"))).sum()).row(0, named=True)
    whole, below, labels = sum(totals.values()) or 1, 0.0, []
    for part, total in totals.items():
        if total and means:
            labels.append((f"<b>{percent(total / whole)}</b> {part}", (below + total / 2) / whole))
        below += total
    # From the top down, each label gives way to the one above it.
    room = 1.0
    for text, place in reversed(labels):
        room = min(place, room - 0.04)
        notes.append(
            canvas.note(text, 1, room, xref="paper", yref="paper", xanchor="left", yanchor="middle", xshift=10)
        )
        room -= 0.04
    quarters = sorted({round(top * n / 4) for n in range(5)})
    return canvas.figure(
        stacked_parts(cores, canvas, noun),
        height,
        (8, 104 if means else 8, 24, _margin(top)),
        xaxis=canvas.time_axis(),
        yaxis=canvas.axis(range=[0, top], tickvals=quarters, tickformat=","),
        shapes=shapes,
        annotations=notes,
        meta=meta,
    )


def with_backlog(chart: Figure, waits: pl.DataFrame, cores: pl.DataFrame, canvas: Canvas, noun: str) -> Figure:
    """Adds a strip of `queued_cores` under the capacity chart."""
    if not waits["queued"].sum():
        return chart
    # Jobs can wait in a step in which no host is known yet.
    steps = cores.join(waits, on=["start", "end"], how="full", coalesce=True).sort("start").fill_null(0)
    queued, hovers = steps["queued"].round().to_list(), queued_hovers(steps, canvas, noun)
    most, layout, colors = max([*queued, 1]), chart["layout"], canvas.palette
    strip = {
        "type": "scatter",
        "name": "queued",
        "yaxis": "y2",
        "mode": "lines",
        "x": [*steps["start"], *steps["end"].tail(1)],
        "y": queued + queued[-1:],
        "line": {"shape": "hv", "width": 1, "color": colors["text-2"]},
        "fill": "tozeroy",
        "fillcolor": colors["cap-idle"],
        "hoverinfo": "text",
        "hovertext": hovers + hovers[-1:],
    }
    # The chart's own notes are placed on the whole paper, of which it now has the upper part.
    notes = [note | {"yref": "y domain"} for note in layout["annotations"]]
    place: Part = {"xref": "paper", "yref": "y2 domain", "xanchor": "left", "xshift": 10}
    return {
        "data": [*chart["data"], strip],
        "layout": layout
        | {
            "height": layout["height"] + 40,
            "margin": layout["margin"] | {"r": 104, "l": max(layout["margin"]["l"], _margin(most))},
            "xaxis": layout["xaxis"] | {"anchor": "y2"},
            "yaxis": layout["yaxis"] | {"domain": [0.23, 1]},
            "yaxis2": canvas.axis(domain=[0, 0.15], range=[0, most * 1.05], tickvals=[0, most], tickformat=","),
            "annotations": [
                *notes,
                canvas.note(
                    f"<b>Queued</b> {noun}s" + (",<br>at least" if steps["unsized"].sum() else ""), 1, 0.5, **place
                ),
            ],
        },
    }
