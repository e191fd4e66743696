"""The Schedule page: its queries, its controls, and the card around the chart."""

import math
import re
from dataclasses import replace

import polars as pl

from serfboard.dashboard.address import Address
from serfboard.dashboard.bands import SET_ASIDE, UNPLACED, Layout, lay_out
from serfboard.dashboard.figures.bars import STATES, UNMATCHED, job_query
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.capacity import mean_cores
from serfboard.dashboard.figures.gantt import Schedule, gantt
from serfboard.dashboard.figures.labels import label_margin
from serfboard.dashboard.filters import filter_menu
from serfboard.dashboard.guidance import advice, incomplete_since, plan_advice
from serfboard.dashboard.host_heat import chosen_hosts, heat_card
from serfboard.dashboard.page import Content
from serfboard.dashboard.pages.schedule.drawer import JOB_PARAMETERS, chosen_run, drawer
from serfboard.dashboard.pages.schedule.legend import legend, remarks
from serfboard.dashboard.pages.schedule.stretch import Stretch, stretch_of
from serfboard.dashboard.palette import OTHER, assign_hues
from serfboard.dashboard.visit import Question, Visit
from serfboard.dashboard.widgets import Node, blank, box, card, chooser, graph, icon_link, link, menu_items, notice, tag
from serfboard.dashboard.words import count
from serfboard.errors import UsageError
from serfboard.periods import HOUR, Period
from serfboard.queries.buckets import step_for
from serfboard.queries.keys import natural
from serfboard.queries.timeline import set_aside, timeline_size
from serfboard.queries.utilization import utilization

FILTERS = ("user", "project", "queue", "state")
COLORS = ("project", "user", "queue")
MOST_BARS = 150_000
"""Laying out more than this would take several seconds."""
_DRAWER_WIDTH = 312


def render(visit: Visit) -> Content:
    stretch = stretch_of(visit)
    window, period = stretch.window, stretch.packed
    clock = replace(visit.clock, seconds=window.end - window.start < HOUR)
    label = "" if visit.address.get("period") else clock.period(window)
    moment = {"at": stretch.as_of.at, "cycle": stretch.as_of.cycle}
    sizes = visit.ask_now("hosts", **moment).frame.select("host", "cores")
    known = [*sizes["host"], UNPLACED]
    hosts, first_row = _rows(visit.address, chosen_hosts(visit.address, known))
    narrowed = [f"host={host}" for host in hosts] if hosts != known else []
    question = visit.ask_now("timeline", where=narrowed, **moment, **{"from": period.start, "to": period.end})
    host_menu = filter_menu(visit.address.without("rows"), "host", {h: h for h in known[:-1]}, "A host, or n[01-16]")
    if timeline_size(visit.snapshot, question.selection) > MOST_BARS:
        zoomed = replace(visit, address=visit.address.between(window.start, window.end))
        text = "This shows how full each host was. Click, drag or choose hosts to see the jobs themselves."
        body = [notice(f"This period has over {MOST_BARS:,} bars.", text), heat_card(zoomed, hosts[: len(known) - 1])]
        return Content(body, controls=[host_menu], period=label)

    bars = question.frame
    # A host that has left the cluster since still needs a band for what it ran.
    bands = pl.concat([sizes.filter(pl.col("host").is_in(hosts)), bars.select("host").unique()], how="diagonal")
    bands = bands.unique("host", keep="first").sort(pl.col("host") == UNPLACED, natural("host"))
    if bands.is_empty():
        return Content([*plan_advice(visit), box("card", blank("Nothing is known to have run here"))], period=label)
    reserved = set_aside(visit.snapshot, question.selection).with_columns(state=pl.lit(SET_ASIDE))
    layout = lay_out(pl.concat([bars, reserved], how="diagonal_relaxed"), bands, window)
    visit = replace(visit, address=_resolve_spot(visit, layout, window))

    color = visit.address.choice("color", COLORS, next((key for key in COLORS if bars[key].count()), "queue"))
    matches = _matches(visit.address)
    hues = _hues(visit, bars.filter(matches), color, period)
    hue = pl.col(color).replace_strict(hues, default=OTHER, return_dtype=pl.String).fill_null(OTHER)
    run = chosen_run(visit)
    selected = (
        pl.all_horizontal(pl.col(n).eq_missing(run[0][n]) for n in ("job_id", "task_id", "start")) if run else False
    )
    boxes = layout.boxes.with_columns(
        hue=pl.when(matches | (pl.col("state") == SET_ASIDE)).then(hue).otherwise(pl.lit(UNMATCHED)), selected=selected
    )
    side = drawer(visit, run, stretch)
    schedule = Schedule(
        replace(layout, boxes=boxes),
        bars,
        _allocated(visit, question, stretch),
        visit.ask_now("outages", **{"from": min(window.start, stretch.moment), "to": window.end}).frame,
        stretch.moment,
        stretch.live,
        not stretch.plan.is_empty(),
        incomplete_since(visit),
    )
    canvas = Canvas(
        visit.palette,
        clock,
        window,
        max(300, visit.chart_width - label_margin(bands["host"]) - (_DRAWER_WIDTH if side else 0)),
    )
    whole, unselected = visit.address.without("period", "from", "to"), visit.address.without(*JOB_PARAMETERS)
    links = {"click": unselected, "spot": unselected, "zoom": whole, "home": whole.without("rows")}
    meta = {name: str(address) for name, address in links.items()} | {"first_row": first_row}
    drawing = gantt(schedule, canvas, visit.screen.height - 226, meta)

    filters = [f"{name}={value}" for name in FILTERS if (value := visit.address.get(name))]
    shown = question.changed(where=(narrowed if len(narrowed) <= 200 else []) + filters)
    chart = card(
        "schedule",
        f"Plan as of {clock.brief(stretch.plan['time'][0])}" if schedule.planned else "What ran",
        graph("gantt", drawing),
        *legend(schedule, color, hues),
        about=tag("Latest" if stretch.live else "Replay", "accent") if schedule.planned else None,
        tools=_zoom_tools(visit.address, stretch),
        data=Question(visit.snapshot, "timeline", shown.address.between(window.start, window.end)),
    )
    colors = menu_items((key.capitalize(), visit.address.changed(color=key), key == color) for key in COLORS)
    controls = [*_filter_menus(visit.address, bars), host_menu, chooser("Color", color.capitalize(), *colors)]
    notes = remarks(visit, schedule, stretch, rastered=any(trace["type"] == "heatmap" for trace in drawing["data"]))
    lead = _matching(boxes) if filters else _lead(bars) if period.start <= stretch.moment < period.end else ""
    return Content(
        [*plan_advice(visit), *advice(visit, "records"), chart, notes], "" if side else lead, controls, side, label
    )


