"""The chapters of a report. Each is left out where it would have nothing to say."""

from dataclasses import replace
from typing import Any

import polars as pl

from serfboard.periods import DAY, HOUR, Period
from serfboard.queries.fairshare.fairshare import fairshare
from serfboard.queries.hosts.utilization import utilization
from serfboard.queries.keys import TIME_KEYS
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import MEASURES
from serfboard.queries.usage.usage import usage
from serfboard.reports.phrases import month_title, one_line
from serfboard.reports.scheduled.content import Chart, Section, Series, Table
from serfboard.store import Snapshot
from serfboard.words import NONE, UNKNOWN, counted, duration, listing, number, percent

TOP = 10
MOST_ROWS = 40
_HUES = ("#3b6cb4", "#22806a", "#dba63a", "#96477f", "#6cbfe0")
_OTHERS = "#9aa1ae"
_CAPACITY = {
    "busy": ("Busy", "#8490a8"),
    "held": ("Held for reservations", "#6d6fdc"),
    "stranded": ("Stranded by memory", "#d9772b"),
    "down": ("Down", "#cf4747"),
    "idle": ("Idle", "#e6e9ef"),
}
_VERDICTS = {"over": "Over its share", "under": "Under its share", "on_target": "On target"}


def change(now: float, before: float | None) -> str:
    if not before:
        return "new" if now and before == 0 else UNKNOWN
    ratio = round(now / before - 1, 2)
    return f"{ratio:+,.0%}".replace("-", "−") if ratio else "±0%"


def over_time(snapshot: Snapshot, selection: Selection) -> Section | None:
    unit, labels = _steps(snapshot, selection)
    for key in ("project", "user", "queue"):
        frame = usage(snapshot, replace(selection, by=(unit, key), measures=("core_hours",)))
        if frame[key].n_unique() > 1:
            break
    if not frame["core_hours"].sum():
        return None
    sizes = frame.group_by(key).agg(pl.sum("core_hours")).sort("core_hours", key, descending=[True, False])
    leaders = sizes[key].to_list()[: len(_HUES)]

    def per_step(rows: pl.DataFrame) -> list[float]:
        sums = dict(rows.group_by(unit).agg(pl.sum("core_hours")).rows())
        return [sums.get(label, 0) for label in labels]

    series = [
        Series(_name(name), hue, per_step(frame.filter(pl.col(key).eq_missing(name))))
        for name, hue in zip(leaders, _HUES, strict=False)
    ]
    if sizes.height > len(leaders):
        rest = frame.join(sizes[len(leaders) :], on=key, how="semi", nulls_equal=True)
        series.append(Series(counted(sizes.height - len(leaders), "other"), _OTHERS, per_step(rest)))
    peak, when = max(zip(per_step(frame), labels, strict=True))
    lead = f"Core-hours per {unit}, by {key}. The busiest {unit} was {_spoken(when, unit)}, with {number(peak)}."
    chart = Chart([_tick(label, unit) for label in labels], series)
    return Section("Usage over time", lead, chart, sheet=("Over time", frame))


def ranking(snapshot: Snapshot, selection: Selection, key: str, earlier: Selection | None) -> Section | None:
    measures = ("core_hours", "gpu_hours", "jobs")
    frame = usage(snapshot, replace(selection, by=(key,), measures=measures, compare=earlier is not None))
    frame = frame.filter((pl.col("core_hours") > 0) | (pl.col("jobs") > 0))
    frame = frame.sort("core_hours", descending=True, maintain_order=True)
    total = float(frame["core_hours"].sum())
    if not total or len(selection.values(key)) == 1 or frame[key].null_count() == frame.height:
        return None
    top, gpus = frame.head(TOP).to_dicts(), bool(frame["gpu_hours"].sum())
    rows = [
        [_name(row[key]), number(row["core_hours"]), percent(row["core_hours"] / total)]
        + ([change(row["core_hours"], row["previous_core_hours"])] if earlier else [])
        + [number(row["gpu_hours"])] * gpus
        + [number(row["jobs"])]
        for row in top
    ]
    header = [
        key.capitalize(),
        "Core-hours",
        "Share",
        *(["Change"] if earlier else []),
        *(["GPU-hours"] if gpus else []),
        "Jobs",
    ]
    lead = f"{_name(top[0][key])} used the most, {percent(top[0]['core_hours'] / total)} of the core-hours."
    if frame.height > TOP:
        lead += f" These {TOP} of {frame.height:,} {key}s used {percent(sum(r['core_hours'] for r in top) / total)}."
    bars = [row["core_hours"] / top[0]["core_hours"] for row in top]
    return Section(f"Top {key}s", lead, table=Table(header, rows, bars=bars), sheet=(f"{key.capitalize()}s", frame))


