"""How each host has done."""

import polars as pl

from serfboard.queries.hosts.hosts import hosts
from serfboard.queries.hosts.utilization import utilization
from serfboard.queries.keys import filtered, natural
from serfboard.queries.selection import Selection
from serfboard.queries.sources.sources import coverage
from serfboard.queries.usage.measures import ATTEMPTS, MEASURES, NODE_FAILURES
from serfboard.queries.usage.usage import clusters_with_data
from serfboard.store import Snapshot

FAILING_STARTS, FAILING_RATE = 3, 0.02
"""A host is failing when at least so many attempts, and such a part of all, failed to start or were lost on it."""

_HOST = ("cluster", "host")


def host_health(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Each host's state now, and its use and failures over the period. The troubled come first, then the idle."""
    whole = Selection(period=selection.period, timezone=selection.timezone, cluster=selection.cluster, by=_HOST)
    measures = {"runs": MEASURES["runs"], "attempts": ATTEMPTS}
    measures |= {"failed_starts": MEASURES["failed_starts"], "node_failures": NODE_FAILURES}
    used = utilization(snapshot, whole, counts=measures)
    with_records = coverage(snapshot, Selection()).filter(pl.col("runs") > 0)["cluster"]
    recorded = pl.col("cluster").is_in(set(with_records) & set(clusters_with_data(snapshot, whole)))
    failed = pl.col("failed_starts") + pl.col("node_failures")
    attempts = pl.max_horizontal("attempts", failed)  # a run that is lost may have started before the period
    of_gpus = [name for name in used.columns if "gpu" in name]
    frame = (
        hosts(snapshot, Selection(cluster=selection.cluster))
        .select(*_HOST, "state", "since", "cores", "note")
        .join(used, on=_HOST, how="full", coalesce=True)
        .filter(pl.col("host") != "(unplaced)")
        .with_columns(pl.when(recorded).then(pl.col(list(measures)).fill_null(0)))
        .with_columns(pl.col("state").fill_null("unknown"), failure_rate=pl.when(attempts > 0).then(failed / attempts))
        .with_columns(failing=((failed >= FAILING_STARTS) & (pl.col("failure_rate") >= FAILING_RATE)).fill_null(False))
        .select(pl.exclude("attempts", "node_failures", *of_gpus), "node_failures", *of_gpus)
    )
    trouble = [pl.col("state").is_in(["down", "disabled"]), pl.col("failing"), failed]
    trouble += [pl.col("down_core_seconds"), pl.col("stranded_core_seconds"), -pl.col("utilization")]
    ranked = frame.sort("cluster", natural("host")).sort(trouble, descending=True, nulls_last=True, maintain_order=True)
    return filtered(ranked, selection)
