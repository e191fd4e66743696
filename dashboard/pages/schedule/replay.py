"""The slider and the buttons that choose the plan."""

from dataclasses import replace

import polars as pl
from dash import html

from serfboard.dashboard.components.jobs import job_conditions
from serfboard.dashboard.components.promises import numbered_moves
from serfboard.dashboard.components.widgets import (
    Node,
    attributes,
    box,
    chooser,
    field,
    form,
    icon,
    icon_link,
    link,
    span,
    tag,
)
from serfboard.dashboard.components.words import Clock, duration
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.schedule.stretch import Stretch
from serfboard.periods import DAY, HOUR, Period
from serfboard.queries.schedule.plans import chosen_cycles
from serfboard.queries.schedule.replay import cycles_around

PREVIOUS = "previous"
_USUAL_REACH = 7 * DAY
_MARK_PIXELS, _MOST_TICKS = 19, 200


def replay_bar(visit: PageContext, stretch: Stretch, run: list[Row], width: int) -> list[Node]:
    """Empty where the cluster has no plans. `run` is the selected job, and `width` the room in pixels."""
    known, here = visit.coverage[0], visit.address.without("at", "cycle", "page", "changes_page")
    if not known["plans"]:
        return []
    chosen = chosen_cycles(visit.snapshot, stretch.as_of)
    cycle, time = chosen.select("cycle", "time").row(0) if chosen.height else (0, None)
    around = {row["cycle"]: row for row in cycles_around(visit.snapshot, visit.cluster, cycle).to_dicts()}

    def step(number: int, name: str, title: str) -> Node:
        if number not in around:
            return span("button square", icon(name), title=title, **attributes(aria_disabled="true"))
        row = around[number]
        # Loading older logs renumbers the cycles, so a link carries the time wherever that tells the cycle.
        to = here.changed(at=row["time"]) if row["named"] else here.changed(cycle=number)
        return icon_link(name, title, here if number == known["cycles"] else to)

    promised, moves = _moves(visit, run, stretch)
    reach = reach_of(visit, stretch, promised)
    brief = visit.clock.seconds or bool(time and any(0 < abs((r["time"] or time) - time) < 60 for r in around.values()))
    clock = replace(visit.clock, seconds=brief)
    title = clock.brief(time) if time else f"cycle {cycle}" if cycle else "no plan yet"
    exact = time_menu(visit, "Plan as of", title, here, "at", stretch.moment)
    latest = tag("Latest", "accent") if stretch.live else link("Back to latest", here, "button")
    compared = visit.address.get("against")
    compare = visit.address.changed(against=None if compared else PREVIOUS, change=None, changes_page=None)
    marks = _marks(moves, reach, here, clock, width - 620) if reach else []
    return [
        exact,
        box("buttons", step(cycle - 1, "left", "Previous plan"), step(cycle + 1, "right", "Next plan"), id="steps"),
        *(slider("replay", "at", here, reach, stretch.moment, clock, *marks, end=here) if reach else []),
        latest,
        link("Stop comparing" if compared else "Compare plans", compare, "button"),
    ]


def reach_of(visit: PageContext, stretch: Stretch, promised: int | None = None) -> Period | None:
    """What a slider spans: a week of plans, or those since a job's first promise, and always the moment shown."""
    first = visit.coverage[0]["first_cycle"]
    if first is None or first >= visit.now:
        return None
    length = max(HOUR, (visit.now - promised) * 9 // 8) if promised else _USUAL_REACH
    while visit.now - length >= stretch.moment:
        length *= 2
    return Period(max(first, visit.now - length), visit.now)


def slider(
    name: str, parameter: str, to: Url, reach: Period, value: int, clock: Clock, *marks: Node, end: Url | None
) -> list[Node]:
    """Letting go leads to the address with the time as this parameter, or at the right edge, to `end`."""
    roles = attributes(
        aria_label="Time of the plan",
        aria_valuemin=reach.start,
        aria_valuemax=reach.end,
        aria_valuenow=value,
        aria_valuetext=clock.full(value),
        data_to=to,
        data_end=end,
        data_parameter=parameter,
        data_zone=clock.calendar.zone.key,
    )
    thumb = span("thumb", style={"left": _place(value, reach)})
    track = box("slider", thumb, id=name, role="slider", tabIndex="0", **roles)
    return [span("muted hint", clock.brief(reach.start)), box("slider-frame", track, *marks)]


def time_menu(visit: PageContext, label: str, value: str, to: Url, parameter: str, moment: int, *items: Node) -> Node:
    typed = field(parameter, "Any time", "datetime-local", f"{visit.clock.calendar.local(moment):%Y-%m-%dT%H:%M}")
    go = html.Button("Go", type="submit", className="button primary")
    return chooser(label, value, *items, form(to, typed, go, classes="menu-form"))


def _place(time: int, reach: Period) -> str:
    return f"{min(max((time - reach.start) / (reach.end - reach.start), 0), 1):.3%}"


def _moves(visit: PageContext, run: list[Row], stretch: Stretch) -> tuple[int | None, pl.DataFrame | None]:
    """When the selected job got its first promise, and its moves up to the latest plan. Those that its drawer lists
    have their `number` there."""
    here = visit.address
    if not (job_id := here.get("job")):
        return None, None
    where = job_conditions(job_id, here.get("task"))
    firsts = visit.ask_now("promises", where=where).frame.filter(move=0)
    firsts = firsts.filter(pl.col("task_id").fill_null("1") == (run[0]["task_id"] or "1")) if run else firsts
    # An id that was reused, or a job that was requeued, has had several reservations.
    started = bool(run) and run[0]["state"] != "RESERVING"
    before = firsts.filter(pl.col("time") <= (run[0]["start"] if started else stretch.moment))
    if not before.height and (started or not firsts.height):
        return None, None
    first = before.row(-1, named=True) if before.height else firsts.row(0, named=True)
    every, known = (
        visit.ask_now("moves", where=where, at=at).frame.filter(reservation=first["reservation"])
        for at in (None, visit.past(stretch.moment))
    )
    numbers = {move["move"]: number for number, move in numbered_moves(known).items()}
    number = pl.col("move").replace_strict(numbers, default=None, return_dtype=pl.Int64)
    return first["time"], every.drop_nulls("time").with_columns(number=number)


def _marks(moves: pl.DataFrame | None, reach: Period, here: Url, clock: Clock, width: int) -> list[Node]:
    """A tick for each move, and its number where that fits, the largest first."""
    if moves is None:
        return []
    marks: list[Node] = []
    taken: list[int] = []
    gap = _MARK_PIXELS / max(width, 120) * (reach.end - reach.start)
    for move in moves.sort(-pl.col("moved_seconds").abs(), "move").head(_MOST_TICKS).to_dicts():
        time, seconds = move["time"], move["moved_seconds"]
        numbered = move["number"] is not None and all(abs(time - other) >= gap for other in taken)
        taken += [time] * numbered
        title = f"{'Slipped' if seconds > 0 else 'Gained'} {duration(abs(seconds))} at {clock.brief(time)}"
        look = {"title": title, "style": {"left": _place(time, reach)}}
        classes = "mark numbered" if numbered else "mark"
        marks.append(link(move["number"] if numbered else None, here.changed(at=time), classes, **look))
    return marks
