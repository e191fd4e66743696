"""What needs an administrator's attention."""

import time
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from serfboard.periods import HOUR
from serfboard.queries.billing.budgets import budget_findings
from serfboard.queries.fairshare.fairshare import fairshare
from serfboard.queries.forecast.explanations import explained_jobs
from serfboard.queries.hosts.health import host_health
from serfboard.queries.jobs.waiting import waiting
from serfboard.queries.keys import filtered
from serfboard.queries.reservations.reservations import current_reservations
from serfboard.queries.selection import Selection
from serfboard.queries.sources.collectors import failing_sources, silent_collectors
from serfboard.queries.sources.sources import coverage
from serfboard.queries.sources.suspects import suspects
from serfboard.store import Snapshot
from serfboard.store.books import read_books

FAR_FROM_SHARE = 1.5
SLIPPING_TIMES, SLIPPING_SECONDS = 3, HOUR
"""A promise is slipping when it is later than it first was, and has slipped so often or so far."""
BLOCKING_SECONDS = 6 * HOUR
STALE_SECONDS = HOUR
_FINDING = {
    "kind": pl.String,
    "cluster": pl.String,
    "subject": pl.String,
    "amount": pl.Float64,
    "detail": pl.Float64,
    "since": pl.Int64,
    "task_id": pl.String,
}


def attention(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Findings, the gravest first. `amount` and `detail` are, by `kind`:

    down, disabled: the host's cores. failing: failed starts and lost runs, and their rate.
    oversubscribed: utilization. over_share, under_share: actual ÷ target, and the target. rejects: lines.
    slipping: seconds behind the first promise, and slips. blocking: cores held now, and the drain cost in core-seconds.
    starving: jobs, and the threshold. stale_plans: the seconds by which the plans end before the other logs.
    never: the cores of a job that can never start.
    budget: the fraction used, and for one that is expiring, the seconds until it does.
    source: for a collector that has fallen silent, the seconds since; else the subject says what is wrong.
    stale: the seconds since the last logged event, where the settings name a source or an alert. suspects: records.
    """
    health = host_health(snapshot, replace(selection, where=())).with_columns(subject="host")
    ratio, now = pl.col("ratio"), Selection(cluster=selection.cluster)
    groups = fairshare(snapshot, now).filter(pl.col("depth") == 1, pl.col("verdict").is_not_null())
    groups = groups.remove(path="/root", actual=0)  # Slurm gives root a share, which hardly any site means it to use
    promised = current_reservations(snapshot, now).filter(kind="job", state="promised").with_columns(subject="job_id")
    behind, covered = pl.col("slipped_seconds"), coverage(snapshot, now)
    sources = pl.concat([silent_collectors(snapshot), failing_sources(snapshot)], how="diagonal")
    if selection.cluster:
        sources = sources.filter(pl.col("cluster").fill_null(selection.cluster) == selection.cluster)
    found = [
        sources.with_columns(kind=pl.lit("source")),
        *([stale_data(snapshot, selection.cluster)] if snapshot.settings.source or snapshot.settings.alert else []),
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
        suspects(snapshot, replace(now, period=selection.period))
        .group_by("cluster", maintain_order=True)
        .agg(kind=pl.lit("suspects"), amount=pl.len()),
        _failed_reports(snapshot),
    ]
    return filtered(findings(found), selection)


def stale_data(snapshot: Snapshot, cluster: str | None) -> pl.DataFrame:
    age = int(time.time()) - pl.col("last")
    known = coverage(snapshot, Selection(cluster=cluster)).filter(age > STALE_SECONDS)
    return known.select("cluster", kind=pl.lit("stale"), amount=age, since="last")


def findings(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """With the columns of the view."""
    return pl.concat([pl.DataFrame(schema=_FINDING), *frames], how="diagonal_relaxed")[*_FINDING]


def _failed_reports(snapshot: Snapshot) -> pl.DataFrame:
    """The editions whose latest attempt did not reach everyone. Only who may read the books is told."""
    names = {report.name for report in snapshot.settings.report}
    entries = read_books(snapshot, "report_claim", "report_done") if names and not snapshot.visibility else []
    periods = {entry.number: entry.body["period"]["name"] for entry in entries if entry.kind == "report_claim"}
    done = (entry for entry in entries if entry.kind == "report_done" and entry.key in names)
    latest = {f"{entry.key} for {periods[entry.body['edition']]}": entry.body for entry in done}
    rows = [("report", name, body["at"]) for name, body in latest.items() if body["problems"]]
    return pl.DataFrame(rows, {name: _FINDING[name] for name in ("kind", "subject", "since")}, orient="row")
