"""The schedule: strips of allocation and demand above one band per host, queue or job, on one time axis."""

from dataclasses import dataclass

import polars as pl

from serfboard.dashboard.figures.bands import BandLayout
from serfboard.dashboard.figures.bars import UNMATCHED, down_marker, job_traces, rectangles, segments
from serfboard.dashboard.figures.canvas import Canvas, Figure, Part, literal
from serfboard.dashboard.figures.labels import LETTER, LINE, bar_labels, text_margin
from serfboard.dashboard.figures.raster import raster
from serfboard.dashboard.figures.resources import Resource
from serfboard.dashboard.figures.strips import Demand, allocation_strip, demand_strip
from serfboard.dashboard.frame.context import Row

MOST_SHAPES = 2500
"""Beyond this many rectangles a browser takes over a second to draw and to zoom."""
SHAPES_IN_A_CROWD = 500
_TOP, _STRIP, _QUEUE, _GAP = 46, 52, 30, 10


@dataclass(frozen=True)
class Schedule:
    layout: BandLayout
    """Its boxes also have `hue` and `selected`, and its bands `label` and `picked`."""
    by: str
    """What a band is: a host, a queue, a job, or some other `place`."""
    resource: Resource
    capacity: float
    """Of the resource on these hosts, or 0 where that is unknown."""
    bars: pl.DataFrame
    """The timeline of these hosts."""
    allocated: pl.DataFrame
    """Mean cores up to the moment; empty for another resource."""
    demand: Demand | None
    outages: pl.DataFrame
    ghosts: pl.DataFrame | None
    """Boxes where an earlier plan had the reservations that have since moved or vanished."""
    moment: int
    live: bool
    planned: bool
    incomplete: int | None = None


def gantt(schedule: Schedule, canvas: Canvas, room: int, meta: Part) -> Figure:
    """`room` is the height in pixels that the chart should fill, as far as its bands allow."""
    layout, colors, window, moment = schedule.layout, canvas.palette, canvas.window, schedule.moment
    above = _STRIP + _GAP + (_QUEUE + _GAP if schedule.demand else 0)
    tallest = 26 if schedule.by in ("host", "job") else 60
    pixels = min(max(room - _TOP - above, min(16 * layout.bands.height, 1100), 240), tallest * layout.height)
    scale, whole = pixels / layout.height, pixels + above
    parts = segments(layout.boxes, moment, canvas)
    shapely, crowd = _divide(parts, scale)
    outages = _outages(schedule, canvas)
    crowded = pixels / layout.bands.height < LINE

    when = ("now" if schedule.live else "then") if schedule.planned and window.start <= moment < window.end else None
    allocation = allocation_strip(
        schedule.bars,
        schedule.allocated,
        schedule.resource,
        canvas,
        capacity=schedule.capacity,
        moment=moment,
        when=when,
    )
    strips = {"yaxis2": (allocation, [1 - _STRIP / whole, 1])}
    if schedule.demand:
        domain = [(pixels + _GAP) / whole, (pixels + _GAP + _QUEUE) / whole]
        strips["yaxis3"] = (demand_strip(schedule.demand, moment, canvas), domain)
    labels, plates = bar_labels(shapely, outages, canvas, scale, schedule.resource, named=schedule.by == "job")
    traces = [
        *(trace for strip, _ in strips.values() for trace in strip.traces),
        rectangles(outages, down_marker(colors), name="DOWN", hovertext=outages["text"].to_list()),
        *job_traces(shapely, canvas, scale, schedule.resource),
        labels,
        *_marks(shapely, canvas, scale),
        *_lines(schedule, canvas),
    ]
    veil, warning = canvas.incomplete(schedule.incomplete)
    shapes = [*veil, *allocation.shapes, *_picked(layout, canvas)]
    shapes += [_outline(row, canvas) for row in layout.boxes.filter("selected").head(200).iter_rows(named=True)]
    warning = [note | {"x": min(moment, window.end), "xshift": -2} for note in warning]  # clear of the moment's line
    notes = [*warning, *(note for strip, _ in strips.values() for note in strip.notes), *plates]
    if window.start <= moment <= window.end:
        upright = {"type": "line", "x0": moment, "x1": moment, "yref": "paper", "y0": 0}
        shapes.append(upright | {"name": "now", "y1": 1 + 24 / whole, "line": {"color": colors["text"], "width": 1.5}})
        notes += _now_notes(schedule, canvas)

    borders = {
        "tickvals": [] if crowded else layout.bands["top"].to_list(),
        "showgrid": True,
        "gridcolor": colors["border"],
    }
    ticks, labeled = _band_ticks(layout, outages, canvas, scale)
    draggable = crowded and schedule.by == "host"
    return canvas.figure(
        traces,
        whole + _TOP + 4,
        (_TOP, 2, 4, text_margin(layout.bands["label"])),
        xaxis=_time_axis(canvas, moment),
        yaxis=canvas.axis(
            range=[layout.height, 0],
            domain=[0, pixels / whole],
            fixedrange=not draggable,
            showgrid=False,
        )
        | ticks
        | {"minor": borders | {"ticks": ""}},
        **{name: canvas.axis(range=[0, strip.top], domain=at, visible=False) for name, (strip, at) in strips.items()},
        shapes=shapes,
        annotations=notes,
        images=[raster(crowd, canvas, layout.height, pixels)] if crowd.height else [],
        clickanywhere=bool(crowd.height),
        meta=meta | {"labeled": labeled} | ({"tops": layout.bands["top"].to_list()} if draggable else {}),
    )


