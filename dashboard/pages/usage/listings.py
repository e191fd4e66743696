"""The table of groups, and that of the jobs behind one."""

from functools import partial

import polars as pl

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.guidance import no_match
from serfboard.dashboard.components.jobs import all_runs, run_columns, state_tag
from serfboard.dashboard.components.links import job_link, user_link
from serfboard.dashboard.components.tables import Column, Paging, paged, table
from serfboard.dashboard.components.widgets import Node, link, meter, segments, span
from serfboard.dashboard.components.words import NONE, UNKNOWN, Written, count, duration, number, percent
from serfboard.dashboard.figures.palette import OTHER
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.dashboard.pages.usage.choices import Choices, key_title, key_words, scale_of
from serfboard.periods import HOUR, UNITS
from serfboard.queries.directory.directory import key_below
from serfboard.queries.directory.people import real_names
from serfboard.queries.jobs.runs import PER_CORE_SECOND, largest_first, largest_runs
from serfboard.queries.usage.measures import MEASURES
from serfboard.store.columns import OTHERS
from serfboard.words import key_name

_PAGE_ROWS = 25


def change(question: ViewQuery, measure: str, row: Row) -> str:
    now, before = row[measure], row[f"previous_{measure}"]
    if now is None or before is None or not question.certainty_of(f"previous_{measure}", row).known:
        return UNKNOWN
    if not before:
        return Written("new") if now else UNKNOWN
    text = "no change" if now == before else f"{'▲' if now > before else '▼'} {percent(abs(now / before - 1))}"
    return Written(text, percent(now / before - 1).value, "%")


def _switch(visit: PageContext, *, jobs: bool) -> Node:
    here = visit.address.without("page")
    return segments([("Groups", here.without("show"), not jobs), ("Jobs", here.changed(show="jobs"), jobs)])


def groups_question(visit: PageContext, choices: Choices) -> ViewQuery:
    compare = int(choices.compare) or None
    return visit.ask("usage", by=",".join(choices.by), where=choices.where, measures=choices.measure, compare=compare)


def groups_card(visit: PageContext, choices: Choices, hued: str | None, hues: dict[str, str]) -> Node:
    here, measure, paging = visit.address, choices.measure, Paging(visit.address, _PAGE_ROWS)
    question = groups_question(visit, choices)
    frame, write = question.frame, scale_of(measure).write
    timed = [key for key in choices.by[:1] if key in UNITS]
    frame = frame.sort(measure, descending=True, nulls_last=True, maintain_order=True)
    frame = frame.sort(timed, maintain_order=True) if timed else frame
    most, total = frame.select(most=pl.col(measure).max(), total=pl.col(measure).sum()).row(0)

    below = key_below(visit.snapshot, choices.by[-1])

    def name(key: str, row: Row) -> Node:
        own = [f"{name}={'' if row[name] is None else row[name]}" for name in choices.by]
        others = [condition for condition in choices.where if condition.partition("=")[0].strip() not in choices.by]
        text, to = NONE if row[key] is None else str(row[key]), here.changed(where=others + own, page=None)
        if any(row[name] == OTHERS for name in choices.by):
            return span("muted", text)
        if below:
            return link(text, to.changed(by=below), "name", title=f"Show by {key_name(below)}")
        return link(text, to.changed(show="jobs"), "name", title="Show these jobs")

    def bar(row: Row) -> Node:
        return meter((row[measure] or 0) / (most or 1), hues.get(str(row[hued]), OTHER) if hued else "cap-busy")

    columns = []
    for key in choices.by:
        columns.append(Column(key_title(key), partial(name, key), "short" if choices.by[1:] else ""))
        if names := real_names(visit.snapshot, question.selection, key):
            columns.append(Column(f"{key_title(key)}'s name", partial(_real_name, names, key), optional=True))

    def share(row: Row) -> str:
        return question.certainty_of(measure, row).write((row[measure] or 0) / total, partial(percent, digits=1))

    columns += [
        Column("", bar, "wide"),
        Column(MEASURES[measure].title, partial(question.figure, measure, write), "number"),
    ]
    if MEASURES[measure].additive and total and measure != "utilization" and question.certainty.known:
        columns.append(Column("Share", share, "number"))
    about = count(frame.height, "group")
    if choices.compare and visit.selection.period:
        before, earlier = f"previous_{measure}", visit.clock.calendar.before(visit.selection.period)
        columns.append(
            Column("Period before", lambda row: span("muted", question.figure(before, write, row)), "number")
        )
        columns.append(Column("Change", partial(change, question, measure), "number"))
        about += f", against {visit.clock.period(earlier)}"
        if visit.span and earlier.start < visit.span.start:
            about += ", which the data covers only in part" if earlier.end > visit.span.start else ", which has no data"
        elif visit.window.end < visit.selection.period.end:
            about += "; this period is not over"
    about += estimate_note(visit, choices)
    body = paged(columns, frame, paging, no_match(visit, question, "No jobs match"))
    title = f"By {' and '.join(key_words(key) for key in choices.by)}"
    return card(visit, "groups", title, body, about=about, tools=[_switch(visit, jobs=False)], data=question)


