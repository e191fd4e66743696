"""The schedule: an allocation strip above one band per host, on one time axis."""

from dataclasses import dataclass

import polars as pl

from serfboard.dashboard.bands import SET_ASIDE, Layout
from serfboard.dashboard.figures.bars import (
    UNMATCHED,
    down_marker,
    fill,
    job_traces,
    raster,
    rectangles,
    reservation_title,
    segments,
)
from serfboard.dashboard.figures.canvas import Canvas, Figure, Part, literal
from serfboard.dashboard.figures.capacity import ceiling, planned_steps, stacked_parts
from serfboard.dashboard.palette import ink_on
from serfboard.dashboard.visit import Row
from serfboard.dashboard.words import count, job_name, shortened

MOST_SHAPES = 2500
"""Beyond this many rectangles a browser takes over a second to draw and to zoom."""
LEFT = 76
_TOP, _STRIP, _GAP, _LINE, _LETTER = 46, 56, 14, 14, 6.6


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
    crowded = pixels / layout.bands.height < _LINE

    traces = [
        *stacked_parts(schedule.allocated, canvas, yaxis="y2"),
        *planned_steps(schedule.bars, schedule.moment, canvas, yaxis="y2"),
        *([raster(crowd, canvas, layout.height, pixels)] if crowd.height else []),
        rectangles(outages, down_marker(colors), name="DOWN", hovertext=outages["text"].to_list()),
        *job_traces(shapely, canvas, scale),
        *_marks(shapely, canvas, scale),
    ]
    veil, warning = canvas.incomplete(schedule.incomplete)
    top = max(
        [ceiling(schedule.allocated), *(y for trace in traces if trace.get("name") == "planned" for y in trace["y"])]
    )
    strip_title = canvas.note("Allocated", 0, top / 2, xref="paper", yref="y2", xanchor="right", xshift=-6)
    strip_top = canvas.note(count(round(top), "core"), 1, top, "text-3", xref="paper", yref="y2", xanchor="right")
    strip_top["yanchor"] = "top"
    full = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": "y2", "y0": top, "y1": top}
    shapes = [*veil, full | {"line": {"color": colors["text-3"], "width": 1, "dash": "dot"}}]
    shapes += [_outline(row, canvas) for row in layout.boxes.filter("selected").head(200).iter_rows(named=True)]
    notes = [strip_title, *(warning or [strip_top]), *_labels(shapely, outages, canvas, scale)]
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
        (_TOP, 2, 4, LEFT),
        xaxis=canvas.time_axis(side="top", anchor="y2", showgrid=True),
        yaxis=canvas.axis(range=[layout.height, 0], domain=[0, pixels / whole], fixedrange=not crowded, showgrid=False)
        | _host_ticks(layout, outages, canvas, scale)
        | {"minor": borders | {"ticks": ""}},
        yaxis2=canvas.axis(range=[0, top * 1.02], domain=[1 - _STRIP / whole, 1], visible=False),
        shapes=shapes,
        annotations=notes,
        meta=meta | ({"tops": layout.bands["top"].to_list()} if crowded else {}),
    )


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


