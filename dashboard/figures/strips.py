"""The strips above the schedule: how much is allocated, and how much work waits."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from serfboard.dashboard.components.words import count, number
from serfboard.dashboard.figures.canvas import Canvas, Part, literal
from serfboard.dashboard.figures.capacity import ceiling, planned_steps, queued_hovers, stacked_parts
from serfboard.dashboard.figures.labels import LETTER
from serfboard.dashboard.figures.resources import Resource
from serfboard.dashboard.frame.context import Row

_STEPS = 300


@dataclass(frozen=True)
class Strip:
    traces: list[Part]
    top: float
    notes: list[Part]
    shapes: list[Part]


@dataclass(frozen=True)
class Demand:
    queued: pl.DataFrame
    """`start`, `end` and the rest of `queued_cores`, up to the moment."""
    waiting: Row
    """The view `waiting` at the moment."""
    reserving: int


def allocation_strip(
    bars: pl.DataFrame,
    parts: pl.DataFrame,
    resource: Resource,
    canvas: Canvas,
    *,
    capacity: float,
    moment: int,
    when: str | None,
) -> Strip:
    """`parts` divides the cores up to the moment; without it the bars tell the past. `when` words the moment."""
    colors = canvas.palette
    past = stacked_parts(parts, canvas, yaxis="y2") if parts.height else _held(bars, resource, moment, canvas)
    ahead = planned_steps(bars.with_columns(cores="amount"), moment, canvas, yaxis="y2")
    full = ceiling(parts) if parts.height else capacity
    peak = max([full, *(y for trace in (*ahead, *([] if parts.height else past)) for y in trace["y"])]) or 1
    place = {"xref": "paper", "yref": "y2", "xanchor": "right"}
    notes = [canvas.note("Allocated", 0, peak / 2, xshift=-6, **place)]
    if when:
        busy = bars.filter(~pl.col("state").is_in(["FINISHED", "RESERVING"]))["amount"].sum()
        whole = f"of {resource.amount(capacity)}" if capacity else resource.unit
        text = f"<b>{resource.figure(float(busy))}</b> {literal(whole)} {when}"
        notes.append(canvas.note(text, 1, peak, yanchor="top", bgcolor=colors["surface"], **place))
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": "y2", "y0": full, "y1": full}
    dotted = {"line": {"color": colors["text-3"], "width": 1, "dash": "dot"}}
    return Strip([*past, *ahead], peak * 1.02, notes, [line | dotted] if full else [])


def demand_strip(demand: Demand, moment: int, canvas: Canvas) -> Strip:
    colors, window, queued = canvas.palette, canvas.window, demand.queued
    cores = queued["queued"].to_list()
    top = max([*cores, 1]) * 1.05
    hovers = queued_hovers(queued, canvas)
    trace = _steps("queued", [*queued["start"], *queued["end"].tail(1)], cores, hovers) | {
        "yaxis": "y3",
        "line": {"shape": "hv", "width": 1, "color": colors["cap-queued"]},
        "fillcolor": colors["cap-idle"],
    }
    notes = [canvas.note("Queued", 0, top / 2, xref="paper", yref="y3", xanchor="right", xshift=-6)]
    if window.start <= moment <= window.end and demand.waiting["jobs"] is not None:
        room = (window.end - moment) / (window.end - window.start) * canvas.width - 8
        wordings = _wanted(demand)
        if text := next((text for text in wordings if (len(text) - 7) * (LETTER - 0.6) < room), None):
            notes.append(canvas.note(text, moment, top / 2, yref="y3", xanchor="left", xshift=6))
        else:
            plate: Part = {"xanchor": "right", "xshift": -6, "bgcolor": colors["surface"]}
            notes.append(canvas.note(wordings[-1], moment, top / 2, yref="y3", **plate))
    return Strip([trace], top, notes, [])


def _wanted(demand: Demand) -> list[str]:
    """From the fullest wording to the briefest."""
    jobs, cores = demand.waiting["jobs"], demand.waiting["cores"]
    if not jobs:
        return ["<b>No job</b> waits"]
    if cores is None:
        return [f"<b>{jobs:,}</b> waiting"]
    more = "+" if demand.waiting["unsized_jobs"] else ""
    amount = f"<b>{number(cores)}{more}</b> {'core' if cores == 1 else 'cores'}"
    plain = f"{amount} wanted by {count(jobs, 'waiting job')}"
    longest = [f"{plain}, {demand.reserving:,} with a reservation"] if demand.reserving else []
    return [*longest, plain, f"{amount} wanted"]


def _held(bars: pl.DataFrame, resource: Resource, moment: int, canvas: Canvas) -> list[Part]:
    """The mean amount in each step up to the moment."""
    low, high = canvas.window.start, min(canvas.window.end, moment)
    if high <= low:
        return []
    held = bars.filter(pl.col("state") != "RESERVING").select(
        "amount", pl.col("start", "end").fill_null(high).clip(low, high)
    )
    changes = pl.concat([held.select(time="start", change="amount"), held.select(time="end", change=-pl.col("amount"))])
    levels = changes.group_by("time").agg(pl.col("change").sum()).sort("time")
    times = np.array([low, *levels["time"], high], dtype=float)
    area = np.cumsum([0, *(np.diff(times) * np.cumsum([0, *levels["change"]]))])
    edges = np.linspace(low, high, min(_STEPS, high - low) + 1)
    means = (np.diff(np.interp(edges, times, area)) / np.diff(edges)).round(3).clip(0).tolist()
    hovers = [
        f"<b>{canvas.clock.full(int(start))}</b><br>{literal(resource.amount(mean))}, on average"
        for start, mean in zip(edges, means, strict=False)
    ]
    look = {"yaxis": "y2", "line": {"shape": "hv", "width": 0}, "fillcolor": canvas.palette["cap-busy"]}
    return [_steps("busy", edges.tolist(), means, hovers) | look]


def _steps(name: str, edges: list[float], values: list[float], hovers: list[str]) -> Part:
    drawn = {"x": edges, "y": values + values[-1:], "hovertext": hovers + hovers[-1:]}
    return {"type": "scatter", "mode": "lines", "name": name, "fill": "tozeroy", "hoverinfo": "text"} | drawn
