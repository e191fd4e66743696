"""The sums that figures are made of, each an aggregate over runs cut into pieces [lo, hi)."""

from collections.abc import Collection

RUNS = "(SELECT *, 1 AS share, false AS overflow FROM derived.runs($lo, $hi))"
PLACEMENTS = "derived.placements($lo, $hi)"
# A launch that fails can be tried thousands of times, and each would count the same wait again.
HAS_WAITED = "(last_of_job OR NOT estimated)"
# A launch that went back to the queue with no usage.
BOUNCED = f"started IS NOT NULL AND (NOT {HAS_WAITED} OR (outcome = 'requeued' AND (estimated OR elapsed = 0)))"
# Each job's wait, in the shape of a run.
WAITS = """(
    SELECT cluster, run, cores, submitted, submitted AS started, r.started AS until, NULL::BIGINT AS ended,
        r.started - submitted AS elapsed, false AS estimated, 1 AS share
    FROM derived.runs($lo, $hi) r WHERE first_of_job AND r.started > submitted
)"""
# Each start with its `wait`, as a run of no length.
STARTS = f"""(
    SELECT cluster, run, submitted, started, started AS until, NULL::BIGINT AS ended, started - submitted AS wait
    FROM derived.runs($lo, $hi) WHERE started >= submitted AND {HAS_WAITED}
)"""

ENDED, STARTED = "within(ended, lo, hi)", "within(started, lo, hi)"
RUNNING = "started < hi AND (until > lo OR started >= lo)"
TOUCHED = f"({RUNNING}) OR {ENDED} OR within(dated, lo, hi)"
JOULES = "joule_millionths"
"""The term that no rollup has, since a run's own energy depends on the other runs on its hosts."""


def _spread(total: str, when: str = "NOT estimated") -> str:
    # Other runs add 0 rather than nothing, so that the sum is unknown only where no run states the figure.
    return f"CASE WHEN {when} AND started IS NOT NULL THEN {total} * share ELSE 0 END"


def _stating(column: str, total: str) -> str:
    """Of the finished runs that state this column. The others leave the sum unknown."""
    return f"CASE WHEN {column} IS NULL OR estimated THEN NULL WHEN started IS NULL THEN 0 ELSE {total} * share END"


_NODES = "if(host = '(unplaced)', greatest(nodes, 1), 1)"  # a record can state how many without naming them
_TOTALS = {
    "core_millionths": _spread("cores * elapsed"),
    "gpu_millionths": _spread("gpus * elapsed"),
    "cpu_millionths": _spread("cpu_seconds"),
    "wall_millionths": _spread("elapsed"),
    "node_millionths": _spread(f"elapsed * {_NODES} / nullif(share, 0)", "NOT estimated AND NOT overflow"),
    "memory_millionths": _spread("memory_bytes / 2 ** 30 * elapsed"),
    "billing_millionths": _stating("billing", "billing * elapsed"),
    "wasted_millionths": _stating("cpu_seconds", "greatest(cores * elapsed - cpu_seconds, 0)"),
    "metered_core_millionths": _stating("energy_joules", "cores * elapsed"),
    "metered_gpu_millionths": _stating("energy_joules", "gpus * elapsed"),
    JOULES: _stating("energy_joules", "energy_joules * (1 - coalesce(not_own, 0))"),
}
"""What a whole run adds to each term that is spread evenly over its time."""
_COUNTS = {
    # Slurm's PREEMPTED is also the last word on a job that it does not requeue.
    "jobs": f"{ENDED} AND last_of_job AND (outcome IS DISTINCT FROM 'requeued' OR status = 'PREEMPTED')",
    "runs": ENDED,
    "not_started": "started IS NULL AND within(dated, lo, hi) AND outcome IS DISTINCT FROM 'node_failure'",
    "untimed_runs": "started IS NULL AND within(dated, lo, hi) AND outcome = 'node_failure'",
    "submitted_jobs": "within(submitted, lo, hi) AND first_of_job",
    "starts": STARTED,
    "started_jobs": f"{STARTED} AND first_of_job",
    "running": RUNNING,  # over several pieces of time, it tells only whether any run was
    "bounces": f"{STARTED} AND {BOUNCED}",
    "node_failures": f"{ENDED} AND outcome = 'node_failure'",
    "timeouts": f"{ENDED} AND outcome = 'timeout'",
}
_PACE = "share * if(paused > 0, elapsed / (until - started), 1)"
TERMS = {
    **{name: f"count(CASE WHEN {when} THEN 1 END)" for name, when in _COUNTS.items()},
    **{name: f"sum(part_between(all_{name}, at_lo, at_hi))" for name in _TOTALS},
    "estimated_millionths": f"sum(if(estimated, steady_part(cores * {_PACE}, started, until, lo, hi), 0))",
    "estimated_gpu_millionths": (
        f"sum(if(estimated AND gpus > 0, steady_part(gpus * {_PACE}, started, until, lo, hi), 0))"
    ),
}
"""Whole numbers that add up over time, exactly and in any order."""


def touching(pieces: str, terms: Collection[str]) -> str:
    """The pieces to sum these terms over, each with its run's totals and progress, which are thus worked out once."""
    totals = "".join(f"({_TOTALS[term]})::DOUBLE * 1e6 AS all_{term}, " for term in sorted(_TOTALS.keys() & terms))
    progress = (f"coalesce(progress(started, until, {edge}), 0) AS at_{edge}" for edge in ("lo", "hi"))
    touched = f"{TOUCHED} OR within(submitted, lo, hi)" if "submitted_jobs" in terms else TOUCHED
    return f"SELECT *, {totals}{', '.join(progress)} FROM ({pieces}) WHERE {touched}"


def term_sql(term: str, *, by_host: bool) -> str:
    """By host there is a row for each run and host, and a run must still count once. Only those that name several
    hosts need the slow way of counting."""
    if not (by_host and term in _COUNTS):
        return TERMS[term]
    when = f"{_COUNTS[term]} AND NOT overflow"
    alone, shared = f"count(if({when} AND NOT shared, 1, NULL))", f"list(run) FILTER ({when} AND shared)"
    return f"({alone} + coalesce(list_unique({shared}), 0)::BIGINT)"
