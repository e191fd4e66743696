"""The schedule's chart, and what stands around it."""

import re
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import download
from serfboard.dashboard.components.filters import host_conditions, named_hosts
from serfboard.dashboard.components.guidance import advice, incomplete_since, lacks, plan_advice
from serfboard.dashboard.components.host_heat import heat_card
from serfboard.dashboard.components.jobs import on_hosts
from serfboard.dashboard.components.sheets import dated
from serfboard.dashboard.components.widgets import Node, blank, box, flat, graph, notice, page_head
from serfboard.dashboard.components.words import Clock, count
from serfboard.dashboard.figures.bands import SET_ASIDE, UNPLACED, BandLayout, in_sight
from serfboard.dashboard.figures.bars import UNMATCHED, job_query
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.gantt import Schedule, gantt
from serfboard.dashboard.figures.labels import text_margin
from serfboard.dashboard.figures.palette import OTHER, assign_hues
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url
from serfboard.dashboard.pages.schedule.advance import chosen_reservation
from serfboard.dashboard.pages.schedule.comparison import Comparison, comparison_bar, comparison_of
from serfboard.dashboard.pages.schedule.controls import COLORS, choices, hosts_menu, toolbar, zoom_buttons
from serfboard.dashboard.pages.schedule.drawer import DRAWER_PARAMETERS, chosen_run
from serfboard.dashboard.pages.schedule.legend import legend, remarks
from serfboard.dashboard.pages.schedule.picked import last_job_sentence
from serfboard.dashboard.pages.schedule.replay import replay_bar
from serfboard.dashboard.pages.schedule.scene import FILTERS, Scene
from serfboard.dashboard.pages.schedule.stretch import clock_of, stretch_of
from serfboard.dashboard.pages.schedule.strips import Strips, strips_of
from serfboard.errors import UsageError
from serfboard.hostlists import fold_hosts
from serfboard.periods import FOREVER, Period
from serfboard.queries.parallel import meanwhile
from serfboard.queries.schedule.timeline_sizes import FEW_ROWS, timeline_size

MOST_BARS = FEW_ROWS
"""Laying out more than this would take several seconds."""
_DRAWER_WIDTH = 312
_STATE_HUES = {"FINISHED": OTHER, "RUNNING": "project-2", "STARTING": "project-5", "SUSPENDED": "project-3"}
_STATE_HUES |= {"MIGRATING": "project-4", "RESERVING": "project-1"}


def chart_card(visit: PageContext) -> Node:
    here, stretch = visit.address, stretch_of(visit)
    window, scene, clock = stretch.window, Scene(visit, stretch), clock_of(visit, stretch)
    run, reservation = chosen_run(visit, stretch), chosen_reservation(visit, stretch)
    picked, side = named_hosts(here.get("pick"), scene.known), any(map(here.get, ("job", "reservation", "pick")))
    width = visit.chart_width - (_DRAWER_WIDTH if side else 0)
    comparison = comparison_of(visit, stretch)
    replay = replay_bar(visit, stretch, run, width)
    compared = comparison_bar(visit, stretch, comparison) if comparison else None
    if _is_crowd(scene):
        return [page_head("Schedule"), *_heat(visit, scene, replay, compared)]

    with meanwhile(lambda: strips_of(scene)) as strips:
        layout = scene.layout
    bars = scene.bars
    color = here.choice("color", COLORS, next((key for key in COLORS if bars[key].count()), "queue"))
    filters = [f"{name}={value}" for name in FILTERS if (value := here.get(name))]
    shown = scene.question(window)
    if scene.narrowed and not host_conditions(scene.hosts):  # too many for a link
        shown = shown.changed(where=[one for one in shown.address.values("where") if not one.startswith("host=")])
    shown = shown.changed(where=shown.address.values("where") + filters)
    offer = download(visit, "schedule", partial(_sheet, scene), shown)
    head = html.Header([*(replay or [html.H2("What ran")]), offer], className="card-head replay")
    body: list[Node] = [blank("No job matches" if filters or here.get("page") else "Nothing is known to have run here")]
    notes, lead = None, ""
    if layout:
        hues = _hues(visit, bars.filter(scene.matches) if filters else bars, color, stretch.around)
        layout = _dressed(scene, layout, _hue(scene, comparison, color, hues), run or reservation, picked)
        schedule = _schedule(scene, layout, strips.result(), comparison)
        canvas = Canvas(visit.palette, clock, window, max(200, width - text_margin(layout.bands["label"])))
        drawing = gantt(schedule, canvas, visit.screen.height - (292 if comparison else 258), _links(here, scene))
        body = [box("pickable" if scene.by == "host" else "", graph("gantt", drawing)), *legend(schedule, color, hues)]
        notes = remarks(visit, schedule, stretch, rastered=bool(drawing["layout"]["images"]))
        lead = _matching(layout.boxes) if filters and scene.by != "job" else _lead(visit, scene, clock)
    if scene.by == "job":
        paging, rows = replace(scene.paging, address=here.changed(page=scene.paging.number)), scene.job_rows.height
        body.append(paging.pager(rows - paging.offset, rows))
    parts = flat([head, compared, toolbar(here, scene, bars), *body])
    chart = html.Section(parts, id="schedule", className="card", disable_n_clicks=True)
    hidden = None if shown.certainty.known else notice("This filter cannot show all.", shown.certainty.reason)
    title = page_head("Schedule", "" if side or hidden is not None else lead, *choices(here, scene, color))
    return [title, *plan_advice(visit), *advice(visit, "records"), hidden, chart, notes]