def _time_axis(canvas: Canvas, moment: int) -> Part:
    """Without the label that the moment's line would strike through."""
    axis = canvas.time_axis(side="top", anchor="y2", showgrid=True)
    near = 3 * LETTER * (canvas.window.end - canvas.window.start) / canvas.width
    ticks = zip(axis["tickvals"], axis["ticktext"], strict=True)
    return axis | {"ticktext": [" " if abs(time - moment) < near else text for time, text in ticks]}


def _divide(parts: pl.DataFrame, scale: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those that are drawn as shapes, and the rest. States that need a pattern go first, then the largest."""
    if parts.height <= MOST_SHAPES:
        return parts, parts.clear()
    plain, area = pl.col("state").is_in(["FINISHED", "RUNNING"]), (pl.col("x1") - pl.col("x0")) * pl.col("height")
    # A plain bar that is thinner than a pixel looks the same in the picture.
    telling = parts.with_row_index("part").filter(~plain | (pl.col("height") * scale >= 1))
    rank = pl.col("part").bottom_k_by([plain, pl.col("hue") == UNMATCHED, -area, "top", "x0"], SHAPES_IN_A_CROWD)
    first = telling.select(rank).to_series()
    rest = parts.select("look", "hue", "x0", "x1", "top", "height")
    return parts[first.sort()], rest.filter(~pl.int_range(pl.len()).is_in(first.implode()))


def _outages(schedule: Schedule, canvas: Canvas) -> pl.DataFrame:
    window, clock = canvas.window, canvas.clock
    frame = (
        schedule.outages.filter(pl.col("start") <= schedule.moment)
        .with_columns(end=pl.when(pl.col("end") <= schedule.moment).then("end"))
        .with_columns(x0=pl.col("start").clip(window.start), x1=pl.min_horizontal("end", window.end))
        .filter(pl.col("x1") > pl.col("x0"))
        .join(schedule.layout.bands, left_on="host", right_on="band")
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


def _lines(schedule: Schedule, canvas: Canvas) -> list[Part]:
    """Where reservations were in the earlier plan, and in a job's own row, how long it waited."""
    window, colors, traces = canvas.window, canvas.palette, []
    margin = (window.end - window.start) // 50 + 1
    line = {"type": "scatter", "mode": "lines", "hoverinfo": "skip"}
    if schedule.ghosts is not None:
        edges = pl.col("start", "until").clip(window.start - margin, window.end + margin)
        corners = schedule.ghosts.select(edges, "top", bottom=pl.col("top") + pl.col("height")).rows()
        traces.append(
            line
            | {"name": "earlier", "line": {"color": colors["text"], "width": 1.5, "dash": "4px,3px"}}
            | {"x": [x for left, right, _, _ in corners for x in (left, right, right, left, left, None)]}
            | {"y": [y for _, _, top, bottom in corners for y in (top, top, bottom, bottom, top, None)]}
        )
    if schedule.by == "job":
        boxes = schedule.layout.boxes.sort("start").unique(["band", "submitted"], keep="first", maintain_order=True)
        waits = boxes.filter(pl.col("submitted") < pl.col("start"))
        spans = waits.select("submitted", "start", middle=pl.col("top") + pl.col("height") / 2).rows()
        traces.append(
            line
            | {"name": "waits", "line": {"color": colors["text-3"], "width": 1}}
            | {"x": [x for since, until, _ in spans for x in (since, until, None)]}
            | {"y": [y for *_, middle in spans for y in (middle, middle, None)]}
        )
    return traces


def _picked(layout: BandLayout, canvas: Canvas) -> list[Part]:
    """A rule in the margin beside each run of selected hosts."""
    runs = (
        layout.bands.with_columns(run=pl.col("picked").rle_id())
        .filter("picked")
        .group_by("run", maintain_order=True)
        .agg(y0=pl.col("top").min(), y1=(pl.col("top") + pl.col("height")).max())
    )
    rule = {"type": "line", "name": "picked", "xref": "paper", "x0": -2 / canvas.width, "x1": -2 / canvas.width}
    return [
        rule | row | {"line": {"color": canvas.palette["accent"], "width": 3}} for row in runs.drop("run").to_dicts()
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


def _band_ticks(layout: BandLayout, outages: pl.DataFrame, canvas: Canvas, scale: float) -> tuple[Part, list[str]]:
    """The ticks that fit, and the bands that they name."""
    down = set(outages.filter(pl.col("end").is_null())["host"])
    spans = layout.boxes.filter("selected").select(y0="top", y1=pl.col("top") + pl.col("height"))
    beside = layout.bands.join_where(
        spans, pl.col("top") < pl.col("y1"), pl.col("top") + pl.col("height") > pl.col("y0")
    )
    chosen = set(beside["band"])
    ticks: dict[float, str] = {}
    labeled = []
    gap = LINE - 3 if layout.height * scale >= LINE * layout.bands.height else LINE + 6
    last = -float(gap)
    for band, label, picked, top, height in layout.bands.select("band", "label", "picked", "top", "height").rows():
        if (middle := top + height / 2) * scale - last >= gap:
            last, ink = middle * scale, "accent" if picked else "bad" if band in down else band in chosen and "text"
            text = literal(label)
            ticks[middle] = f'<span style="color:{canvas.palette[ink]}"><b>{text}</b></span>' if ink else text
            labeled.append(band)
    return {"tickvals": list(ticks), "ticktext": list(ticks.values())}, labeled