def capacity(snapshot: Snapshot, selection: Selection, *, shared: bool) -> Section | None:
    """With `shared`, the selection is only some of those who use the hosts, and the rest is not theirs to see."""
    unit, labels = _steps(snapshot, selection)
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
    chart = Chart([_tick(label, unit) for label in labels], series, fractions=True)
    return Section("Utilization", lead, chart, sheet=("Utilization", frame))


def fair_share(snapshot: Snapshot, selection: Selection) -> Section | None:
    # The tree knows users and projects only, so under any other filter it would show people who are not selected.
    if selection.keys - {"cluster", "user", "project", "queue", "host", "outcome", "size", *TIME_KEYS}:
        return None
    own = tuple(condition for condition in selection.where if condition[0] in ("cluster", "user", "project"))
    frame = fairshare(snapshot, replace(selection, where=own)).filter(pl.col("depth") > 0).drop("as_of")
    judged = frame.filter(pl.col("target").is_not_null() & pl.col("actual").is_not_null())
    if judged.is_empty():
        return Section("Fair share", "No shares are known, so usage cannot be set against a target.")
    # Everyone's report shows the groups; a group's own also shows its members.
    levels = judged["depth"].unique().sort()
    deepest = levels[-1] if selection.keys & {"user", "project"} else levels[0]
    if judged.filter(pl.col("depth") <= deepest).height == 1:
        deepest = levels[min(1, len(levels) - 1)]
    shown = judged.filter(pl.col("depth") <= deepest).head(MOST_ROWS).to_dicts()
    several = judged["cluster"].n_unique() > 1
    names = [_name((f"{row['cluster']}: " if several else "") + row["path"].lstrip("/")) for row in shown]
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
    lead += f"Actual is the part of recent usage at the period's end, {origin}."
    table = Table(["Share", "Standing", "Target", "Actual"], rows, names=2)
    return Section("Fair share", lead, table=table, sheet=("Fair share", frame))


def waits(snapshot: Snapshot, selection: Selection, totals: dict[str, Any]) -> Section | None:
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


def detail(frame: pl.DataFrame, by: tuple[str, ...]) -> Section | None:
    if not by or frame.is_empty():
        return None
    measures = [name for name in frame.columns if name not in by]
    usual = ["core_hours", "jobs"]
    shown = usual if {*usual, "core_seconds"} <= set(measures) else measures[:4]
    lead = "The CSV and the workbook have the exact figures."
    if frame.height > MOST_ROWS:
        lead = f"The largest {MOST_ROWS} of {frame.height:,} rows. The CSV and the workbook have them all."
        rank = pl.col(shown[0]).fill_null(0).rank("ordinal", descending=True)
        frame = frame.filter(rank <= MOST_ROWS)
    rows = [
        [*(_name(row[key]) for key in by), *(_figure(name, row[name]) for name in shown)] for row in frame.to_dicts()
    ]
    header = [*(key.replace("_", " ").capitalize() for key in by), *(MEASURES[name].title for name in shown)]
    return Section(f"Usage by {' and '.join(by)}".replace("_", " "), lead, table=Table(header, rows, len(by)))


def _figure(measure: str, value: float | None) -> str:
    if measure in ("utilization", "cpu_efficiency"):
        return percent(value)
    return duration(value) if measure.endswith(("wait_seconds", "wall_seconds")) else number(value)


def _name(value: object) -> str:
    return NONE if value is None else one_line(str(value))


def _steps(snapshot: Snapshot, selection: Selection) -> tuple[str, list[str]]:
    period = selection.period or Period(0, 0)
    days = (period.end - period.start) / DAY
    unit = "hour" if days < 2.5 else "day" if days < 100 else "month"
    return unit, [step.name for step in selection.calendar(snapshot).split(period, unit)]


def _tick(label: str, unit: str) -> str:
    if unit == "hour":
        return label[11:16]
    return f"{month_title(label[:7])[:3]} {int(label[8:]) if unit == 'day' else label[:4]}"


def _spoken(label: str, unit: str) -> str:
    return label[:16].replace("T", " ") if unit == "hour" else label
