"""The schedule: an allocation strip above one band per host, on one time axis."""

from dataclasses import dataclass

import polars as pl

from serfboard.dashboard.bands import Layout
from serfboard.dashboard.figures.bars import (
    UNMATCHED,
    down_marker,
    job_traces,
    raster,
    rectangles,
    segments,
)
from serfboard.dashboard.figures.canvas import Canvas, Figure, Part, literal
from serfboard.dashboard.figures.capacity import ceiling, planned_steps, stacked_parts
from serfboard.dashboard.figures.labels import LETTER, LINE, bar_labels, host_label, label_margin
from serfboard.dashboard.visit import Row

MOST_SHAPES = 2500
"""Beyond this many rectangles a browser takes over a second to draw and to zoom."""
_TOP, _STRIP, _GAP = 46, 56, 14


@dataclass(frozen=True)
class Schedule:
    layout: Layout
    """Its boxes also have `hue`, and `selected`."""
    bars: pl.DataFrame
    """The timeline of these hosts."""
    allocated: pl.DataFrame
    """Mean cores up to the moment."""
    outages: pl.DataFrame
    moment: int
    live: bool
    planned: bool
    incomplete: int | None = None


def gantt(schedule: Schedule, canvas: Canvas, room: int, meta: Part) -> Figure:
    """`room` is the height in pixels that the chart should fill, as far as its hosts allow."""
    layout, colors, window = schedule.layout, canvas.palette, canvas.window
    pixels = min(max(room - _TOP - _STRIP - _GAP, min(17 * layout.bands.height, 1100), 240), 26 * layout.height)
    scale, whole = pixels / layout.height, pixels + _GAP + _STRIP
    parts = segments(layout.boxes, schedule.moment, canvas)
    shapely, crowd = _divide(parts)
    outages = _outages(schedule, canvas)
    crowded = pixels / layout.bands.height < LINE

    traces = [
        *stacked_parts(schedule.allocated, canvas, yaxis="y2"),
        *planned_steps(schedule.bars, schedule.moment, canvas, yaxis="y2"),
        *([raster(crowd, canvas, layout.height, pixels)] if crowd.height else []),
        rectangles(outages, down_marker(colors), name="DOWN", hovertext=outages["text"].to_list()),
        *job_traces(shapely, canvas, scale),
        *_marks(shapely, canvas, scale),
    ]
    veil, warning = canvas.incomplete(schedule.incomplete)
    top = ceiling(schedule.allocated) if schedule.allocated.height else int(layout.bands["cores"].sum()) or 1
    peak = max([top, *(y for trace in traces if trace.get("name") == "planned" for y in trace["y"])])
    full = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": "y2", "y0": top, "y1": top}
    shapes = [*veil, full | {"line": {"color": colors["text-3"], "width": 1, "dash": "dot"}}]
    shapes += [_outline(row, canvas) for row in layout.boxes.filter("selected").head(200).iter_rows(named=True)]
    notes = [*warning, *_strip_notes(schedule, canvas, top), *bar_labels(shapely, outages, canvas, scale)]
    if window.start <= schedule.moment <= window.end:
        upright = {"type": "line", "x0": schedule.moment, "x1": schedule.moment, "yref": "paper", "y0": 0}
        shapes.append(upright | {"name": "now", "y1": 1 + 24 / whole, "line": {"color": colors["text"], "width": 1.5}})
        notes += _now_notes(schedule, canvas)

    borders = {
        "tickvals": [] if crowded else layout.bands["top"].to_list(),
        "showgrid": True,
        "gridcolor": colors["border"],
    }
    return canvas.figure(
        traces,
        whole + _TOP + 4,
        (_TOP, 2, 4, label_margin(layout.bands["host"])),
        xaxis=canvas.time_axis(side="top", anchor="y2", showgrid=True),
        yaxis=canvas.axis(range=[layout.height, 0], domain=[0, pixels / whole], fixedrange=not crowded, showgrid=False)
        | _host_ticks(layout, outages, canvas, scale)
        | {"minor": borders | {"ticks": ""}},
        yaxis2=canvas.axis(range=[0, peak * 1.02], domain=[1 - _STRIP / whole, 1], visible=False),
        shapes=shapes,
        annotations=notes,
        meta=meta | ({"tops": layout.bands["top"].to_list()} if crowded else {}),
    )


def _strip_notes(schedule: Schedule, canvas: Canvas, top: float) -> list[Part]:
    place = {"xref": "paper", "yref": "y2", "xanchor": "right"}
    notes = [canvas.note("Allocated", 0, top / 2, xshift=-6, **place)]
    if schedule.planned and canvas.window.start <= schedule.moment < canvas.window.end:
        busy = schedule.bars.filter(~pl.col("state").is_in(["FINISHED", "RESERVING"]))["cores"].sum()
        plate = {"bgcolor": canvas.palette["surface"]}
        cores = schedule.layout.bands["cores"].sum()
        text = f"<b>{busy:,.0f}</b> {f'of {cores:,} ' if cores else ''}cores"
        notes.append(canvas.note(text + (" now" if schedule.live else " then"), 1, top, yanchor="top", **place | plate))
    return notes


