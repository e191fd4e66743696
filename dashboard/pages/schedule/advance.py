"""The details of the advance reservation that was clicked."""

from dataclasses import replace
from functools import partial

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import download
from serfboard.dashboard.components.links import job_link, user_link
from serfboard.dashboard.components.sheets import sheet_of_figures
from serfboard.dashboard.components.widgets import Node, box, drawer, drawer_head, facts, figure, link, span, tag
from serfboard.dashboard.components.words import Clock, Written, core_hours, count, duration, percent
from serfboard.dashboard.figures.bars import UNNUMBERED, reservation_title
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.pages.schedule.drawer import DRAWER_PARAMETERS
from serfboard.dashboard.pages.schedule.stretch import Stretch
from serfboard.hostlists import fold_hosts
from serfboard.periods import FOREVER, HOUR, Period
from serfboard.queries.schedule.timeline import set_aside

_MOST_JOBS = 12


def chosen_reservation(visit: PageContext, stretch: Stretch) -> list[Row]:
    """One row per host. A standing reservation has one id for many windows, so `run` gives the start."""
    if not (wanted := visit.address.get("reservation")):
        return []
    every = set_aside(visit.snapshot, replace(stretch.as_of, period=Period(0, FOREVER)))
    own = every.filter(pl.col("reservation_id").fill_null(UNNUMBERED) == wanted)
    away = (pl.col("start") - visit.address.number("run", stretch.moment)).abs()
    return own.filter(pl.col("start") == pl.col("start").sort_by(away).first()).to_dicts()


def reservation_drawer(visit: PageContext, rows: list[Row], stretch: Stretch, clock: Clock) -> Node:
    closed = visit.address.without(*DRAWER_PARAMETERS)
    if not rows:
        return drawer(box("", drawer_head("Advance reservation", closed), "No such reservation was known by then."))
    first, moment = rows[0], stretch.moment
    start, end, number = first["start"], first["end"], first["reservation_id"]
    if start > moment:
        state, headline = (
            tag("To come", "accent"),
            figure("Starts", clock.brief(start), f"in {duration(start - moment)}"),
        )
    elif end is None or end > moment:
        state, headline = tag("Active", "ok"), figure("Ends", clock.brief(end), end and f"in {duration(end - moment)}")
    else:
        state, headline = tag("Ended"), figure("Lasted", duration(end - start), f"until {clock.brief(end)}")
    hosts, cores = fold_hosts({row["host"] for row in rows if row["host"]}), sum(row["cores"] or 0 for row in rows)
    about = {
        "Number": number,
        "Owner": first["user"] and user_link(visit, first),
        "Account": first["account"],
        "Size": cores and count(cores, "core"),
        "Queue": ", ".join(sorted({row["queue"] for row in rows if row["queue"]})),
        "Hosts": hosts and link(hosts, closed.changed(pick=hosts), title="Select them"),
        "From": clock.full(start),
        "Until": clock.full(end) if end else "No end",
        "Granted": first["granted"] and clock.full(first["granted"]),
    }
    question = visit.ask_now(
        "reservations", where=["kind=advance", f"reservation_id={number or ''}"], **stretch.parameters
    )
    costs = question.frame.filter(first_promise=start).to_dicts()
    zoom = visit.address.around(start, end or max(start, stretch.window.end))
    head = drawer_head(reservation_title(first), closed, state)
    sections = [
        box("", head, span("muted", "Advance reservation"), headline),
        box("", facts(about)),
        _cost(costs[0]) if costs else None,
        _guests(visit, first, stretch) if number and start <= moment else None,
    ]
    offer = download(visit, "reservation", partial(sheet_of_figures, sections), question)
    return drawer(*sections, box("", box("drawer-row", link("Zoom in", zoom, "button"), offer)))


def _cost(row: Row) -> Node:
    reserved, held, ahead = row["reserved_core_seconds"], row["held_core_seconds"], row["planned_held_core_seconds"]
    figures = {
        "Used": row["used"] is not None and f"{percent(row['used'])} of {core_hours(reserved)} core-hours",
        "Idle so far": held is not None and _hours(held),
        "Idle ahead": ahead and _hours(ahead, ", by the plan"),
    }
    return box("", html.H3("Use and cost"), facts(figures)) if any(figures.values()) else None


def _hours(core_seconds: float, more: str = "") -> str:
    return Written(f"{core_hours(core_seconds)} core-hours{more}", core_seconds / HOUR, "core-hours")


def _guests(visit: PageContext, reservation: Row, stretch: Stretch) -> Node:
    edges = {"from": reservation["start"], "to": reservation["end"]}
    where = f"reservation_id={reservation['reservation_id']}"
    bars = visit.ask_now("timeline", where=where, **stretch.parameters, **edges).frame
    jobs = bars.unique(["job_id", "task_id", "start"], maintain_order=True)
    names = [part for row in jobs.head(_MOST_JOBS).to_dicts() for part in (", ", job_link(visit, row, row["start"]))]
    more = f" and {jobs.height - _MOST_JOBS:,} more" if jobs.height > _MOST_JOBS else None
    return box("", html.H3("Jobs in it"), html.P([*names[1:], more] if names else "No record names it."))
