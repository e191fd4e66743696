"""A measure over time, for the Usage page and for a user's."""

from dataclasses import replace

import polars as pl

from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.guidance import incomplete_since
from serfboard.dashboard.components.links import zoom_links
from serfboard.dashboard.components.sheets import sheet_of
from serfboard.dashboard.components.widgets import Node, graph, hue_key
from serfboard.dashboard.components.words import NONE, duration, shortened
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.palette import OTHER, assign_hues
from serfboard.dashboard.figures.usage import Series, usage_chart
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.pages.usage.choices import Choices, key_title, key_words, scale_of
from serfboard.dashboard.pages.usage.listings import estimate_note, groups_question
from serfboard.periods import DAY, HOUR, Period
from serfboard.queries.buckets import step_for
from serfboard.queries.usage.measures import MEASURES

_FEW_GROUPS = 200
_UNITS = (("hour", 4 * DAY), ("day", 130 * DAY), ("week", 500 * DAY), ("month", 4400 * DAY))


def hues_of(visit: PageContext, choices: Choices) -> tuple[dict[str, str], set[str]]:
    """Of the key's largest values, and the other values. Where the measure does not add up, size is in core-hours."""
    if (key := choices.hued) is None:
        return {}, set()
    rank = choices.measure if MEASURES[choices.measure].additive else "core_hours"
    in_table = rank == choices.measure and choices.by == (key,)
    question = (
        groups_question(visit, choices) if in_table else visit.ask("usage", by=key, where=choices.where, measures=rank)
    )
    ranked = question.frame.filter(pl.col(rank) > 0).sort(rank, descending=True, maintain_order=True)
    names = ranked[key].cast(pl.String).fill_null("").to_list()
    hues = assign_hues(filter(None, names), visit.project_hues if key == visit.grouping else None)
    return hues, set(names) - set(hues)


def _steps(visit: PageContext) -> tuple[dict[str, str], dict[str | int, Period]]:
    """The parameters that cut the period into a readable number of steps, and each step by its key's value."""
    window, calendar = visit.window, visit.clock.calendar
    if (length := window.end - window.start) < 12 * HOUR:
        step = step_for(window, 60)
        first = window.start - (window.start - calendar.containing(window.start, "day").start) % step
        return {"by": "time", "step": f"{step}s"}, {at: Period(at, at + step) for at in range(first, window.end, step)}
    unit = next((unit for unit, longest in _UNITS if length <= longest), "year")
    return {"by": unit}, {period.name: period for period in calendar.split(window, unit)}


def over_time(visit: PageContext, choices: Choices) -> Node:
    key, (hues, more) = choices.hued, hues_of(visit, choices)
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
        unnamed = " and ".join(sorted(name or NONE for name in more))  # hidden values get no hue either
        series = [Series(unnamed or "All", "cap-busy", values(whole.frame))]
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
    about += f", by {key_words(key)}" + ("; the five largest" if any(more) and not stacked else "") if key else ""
    about += estimate_note(visit, choices)
    legend = [hue_key(one.hue, shortened(one.name, 24)) for one in series] if hues else []
    chart = graph("usage-chart", drawing)

    def sheet() -> pl.DataFrame:
        columns = {f"{key_title(key)} {one.name}" if key else MEASURES[measure].title: one.values for one in series}
        written = {title: list(map(scale_of(measure).write, values)) for title, values in columns.items()}
        return sheet_of({"From": [clock.full(period.start) for period in periods], **written})

    if not hues and (not question.certainty.known or (whole.frame.height and not whole.frame[measure].count())):
        return card(visit, "over-time", MEASURES[measure].title, nothing(question, "No record of this period tells"))
    return card(
        visit, "over-time", MEASURES[measure].title, chart, about=about, tools=legend, data=question, sheet=sheet
    )
