"""Figures for Prometheus."""

import time
from collections.abc import Iterator

import polars as pl
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from serfboard.dashboard.frame.context import Site
from serfboard.queries.hosts.hosts import hosts
from serfboard.queries.hosts.utilization import PARTS
from serfboard.queries.selection import Selection
from serfboard.queries.sources.sources import coverage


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
