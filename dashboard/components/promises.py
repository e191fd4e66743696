"""What a job was promised, why that moved, and what draining for it cost: for any page that shows a job."""

from dataclasses import dataclass, replace

import polars as pl
from dash import html

from serfboard.dashboard.components.answers import answer
from serfboard.dashboard.components.cards import download
from serfboard.dashboard.components.jobs import DISPATCH_SECONDS, job_conditions
from serfboard.dashboard.components.sheets import dated
from serfboard.dashboard.components.widgets import Node, box, figure, graph, link, span, tag
from serfboard.dashboard.components.words import Clock, Written, core_hours, count, duration, job_name, number
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.promises import promise_chart
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.hostlists import fold_hosts
from serfboard.periods import HOUR, Period
from serfboard.queries.reservations.reservations import CURRENT

_MOST_MOVES, _MOST_JOBS = 8, 3
_DEEDS = {
    "displaced": ("took its place", "took its place"),
    "overrun": ("ran past its planned end", "ran past their planned end"),
    "ended_early": ("ended sooner than planned", "ended sooner than planned"),
    "made_room": ("moved out of its way", "moved out of its way"),
}


@dataclass(frozen=True)
class PromiseSection:
    """Empty for a job that does not wait, and never had a reservation."""

    headline: Node = None
    parts: tuple[Node, ...] = ()
    """Each is a child for a `.drawer`, or for a card with the class `promise`."""


def promise_section(
    visit: PageContext, job_id: str, task_id: str | None, moment: int, *, run: int | None = None, width: int = 270
) -> PromiseSection:
    told = None if run else answer(visit, job_id, task_id, moment)
    if not (job := reservation_of(visit, job_id, task_id, moment, run)):
        return PromiseSection(parts=(told,) if told else ())
    brief = job["since"] is not None and max(job["last_promise"] or 0, job["started"] or 0) - job["since"] < HOUR / 4
    clock = replace(visit.clock, seconds=brief)
    parts = (told, _history(visit, job, visit.past(moment), clock, width), _cost(visit, job, clock))
    return PromiseSection(_headline(job, moment, clock), tuple(filter(None, parts)))


def current_reservations(visit: PageContext) -> ViewQuery:
    return visit.ask_now("reservations", where=[f"state={state}" for state in CURRENT])


def reservation_of(
    visit: PageContext, job_id: str, task_id: str | None, moment: int, run: int | None = None
) -> Row | None:
    """In the visit's snapshot and cluster, as known at `moment`. A job that was requeued, or an id that was reused,
    has several reservations: this is the latest, or the one that led to the run that started at `run`."""
    every = visit.ask_now("reservations", at=visit.past(moment)).frame
    own = every.filter(pl.col("job_id") == job_id, pl.col("task_id").fill_null("1") == (task_id or "1"))
    if run is not None:
        own = own.filter((pl.col("started") - run).abs() <= DISPATCH_SECONDS)
    return own.sort("since").row(-1, named=True) if own.height else None


def promised_start(start: int, moment: int, clock: Clock) -> Node:
    return figure("Promised start", clock.brief(start), f"in {duration(start - moment)}" if start > moment else "due")


def numbered_moves(moves: pl.DataFrame) -> dict[int, Row]:
    """The largest moves of one reservation, in order of time, by the number that marks each."""
    largest = moves.top_k(_MOST_MOVES, by=[pl.col("moved_seconds").abs(), "move"]).sort("move")
    return dict(enumerate(largest.to_dicts(), 1))


def moved(seconds: int | None) -> Node:
    """For a table: how far a start lies from its first promise."""
    if not seconds:
        return span("muted", Written(number(seconds), seconds, "s"))
    text = Written(("+" if seconds > 0 else "−") + duration(abs(seconds)), seconds, "s")
    return span("text-warn" if seconds > 0 else "text-ok", text)


def _headline(job: Row, moment: int, clock: Clock) -> Node:
    promise, slipped = job["last_promise"], job["slipped_seconds"]
    side = "later" if slipped and slipped > 0 else "earlier"
    gap = f"{duration(abs(slipped))} {side} than first promised" if slipped else "as first promised"
    tone = "warn" if side == "later" else "ok"
    if job["state"] == "started":
        return box("promise-head", tag(f"Started {gap}", tone)) if promise else None
    if job["state"] != "promised":
        why = "The scheduler reserves cores for it, but gives no date."
        why = why if job["state"] == "undated" else "It left the plan: deleted, put on hold, or outranked."
        return figure("Last promised start" if promise else "Promised start", clock.brief(promise), note=why)
    return box(
        "promise-head",
        promised_start(promise, moment, clock),
        tag(gap[0].upper() + gap[1:], tone),
    )


