"""Jobs as rectangles. Color says whose a job is; pattern and outline say in what state."""

from collections.abc import Callable
from functools import cache
from urllib.parse import quote_plus, urlencode

import polars as pl

from serfboard.dashboard.components.jobs import titled
from serfboard.dashboard.components.words import count, job_name, shortened
from serfboard.dashboard.figures.bands import SET_ASIDE, UNPLACED
from serfboard.dashboard.figures.canvas import Canvas, Part, literal, pattern
from serfboard.dashboard.figures.palette import Palette
from serfboard.dashboard.figures.resources import Resource
from serfboard.dashboard.frame.context import Row

UNMATCHED = "cap-idle"
"""The hue of a job that the filters leave out. It is still drawn, since a blank means idle cores."""
UNNUMBERED = "-"
"""In a link, the id of an advance reservation that only the plan tells of."""
_STRENGTH = {"FINISHED": 0.45, "RUNNING": 1.0, "REMAINING": 0.24, "STARTING": 0.24}
_SHAPES = {"SUSPENDED": "|", "MIGRATING": "-", "RESERVING": "/"}


def segments(boxes: pl.DataFrame, moment: int, canvas: Canvas) -> pl.DataFrame:
    """Adds `x0`, `x1` and `look`. A running job is two segments: what it has had, and what its limit still allows."""
    window, running = canvas.window, pl.col("state") == "RUNNING"
    # Reaching past the window hides the outline of a cut end.
    margin = (window.end - window.start) // 50 + 1
    boxes = boxes.with_columns(
        x0=pl.col("start").clip(window.start - margin),
        x1=pl.col("until").clip(upper_bound=window.end + margin),
        look="state",
    )
    past = boxes.filter(~running | (pl.col("x0") <= moment)).with_columns(
        x1=pl.when(running).then(pl.col("x1").clip(upper_bound=moment)).otherwise("x1")
    )
    remaining = boxes.filter(running, pl.col("x1") > moment)
    return pl.concat([past, remaining.with_columns(x0=pl.col("x0").clip(moment), look=pl.lit("REMAINING"))])


def fill(look: str, hue: str, colors: Palette) -> str:
    return colors[hue] if hue == UNMATCHED else colors.tint(hue, _STRENGTH.get(look, 0.06))


def rectangles(frame: pl.DataFrame, marker: Part, **more: object) -> Part:
    starts, ends, tops, heights = (frame[name].to_list() for name in ("x0", "x1", "top", "height"))
    return {
        "type": "bar",
        "orientation": "h",
        "base": starts,
        "x": [end - start for start, end in zip(starts, ends, strict=True)],
        "y": [top + height / 2 for top, height in zip(tops, heights, strict=True)],
        "width": heights,
        "marker": marker,
        "hoverinfo": "text",
    } | more


def down_marker(colors: Palette) -> Part:
    cross = pattern("x", colors["cap-down"], colors["bad-tint"], 8, 0.16)
    return {"color": colors["bad-tint"], "pattern": cross, "line": {"color": colors["cap-down"], "width": 1}}


def job_traces(parts: pl.DataFrame, canvas: Canvas, pixels_per_lane: float, resource: Resource) -> list[Part]:
    """Plotly takes its time over each trace, so hues share one unless they have a pattern. Outlines come last."""
    order, pixel = [SET_ASIDE, *_STRENGTH, *_SHAPES], (canvas.window.end - canvas.window.start) / canvas.width
    slim = (pl.col("x1") - pl.col("x0") < 2.5 * pixel) | (pl.col("height") * pixels_per_lane < 2.5)
    outlined = pl.col("look").is_in(["STARTING", *_SHAPES]) & (pl.col("hue") != UNMATCHED)
    parts = parts.with_columns(slim=slim, outline=pl.when(outlined).then("hue").otherwise(pl.lit("")))
    groups = parts.partition_by("look", "outline", "slim", as_dict=True)
    brief, amount, traces = cache(canvas.clock.brief), cache(resource.amount), []
    for (look, outline, is_slim), frame in sorted(groups.items(), key=lambda item: (order.index(item[0][0]), item[0])):
        marker = _marker(look, frame["hue"].to_list(), canvas.palette, outlined=bool(outline), slim=is_slim)
        rows = frame.to_dicts()
        hovers = [_hover(row, brief, amount) for row in rows]
        traces.append(rectangles(frame, marker, name=look, hovertext=hovers, customdata=[*map(job_query, rows)]))
    return traces


def _marker(look: str, hues: list[str], colors: Palette, *, outlined: bool, slim: bool) -> Part:
    if look == SET_ASIDE:
        grid = pattern("+", colors.tint("project-other", 0.6), colors["surface-2"], 6, 0.25)
        return {"color": colors["surface-2"], "pattern": grid, "line": {"color": colors["text-3"], "width": 1}}
    fills, hue = {hue: fill(look, hue, colors) for hue in set(hues)}, hues[0]
    if not outlined:
        each = [fills[hue] for hue in hues]
        # The gap that parts neighbors would swallow a slim bar.
        edge = {"color": each, "width": 0.3} if slim else {"color": colors["surface"], "width": 0.8}
        return {"color": each, "line": edge}
    if look == "STARTING":
        return {"color": fills[hue], "line": {"color": colors["text"], "width": 0.3 if slim else 1}}
    size, solidity = (8, 0.16) if look == "RESERVING" else (5, 0.5)
    stripes = pattern(_SHAPES[look], colors.tint(hue, 0.85), fills[hue], size, solidity)
    return {"color": fills[hue], "pattern": stripes, "line": {"color": colors[hue], "width": 1.2}}


def job_query(row: Row) -> str:
    """The start tells apart the attempts of one job, and jobs that reuse an id."""
    if row["state"] == SET_ASIDE:
        return urlencode({"reservation": row["reservation_id"] or UNNUMBERED, "run": row["start"]})
    task = f"&task={quote_plus(row['task_id'])}" if row["task_id"] else ""
    run = f"&run={row['start']}" if row["start"] and row["state"] != "RESERVING" else ""
    return f"job={quote_plus(row['job_id'])}{task}{run}"


def reservation_title(row: Row) -> str:
    return str(row["name"] or f"Advance reservation {row['reservation_id'] or ''}".strip())


def _hover(row: Row, brief: Callable[[int], str], amount: Callable[[float], str]) -> str:
    where = row["host"] if row["hosts"] == 1 else count(row["hosts"], "host")
    size = literal(amount(row["total"]) + ("" if where in (None, UNPLACED) else f" on {where}"))
    until = "no time limit" if row["end"] is None else brief(row["end"])
    if row["state"] == SET_ASIDE:
        head, who = f"<b>{literal(reservation_title(row))}</b>", ["Advance reservation", row["user"]]
    else:
        state = titled(row["outcome"] or row["state"])
        head = f"<b>{literal(job_name(row['job_id'], row['task_id']))}</b> {literal(shortened(row['name'] or '', 48))}"
        who = [state, row["user"], row["project"], row["queue"]]
    return "<br>".join([head, literal(" · ".join(filter(None, who))), size, f"{brief(row['start'])} – {until}"])