def jobs_card(visit: PageContext, choices: Choices) -> Node:
    question, paging = visit.ask("runs", where=choices.where), Paging(visit.address, _PAGE_ROWS)
    measure = choices.measure.replace("_seconds", "_hours")
    measure = measure if measure in PER_CORE_SECOND else "core_hours"
    heading, per_core_second = f"{MEASURES[measure].title} in period", pl.sql_expr(PER_CORE_SECOND[measure])
    estimate = pl.col("estimated_core_seconds").replace(0, None)
    used = estimate.fill_null(pl.col("period_core_seconds")) * per_core_second / HOUR
    runs = largest_runs(visit.snapshot, question.selection, paging.size + 1, paging.offset, measure)
    runs = runs.with_columns(used=used)

    def hours(row: Row) -> Node:
        text = number(row["used"])
        is_estimate = row["estimated_core_seconds"] and row["used"]
        return span("muted", Written(f"{text} estimated", row["used"])) if is_estimate else text

    columns = [
        Column("Job", lambda row: job_link(visit, row, row["started"])),
        Column("Name", lambda row: span("", row["name"] or UNKNOWN, title=row["name"]), "short"),
        Column("User", lambda row: user_link(visit, row), "short"),
        *(Column(key_title(key), partial(_text, key), "short") for key in (visit.grouping, "queue")),
        Column("Outcome", lambda row: state_tag(row["outcome"] or "RUNNING")),
        Column("Started", lambda row: visit.clock.full(row["started"]), "number"),
        Column("Waited", lambda row: duration(row["wait_seconds"]), "number"),
        Column("Ran", lambda row: duration(row["wall_seconds"] if row["started"] else None), "number"),
        Column("Cores", lambda row: number(row["cores"]), "number"),
        Column(heading, hours, "number"),
    ]
    body = (
        table(columns, runs.head(paging.size).to_dicts()) if runs.height else no_match(visit, question, "No jobs match")
    )
    tools = [_switch(visit, jobs=True)]

    def sheet() -> pl.DataFrame:
        every = all_runs(visit, question, largest_first(measure))
        return every.select(*run_columns(visit.grouping, pl.col("wall_seconds")), used.alias(heading))

    about = "The largest first" if measure == choices.measure else f"All their runs, by {MEASURES[measure].title}"
    about += "; the part on these hosts only" if question.selection.values("host") else ""
    pager = paging.pager(runs.height)
    return card(visit, "jobs", "Jobs", body, pager, about=about, tools=tools, data=question, sheet=sheet)


def estimate_note(visit: PageContext, choices: Choices) -> str:
    if choices.measure not in ("energy_kwh", "co2_kg"):
        return ""
    row = visit.ask("usage", where=choices.where, measures="energy_kwh,estimated_energy_kwh").row
    guessed = row["estimated_energy_kwh"]
    return f"; {percent(guessed / row['energy_kwh'])} is estimated" if guessed else ""


def _real_name(names: dict[str, str], key: str, row: Row) -> str | None:
    return names.get(row[key])


def _text(key: str, row: Row) -> str:
    return str(row[key] or UNKNOWN)
