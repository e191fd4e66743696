"""Jobs as rectangles. Color says whose a job is; pattern and outline say in what state."""

import base64
from urllib.parse import urlencode

import numpy as np
import polars as pl

from serfboard.dashboard.bands import SET_ASIDE, UNPLACED
from serfboard.dashboard.figures.canvas import Canvas, Part, literal, pattern
from serfboard.dashboard.palette import Palette
from serfboard.dashboard.resources import Resource
from serfboard.dashboard.visit import Row
from serfboard.dashboard.words import Clock, count, job_name, shortened

STATES = {
    "FINISHED": "Finished",
    "RUNNING": "Running",
    "STARTING": "Starting",
    "SUSPENDED": "Suspended",
    "MIGRATING": "Migrating",
    "RESERVING": "Reserving",
}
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
    return {
        "type": "bar",
        "orientation": "h",
        "base": frame["x0"].to_list(),
        "x": (frame["x1"] - frame["x0"]).to_list(),
        "y": (frame["top"] + frame["height"] / 2).to_list(),
        "width": frame["height"].to_list(),
        "marker": marker,
        "hoverinfo": "text",
    } | more


def down_marker(colors: Palette) -> Part:
    cross = pattern("x", colors["cap-down"], colors["bad-tint"], 8, 0.16)
    return {"color": colors["bad-tint"], "pattern": cross, "line": {"color": colors["cap-down"], "width": 1}}


def job_traces(parts: pl.DataFrame, canvas: Canvas, pixels_per_lane: float, resource: Resource) -> list[Part]:
    """One trace per look and hue, those with an outline last."""
    colors, order = canvas.palette, [SET_ASIDE, *_STRENGTH, *_SHAPES]
    pixel = (canvas.window.end - canvas.window.start) / canvas.width
    slim = (pl.col("x1") - pl.col("x0") < 2.5 * pixel) | (pl.col("height") * pixels_per_lane < 2.5)
    groups = parts.with_columns(slim=slim).partition_by("look", "hue", "slim", as_dict=True)
    traces = []
    for (look, hue, is_slim), frame in sorted(groups.items(), key=lambda item: (order.index(item[0][0]), item[0])):
        color = fill(look, hue, colors)
        # The gap that parts neighbors would swallow a slim bar.
        edge = {"color": color, "width": 0.3} if is_slim else {"color": colors["surface"], "width": 0.8}
        marker: Part = {"color": color, "line": edge}
        if look == SET_ASIDE:
            grid = pattern("+", colors.tint("project-other", 0.6), colors["surface-2"], 6, 0.25)
            marker = {"color": colors["surface-2"], "pattern": grid, "line": {"color": colors["text-3"], "width": 1}}
        elif hue != UNMATCHED and look == "STARTING":
            marker["line"] = {"color": colors["text"], "width": 1}
        elif hue != UNMATCHED and look in _SHAPES:
            size, solidity = (8, 0.16) if look == "RESERVING" else (5, 0.5)
            marker["pattern"] = pattern(_SHAPES[look], colors.tint(hue, 0.85), color, size, solidity)
            marker["line"] = {"color": colors[hue], "width": 1.2}
        rows = frame.to_dicts()
        hovers = [_hover(row, canvas.clock, resource) for row in rows]
        traces.append(rectangles(frame, marker, name=look, hovertext=hovers, customdata=[*map(job_query, rows)]))
    return traces


def raster(parts: pl.DataFrame, canvas: Canvas, lanes: int, rows: int) -> Part:
    """Bars that are too many to draw one by one, as pixels. Each paints at least one."""
    window, columns = canvas.window, canvas.width
    dx, dy = (window.end - window.start) / columns, lanes / rows
    looks = sorted(parts.select("look", "hue").unique().rows())
    codes = pl.DataFrame(looks, schema=["look", "hue"], orient="row").with_row_index("code", 1)
    left = ((pl.col("x0") - window.start) / dx).round().clip(0, columns - 1)
    top = (pl.col("top") / dy).round().clip(0, rows - 1)
    cells = parts.join(codes, on=["look", "hue"], maintain_order="left").select(
        "code",
        left=left,
        right=pl.max_horizontal(((pl.col("x1") - window.start) / dx).round(), left + 1),
        upper=top,
        lower=pl.max_horizontal(((pl.col("top") + pl.col("height")) / dy).round(), top + 1),
    )
    image = np.zeros((rows, columns), np.uint8)
    for code, x0, x1, y0, y1 in cells.cast(pl.Int64).iter_rows():
        image[y0:y1, x0:x1] = code
    shades = ["rgba(0,0,0,0)"]
    shades += [fill(look if look in _STRENGTH else "REMAINING", hue, canvas.palette) for look, hue in looks]
    return {
        "type": "heatmap",
        "name": "raster",
        "z": {"dtype": "u1", "bdata": base64.b64encode(image.tobytes()).decode(), "shape": f"{rows}, {columns}"},
        "x0": window.start + dx / 2,
        "dx": dx,
        "y0": dy / 2,
        "dy": dy,
        "zmin": 0,
        "zmax": len(looks),
        "colorscale": [[code / len(looks), shade] for code, shade in enumerate(shades)],
        "showscale": False,
        "hoverinfo": "none",
    }


def job_query(row: Row) -> str:
    """The start tells apart the attempts of one job, and jobs that reuse an id."""
    if row["state"] == SET_ASIDE:
        return urlencode({"reservation": row["reservation_id"] or UNNUMBERED, "run": row["start"]})
    run = None if row["state"] == "RESERVING" else row["start"]
    return urlencode({k: v for k, v in {"job": row["job_id"], "task": row["task_id"], "run": run}.items() if v})


def reservation_title(row: Row) -> str:
    return str(row["name"] or f"Advance reservation {row['reservation_id'] or ''}".strip())


def _hover(row: Row, clock: Clock, resource: Resource) -> str:
    where = row["host"] if row["hosts"] == 1 else count(row["hosts"], "host")
    size = literal(resource.amount(row["total"]) + ("" if where in (None, UNPLACED) else f" on {where}"))
    until = "no time limit" if row["end"] is None else clock.brief(row["end"])
    if row["state"] == SET_ASIDE:
        head, who = f"<b>{literal(reservation_title(row))}</b>", ["Advance reservation", row["user"]]
    else:
        state = (row["outcome"] or STATES[row["state"]]).replace("_", " ").capitalize()
        head = f"<b>{literal(job_name(row['job_id'], row['task_id']))}</b> {literal(shortened(row['name'] or '', 48))}"
        who = [state, row["user"], row["project"], row["queue"]]
    return "<br>".join([head, literal(" · ".join(filter(None, who))), size, f"{clock.brief(row['start'])} – {until}"])
