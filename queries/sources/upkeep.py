"""What retention, publishing and the guidance on a scheduler's settings need to know."""

from typing import Any

import polars as pl

from serfboard.models.graph import parts_of, stored_inputs
from serfboard.models.recipes import CODE, changed_recipes
from serfboard.periods import FOREVER, Period
from serfboard.queries.engine import built_zone, query
from serfboard.store import Snapshot

_EXPIRED = "FROM derived.cycles QUALIFY time < max(time) OVER (PARTITION BY cluster) - $keep"


def expired_cycles(snapshot: Snapshot, keep_seconds: int) -> dict[int, int]:
    """Per source, the ordinal below which its cycles are older than this, counted back from its cluster's latest."""
    sql = f"SELECT source, max(ordinal) + 1 FROM ({_EXPIRED}) GROUP BY source"
    return dict(query(snapshot, sql, keep=keep_seconds).iter_rows())


def expired_dispatches(snapshot: Snapshot, keep_seconds: int) -> pl.DataFrame:
    """The new rows of `pruned_dispatches`: the parallel jobs that any of those cycles shows."""
    sql = f"""
        SELECT cluster, job_id, task_id, start, only_total, hosts, host_cores,
            (dispatch >> 40)::INTEGER AS source, dispatch & (forever() - 1) AS line
        FROM derived.placed_dispatches d
        JOIN (SELECT cluster, max(cycle) AS expired FROM ({_EXPIRED}) GROUP BY ALL) USING (cluster)
        WHERE first <= expired AND list_sum(host_cores) > 1 AND NOT EXISTS (
            FROM stored.pruned_dispatches k WHERE k.cluster = d.cluster AND k.job_id = d.job_id
                AND k.task_id IS NOT DISTINCT FROM d.task_id AND k.start = d.start
        )
    """
    return query(snapshot, sql, keep=keep_seconds)


def scheduler_evidence(snapshot: Snapshot, cluster: str) -> dict[str, Any]:
    """The scheduler's latest settings, and what its logs show of them."""
    settings = query(
        snapshot,
        "SELECT name, arg_max(value, time) FROM stored.configuration "
        "WHERE cluster = $cluster AND kind IN ('scheduler', 'cluster') AND object = '' GROUP BY name",
        cluster=cluster,
    )
    sql = """
        SELECT (SELECT count(*) FROM stored.cycles WHERE cluster = $cluster AND kind = 'pass') AS passes,
            coalesce(sum(lines), 0)::BIGINT AS entries, coalesce(sum(reserving), 0)::BIGINT AS reserving,
            coalesce(sum(endless), 0)::BIGINT AS endless
        FROM derived.entry_summary SEMI JOIN (FROM stored.cycles WHERE kind = 'pass') USING (source)
        WHERE cluster = $cluster
    """
    formats = {source.format for source in snapshot.manifest.sources.values() if source.cluster == cluster}
    logs = query(snapshot, sql, cluster=cluster).row(0, named=True)
    return {"settings": dict(settings.iter_rows()), "formats": formats, **logs}


def never_ended(snapshot: Snapshot) -> pl.DataFrame:
    """Runs that left the plan, or outlived their limit, with no record, although later records were loaded."""
    sql = """
        SELECT cluster, job_id, task_id, started, until FROM derived.adjusted_runs JOIN (
            SELECT cluster, min(first_record) AS first, max(last_record) AS last
            FROM derived.record_summary GROUP BY ALL
        ) USING (cluster)
        WHERE started IS NOT NULL AND ended IS NULL AND until > first AND until < last - 3600
            AND (outcome = 'unknown' OR started + time_limit_seconds < last - 86400)
        ORDER BY cluster, started, job_id
    """
    return query(snapshot, sql)


def plan_gaps(snapshot: Snapshot) -> pl.DataFrame:
    """Stretches between two logs of plans that no cycle covers."""
    sql = """
        SELECT cluster, until AS start, lead(time) OVER (PARTITION BY cluster ORDER BY cycle) AS "end"
        FROM derived.cycles QUALIFY "end" > start ORDER BY "end" - start DESC
    """
    return query(snapshot, sql)


def parts_behind(snapshot: Snapshot, period: Period) -> list[str]:
    """Names for all that a period's runs follow from: while these stay the same, so do the runs. There are none where
    the models are not up to date."""
    manifest = snapshot.manifest
    if changed_recipes(manifest, snapshot.settings, built_zone(snapshot)):
        return []
    parts = (
        part for name in (*stored_inputs("runs"), "planned_hosts", "host_aliases") for part in parts_of(manifest, name)
    )
    near = (part for part in parts if (part.earliest or 0) < period.end and (part.latest or FOREVER) >= period.start)
    return [manifest.recipes[CODE], *sorted(part.file for part in near)]