def _rows(address: Address, hosts: list[str]) -> tuple[list[str], int]:
    """The hosts that a vertical drag chose, and the number of the first."""
    text = address.get("rows") or f"1-{len(hosts)}"
    match = re.fullmatch(r"([1-9]\d{0,6})-(\d{1,7})", text)
    if not match or not (chosen := hosts[int(match[1]) - 1 : int(match[2])]):
        raise UsageError(f'rows is "{text}"; give a range within 1-{len(hosts)}')
    return chosen, int(match[1])


def _matches(address: Address) -> pl.Expr:
    address.choice("state", STATES, "RUNNING")
    terms = [pl.col(name).eq_missing(value) for name in FILTERS if (value := address.get(name))]
    return pl.all_horizontal(pl.col("state").is_not_null(), *terms)


def _hues(visit: Visit, bars: pl.DataFrame, color: str, period: Period) -> dict[str, str]:
    seconds = pl.min_horizontal("end", period.end) - pl.col("start").clip(period.start)
    ranked = bars.drop_nulls(color).group_by(color).agg(area=(seconds * pl.col("cores")).sum())
    return assign_hues(ranked.sort(-pl.col("area"), color)[color], visit.project_hues if color == "project" else None)


def _allocated(visit: Visit, question: Question, stretch: Stretch) -> pl.DataFrame:
    window, step = stretch.window, step_for(stretch.window, 300)
    past = Period(window.start, max(window.start, min(window.end, stretch.moment)))
    selection = replace(question.selection, period=past, by=("time",), step=step)
    known = selection.window(visit.snapshot)
    return mean_cores(utilization(visit.snapshot, selection), step, known)


def _resolve_spot(visit: Visit, layout: Layout, window: Period) -> Address:
    """A click on the raster gives a time and a height. That becomes the job that is there, or within a few pixels."""
    if not (text := visit.address.get("spot")):
        return visit.address
    if not (match := re.fullmatch(r"(\d{1,11}),(-?\d{1,9}(?:\.\d+)?)", text)):
        raise UsageError(f'spot is "{text}"; give a time and a height, or name a job with job=ID')
    time, height = int(match[1]), float(match[2])
    across = pl.max_horizontal(pl.col("start") - time, time - pl.col("until"), 0) / (window.end - window.start)
    down = pl.max_horizontal(pl.col("top") - height, height - pl.col("top") - pl.col("height"), 0) / layout.height
    near = layout.boxes.drop_nulls("job_id").with_columns(away=across + down).filter(pl.col("away") < 0.005)
    found = [job_query(row) for row in near.sort("away", maintain_order=True).head(1).to_dicts()]
    return visit.address.without("spot").changed(dict(Address.parse("", "".join(found)).parameters))


def _filter_menus(here: Address, bars: pl.DataFrame) -> list[Node]:
    menus = []
    for name in FILTERS:
        values = bars[name].drop_nulls().unique().sort()
        labels = {s: title for s, title in STATES.items() if s in values} if name == "state" else {v: v for v in values}
        menus.append(filter_menu(here, name, labels) if labels or here.get(name) else None)
    return menus


def _zoom_tools(here: Address, stretch: Stretch) -> list[Node]:
    start, end = stretch.window.start, stretch.window.end
    length = end - start
    center = stretch.moment if start < stretch.moment < end else (start + end) // 2

    def moved(seconds: int) -> Address:
        return here.between(max(0, start + seconds), end + max(seconds, -start))

    def zoomed(factor: float) -> Address:
        low = max(0, math.floor(center - (center - start) * factor))
        return here.between(low, low + max(10, round(length * factor)))

    home = here.without("period", "from", "to", "rows", "at", "cycle")
    buttons = [
        link("Back to now", home, "button") if home != here else None,
        icon_link("left", "Earlier", moved(-length // 3)),
        icon_link("right", "Later", moved(length // 3)),
        icon_link("minus", "Zoom out", zoomed(2)),
        icon_link("plus", "Zoom in", zoomed(0.5)),
    ]
    return [box("muted", "Drag to zoom, Shift-drag to pan"), box("buttons", *buttons)]


def _matching(boxes: pl.DataFrame) -> str:
    jobs = boxes.drop_nulls("job_id").filter(pl.col("hue") != UNMATCHED).n_unique(["job_id", "task_id", "start"])
    return f"{count(jobs, 'job')} in sight {'matches' if jobs == 1 else 'match'}."


def _lead(bars: pl.DataFrame) -> str:
    states = bars.unique(["job_id", "task_id", "start"])["state"]
    running, reserving = int(states.is_in(["RUNNING", "STARTING"]).sum()), (states == "RESERVING").sum()
    return f"{count(running, 'job')} running, {reserving:,} with a reservation." if running or reserving else ""