def clicked(visit: PageContext) -> Url:
    """A click on the raster or on a host's name becomes an ordinary choice."""
    here, scene = visit.address, Scene(visit, stretch_of(visit))
    closed = here.without(*DRAWER_PARAMETERS)
    if spot := here.get("spot"):
        layout = None if _is_crowd(scene) else scene.layout
        return closed.changed(_bar_at(spot, layout, scene.stretch.window)) if layout else closed
    before, toggled = (set(named_hosts(here.get(name), scene.known[:-1])) for name in ("pick", "toggle"))
    return closed.changed(pick=fold_hosts(before ^ toggled) or None)


def _is_crowd(scene: Scene) -> bool:
    return timeline_size(scene.visit.snapshot, scene.question(scene.stretch.around).selection) > MOST_BARS


def _sheet(scene: Scene) -> pl.DataFrame:
    """The bars in sight that the filters keep."""
    bars = scene.bars.filter(in_sight(scene.stretch.window).fill_null(True), scene.matches)
    memory = scene.resource.name == "memory"
    return bars.select(
        pl.concat_str("job_id", "task_id", separator=".", ignore_nulls=True).alias("Job"),
        pl.col("name", "user", "project", "queue", "state", "place").name.map(str.capitalize),
        dated("start", "end").name.map(str.capitalize),
        (pl.col("amount") / 1024**3).alias("Memory (GiB)") if memory else pl.col("amount").alias(scene.resource.title),
    )


def _heat(visit: PageContext, scene: Scene, replay: list[Node], compared: Node) -> list[Node]:
    here, window = visit.address, scene.stretch.window
    zoomed = replace(visit, address=here.between(window.start, window.end))
    text = "This shows how full each host was. Click, drag or choose hosts to see the jobs themselves."
    tools = box("toolbar", hosts_menu(here, scene), zoom_buttons(here, scene.stretch))
    return [
        notice(f"This period has over {MOST_BARS:,} bars.", text),
        box("card", box("card-head replay", *replay) if replay else None, compared, tools),
        heat_card(zoomed, [host for host in scene.hosts if host != UNPLACED] or [UNPLACED]),
    ]


def _links(here: Url, scene: Scene) -> dict[str, object]:
    whole, unselected = here.without(*PERIOD_PARAMETERS, "page"), here.without(*DRAWER_PARAMETERS)
    links = {"click": unselected, "spot": here, "zoom": whole, "home": whole.without("rows")}
    if scene.by == "job":
        links |= {name: links[name].changed(page=scene.paging.number) for name in ("click", "spot")}
    if scene.by == "host":
        links["pick"] = here
    return {name: str(address) for name, address in links.items()} | {"first_row": scene.first_row}


def _hues(visit: PageContext, bars: pl.DataFrame, color: str, period: Period) -> dict[str, str]:
    if color == "state":
        return {state: hue for state, hue in _STATE_HUES.items() if state in bars["state"]}
    seconds = pl.min_horizontal("end", period.end) - pl.col("start").clip(period.start)
    ranked = bars.drop_nulls(color).group_by(color).agg(area=(seconds * pl.col("amount")).sum())
    return assign_hues(ranked.sort(-pl.col("area"), color)[color], visit.project_hues if color == "project" else None)


