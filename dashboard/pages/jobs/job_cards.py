"""The tables on a job's page."""

from dataclasses import replace
from functools import partial

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.jobs import exit_code, failure_of, state_tag, titled
from serfboard.dashboard.components.links import host_link
from serfboard.dashboard.components.source_lines import source_line
from serfboard.dashboard.components.tables import Column, Paging, paged, table
from serfboard.dashboard.components.widgets import Node, box, link, meter, span
from serfboard.dashboard.components.words import UNKNOWN, core_hours, count, duration, number, percent, size
from serfboard.dashboard.figures.bands import UNPLACED
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.pages.jobs.grid import ran
from serfboard.dashboard.pages.jobs.story import MOST_ATTEMPTS, Story
from serfboard.hostlists import fold_hosts
from serfboard.periods import FOREVER
from serfboard.queries.jobs.runs import count_runs

_PAGE_ROWS, _MOST_HOSTS = 25, 16
_NEAR_LINES = 200_000
"""A line further into its file is only read on request."""


def use_card(visit: PageContext, story: Story) -> Node:
    run = story.run
    if not run or run["started"] is None:
        return None
    used = run["core_seconds"] or None
    rows = [
        {"what": "Time", "asked": run["time_limit_seconds"], "used": run["wall_seconds"], "write": duration},
        {"what": "CPU, in core-hours", "asked": used, "used": run["cpu_seconds"], "write": core_hours},
        {"what": "Memory, at its peak", "asked": run["memory_bytes"], "used": run["max_memory_bytes"], "write": size},
        {"what": "GPUs", "asked": run["gpus"], "used": None, "write": number},
    ]

    def exact(name: str, row: Row) -> Node:
        return row["write"](row[name]).value

    def part(row: Row) -> Node:
        if not row["asked"] or row["used"] is None:
            return None
        return span(
            "gauge", meter(row["used"] / row["asked"], "cap-busy", "track"), percent(row["used"] / row["asked"])
        )

    columns = [
        Column("", lambda row: row["what"], name="Resource"),
        Column("Requested", lambda row: row["write"](row["asked"]), "number", value=partial(exact, "asked")),
        Column("Used", lambda row: row["write"](row["used"]), "number", value=partial(exact, "used")),
        Column("", part, "number", name="Part used"),
        Column("Unit", None, value=lambda row: row["write"](0).unit),
    ]
    rows = [row for row in rows if row["asked"] or row["used"]]
    about = None if run["outcome"] else "Use is recorded when it ends"
    return (
        card(visit, "use", "Requested and used", table(columns, rows), about=about, data=story.runs) if rows else None
    )


def attempts_card(visit: PageContext, story: Story) -> Node:
    clock = replace(visit.clock, seconds=True)
    if not story.attempts:
        return None
    paging = Paging(visit.address, _PAGE_ROWS, "attempts_page")
    rows = [run | {"number": number} for number, run in enumerate(story.attempts, 1)]

    def attempt(run: Row) -> Node:
        to = visit.address.changed(run=run["started"], line=None)
        return link(clock.full(run["started"]), to) if run["started"] else UNKNOWN

    def shown(run: Row) -> str:
        same = story.run and all(run[name] == story.run[name] for name in ("source", "line"))
        return "chosen-row" if same and len(rows) > 1 else ""

    columns = [
        Column("", lambda run: number(run["number"]), name="Attempt"),
        Column("Started", attempt),
        Column("Outcome", lambda run: state_tag(run["outcome"] or "RUNNING")),
        Column("Hosts", lambda run: fold_hosts((run["hosts"] or "").split()) or UNKNOWN, "short"),
        Column("Ran", ran, "number"),
        Column("Exit", lambda run: exit_code(run) or UNKNOWN, "number"),
        Column("Why", lambda run: None if run["started"] else failure_of(visit, run), "prose", optional=True),
    ]
    about = count(len(rows), "attempt") if len(rows) > 1 else None
    if len(rows) >= MOST_ATTEMPTS:
        about = f"The latest {len(rows):,} of {count_runs(visit.snapshot, story.runs.selection):,}"
    return card(
        visit, "attempts", "Attempts", paged(columns, rows, paging, row_classes=shown), about=about, data=story.runs
    )


def hosts_card(visit: PageContext, story: Story) -> Node:
    places = story.places
    if all(row["host"] == UNPLACED for row in places):
        return None

    def hosts(row: Row) -> Node:
        return row["host"] if UNPLACED in row["host"] else host_link(visit, row["host"])

    rows = places
    if len(places) > _MOST_HOSTS:
        alike = (
            pl.DataFrame(places, infer_schema_length=None).group_by("queue", "cores", maintain_order=True).agg("host")
        )
        rows = [row | {"host": fold_hosts(row["host"])} for row in alike.to_dicts()]
    columns = [
        Column("Host", hosts, "prose"),
        Column("Queue", lambda row: row["queue"] or UNKNOWN),
        Column("Cores" if rows is places else "Cores on each", lambda row: number(row["cores"]), "number"),
    ]
    about = count(len({row["host"] for row in places} - {UNPLACED}), "host")
    about += ", as reserved" if places[0]["state"] == "RESERVING" else ""
    about += "; the split is an estimate" if any(row["estimated_place"] for row in places) else ""
    question = visit.ask_now("timeline", where=story.runs.address.values("where"))
    return card(visit, "hosts", "Hosts", table(columns, rows), about=about, data=question)


def events_card(visit: PageContext, story: Story) -> Node:
    clock = replace(visit.clock, seconds=True)
    tasks = ["task_id=", f"task_id={story.task_id or 1}"]
    edges = {"from": story.lifetime.start or None, "to": story.lifetime.end if story.lifetime.end < FOREVER else None}
    question = visit.ask_now("events", where=[f"job_id={story.job_id}", *tasks], **edges)
    frame, paging = question.frame, Paging(visit.address, _PAGE_ROWS)
    if frame.is_empty():
        return None
    columns = [
        Column("Time", lambda row: clock.full(row["time"])),
        Column("Event", lambda row: titled(row["event"])),
        Column("", lambda row: row["detail"], "prose", name="Detail"),
        Column("By", lambda row: " on ".join(filter(None, (row["actor"], row["host"]))), "prose"),
    ]
    return card(visit, "events", "Events", paged(columns, frame, paging), data=question)


def source_card(visit: PageContext, story: Story) -> Node:
    record = story.run or story.sighting
    if not record or not record["source"]:
        return None
    path, line = record["source"], record["line"]
    sources = [source for source in visit.snapshot.manifest.sources.values() if source.path == path]
    text = [link("Read this line", visit.address.changed(line=1), "button")]
    if line <= _NEAR_LINES or visit.address.flag("line"):
        text = source_line(sources, line)
    return card(visit, "source", "Source", box("source", html.P([html.Code(path), f" line {line:,}"]), *text))
