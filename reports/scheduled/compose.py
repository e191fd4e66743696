"""Gathers a report's figures from the same views that the pages show."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from serfboard.periods import HOUR, Calendar, Period
from serfboard.queries.usage.completeness import is_covered, silences
from serfboard.queries.usage.usage import usage
from serfboard.queries.views import view_named
from serfboard.reports.caveats import caveats
from serfboard.reports.phrases import one_line, period_title
from serfboard.reports.scheduled.chapters import chapters
from serfboard.reports.scheduled.content import Content, Figure
from serfboard.reports.scheduled.logos import read_logo
from serfboard.reports.scheduled.parts import selection_of
from serfboard.reports.scheduled.scope import Scope, change, is_personal
from serfboard.settings.reports import ReportSettings
from serfboard.store import Snapshot
from serfboard.words import NONE, counted, duration, key_name, listing, moment, number, percent, span

_TOTALS = ("core_hours", "gpu_hours", "jobs", "active_users", "utilization", "median_wait_seconds", "p90_wait_seconds")
_WORDING: dict[str, Callable[[float | None], str]] = {"utilization": percent, "median_wait_seconds": duration}


def compose(snapshot: Snapshot, report: ReportSettings, period: Period, part: str | None, now: int) -> Content:
    """Every figure comes through one selection, which is what keeps a part to its own data."""
    selection, calendar = selection_of(snapshot, report, period, part), snapshot.settings.calendar
    earlier = replace(selection, period=_before(calendar, period))
    assert earlier.period
    measures = (*_TOTALS, "estimated_core_seconds")
    totals = [usage(snapshot, replace(each, measures=measures)) for each in (selection, earlier)]
    current, previous = (frame.row(0, named=True) for frame in totals)
    found = caveats(snapshot, period, selection)
    notes = [caveat.text for caveat in found]

    clusters = [selection.cluster] if selection.cluster else selection.values("cluster") or snapshot.clusters
    against = period_title(calendar, earlier.period).replace("Week", "week") if period.unit else "the period before"
    if period.unit in ("hour", "day"):
        against = f"the previous {period.unit}"
    covered = [is_covered(snapshot, selection, each) for each in (earlier.period, period)]
    if not (comparable := all(covered)):
        previous = dict.fromkeys(previous)
        lacking = "all of this period" if covered[0] else against
        notes.append(f"The data does not cover {lacking}, so nothing is compared.")
    elif quiet := silences(snapshot, earlier.period).filter(pl.col("cluster").is_in(clusters)).head(1).rows():
        ((cluster, start, end),) = quiet
        notes.append(f"In {against}, no run ended on {cluster} for {duration(end - start)}, so a log may be missing.")

    by = tuple(key for key in report.by if not (report.anonymous and is_personal(key)))
    detailed = view_named("usage").frame(snapshot, replace(selection, by=by, measures=report.measures))
    scope = Scope(snapshot, report, part, selection, comparable, current, detailed)
    provisional, shared = any(caveat.provisional for caveat in found), scope.shared
    title = one_line(report.title)
    if part is not None and report.split:
        title += f": {scope.name(report.split, part) if part else f'no {key_name(report.split)}'}"
    return Content(
        title=title,
        period=period_title(calendar, period),
        scope=[
            f"{span(calendar, period)} ({calendar.zone.key})",
            *([f"cluster {listing(clusters)}"] if clusters else []),
            *_conditions(scope),
        ],
        subject=f"{title}, {period_title(calendar, period)}" + (" (provisional)" if provisional else ""),
        made=now,
        made_text=moment(calendar, now),
        provisional=provisional,
        summary=_summary(current, previous, against, shared),
        figures=_figures(current, previous, shared),
        sections=list(chapters(scope)),
        notes=notes or ["No gaps were found in the data of this period."],
        totals=pl.DataFrame(
            [(name, current[name], previous[name]) for name in _TOTALS],
            schema={"measure": pl.String, "value": pl.Float64, "previous": pl.Float64},
            orient="row",
        ),
        usage=detailed,
        text=report.text,
        logo=read_logo(report.logo) if report.logo else None,
    )


def _conditions(scope: Scope) -> Iterator[str]:
    """Whoever is left out is not named."""
    where, unless = scope.selection.where, scope.selection.unless
    for key in sorted({key for key, _ in where}):
        values = [one_line(value) or NONE for value in scope.selection.values(key)]
        hidden = scope.report.anonymous and is_personal(key)
        yield counted(len(values), f"chosen {key_name(key)}") if hidden else f"{key_name(key)} {listing(values)}"
    for key in sorted({key for key, _ in unless}):
        yield f"without {counted(sum(name == key for name, _ in unless), key_name(key))}"


def _before(calendar: Calendar, period: Period) -> Period:
    before = calendar.before(period)
    return replace(before, start=max(0, before.start))


def _summary(now: dict[str, Any], before: dict[str, Any], against: str, shared: bool) -> str:
    if not now["active_users"]:
        return "No job is on record for this period."
    text = f"{counted(now['active_users'], 'user')} used {number(now['core_hours'])} core-hours"
    if before["core_hours"]:
        ratio = now["core_hours"] / before["core_hours"] - 1
        how = "about as much as" if abs(ratio) < 0.005 else f"{abs(ratio):.0%} {'more' if ratio > 0 else 'less'} than"
        text += f", {how} in {against}"
    text += "."
    if more := now["estimated_core_seconds"]:
        text += f" Jobs that have no record yet add about {number(more / HOUR)}."
    if now["utilization"] is not None:
        busy = percent(now["utilization"])
        text += (
            f" In all that is {busy} of the available cores." if shared else f" The available cores were {busy} busy."
        )
    if now["median_wait_seconds"] is not None:
        text += f" Half of the jobs started within {duration(now['median_wait_seconds'])}."
    return text


def _figures(now: dict[str, Any], before: dict[str, Any], shared: bool) -> list[Figure]:
    def figure(label: str, name: str) -> Figure:
        text = _WORDING.get(name, number)
        if before[name] is None or now[name] is None:
            return Figure(label, text(now[name]), "")
        trend = f"{change(now[name], before[name])} " if name.endswith(("hours", "jobs")) and before[name] else ""
        return Figure(
            label, text(now[name]), f"{trend}from {text(before[name])}" if trend else f"was {text(before[name])}"
        )

    figures = [figure("Core-hours", "core_hours")]
    if now["gpu_hours"] or before["gpu_hours"]:
        figures.append(figure("GPU-hours", "gpu_hours"))
    return [
        *figures,
        figure("Jobs ended", "jobs"),
        figure("Active users", "active_users"),
        figure("Share of capacity" if shared else "Utilization", "utilization"),
        figure("Median wait", "median_wait_seconds"),
    ]
