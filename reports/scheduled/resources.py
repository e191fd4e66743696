"""The chapters on what a funder paid for: availability, GPUs and energy."""

from dataclasses import replace

import polars as pl

from serfboard.periods import HOUR
from serfboard.queries.hosts.utilization import utilization
from serfboard.queries.selection import Selection
from serfboard.queries.usage.usage import usage
from serfboard.reports.scheduled.content import Chart, Section, Series, Table
from serfboard.reports.scheduled.scope import HUES, OTHER_HUE, Scope, tick
from serfboard.reports.scheduled.sections import stacked
from serfboard.words import duration, number, percent


def availability(scope: Scope) -> Section:
    """Of the hosts, whoever used them."""
    asked, (unit, labels) = scope.selection, scope.steps()
    where = tuple(pair for pair in asked.where if pair[0] in ("cluster", "host"))
    hosts = Selection(period=asked.period, cluster=asked.cluster, where=where)
    capacity, down = pl.col("capacity_core_seconds"), pl.col("down_core_seconds")
    frame = utilization(scope.snapshot, replace(hosts, by=(unit,))).filter(capacity > 0, down.is_not_null())
    if frame.is_empty():
        return Section("Availability", "No source tells when hosts were down in this period, so it is not known.")
    frame = frame.select(unit, capacity, down, availability=1 - down / capacity)
    whole, lost = frame.select(capacity.sum(), down.sum()).row(0)
    lead = f"Hosts were up for {percent(1 - lost / whole, 2)} of their {number(whole / HOUR)} core-hours. "
    lead += f"{number(lost / HOUR)} were lost to hosts that were down or disabled, whether planned or not."
    if lost:
        when, *_, lowest = frame.sort("availability").row(0)
        lead += f" The worst {unit} was {when}, at {percent(lowest, 1)}."
    known = dict(frame.select(unit, "availability").rows())
    up, gone = [known.get(label, 0) for label in labels], [1 - known.get(label, 1) for label in labels]
    series = [Series("Up", "#8490a8", up), Series("Down or disabled", "#cf4747", gone)]
    chart = Chart([tick(label, unit) for label in labels], series, fractions=True)
    return Section("Availability", lead, chart, sheet=("Availability", frame))


def gpus(scope: Scope) -> Section | None:
    if not (total := scope.totals["gpu_hours"]):
        return None
    measures = ("gpu_hours", "jobs", "active_users", "median_wait_seconds")
    frame = usage(scope.snapshot, replace(scope.selection, by=("gpu_type",), measures=measures))
    frame = frame.filter(pl.col("gpu_hours") > 0).sort("gpu_hours", descending=True, maintain_order=True)
    # The runs with no type are also those with no GPU.
    frame = frame.with_columns(pl.when(pl.col("gpu_type").is_not_null()).then(pl.col(measures[1:])))
    lead = f"Jobs used {number(total)} GPU-hours"
    if (busy := utilization(scope.snapshot, scope.selection).row(0, named=True).get("gpu_utilization")) is not None:
        lead += f", which is {percent(busy)} of those available"
    _, chart = stacked(scope, "gpu_type", "gpu_hours", frame["gpu_type"].to_list())
    if not frame["gpu_type"].count():
        return Section("GPUs", f"{lead}.", replace(chart, series=[replace(chart.series[0], name="GPU-hours")]))
    rows = [
        [
            scope.name("gpu_type", kind),
            number(hours),
            percent(hours / total),
            number(jobs),
            number(users),
            duration(wait),
        ]
        for kind, hours, jobs, users, wait in frame.rows()
    ]
    table = Table(["Type", "GPU-hours", "Share", "Jobs", "Users", "Median wait"], rows)
    return Section("GPUs", f"{lead}.", chart, table, ("GPUs", frame))


def energy(scope: Scope) -> Section:
    (unit, labels), settings = scope.steps(), scope.snapshot.settings.energy
    measures = ("energy_kwh", "estimated_energy_kwh", "co2_kg")
    frame = usage(scope.snapshot, replace(scope.selection, by=(unit,), measures=measures))
    kwh, guessed, carbon = frame.select(pl.col(measures).sum()).row(0)
    if not kwh:
        return Section("Energy", "No record states the energy of a job, and the settings give no way to estimate it.")
    lead = f"Jobs used {'an estimated ' if guessed else ''}{number(kwh)} kWh"
    lead += f", with cooling and supply at a PUE of {settings.pue}." if settings.pue != 1 else "."
    if settings.grams_per_kwh is not None:
        lead += f" At {number(settings.grams_per_kwh)} g per kWh that is {number(carbon)} kg of carbon dioxide."
    if guessed:
        part = "All" if guessed >= kwh else percent(guessed / kwh)
        lead += f" {part} of it is estimated from cores and GPUs, and not measured."
    elif not settings.watts_per_core:
        lead += " Jobs whose records state no energy are left out."
    steps = {row[0]: row[1:3] for row in frame.fill_null(0).rows()}
    values = [steps.get(label, (0, 0)) for label in labels]
    series = [
        Series("Measured", HUES[1], [max(whole - guess, 0) for whole, guess in values]),
        Series("Estimated", OTHER_HUE, [guess for _, guess in values]),
    ]
    chart = Chart([tick(label, unit) for label in labels], [one for one in series if sum(one.values) > kwh / 1e9])
    return Section("Energy", f"{lead} Idle hosts are not counted.", chart, sheet=("Energy", frame))
