"""The Reservations page's lists: of jobs that have or had a reservation or need one, and of advance reservations."""

from collections.abc import Callable

import polars as pl

from serfboard.dashboard.components.answers import why
from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.links import user_link
from serfboard.dashboard.components.promises import current_reservations, moved
from serfboard.dashboard.components.tables import Column, Paging, paged, sorted_by
from serfboard.dashboard.components.widgets import Node, box, dot, link, meter, segments, span, tag
from serfboard.dashboard.components.words import UNKNOWN, core_hours, duration, job_name, number, percent
from serfboard.dashboard.figures.bars import UNNUMBERED, reservation_title
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.frame.urls import Url
from serfboard.queries.forecast.forecast import of_task
from serfboard.reports.forecasts import start_range

STATE_TAGS = {
    "promised": ("Reserving", "accent"),
    "undated": ("No date", "warn"),
    "started": ("Started", "ok"),
    "dropped": ("Left the plan", "plain"),
}
_ADVANCE_TAGS = {
    "promised": ("To come", "accent"),
    "active": ("Active", "ok"),
    "ended": ("Ended", "plain"),
    "dropped": ("Deleted", "plain"),
}
_LISTS = {"current": "Current", "past": "Past", "starving": "Starving"}
_SORTS = {
    "cost": "held_core_seconds",
    "slips": "slips",
    "moved": "slipped_seconds",
    "age": "age_seconds",
    "start": "last_promise",
}
_ROWS = 12


def jobs_card(visit: PageContext) -> Node:
    here = visit.address
    show, sort = here.choice("show", _LISTS, "current"), here.choice("sort", _SORTS, "cost")
    lists = segments((title, here.changed(show=name, page=None), name == show) for name, title in _LISTS.items())
    if show == "starving":
        return _starving_card(visit, lists)
    if show == "current":
        question = visit.ask_now("reservations", where=["kind=job", "state=promised", "state=undated"])
    else:
        question = visit.ask("reservations", where=["kind=job", "state=started", "state=dropped"])
    rows = question.frame.clear() if question.certainty.state == "unknown" else question.frame
    rows = rows.sort(_SORTS[sort], descending=sort != "start", nulls_last=True, maintain_order=True)
    paging, most, clock = Paging(here, _ROWS), max(rows["held_core_seconds"].drop_nulls(), default=0), visit.clock

    def ranking(title: str, name: str, cell: Callable[[Row], Node], classes: str = "number") -> Column:
        arrow = "" if name != sort else " ↑" if name == "start" else " ↓"
        column = Column(link(title + arrow, here.changed(sort=name, page=None)), cell, classes)
        return sorted_by(column) if name == sort else column

    def name(row: Row) -> Node:
        title = job_name(row["job_id"], row["task_id"])
        return span("key", dot(visit.hue(row["project"])), link(title, _details(visit, row)))

    def cost(row: Row) -> Node:
        held = row["held_core_seconds"]
        return box("cost", meter(held / most if held else 0, "cap-held"), core_hours(held))

    def promise(row: Row) -> Node:
        return tag(*STATE_TAGS["undated"]) if row["state"] == "undated" else clock.brief(row["last_promise"])

    def likely(row: Row) -> Node:
        found = of_task(visit.ask_now("forecast").frame, row["job_id"], row["task_id"]).drop_nulls("low_start")
        return span("muted", start_range(found.row(0, named=True))) if found.height else None

    def outcome(row: Row) -> Node:
        return clock.brief(row["started"]) if row["started"] else tag(*STATE_TAGS["dropped"])

    columns = [
        Column("Job", name),
        Column("User", lambda row: user_link(visit, row), "short"),
        Column("Cores", lambda row: number(row["cores"]), "number"),
        ranking("Promised" if show == "current" else "Last promise", "start", promise, ""),
        Column("Likely start", likely, optional=True) if show == "current" else Column("Started", outcome),
        ranking("Since first promise", "moved", lambda row: moved(row["slipped_seconds"])),
        ranking("Slips", "slips", lambda row: number(row["slips"])),
        ranking("Age", "age", lambda row: duration(row["age_seconds"])),
        ranking("Drain cost", "cost", cost),
    ]
    if show == "current":
        columns += [
            Column("To come", lambda row: core_hours(row["planned_held_core_seconds"]), "number"),
            Column("Cores held", lambda row: number(row["held_cores"]), "number"),
        ]
    chosen = (here.get("job"), here.get("task"))
    none = "No waiting job holds a reservation" if show == "current" else "None ended in this period"
    listed = paged(
        columns,
        rows,
        paging,
        nothing(question, none),
        lambda row: "chosen-row" if (row["job_id"], row["task_id"]) == chosen else "",
    )
    about = "Costs in core-hours left idle"
    return card(visit, "jobs", "Reservations for jobs", listed, about=about, tools=[lists], data=question)


