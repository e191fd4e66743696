"""The sums that figures are made of, each an aggregate over runs cut into pieces [lo, hi)."""

RUNS = "(SELECT *, 1 AS share, false AS overflow FROM derived.runs($lo, $hi))"
PLACEMENTS = "derived.placements($lo, $hi)"
# A launch that fails can be tried thousands of times, and each would count the same wait again.
HAS_WAITED = "(last_of_job OR NOT estimated)"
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


def _spread(total: str, when: str = "NOT estimated") -> str:
    # Other runs add 0 rather than nothing, so that the sum is unknown only where no run states the figure.
    return f"sum(if({when} AND started IS NOT NULL, part({total} * share, started, until, lo, hi), 0))"


def _count(when: str) -> str:
    return f"count(*) FILTER ({{once}}{when})"


TERMS = {
    "jobs": _count(f"{ENDED} AND last_of_job"),
    "runs": _count(ENDED),
    "not_started": _count("started IS NULL AND within(dated, lo, hi)"),
    "submitted_jobs": _count("within(submitted, lo, hi) AND first_of_job"),
    "starts": _count(STARTED),
    "started_jobs": _count(f"{STARTED} AND first_of_job"),
    "running": _count(RUNNING),  # over several pieces of time, it tells only whether any run was
    "timeouts": _count(f"{ENDED} AND outcome = 'timeout'"),
    "core_millionths": _spread("cores * elapsed"),
    "estimated_millionths": "sum(if(estimated, steady_part(cores * share, started, until, lo, hi), 0))",
    "gpu_millionths": _spread("gpus * elapsed"),
    "cpu_millionths": _spread("cpu_seconds"),
    "wall_millionths": _spread("elapsed"),
    "node_millionths": _spread("elapsed / nullif(share, 0)", "NOT estimated AND NOT overflow"),
    "memory_millionths": _spread("memory_bytes / 2 ** 30 * elapsed"),
}
"""Whole numbers that add up over time, exactly and in any order."""


def term_sql(term: str, *, by_host: bool) -> str:
    """By host there is a row for each run and host, and a run must still count once."""
    sql = TERMS[term].format(once="NOT overflow AND " if by_host else "")
    return sql.replace("count(*)", "count(DISTINCT run)") if by_host else sql
