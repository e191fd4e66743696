"""How each host has done, and what needs an administrator's attention."""

from dataclasses import replace

import polars as pl

from serfboard.models.rollups.terms import PLACEMENTS
from serfboard.periods import HOUR
from serfboard.queries.billing.budgets import budget_findings
from serfboard.queries.buckets import buckets
from serfboard.queries.fairshare.fairshare import fairshare
from serfboard.queries.forecast.explanations import explained_jobs
from serfboard.queries.hosts.hosts import hosts
from serfboard.queries.hosts.utilization import utilization
from serfboard.queries.jobs.waiting import waiting
from serfboard.queries.keys import filtered, natural
from serfboard.queries.reservations.reservations import reservations
from serfboard.queries.selection import Selection
from serfboard.queries.sources.collectors import failing_sources, silent_collectors
from serfboard.queries.sources.sources import coverage
from serfboard.queries.usage.measures import ATTEMPTS, MEASURES, NODE_FAILURES
from serfboard.queries.usage.sums import sums
from serfboard.store import Snapshot

FAILING_STARTS, FAILING_RATE = 3, 0.02
"""A host is failing when at least so many attempts, and such a part of all, failed to start or were lost on it."""
FAR_FROM_SHARE = 1.5
SLIPPING_TIMES, SLIPPING_SECONDS = 3, HOUR
"""A promise is slipping when it is later than it first was, and has slipped so often or so far."""
BLOCKING_SECONDS = 6 * HOUR
STALE_SECONDS = HOUR

_HOST = ("cluster", "host")
_FINDING = {
    "kind": pl.String,
    "cluster": pl.String,
    "subject": pl.String,
    "amount": pl.Float64,
    "detail": pl.Float64,
    "since": pl.Int64,
    "task_id": pl.String,
}


def host_health(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Each host's state now, and its use and failures over the period. The troubled come first, then the idle."""
    whole = Selection(period=selection.period, timezone=selection.timezone, cluster=selection.cluster, by=_HOST)
    measures = {"runs": MEASURES["runs"], "attempts": ATTEMPTS}
    measures |= {"failed_starts": MEASURES["failed_starts"], "node_failures": NODE_FAILURES}
    counts = sums(snapshot, whole, buckets(snapshot, whole), measures, PLACEMENTS).drop("bucket")
    recorded = pl.col("cluster").is_in(coverage(snapshot, Selection()).filter(pl.col("runs") > 0)["cluster"].implode())
    failed = pl.col("failed_starts") + pl.col("node_failures")
    attempts = pl.max_horizontal("attempts", failed)  # a run that is lost may have started before the period
    used = utilization(snapshot, whole)
    of_gpus = [name for name in used.columns if "gpu" in name]
    frame = (
        hosts(snapshot, Selection(cluster=selection.cluster))
        .select(*_HOST, "state", "since", "cores", "note")
        .join(used, on=_HOST, how="full", coalesce=True)
        .join(counts, on=_HOST, how="left")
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


def attention(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Findings, the gravest first. `amount` and `detail` are, by `kind`:

    down, disabled: the host's cores. failing: failed starts and lost runs, and their rate.
    oversubscribed: utilization. over_share, under_share: actual ÷ target, and the target. rejects: lines.
    slipping: seconds behind the first promise, and slips. blocking: cores held now, and the drain cost in core-seconds.
    starving: jobs, and the threshold. stale_plans: the seconds by which the plans end before the other logs.
    never: the cores of a job that can never start.
    budget: the fraction used, and for one that is expiring, the seconds until it does.
    source: for a collector that has fallen silent, the seconds since; else the subject says what is wrong.
    """
    health = host_health(snapshot, replace(selection, where=())).with_columns(subject="host")
    ratio, now = pl.col("ratio"), Selection(cluster=selection.cluster)
    groups = fairshare(snapshot, now).filter(pl.col("depth") == 1, pl.col("verdict").is_not_null())
    promised = reservations(snapshot, now).filter(kind="job", state="promised").with_columns(subject="job_id")
    behind, covered = pl.col("slipped_seconds"), coverage(snapshot, now)
    sources = pl.concat([silent_collectors(snapshot), failing_sources(snapshot)], how="diagonal")
    if selection.cluster:
        sources = sources.filter(pl.col("cluster").fill_null(selection.cluster) == selection.cluster)
    found = [
        sources.with_columns(kind=pl.lit("source")),
        covered.filter(pl.col("plans") > 0, pl.col("last") - pl.col("last_cycle") > STALE_SECONDS).with_columns(
            kind=pl.lit("stale_plans"), amount=pl.col("last") - pl.col("last_cycle"), since="last_cycle"
        ),
        health.filter(pl.col("state").is_in(["down", "disabled"])).with_columns(kind="state", amount="cores"),
        health.filter("failing").with_columns(
            kind=pl.lit("failing"),
            amount=pl.col("failed_starts") + pl.col("node_failures"),
            detail="failure_rate",
            since=None,
        ),
        explained_jobs(snapshot, now)
        .filter(reason="never")
        .select("cluster", "task_id", kind="reason", subject="job_id", amount="cores", since="submitted"),
        promised.filter(behind > 0, (pl.col("slips") >= SLIPPING_TIMES) | (behind >= SLIPPING_SECONDS))
        .sort(behind, descending=True, maintain_order=True)
        .with_columns(kind=pl.lit("slipping"), amount=behind, detail="slips"),
        promised.filter(pl.col("held_cores") > 0, pl.col("age_seconds") >= BLOCKING_SECONDS).with_columns(
            kind=pl.lit("blocking"), amount="held_cores", detail="held_core_seconds"
        ),
        waiting(snapshot, replace(now, by=("cluster",)))
        .filter(pl.col("starving") > 0)
        .with_columns(kind=pl.lit("starving"), amount="starving", detail="starving_after_seconds"),
        budget_findings(snapshot, now),
        groups.filter((ratio >= FAR_FROM_SHARE) | (ratio <= 1 / FAR_FROM_SHARE))
        .sort(ratio.log().abs(), descending=True)
        .with_columns(kind=pl.col("verdict") + "_share", subject="path", amount="ratio", detail="target"),
        health.filter("over_capacity", ~pl.col("estimated")).with_columns(
            kind=pl.lit("oversubscribed"), amount="utilization", since=None
        ),
        covered.filter(pl.col("rejects") > 0).with_columns(kind=pl.lit("rejects"), amount="rejects"),
    ]
    return filtered(pl.concat([pl.DataFrame(schema=_FINDING), *found], how="diagonal_relaxed")[*_FINDING], selection)
