"""Figures for Prometheus."""

import time
from collections.abc import Iterator
from contextlib import suppress

import polars as pl
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from serfboard.dashboard.frame.context import Site
from serfboard.errors import SettingsError
from serfboard.periods import Period
from serfboard.queries.billing.budgets import budgets
from serfboard.queries.fairshare.fairshare import fairshare
from serfboard.queries.forecast.explanations import waiting_with_reasons
from serfboard.queries.forecast.reasons import WAITS_FOR
from serfboard.queries.hosts.hosts import hosts
from serfboard.queries.hosts.queues import hosts_by_queue
from serfboard.queries.hosts.utilization import PARTS
from serfboard.queries.jobs.waiting import waiting
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.sources.sources import coverage
from serfboard.reports.alerts.state import Watch, read_state
from serfboard.store import Snapshot

MOST_LABELS = 50
"""Of queues and groups in a cluster, and of budgets."""
_OTHER = "(other)"


class _Figures(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[GaugeMetricFamily]:
        snapshot, now = self._site.snapshot(), time.time()
        known = coverage(snapshot, Selection())
        yield GaugeMetricFamily("serfboard_problems", "Sources that cannot be read.", len(self._site.problems()))
        yield GaugeMetricFamily("serfboard_store_version", "Commits to the store.", snapshot.version)
        for name, meaning, value in (
            ("lag_seconds", "Time since the last logged event.", (now - pl.col("last")).clip(0)),
            ("load_age_seconds", "Time since anything was loaded.", (now - pl.col("loaded")).clip(0)),
            ("rejected_lines", "Lines that could not be read.", pl.col("rejects")),
            ("runs", "Recorded runs.", pl.col("runs")),
        ):
            yield _gauge(name, meaning, known.select("cluster", value=value))
        sizes = hosts(snapshot, Selection())
        yield _gauge("capacity_cores", "Cores in service.", _total(sizes, "cores"))
        parts = [
            _total(sizes, f"{part}_cores").select("cluster", pl.lit(part).alias("part"), "value") for part in PARTS
        ]
        yield _gauge("cores", "Cores in each part of capacity, now. An unknown part is absent.", pl.concat(parts))
        yield from _of_gpus(sizes)
        yield from _of_queues(snapshot)
        yield from _of_shares_and_budgets(snapshot)
        if self._site.viewer.sees_all_jobs:
            yield _gauge("alerts_firing", "Findings for which an alert is firing.", _firing(snapshot))


def _of_gpus(sizes: pl.DataFrame) -> Iterator[GaugeMetricFamily]:
    yield _gauge("capacity_gpus", "GPUs in service.", _total(sizes, "gpus"))
    yield _gauge("gpus", "GPUs that are busy, down or idle, by type.", _parts(_gpus(sizes), "gpus", "gpu_type"))


def _of_queues(snapshot: Snapshot) -> Iterator[GaugeMetricFamily]:
    """Each queue has a series for each reason, so that none is absent where it is 0."""
    queue, served = ["cluster", "queue"], hosts_by_queue(snapshot, Selection())
    jobs = waiting_with_reasons(snapshot, Selection(by=(*queue, "reason")))
    # Users can name a list of partitions, and each PBS reservation is a queue.
    named = pl.concat(
        [served.select(*queue, rank=-pl.len().over(queue).cast(pl.Int64)), jobs.select(*queue, rank=0)],
        how="vertical_relaxed",
    )
    named = named.filter(~pl.col("queue").str.contains(",")).sort("rank", "queue").unique(queue, maintain_order=True)
    named = named.filter(pl.int_range(pl.len()).over("cluster") < MOST_LABELS).select(*queue, label="queue")
    served = served.join(named, on=queue, how="semi")
    yield _gauge(
        "queue_cores",
        "Cores of a queue's hosts in each part. Queues can share hosts.",
        _parts(served, "cores", "queue"),
    )
    yield _gauge("queue_gpus", "GPUs of a queue's hosts in each part.", _parts(_gpus(served), "gpus", "queue"))
    known = waiting(snapshot, Selection(by=("cluster",))).drop_nulls("origin").select("cluster")
    jobs = jobs.join(named, on=queue, how="left").with_columns(queue=pl.col("label").fill_null(_OTHER))
    queues = pl.concat([named.select(queue), known.with_columns(queue=pl.lit(_OTHER))]).join(known, on="cluster")
    every = pl.concat([queues.join(pl.DataFrame({"reason": list(WAITS_FOR)}), how="cross"), jobs], how="diagonal")
    for name, meaning in (
        ("jobs", "Jobs that wait, by reason."),
        ("cores", "Cores that waiting jobs are known to ask for."),
    ):
        yield _gauge(f"waiting_{name}", meaning, every.group_by(*queue, "reason").agg(value=pl.col(name).sum()))
    longest = every.group_by(queue).agg(value=pl.col("longest_wait_seconds").max().fill_null(0))
    yield _gauge("longest_wait_seconds", "How long the oldest waiting job has waited.", longest)


def _of_shares_and_budgets(snapshot: Snapshot) -> Iterator[GaugeMetricFamily]:
    groups = (
        fairshare(snapshot, Selection()).filter(depth=1).unique(["cluster", "path"]).sort(-pl.col("target"), "path")
    )
    groups = groups.filter(pl.int_range(pl.len()).over("cluster") < MOST_LABELS)
    for name, meaning in (
        ("target", "A top-level group's share."),
        ("actual", "A top-level group's part of the decayed usage."),
    ):
        yield _gauge(f"share_{name}_ratio", meaning, groups.select("cluster", group="path", value=name))
    with suppress(SettingsError):  # `attention` tells of that
        today = snapshot.settings.calendar.local((data_span(snapshot) or Period(0, 0)).end).date()
        current = pl.lit(today).is_between(pl.col("first_day").fill_null(today), pl.col("last_day").fill_null(today))
        fullest = budgets(snapshot).filter(current).sort("used_fraction", "payer", descending=True, nulls_last=True)
        fullest = fullest.unique(["payer", "unit"], maintain_order=True).head(MOST_LABELS)
        used = fullest.select("payer", "unit", value="used_fraction")
        yield _gauge("budget_used_ratio", "The part of a current budget that is used.", used)


def _firing(snapshot: Snapshot) -> pl.DataFrame:
    watches, rows = read_state(snapshot.folder).watches, []
    for alert in snapshot.settings.alert:
        kinds = [notice.kind for notice in watches.get(alert.name, Watch()).firing.values()]
        rows += [(alert.name, kind, kinds.count(kind)) for kind in dict.fromkeys(alert.kinds)]
    return pl.DataFrame(rows, ["alert", "kind", "value"], orient="row")


def _gpus(sizes: pl.DataFrame) -> pl.DataFrame:
    free, is_out = (pl.col("gpus") - pl.col("busy_gpus")).clip(0), pl.col("state").is_in(["down", "disabled"])
    return sizes.filter(pl.col("gpus") > 0).with_columns(down_gpus=free * is_out, idle_gpus=free * ~is_out)


def _parts(sizes: pl.DataFrame, unit: str, key: str) -> pl.DataFrame:
    columns = {f"{part}_{unit}": part for part in PARTS if f"{part}_{unit}" in sizes.columns}
    amounts = sizes.select(
        "cluster",
        pl.col(key).fill_null(""),
        *(pl.col(name).cast(pl.Float64).alias(part) for name, part in columns.items()),
    )
    long = amounts.unpivot(index=["cluster", key], variable_name="part").drop_nulls("value")
    return long.group_by("cluster", key, "part").agg(pl.col("value").sum())


def _total(sizes: pl.DataFrame, column: str) -> pl.DataFrame:
    return sizes.drop_nulls(column).group_by("cluster").agg(value=pl.col(column).sum())


def _gauge(name: str, meaning: str, rows: pl.DataFrame) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"serfboard_{name}", meaning, labels=rows.columns[:-1])
    for *labels, value in rows.drop_nulls("value").iter_rows():
        gauge.add_metric(labels, value)
    return gauge


def metrics(site: Site) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Figures(site))
    return generate_latest(registry)
