"""What `usage` can measure, each as an aggregate over runs cut into pieces [lo, hi)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    title: str
    sql: str
    """`{count}` counts runs, each once. Empty where `usage` takes the figure from elsewhere."""
    additive: bool = False
    """Whether groups add up to the whole, so that charts may stack them."""


def _spread(total: str, when: str = "NOT estimated") -> str:
    # Other runs add 0 rather than nothing, so that the sum is unknown only where no run states the figure.
    return f"from_millionths(sum(if({when} AND started IS NOT NULL, part({total} * share, started, until, lo, hi), 0)))"


def _count(when: str) -> str:
    return f"{{count}} FILTER (NOT overflow AND {when})"


def _statistics(title: str, name: str, value: str, when: str) -> dict[str, Measure]:
    return {
        f"{prefix}_{name}": Measure(f"{word} {title}", f"{aggregate.format(value)} FILTER (NOT overflow AND {when})")
        for prefix, word, aggregate in (
            ("mean", "Mean", "avg({})"),
            ("median", "Median", "quantile_cont({}, 0.5)"),
            ("p90", "90th percentile of", "quantile_cont({}, 0.9)"),
            ("max", "Largest", "max({})"),
        )
    }


def _ratio(used: str, asked: str) -> str:
    """Over the runs that state both."""
    both = f"FILTER ({_MEASURED} AND {used} > 0 AND {asked} > 0)"
    return f"sum({used} * share) {both} / sum({asked} * share) {both}"


_MEASURED = "within(ended, lo, hi) AND NOT estimated"
_ENDED, _STARTED = "within(ended, lo, hi)", "within(started, lo, hi)"
# A launch that fails can be tried thousands of times, and each would count the same wait again.
_WAITED = f"{_STARTED} AND (last_of_job OR NOT estimated)"
RUNNING = "started < hi AND (until > lo OR started >= lo)"
_CORES, _GPUS = _spread("cores * elapsed"), _spread("gpus * elapsed")
_CPU, _MEMORY = _spread("cpu_seconds"), _spread("memory_bytes / 2 ** 30 * elapsed")

MEASURES = {
    "jobs": Measure("Jobs ended", _count(f"{_ENDED} AND last_of_job"), True),
    "runs": Measure("Runs ended", _count(_ENDED), True),
    "not_started": Measure("Attempts that never started", _count("started IS NULL AND within(dated, lo, hi)"), True),
    "core_seconds": Measure("Core-seconds", _CORES, True),
    "core_hours": Measure("Core-hours", f"{_CORES} / 3600", True),
    "estimated_core_seconds": Measure("Estimated core-seconds", _spread("cores * elapsed", "estimated"), True),
    "gpu_seconds": Measure("GPU-seconds", _GPUS, True),
    "cpu_seconds": Measure("CPU-seconds", _CPU, True),
    "gpu_hours": Measure("GPU-hours", f"{_GPUS} / 3600", True),
    "cpu_hours": Measure("CPU-hours", f"{_CPU} / 3600", True),
    "wall_hours": Measure("Wall hours", f"{_spread('elapsed')} / 3600", True),
    "node_hours": Measure(
        "Node-hours", f"{_spread('elapsed / nullif(share, 0)', 'NOT estimated AND NOT overflow')} / 3600", True
    ),
    "memory_gb_seconds": Measure("Requested memory, GiB-seconds", _MEMORY, True),
    "memory_gb_hours": Measure("Requested memory, GiB-hours", f"{_MEMORY} / 3600", True),
    "jobs_submitted": Measure("Jobs submitted", _count("within(submitted, lo, hi) AND first_of_job"), True),
    "jobs_started": Measure("Jobs started", _count(f"{_STARTED} AND first_of_job"), True),
    "jobs_running": Measure("Jobs running", f"count(DISTINCT run) FILTER ({RUNNING})"),
    "active_users": Measure("Active users", f'count(DISTINCT "user") FILTER ({RUNNING})'),
    "active_hosts": Measure(
        "Active hosts", f"count(DISTINCT (cluster, host)) FILTER ({RUNNING} AND host <> '(unplaced)')"
    ),
    **_statistics("job size, cores", "cores", "cores", _ENDED),
    "min_cores": Measure("Smallest job size, cores", f"min(cores) FILTER ({_ENDED})"),
    "weighted_cores": Measure(
        "Job size weighted by core-hours",
        f"sum(cores * part(cores * elapsed * share, started, until, lo, hi)) FILTER (NOT estimated)"
        f" / 1e6 / nullif({_CORES}, 0)",
    ),
    **_statistics("wait", "wait_seconds", "started - submitted", f"{_WAITED} AND started >= submitted"),
    **_statistics(
        "wait since eligible", "eligible_wait_seconds", "started - eligible", f"{_WAITED} AND started >= eligible"
    ),
    "wait_hours": Measure(
        "Hours waited", f"coalesce(sum(greatest(started - submitted, 0) * share) FILTER ({_WAITED}), 0) / 3600", True
    ),
    **_statistics("run time", "wall_seconds", "elapsed", _ENDED),
    **_statistics("peak memory", "memory_bytes", "max_memory_bytes", _ENDED),
    "expansion_factor": Measure(
        "Expansion factor",
        f"1 + sum(started - submitted) FILTER ({_ENDED} AND started >= submitted AND NOT overflow)"
        f" / nullif(sum(elapsed) FILTER ({_ENDED} AND started >= submitted AND NOT overflow), 0)",
    ),
    "cpu_efficiency": Measure("CPU efficiency", f"{_CPU} / nullif({_CORES}, 0)"),
    "memory_efficiency": Measure("Memory efficiency", _ratio("max_memory_bytes * elapsed", "memory_bytes * elapsed")),
    "time_limit_efficiency": Measure("Time-limit efficiency", _ratio("cores * elapsed", "cores * time_limit_seconds")),
    "unused_limit_core_hours": Measure(
        "Core-hours asked for and not used",
        "sum(cores * share * greatest(time_limit_seconds - elapsed, 0))"
        f" FILTER ({_MEASURED} AND time_limit_seconds > 0) / 3600",
        True,
    ),
    "timed_out_runs": Measure("Runs that hit their time limit", _count(f"{_ENDED} AND outcome = 'timeout'"), True),
    "utilization": Measure("Share of available capacity", "", True),
}
DEFAULT_MEASURES = tuple(MEASURES)[:8]
NEED_HOSTS = ("node_hours", "active_hosts")
"""These are measured over one row per run and host; all others only when a key asks for hosts."""
