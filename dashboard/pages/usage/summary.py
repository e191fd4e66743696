"""The Usage page: headline figures, the measure over time, and then the groups or their jobs."""

from dataclasses import replace

import polars as pl

from serfboard.dashboard.components.guidance import advice, incomplete_notice, incomplete_since, no_data
from serfboard.dashboard.components.links import zoom_links
from serfboard.dashboard.components.widgets import Node, box, card, download, figure, graph, hue_key
from serfboard.dashboard.components.words import NONE, UNKNOWN, core_hours, duration, shortened
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.palette import OTHER, assign_hues
from serfboard.dashboard.figures.usage import Series, usage_chart
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Content
from serfboard.dashboard.pages.usage.choices import Choices, choices_of, controls, key_title, scale_of
from serfboard.dashboard.pages.usage.listings import change, groups_card, groups_question, jobs_card
from serfboard.periods import DAY, HOUR, UNITS, Period
from serfboard.queries.buckets import step_for
from serfboard.queries.usage.measures import MEASURES

_HEADLINES = ("core_hours", "jobs", "active_users", "median_wait_seconds")
_FEW_GROUPS = 200
_UNITS = (("hour", 4 * DAY), ("day", 130 * DAY), ("week", 500 * DAY), ("month", 4400 * DAY))


def render(visit: PageContext) -> Content:
    choices = choices_of(visit)
    if visit.window.start == visit.window.end:
        return Content([no_data(visit)], controls=controls(visit, choices))
    key = next((key for key in choices.by if key not in UNITS), None)
    hues, more = _hues(visit, choices, key) if key else ({}, set())
    listing = jobs_card(visit, choices) if choices.jobs else groups_card(visit, choices, key, hues)
    cards = [_headline(visit, choices), _over_time(visit, choices, key, hues, more), listing]
    return Content([*advice(visit, "records"), incomplete_notice(visit), *cards], controls=controls(visit, choices))


def over_time(visit: PageContext, choices: Choices) -> Node:
    """The chart alone, for another page."""
    return _over_time(visit, choices, choices.by[0], *_hues(visit, choices, choices.by[0]))


def _hues(visit: PageContext, choices: Choices, key: str) -> tuple[dict[str, str], set[str]]:
    """Of the key's largest values, and the other values. Where the measure does not add up, size is in core-hours."""
    rank = choices.measure if MEASURES[choices.measure].additive else "core_hours"
    in_table = rank == choices.measure and choices.by == (key,) and not choices.jobs
    question = (
        groups_question(visit, choices) if in_table else visit.ask("usage", by=key, where=choices.where, measures=rank)
    )
    ranked = question.frame.filter(pl.col(rank) > 0).sort(rank, descending=True, maintain_order=True)
    names = ranked[key].cast(pl.String).fill_null("").to_list()
    hues = assign_hues(filter(None, names), visit.project_hues if key == "project" else None)
    return hues, set(names) - set(hues)


def _headline(visit: PageContext, choices: Choices) -> Node:
    measures = ",".join([*_HEADLINES, "estimated_core_seconds"])
    question = visit.ask("usage", where=choices.where, measures=measures, compare=int(choices.comparable) or None)
    row, recorded = question.row, any(row["runs"] for row in visit.coverage)

    def headline(name: str) -> Node:
        before = row.get(f"previous_{name}")
        note: Node = None if before is None else f"{scale_of(name).write(before)} in the period before"
        if name == "core_hours" and row["estimated_core_seconds"]:
            more = f"{core_hours(row['estimated_core_seconds'])} {'more ' if recorded else ''}estimated"
            note = [box("", more), note] if note and recorded else more
        if not recorded:
            return figure(MEASURES[name].title, UNKNOWN, note=note if name == "core_hours" else None)
        if name == "active_users" and row[name] is None:
            return figure(MEASURES[name].title, "Hidden", note="Other people are not counted")
        return figure(MEASURES[name].title, scale_of(name).write(row[name]), before and change(row[name], before), note)

    return box("card figures", *map(headline, _HEADLINES), download(question), id="headline")


def _steps(visit: PageContext) -> tuple[dict[str, str], dict[str | int, Period]]:
    """The parameters that cut the period into a readable number of steps, and each step by its key's value."""
    window, calendar = visit.window, visit.clock.calendar
    if (length := window.end - window.start) < 12 * HOUR:
        step = step_for(window, 60)
        first = window.start - (window.start - calendar.containing(window.start, "day").start) % step
        return {"by": "time", "step": f"{step}s"}, {at: Period(at, at + step) for at in range(first, window.end, step)}
    unit = next((unit for unit, longest in _UNITS if length <= longest), "year")
    return {"by": unit}, {period.name: period for period in calendar.split(window, unit)}


def _over_time(visit: PageContext, choices: Choices, key: str | None, hues: dict[str, str], more: set[str]) -> Node:
    measure, (cut, steps) = choices.measure, _steps(visit)
    unit, stacked = cut["by"], MEASURES[measure].additive
    whole = visit.ask("usage", where=choices.where, measures=measure, **cut)
    question = whole.changed(by=f"{unit},{key}") if key else whole

    def values(frame: pl.DataFrame) -> list[float | None]:
        known = dict(frame.select(unit, measure).rows())
        return [known.get(step, 0 if stacked else None) for step in steps]

    series = []
    # Where the groups are few and add up, one question gives both the leaders and the whole.
    at_once = stacked and len(more) <= _FEW_GROUPS
    if key and hues:
        others = [condition for condition in choices.where if condition.partition("=")[0].strip() != key]
        narrowed = question.changed(where=[*others, *(f"{key}={name}" for name in hues)])
        leading = question.frame if at_once else narrowed.frame
        series = [
            Series(name, hue, values(leading.filter(pl.col(key).cast(pl.String) == name))) for name, hue in hues.items()
        ]
    if not series:
        series = [Series(NONE if key and more else "All", "cap-busy", values(whole.frame))]
    elif more and stacked:
        totals = question.frame.group_by(unit).agg(pl.sum(measure)) if at_once else whole.frame
        parts = zip(values(totals), *(one.values for one in series), strict=True)
        series.append(
            Series(
                "Other" if any(more) else NONE,
                OTHER,
                [max(0, (total or 0) - sum(filter(None, own))) for total, *own in parts],
            )
        )

    clock, periods = visit.clock, list(steps.values())
    labels = {(clock.period(p) if p.unit not in (None, "hour") else clock.full(p.start)): p for p in periods}
    if len(labels) < len(periods):  # the hour that repeats when clocks go back
        labels = {f"{clock.full(p.start)} {clock.calendar.local(p.start):%z}": p for p in periods}
    canvas = Canvas(visit.palette, clock, replace(periods[0], end=periods[-1].end), visit.chart_width - 60)
    drawing = usage_chart(
        series,
        labels,
        scale_of(measure),
        stacked=stacked,
        incomplete=incomplete_since(visit),
        canvas=canvas,
        meta=zoom_links(visit),
    )
    about = f"Per {duration(periods[0].end - periods[0].start) if unit == 'time' else unit}"
    about += (
        f", by {key_title(key).lower()}" + ("; the five largest" if any(more) and not stacked else "") if key else ""
    )
    legend = [hue_key(one.hue, shortened(one.name, 24)) for one in series] if hues else []
    chart = graph("usage-chart", drawing)
    return card("over-time", MEASURES[measure].title, chart, about=about, tools=legend, data=question)