def _hue(scene: Scene, comparison: Comparison | None, color: str, hues: dict[str, str]) -> pl.Expr:
    hue = pl.col(color).replace_strict(hues, default=OTHER, return_dtype=pl.String).fill_null(OTHER)
    matches = scene.matches & comparison.changed() if comparison else scene.matches
    return pl.when(matches | (pl.col("state") == SET_ASIDE)).then(hue).otherwise(pl.lit(UNMATCHED))


def _dressed(scene: Scene, layout: BandLayout, hue: pl.Expr, chosen: list[Row], picked: list[str]) -> BandLayout:
    selected = pl.lit(False)
    if chosen:
        names = ("job_id", "task_id", "start") if "job_id" in chosen[0] else ("job_id", "reservation_id", "start")
        selected = pl.all_horizontal(pl.col(name).eq_missing(chosen[0].get(name)) for name in names)
    bands = layout.bands.with_columns(picked=pl.col("band").is_in(picked) & (scene.by == "host"))
    return BandLayout(bands, layout.boxes.with_columns(hue=hue, selected=selected))


def _schedule(scene: Scene, layout: BandLayout, strips: Strips, comparison: Comparison | None) -> Schedule:
    visit, stretch = scene.visit, scene.stretch
    window, ghosts = stretch.window, None
    if comparison and comparison.old_cycle:
        earlier = scene.earlier_boxes(comparison.old_cycle, layout)
        ghosts = earlier.filter(comparison.changed("moved", "vanished"), scene.matches, state="RESERVING")
    outages = visit.ask_now("outages", **{"from": min(window.start, stretch.moment), "to": window.end}).frame
    capacity = scene.places["capacity"]
    return Schedule(
        layout,
        scene.by,
        scene.resource,
        0 if scene.resource.level == "pe" else float(capacity.sum()),
        scene.bars,
        *strips,
        outages if scene.by == "host" else outages.clear(),
        ghosts,
        stretch.moment,
        stretch.live,
        not stretch.plan.is_empty(),
        incomplete_since(visit),
    )


def _bar_at(text: str, layout: BandLayout, window: Period) -> dict[str, str]:
    """A click on the raster gives a time and a height. That becomes the job that is there, or within a few pixels."""
    if not (match := re.fullmatch(r"(\d{1,11}),(-?\d{1,9}(?:\.\d+)?)", text)):
        raise UsageError(f'spot is "{text}"; give a time and a height, or name a job with job=ID')
    time, height = int(match[1]), float(match[2])
    across = pl.max_horizontal(pl.col("start") - time, time - pl.col("until"), 0) / (window.end - window.start)
    down = pl.max_horizontal(pl.col("top") - height, height - pl.col("top") - pl.col("height"), 0) / layout.height
    near = layout.boxes.with_columns(away=across + down).filter(pl.col("away") < 0.005)
    nearest = near.sort("away", pl.col("state") == SET_ASIDE, maintain_order=True).head(1)
    return dict(parse_qsl("".join(map(job_query, nearest.to_dicts()))))


def _matching(boxes: pl.DataFrame) -> str:
    jobs = boxes.drop_nulls("job_id").filter(pl.col("hue") != UNMATCHED).n_unique(["job_id", "task_id", "start"])
    return f"{count(jobs, 'job')} in sight {'matches' if jobs == 1 else 'match'}."


def _lead(visit: PageContext, scene: Scene, clock: Clock) -> str:
    stretch = scene.stretch
    if scene.narrowed:
        return last_job_sentence(visit, scene.hosts, stretch, clock)
    if (
        not stretch.around.start <= stretch.moment < stretch.around.end
        or (incomplete_since(visit) or FOREVER) < stretch.moment
    ):
        return ""
    unfinished = scene.bars.filter(scene.matches, pl.col("state") != "FINISHED")
    states = unfinished.unique(["job_id", "task_id", "start"])["state"]
    if states.is_empty():
        return ""
    if lacks(visit, "plans"):
        started = int((states != "RESERVING").sum())
        return f"The logs show {count(started, 'job')} as started and not ended." if started else ""
    return f"{on_hosts(states)}, {(states == 'RESERVING').sum():,} with a reservation."
