"""The usual chapters of a report. Each is left out where it would have nothing to say."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl
import polars.selectors as cs

from serfboard.periods import DAY, HOUR
from serfboard.queries.fairshare.fairshare import fairshare
from serfboard.queries.hosts.utilization import utilization
from serfboard.queries.keys import TIME_KEYS
from serfboard.queries.usage.measures import MEASURES
from serfboard.queries.usage.usage import usage
from serfboard.reports.phrases import one_line
from serfboard.reports.scheduled.content import Chart, Section, Series, Table
from serfboard.reports.scheduled.scope import HUES, OTHER_HUE, Scope, change, figure_text, is_personal, spoken, tick
from serfboard.words import NONE, UNKNOWN, counted, duration, key_heading, key_name, listing, moment, number, percent

TOP = 10
MOST_ROWS = 40
_CAPACITY = {
    "busy": ("Busy", "#8490a8"),
    "held": ("Held for reservations", "#6d6fdc"),
    "stranded": ("Stranded", "#d9772b"),
    "down": ("Down", "#cf4747"),
    "idle": ("Idle", "#e6e9ef"),
}
_VERDICTS = {"over": "Over its share", "under": "Under its share", "on_target": "On target"}


def over_time(scope: Scope) -> Section | None:
    for key in (scope.grouping, "queue") if scope.report.anonymous else (scope.grouping, "user", "queue"):
        if (groups := active_groups(scope, key)).height > 1:
            break
    if not groups["core_hours"].sum():
        return None
    frame, chart = stacked(scope, key, "core_hours", groups[key].to_list())
    unit, labels = scope.steps()
    peak, when = max(zip(map(sum, zip(*(one.values for one in chart.series), strict=True)), labels, strict=True))
    lead = f"Core-hours per {unit}, by {key}. The busiest {unit} was {spoken(when, unit)}, with {number(peak)}."
    return Section("Usage over time", lead, chart, sheet=("Over time", frame))


def active_groups(scope: Scope, key: str, *, compare: bool = False) -> pl.DataFrame:
    """Those that ran something, as the count of active users has it, the largest first. Every chapter counts these."""
    measures = ("core_hours", "gpu_hours", "jobs", "active_users")
    frame = usage(scope.snapshot, replace(scope.selection, by=(key,), measures=measures, compare=compare))
    frame = frame.filter((pl.col("active_users") > 0) | (pl.col("core_hours") > 0)).drop(cs.ends_with("active_users"))
    return frame.sort("core_hours", descending=True, maintain_order=True)


def stacked(scope: Scope, key: str, measure: str, ranked: list[Any]) -> tuple[pl.DataFrame, Chart]:
    """The measure over time, with a color for each of the first of these values."""
    unit, labels = scope.steps()
    frame = usage(scope.snapshot, replace(scope.selection, by=(unit, key), measures=(measure,)))

    def per_step(names: list[Any]) -> list[float]:
        rows = frame.filter(pl.col(key).is_in(pl.Series(names, dtype=frame[key].dtype).implode(), nulls_equal=True))
        sums = dict(rows.group_by(unit).agg(pl.sum(measure)).rows())
        return [sums.get(label, 0) for label in labels]

    series = [Series(scope.name(key, name), hue, per_step([name])) for name, hue in zip(ranked, HUES, strict=False)]
    if rest := ranked[len(HUES) :]:
        named = sum(name is not None for name in rest)
        series.append(Series(counted(named, "other") if named else NONE, OTHER_HUE, per_step(rest)))
    return frame, Chart([tick(label, unit) for label in labels], series)


def ranking(scope: Scope, key: str) -> Section | None:
    if scope.report.anonymous and is_personal(key):
        return None
    frame = active_groups(scope, key, compare=scope.comparable)
    total, named = float(frame["core_hours"].sum()), frame[key].count()
    if not (total and named) or len(scope.selection.values(key)) == 1:
        return None
    top, title = frame.head(TOP).to_dicts(), _plural(key_name(key))
    columns: dict[str, Callable[[dict[str, Any]], str]] = {
        key_heading(key): lambda row: scope.name(key, row[key]),
        "Core-hours": lambda row: number(row["core_hours"]),
        "Share": lambda row: percent(row["core_hours"] / total),
    }
    if scope.comparable:
        columns["Change"] = lambda row: change(row["core_hours"], row["previous_core_hours"])
    if frame["gpu_hours"].sum():
        columns["GPU-hours"] = lambda row: number(row["gpu_hours"])
    columns["Jobs"] = lambda row: number(row["jobs"])
    shown = [row for row in top if row[key] is not None]
    lead = (
        f"{scope.name(key, shown[0][key])} used the most, {percent(shown[0]['core_hours'] / total)} of the core-hours."
    )
    if len(shown) < named:
        lead += f" These {len(shown)} of {named:,} {title} used {percent(sum(r['core_hours'] for r in shown) / total)}."
    rows = [[text(row) for text in columns.values()] for row in top]
    table = Table(list(columns), rows, bars=[row["core_hours"] / top[0]["core_hours"] for row in top])
    return Section(f"Top {title}", lead, table=table, sheet=(title[0].upper() + title[1:], frame))


def _plural(noun: str) -> str:
    """`field of science` gives `fields of science`."""
    head, of, rest = noun.partition(" of ")
    if head[-1] in "sS0123456789":
        return noun
    return (f"{head[:-1]}ies" if re.search("[^aeiou]y$", head) else f"{head}s") + of + rest


def capacity(scope: Scope) -> Section | None:
    snapshot, selection, shared = scope.snapshot, scope.selection, scope.shared
    unit, labels = scope.steps()
    frame = utilization(snapshot, replace(selection, by=(unit,)))
    whole = utilization(snapshot, selection).row(0, named=True)
    if whole["utilization"] is None or not whole["busy_core_seconds"]:
        return None
    steps = {row[unit]: row for row in frame.to_dicts() if row["capacity_core_seconds"]}

    def fractions(part: str) -> list[float]:
        rows = [steps.get(label) for label in labels]
        return [(row[f"{part}_core_seconds"] or 0) / row["capacity_core_seconds"] if row else 0 for row in rows]

    parts = [part for part in (["busy"] if shared else _CAPACITY) if whole[f"{part}_core_seconds"]]
    available = (whole["capacity_core_seconds"] - (whole["down_core_seconds"] or 0)) / HOUR
    lead = f"{'These jobs' if shared else 'Jobs'} occupied {percent(whole['utilization'])} of the "
    lead += f"{number(available)} core-hours that were available."
    losses = [
        f"{_CAPACITY[part][0].lower()}, {percent(whole[f'{part}_core_seconds'] / whole['capacity_core_seconds'])}"
        for part in parts[1:]
    ]
    lead += f" Of all capacity: {'; '.join(losses)}." if losses else ""
    lead += " The capacity is estimated from the jobs, since no source states it." if whole["estimated"] else ""
    lead += " More was allocated than the hosts are known to have." if whole["over_capacity"] else ""
    series = [Series(*_CAPACITY[part], fractions(part)) for part in parts]
    chart = Chart([tick(label, unit) for label in labels], series, fractions=True)
    return Section("Utilization", lead, chart, sheet=("Utilization", frame))


def fair_share(scope: Scope) -> Section | None:
    snapshot, selection = scope.snapshot, scope.selection
    # The tree knows users and projects only, so under any other filter it would show people who are not selected.
    if selection.keys - {"cluster", "user", "project", "queue", "host", "outcome", "size", *TIME_KEYS}:
        return None
    own = tuple(condition for condition in selection.where if condition[0] in ("cluster", "user", "project"))
    if not all(value for _, value in own):  # the nodes with no project are everyone's
        return None
    frame = fairshare(snapshot, replace(selection, where=own, unless=())).filter(pl.col("depth") > 0)
    as_of, frame = min(frame["as_of"].drop_nulls(), default=selection.bounds.end), frame.drop("as_of")
    for key, value in selection.unless:
        frame = frame.filter(pl.col(key).ne_missing(value)) if key in ("user", "project", "cluster") else frame
    if scope.report.anonymous and frame.height and (frame := frame.filter(pl.col("user").is_null())).is_empty():
        return None
    judged = frame.filter(pl.col("target").is_not_null() & pl.col("actual").is_not_null())
    if judged.is_empty():
        return None
    # Everyone's report shows the groups; a group's own also shows its members.
    levels = judged["depth"].unique().sort()
    deepest = levels[-1] if selection.keys & {"user", "project"} else levels[0]
    if judged.filter(pl.col("depth") <= deepest).height == 1:
        deepest = levels[min(1, len(levels) - 1)]
    shown = judged.filter(pl.col("depth") <= deepest).head(MOST_ROWS).to_dicts()
    several = judged["cluster"].n_unique() > 1
    names = [one_line((f"{row['cluster']}: " if several else "") + row["path"].lstrip("/")) for row in shown]
    rows = [
        [name, _VERDICTS.get(row["verdict"], UNKNOWN), f"{row['target']:.1%}", f"{row['actual']:.1%}"]
        for name, row in zip(names, shown, strict=True)
    ]
    lead = ""
    for verdict in ("over", "under"):
        if those := [name for name, row in zip(names, shown, strict=True) if row["verdict"] == verdict]:
            lead += f"{verdict.capitalize()} their share: {listing(those, 4)}. "
    if not lead and all(row["verdict"] for row in shown):
        lead = "All are close to their share. "
    origin = "as the scheduler reported it" if set(judged["origin"]) == {"scheduler"} else "estimated from the jobs"
    is_timely = abs(selection.bounds.end - as_of) <= DAY
    when = "at the period's end" if is_timely else f"as of {moment(snapshot.settings.calendar, as_of)}"
    lead += f"Actual is the part of recent usage {when}, {origin}."
    table = Table(["Share", "Standing", "Target", "Actual"], rows, names=2)
    return Section("Fair share", lead, table=table, sheet=("Fair share", frame))


def waits(scope: Scope) -> Section | None:
    snapshot, selection, totals = scope.snapshot, scope.selection, scope.totals
    if totals["median_wait_seconds"] is None:
        return None
    measures = ("jobs_started", "median_wait_seconds", "p90_wait_seconds", "max_wait_seconds")
    frame = usage(snapshot, replace(selection, by=("size",), measures=measures)).drop_nulls("median_wait_seconds")
    rows = [
        [
            f"{size} core{'s' * (size != '1')}".replace("-", "–") if size else UNKNOWN,
            *map(duration, times),
            number(jobs),
        ]
        for size, jobs, *times in frame.rows()
    ]
    lead = (
        f"From submission, half of the jobs started within {duration(totals['median_wait_seconds'])}, "
        f"and nine in ten within {duration(totals['p90_wait_seconds'])}."
    )
    longest = max(frame["median_wait_seconds"]) or 1
    header = ["Job size", "Median wait", "90th percentile", "Longest", "Jobs started"]
    table = Table(header, rows, bars=[wait / longest for wait in frame["median_wait_seconds"]])
    return Section("Waits", lead, table=table, sheet=("Waits", frame))


def detail(scope: Scope) -> Section | None:
    measures = [name for name in scope.detail.columns if name in MEASURES]
    by, usual = [name for name in scope.detail.columns if name not in measures], ["core_hours", "jobs"]
    shown = usual if {*usual, "core_seconds"} <= set(measures) else measures[:4]
    frame = scope.detail.filter(pl.any_horizontal(pl.col(shown) != 0))
    if not (by := [key for key in by if frame[key].count()]):
        return None
    exact = not {"csv", "excel-csv", "xlsx"}.isdisjoint(scope.report.formats)
    lead = "The spreadsheet that comes with this report has all the exact figures." if exact else ""
    if frame.height > MOST_ROWS:
        lead = f"The largest {MOST_ROWS}, by {_within_a_sentence(shown[0])}. {lead}".strip()
        frame = frame.sort(shown[0], descending=True, nulls_last=True, maintain_order=True).head(MOST_ROWS)
    rows = [
        [*(scope.name(key, row[key]) for key in by), *(figure_text(name, row[name]) for name in shown)]
        for row in frame.to_dicts()
    ]
    header = [*map(key_heading, by), *(MEASURES[name].title for name in shown)]
    return Section(f"Usage by {' and '.join(map(key_name, by))}", lead, table=Table(header, rows, len(by)))


def _within_a_sentence(measure: str) -> str:
    title = MEASURES[measure].title
    return title if title[1].isupper() else title[0].lower() + title[1:]
