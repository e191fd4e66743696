"""What stands under the schedule: its legend, and remarks on whatever the bars cannot say."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import parse_qsl

import polars as pl
from dash import html

from serfboard.dashboard.components.guidance import lacks
from serfboard.dashboard.components.jobs import STATES
from serfboard.dashboard.components.widgets import Node, box, hue_key, key, link, span
from serfboard.dashboard.components.words import count, duration, job_name, shortened
from serfboard.dashboard.figures.bands import SET_ASIDE, UNPLACED
from serfboard.dashboard.figures.bars import UNMATCHED, job_query
from serfboard.dashboard.figures.gantt import Schedule
from serfboard.dashboard.figures.palette import OTHER
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.pages.schedule.drawer import DRAWER_PARAMETERS
from serfboard.dashboard.pages.schedule.stretch import Stretch
from serfboard.queries.schedule.timeline import set_aside
from serfboard.words import listing

_KEYS = {
    "FINISHED": ("finished", "Finished"),
    "RUNNING": ("running", "Running, then to its limit"),
    "STARTING": ("starting", "Starting"),
    "SUSPENDED": ("suspended", "Suspended"),
    "MIGRATING": ("migrating", "Migrating"),
    "RESERVING": ("reserving", "Reserving"),
    SET_ASIDE: ("set-aside", "Advance reservation"),
}
_OLD_PLAN_SECONDS = 15 * 60


def legend(schedule: Schedule, color: str, hues: dict[str, str]) -> list[Node]:
    boxes = schedule.layout.boxes
    states, used = set(boxes["state"].unique()), set(boxes["job_id", "hue"].drop_nulls()["hue"].unique())
    compared = schedule.ghosts is not None
    looks = [key(*entry) for state, entry in _KEYS.items() if state in states]
    looks += [key("down", "Host down")] if schedule.outages.height else []
    looks += (
        [key("unmatched", "Unchanged or filtered out" if compared else "Filtered out")] if UNMATCHED in used else []
    )
    looks += [key("earlier", "In the earlier plan")] if compared else []
    looks += [key("wait", "Waiting")] if schedule.by == "job" else []
    owners = [hue_key(hue, STATES[name] if color == "state" else shortened(name, 28)) for name, hue in hues.items()]
    owners += [hue_key(OTHER, f"Other or unknown {color}")] if OTHER in used and color != "state" else []
    parts = schedule.allocated
    losses = [key(part, part.capitalize()) for part in ("held", "stranded") if parts.height and parts[part].sum()]
    blank = " Blank = unused or unplanned." if schedule.layout.bands["capacity"].count() else ""
    rule = span("muted", f"Height = {schedule.resource.unit}.{blank}") if schedule.by != "job" else None
    return [box("legend", *looks), box("legend", *owners, box("legend end", *losses, rule))]


def remarks(visit: PageContext, schedule: Schedule, stretch: Stretch, *, rastered: bool) -> Node:
    bars, layout = schedule.bars, schedule.layout
    found: list[Node] = []

    def remark(title: str, *text: Node) -> None:
        found.append(html.P([html.Strong(title), " ", *text]))

    def links(jobs: pl.DataFrame) -> list[Node]:
        here, parts = visit.address.without(*DRAWER_PARAMETERS), []
        for row in jobs.head(8).iter_rows(named=True):
            to = here.changed(dict(parse_qsl(job_query(row))))
            parts += [link(job_name(row["job_id"], row["task_id"]), to), ", "]
        return [*parts[:-1], f" and {jobs.height - 8:,} more." if jobs.height > 8 else "."]

    unbounded = bars.filter(pl.col("start").is_null() | pl.col("end").is_null())
    jobs = unbounded.unique(["job_id", "task_id", "start"], maintain_order=True)
    if (undated := jobs.filter(pl.col("start").is_null())).height:
        title = f"{count(undated.height, 'reservation')} with no known start."
        remark(title, "The scheduler gave no date, so there is no bar for ", *links(undated))
    if (endless := jobs.filter(pl.col("start").is_not_null(), pl.col("end").is_null())).height:
        remark(
            f"{count(endless.height, 'job')} with no time limit.", "The bar runs off the chart for ", *links(endless)
        )
    for title, text in (*_on_places(visit, schedule), *_on_gaps(visit, schedule, stretch)):
        remark(title, text)
    if rastered:
        remark(
            f"{layout.boxes.height:,} bars.",
            "Small ones share pixels, which are fainter where less ran.",
        )
    planned = stretch.plan["time"][0] if schedule.planned else None
    if planned is not None and stretch.moment - planned > _OLD_PLAN_SECONDS:
        remark(f"This plan is {duration(stretch.moment - planned)} old.", "No later one was logged.")
    elif not schedule.planned and not lacks(visit, "plans"):
        remark("No plan for this moment.", "The latest cycle is empty or over a day old.")
    return box("footnotes", *found, id="remarks") if found else None


def _on_places(visit: PageContext, schedule: Schedule) -> Iterator[tuple[str, str]]:
    bands = schedule.layout.bands
    over = bands.filter(pl.col("needed") > pl.col("capacity"))["band"].to_list()
    if bands["band"].to_list() == [UNPLACED] and not visit.address.get("host"):
        yield "No record names a host.", "All jobs share one band, and their places in it are only a layout."
    elif schedule.by == "host" and schedule.resource.name == "cores" and lacks(visit, "sizes"):
        yield "Some hosts' sizes are not known.", "Their bands are as tall as the most that ran on them."
    elif over:
        yield "Oversubscribed.", f"A band is taller where more was placed on it than fits: {listing(over, 3)}."
    if (
        schedule.by == "host"
        and bands.height > 1
        and (UNPLACED in bands["band"] or schedule.bars["estimated_place"].any())
    ):
        text = f"A job is split evenly over the hosts that its record names; what does not fit is {UNPLACED}."
        yield "Some places are estimates.", text


def _on_gaps(visit: PageContext, schedule: Schedule, stretch: Stretch) -> Iterator[tuple[str, str]]:
    """What is not drawn."""
    resource, first = schedule.resource, visit.coverage[0]["first_cycle"]
    reserved = set_aside(visit.snapshot, replace(stretch.as_of, period=stretch.window))
    if resource.name != "cores" and reserved.height:
        yield "Advance reservations are left out.", "They are drawn where the resource is cores."
    elif schedule.by == "host" and (hostless := reserved["host"].null_count()):
        yield f"{count(hostless, 'advance reservation')} with no known hosts", "cannot be drawn."
    if resource.name not in ("cores", "gpus", "memory", "pe") and first and first > stretch.window.start:
        yield f"Unknown before {visit.clock.full(first)}.", f"Only plans tell who holds {resource.name}."