def _divide(parts: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those that are drawn as shapes, and the rest. States that need a pattern go first, then the largest."""
    if parts.height <= MOST_SHAPES:
        return parts, parts.clear()
    plain, area = pl.col("state").is_in(["FINISHED", "RUNNING"]), (pl.col("x1") - pl.col("x0")) * pl.col("height")
    ranked = parts.sort(plain, pl.col("hue") == UNMATCHED, -area, maintain_order=True)
    # Matching jobs are painted last, so that others cannot hide them.
    rest = ranked.slice(MOST_SHAPES // 2).sort(pl.col("hue") != UNMATCHED, maintain_order=True)
    return ranked.head(MOST_SHAPES // 2), rest


def _outages(schedule: Schedule, canvas: Canvas) -> pl.DataFrame:
    window, clock = canvas.window, canvas.clock
    frame = (
        schedule.outages.filter(pl.col("start") <= schedule.moment)
        .with_columns(end=pl.when(pl.col("end") <= schedule.moment).then("end"))
        .with_columns(x0=pl.col("start").clip(window.start), x1=pl.min_horizontal("end", window.end))
        .filter(pl.col("x1") > pl.col("x0"))
        .join(schedule.layout.bands, on="host")
    )
    texts = [
        f"<b>{literal(host)} {state}</b> "
        + (f"since {clock.brief(start)}" if end is None else f"{clock.brief(start)} – {clock.brief(end)}")
        for host, state, start, end in frame.select("host", "state", "start", "end").iter_rows()
    ]
    return frame.with_columns(text=pl.Series(texts, dtype=pl.String))


def _marks(parts: pl.DataFrame, canvas: Canvas, scale: float) -> list[Part]:
    """A triangle on each starting job, and an arrow where one with no limit leaves the chart."""
    parts = parts.filter(pl.col("hue") != UNMATCHED, pl.col("height") * scale >= 3)
    inset = 7 * (canvas.window.end - canvas.window.start) / canvas.width
    starting = parts.filter(look="STARTING").with_columns(x=pl.col("x0") + inset)
    endless = parts.filter(pl.col("end").is_null(), pl.col("x1") > canvas.window.end)
    return [
        {"type": "scatter", "mode": "markers", "name": name, "hoverinfo": "skip", "x": frame["x"].to_list()}
        | {"y": (frame["top"] + frame["height"] / 2).to_list()}
        | {"marker": {"symbol": symbol, "size": 7, "color": canvas.palette["text"]}}
        for name, symbol, frame in (
            ("starting", "triangle-right", starting),
            ("endless", "arrow-right-open", endless.with_columns(x=canvas.window.end - inset / 3)),
        )
        if frame.height
    ]


def _outline(row: Row, canvas: Canvas) -> Part:
    corners = {"x0": max(row["start"], canvas.window.start), "x1": min(row["until"], canvas.window.end)}
    corners |= {"y0": row["top"], "y1": row["top"] + row["height"]}
    return {"type": "rect", "name": "selected", "line": {"color": canvas.palette["text"], "width": 2.2}} | corners


def _now_notes(schedule: Schedule, canvas: Canvas) -> list[Part]:
    window, colors, moment = canvas.window, canvas.palette, schedule.moment
    text = f"Now {canvas.clock.time(moment)}" if schedule.live else f"As of {canvas.clock.brief(moment)}"
    left = (moment - window.start) / (window.end - window.start) * canvas.width
    half = len(text) * LETTER / 2 + 5
    shift = min(0, canvas.width - left - half - 4)
    place: Part = {"yref": "paper", "yanchor": "bottom", "yshift": 24, "borderpad": 2}
    notes = [canvas.note(f"<b>{text}</b>", moment, 1, "surface", bgcolor=colors["text"], xshift=shift, **place)]
    if left > half + 50:
        notes.append(canvas.note("← What ran", moment, 1, xanchor="right", xshift=shift - half - 8, **place))
    if schedule.planned and canvas.width - left > half + 90:
        notes.append(canvas.note("The plan →", moment, 1, xanchor="left", xshift=half + 8, **place))
    return notes


def _host_ticks(layout: Layout, outages: pl.DataFrame, canvas: Canvas, scale: float) -> Part:
    down = set(outages.filter(pl.col("end").is_null())["host"])
    ticks: dict[float, str] = {}
    gap = LINE - 3 if layout.height * scale >= LINE * layout.bands.height else LINE + 6
    last = -float(gap)
    for host, top, height in layout.bands.select("host", "top", "height").iter_rows():
        if (middle := top + height / 2) * scale - last >= gap:
            name, last = host_label(host), middle * scale
            ticks[middle] = (
                f'<span style="color:{canvas.palette["bad"]}"><b>{name}</b></span>' if host in down else name
            )
    return {"tickvals": list(ticks), "ticktext": list(ticks.values())}