def _history(visit: PageContext, job: Row, at: int | None, clock: Clock, width: int) -> Node:
    where = job_conditions(job["job_id"], job["task_id"])
    question = visit.ask_now("promises", where=where, at=at)
    promises = question.frame.filter(reservation=job["reservation"])
    if promises.is_empty():
        return None

    def sheet() -> pl.DataFrame:
        times = {"Plan of": dated("time"), "Promised start": dated("promised_start")}
        return promises.select(**times, **{"Moved (s)": pl.col("moved_seconds")}, Cause="cause", By="cause_tasks")

    head = box("drawer-row", html.H3("How the promise moved"), download(visit, "promises", sheet, question))
    if promises.height == 1:
        return box("", head, html.P(f"It never moved after it was given, {clock.full(promises['time'][0])}."))
    moves = visit.ask_now("moves", where=where, at=at).frame.filter(reservation=job["reservation"])
    shown = numbered_moves(moves)
    chart = []
    if job["since"] is not None:
        until = max(job["since"] + job["age_seconds"], promises["time"][-1], promises["time"][0] + 1)
        canvas = Canvas(visit.palette, clock, Period(promises["time"][0], until), width - 60)
        drawing = promise_chart(promises, shown, until, visit.hue(job["project"]), canvas)
        about = f"Promised start, by time of the plan. The first (dotted) was {clock.brief(job['first_promise'])}."
        chart = [span("muted", about), graph("promise-chart", drawing)]
    left_out = f"These are the largest {len(shown)} of {moves.height:,} moves. " if moves.height > len(shown) else ""
    return box(
        "",
        head,
        *chart,
        html.Ol(
            [_move(visit, number, move, clock) for number, move in shown.items()], id="moves", disable_n_clicks=True
        ),
        span("muted", left_out, "Causes are inferred by comparing consecutive plans; the scheduler records none."),
    )


def _move(visit: PageContext, position: int, move: Row, clock: Clock) -> Node:
    seconds, creep = move["moved_seconds"], move["steps"] > 1
    then = visit.to_schedule(move["time"], job=move["job_id"], task=move["task_id"], at=move["time"])
    title = [
        html.B(f"{'Slipped' if seconds > 0 else 'Gained'} {duration(abs(seconds))}"),
        span("muted", f" in {move['steps']:,} steps from " if creep else " at "),
        link(clock.brief(move["time"]), then, title="The plan of that moment"),
    ]
    return html.Li([span("move-number", str(position)), box("", box("", *title), html.P(_cause(visit, move)))])


def _cause(visit: PageContext, move: Row) -> list[Node]:
    cause, later = move["cause"], move["moved_seconds"] > 0
    if cause == "unknown":
        return ["The plans do not show why."]
    hosts = fold_hosts(set((move["cause_hosts"] or "").split()))
    if cause not in _DEEDS:
        return [link(hosts, visit.to("nodes", host=hosts)), f" {'left' if later else 'joined'} the plan."]
    # A job that is gone is last seen in the plan before.
    then = move["time"] and move["time"] - (not later)
    tasks = [name.removesuffix("]").rpartition("[")[::2] for name in (move["cause_tasks"] or "").split()]
    links = [
        link(job if task == "1" else job_name(job, task), visit.to_schedule(then, job=job, task=task, at=then))
        for job, task in tasks[:_MOST_JOBS]
    ]
    names = [part for one in links for part in (", ", one)]
    more = f" and {len(tasks) - _MOST_JOBS:,} more" if len(tasks) > _MOST_JOBS else ""
    who = ["Jobs " if tasks[1:] else "Job ", *names[1:], more]
    who = who if tasks else [f"An advance reservation ({move['cause_reservation']})"]
    return [*who, f" {_DEEDS[cause][len(tasks) > 1]}", f" on {hosts}." if hosts else "."]


def _cost(visit: PageContext, job: Row, clock: Clock) -> Node:
    held, ahead, cores = job["held_core_seconds"], job["planned_held_core_seconds"], job["held_cores"]
    waits = job["state"] == "promised"
    text: list[Node] = ["No core has stood idle for it."]
    if held is None:
        text = ["Unknown without the hosts' sizes."]
    elif held:
        text = [html.B(f"{core_hours(held)} core-hours"), f" left idle{' so far' if waits else ''}, net of backfill."]
    if cores:
        text += [" ", html.B(count(cores, "core")), f" {'is' if cores == 1 else 'are'} held for it now."]
    if ahead:
        text += [f" Unless other jobs fill in, the plan leaves {number(ahead / HOUR)} more core-hours idle."]
    start = visit.to_schedule(job["since"], job=job["job_id"], task=job["task_id"], at=job["since"])
    replay = job["since"] and box("drawer-row", link(f"Replay from {clock.brief(job['since'])}", start, "button"))
    return box(
        "", html.H3("Cost of draining for this job"), html.P(text, id="drain-cost", disable_n_clicks=True), replay
    )