def _labels(parts: pl.DataFrame, outages: pl.DataFrame, canvas: Canvas, scale: float) -> list[Part]:
    window, colors = canvas.window, canvas.palette
    per_second = canvas.width / (window.end - window.start)
    visible = [pl.col("x0").clip(window.start), pl.col("x1").clip(upper_bound=window.end)]
    room = ((pl.col("x1") - pl.col("x0")) * per_second).alias("room")
    roomy = (
        parts.with_columns(visible)
        .with_columns(room)
        .filter(pl.col("height") * scale >= _LINE, pl.col("room") >= 44, pl.col("hue") != UNMATCHED)
        .sort(-pl.col("room"), "top")
        .unique(["job_id", "task_id", "start", "top"], keep="first", maintain_order=True)
    )
    notes = []
    for row in roomy.head(120).iter_rows(named=True):
        letters, middle = int((row["room"] - 10) / _LETTER), row["top"] + row["height"] / 2
        lines = _label_lines(row, canvas, letters, two=row["height"] * scale >= 2.6 * _LINE)
        if not lines:
            continue
        if row["look"] in ("FINISHED", "RUNNING", "REMAINING"):
            ink = {"color": ink_on(fill(row["look"], row["hue"], colors))}
            place = {"xanchor": "left", "xshift": 4, "align": "left", "font": ink, "borderpad": 0}
            notes.append(canvas.note("<br>".join(map(literal, lines)), row["x0"], middle) | place)
        else:
            first, _, rest = lines[0].partition(" ") if row["look"] != SET_ASIDE else (lines[0], "", "")
            text = "<br>".join([f"<b>{literal(first)}</b> {literal(rest)}".strip(), *map(literal, lines[1:])])
            plate = {"bgcolor": colors["surface"], "borderpad": 2 if row["height"] * scale > 26 else 0}
            notes.append(canvas.note(text, (row["x0"] + row["x1"]) / 2, middle, "text") | plate)
    for row in outages.with_columns(room).filter(pl.col("height") * scale >= _LINE).head(40).iter_rows(named=True):
        if row["room"] > (len(row["text"]) - 7) * _LETTER:
            place = {"bgcolor": colors["surface"], "borderpad": 0}
            notes.append(
                canvas.note(row["text"], (row["x0"] + row["x1"]) / 2, row["top"] + row["height"] / 2, "bad") | place
            )
    return notes


def _label_lines(row: Row, canvas: Canvas, letters: int, *, two: bool) -> list[str]:
    """For each line, the fullest wording that fits."""
    cores, clock = count(round(row["total"]), "core"), canvas.clock
    if row["look"] == SET_ASIDE:
        wordings = [
            [shortened(reservation_title(row), letters)],
            [f"{clock.time(row['start'])}–{clock.time(row['until'])}"] if row["end"] else [],
        ]
    else:
        job = job_name(row["job_id"], row["task_id"])
        promise = [f"{cores} · {clock.brief(row['start'])}"] if row["look"] == "RESERVING" else []
        wordings = [[f"{job} {row['user'] or ''}".strip(), job], [*promise, cores]]
    lines = [next((text for text in choices if len(text) <= letters), "") for choices in wordings[: 1 + two]]
    return list(filter(None, lines)) if lines[0] else []


def _now_notes(schedule: Schedule, canvas: Canvas) -> list[Part]:
    window, colors, moment = canvas.window, canvas.palette, schedule.moment
    text = f"Now {canvas.clock.time(moment)}" if schedule.live else f"As of {canvas.clock.brief(moment)}"
    left = (moment - window.start) / (window.end - window.start) * canvas.width
    half = len(text) * _LETTER / 2 + 5
    shift = min(0, canvas.width - left - half - 4)
    place = {"yref": "paper", "yanchor": "bottom", "yshift": 24, "borderpad": 2}
    notes = [canvas.note(f"<b>{text}</b>", moment, 1, "surface", bgcolor=colors["text"], xshift=shift, **place)]
    if left > half + 50:
        notes.append(canvas.note("← What ran", moment, 1, xanchor="right", xshift=shift - half - 8, **place))
    if schedule.planned and canvas.width - left > half + 90:
        notes.append(canvas.note("The plan →", moment, 1, xanchor="left", xshift=half + 8, **place))
    return notes


def _host_ticks(layout: Layout, outages: pl.DataFrame, canvas: Canvas, scale: float) -> Part:
    down = set(outages.filter(pl.col("end").is_null())["host"])
    ticks: dict[float, str] = {}
    last = -float(_LINE)
    for host, top, height in layout.bands.select("host", "top", "height").iter_rows():
        if (middle := top + height / 2) * scale - last >= _LINE - 3:
            name, last = host_label(host), middle * scale
            ticks[middle] = (
                f'<span style="color:{canvas.palette["bad"]}"><b>{name}</b></span>' if host in down else name
            )
    return {"tickvals": list(ticks), "ticktext": list(ticks.values())}


def host_label(host: str) -> str:
    """Without its domain. Of a long name the end is kept, since that is where hosts differ."""
    name = host if host.replace(".", "").isdigit() else host.partition(".")[0]
    return literal(name if len(name) <= 10 else f"…{name[-9:]}")