def _details(visit: PageContext, row: Row) -> Url:
    """A past reservation is named by the moment it ended, since its job id may have had another since."""
    over = row["state"] in ("started", "dropped") and row["since"] is not None
    at = row["since"] + row["age_seconds"] if over else None
    return visit.address.changed(job=row["job_id"], task=row["task_id"], at=at)


def _starving_card(visit: PageContext, lists: Node) -> Node:
    question, whole = visit.ask_now("waiting", by="job_id,user,name"), visit.ask_now("waiting").row
    rows = question.frame.filter(pl.col("starving") > 0).sort(-pl.col("longest_wait_seconds"), maintain_order=True)
    promised = current_reservations(visit).frame.filter(kind="job", state="promised")
    promises = {row["job_id"]: row for row in promised.sort("last_promise", descending=True).to_dicts()}

    def promise(row: Row) -> Node:
        if job := promises.get(row["job_id"]):
            return link(visit.clock.brief(job["last_promise"]), _details(visit, job))
        return tag("None", "warn") if current_reservations(visit).certainty.known else UNKNOWN

    def told(row: Row) -> Row:
        return of_task(visit.ask_now("forecast").frame, row["job_id"], None).row(0, named=True)

    columns = [
        Column("Job", lambda row: row["job_id"]),
        Column("Name", lambda row: row["name"] or UNKNOWN, "short"),
        Column("User", lambda row: user_link(visit, row), "short"),
        Column("Promised start", promise),
        Column("Tasks", lambda row: number(row["starving"]), "number"),
        Column("Cores", lambda row: number(row["cores"]), "number"),
        Column("Waiting for", lambda row: duration(row["longest_wait_seconds"]), "number"),
        Column("Why it waits", lambda row: why(told(row)), "prose"),
        Column("Likely start", lambda row: start_range(told(row)), optional=True),
    ]
    none = nothing(visit.ask_now("waiting"), "No job is starving")
    listed = paged(columns, rows, Paging(visit.address, _ROWS), none)
    about = f"Waiting for over {duration(whole['starving_after_seconds'])}, and not known to be on hold"
    return card(visit, "jobs", "Starving jobs", listed, about=about, tools=[lists], data=question)


def advance_card(visit: PageContext) -> Node:
    question, clock = visit.ask("reservations", where="kind=advance"), visit.clock
    ahead = current_reservations(visit).certainty
    rows, paging = question.frame.sort("first_promise", descending=True), Paging(visit.address, 8, "advance_page")

    def name(row: Row) -> Node:
        start, end = row["first_promise"], row["end"] or max(visit.now, row["first_promise"]) + 3600
        to = visit.to("schedule", reservation=row["reservation_id"] or UNNUMBERED, run=start)
        return link(reservation_title(row), to.around(start, end))

    def used(row: Row) -> Node:
        return (
            UNKNOWN
            if row["used"] is None
            else box("metered", meter(row["used"], classes="track"), percent(row["used"]))
        )

    columns = [
        Column("Name", name, "short"),
        Column("State", lambda row: tag(*_ADVANCE_TAGS[row["state"]])),
        Column("Owner", lambda row: user_link(visit, row), "short"),
        Column("From", lambda row: clock.brief(row["first_promise"])),
        Column("Until", lambda row: clock.brief(row["end"])),
        Column("Cores", lambda row: number(row["cores"]), "number"),
        Column("Used by its jobs", used),
        Column("Left idle", lambda row: question.certainty.write(row["held_core_seconds"], core_hours), "number"),
        Column("To come", lambda row: ahead.write(row["planned_held_core_seconds"], core_hours), "number"),
    ]
    listed = paged(columns, rows, paging, nothing(question, "None is known in this period"))
    about = "Costs in core-hours, for the time that has plans"
    return card(visit, "advance", "Advance reservations", listed, about=about, data=question)
