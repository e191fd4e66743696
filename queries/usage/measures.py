"""What `usage` can measure, each as an aggregate over runs cut into pieces [lo, hi)."""

from dataclasses import dataclass
from string import Formatter

from serfboard.models.rollups.terms import BOUNCED, ENDED, HAS_WAITED, RUNNING, STARTED, TERMS, term_sql
from serfboard.store.columns import OTHERS


@dataclass(frozen=True)
class Measure:
    title: str
    sql: str
    """With the names of TERMS in braces. Empty where `usage` takes the figure from elsewhere."""
    additive: bool = False
    """Whether groups add up to the whole, so that charts may stack them."""
    summed: bool = False
    """Whether it needs nothing but its terms, so that a rollup can give it."""

    @property
    def terms(self) -> set[str]:
        return {name for _, name, _, _ in Formatter().parse(self.sql) if name in TERMS}

    def over_runs(self, *, by_host: bool = False) -> str:
        return self.sql.format_map({term: term_sql(term, by_host=by_host) for term in self.terms})

    @property
    def over_terms(self) -> str:
        """Over rows that have the terms as columns."""
        counts = {term: f"sum({term})::BIGINT" for term in self.terms if not term.endswith("_millionths")}
        return self.sql.format_map({term: f"sum({term})" for term in self.terms} | counts)


def _summed(title: str, sql: str) -> Measure:
    return Measure(title, sql, additive=True, summed=True)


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


_MEASURED = f"{ENDED} AND NOT estimated"
_FINISHED = f"{_MEASURED} AND ({BOUNCED}) IS NOT true"
_WAITED = f"{STARTED} AND {HAS_WAITED}"
_CORES, _ESTIMATED, _GPUS, _CPU, _WALL, _NODES, _MEMORY = (
    f"from_millionths({{{name}_millionths}})" for name in ("core", "estimated", "gpu", "cpu", "wall", "node", "memory")
)
OWN_JOULES = "from_millionths({joule_millionths})"
UNMETERED = {
    name: f"from_millionths({{{name}_millionths}} - coalesce({{metered_{name}_millionths}}, 0))"
    for name in ("core", "gpu")
}
"""The seconds of the runs that state no energy."""
_GUESSED = ", ".join(f"$watts_per_{name}::DOUBLE * {seconds}" for name, seconds in UNMETERED.items())
_KWH = f"list_sum([{OWN_JOULES}::DOUBLE, {_GUESSED}]) * $pue / 3.6e6"

MEASURES = {
    "jobs": _summed("Jobs ended", "{jobs}"),
    "runs": _summed("Runs ended", "{runs}"),
    "not_started": _summed("Attempts that never started", "{not_started}"),
    "core_seconds": _summed("Core-seconds", _CORES),
    "core_hours": _summed("Core-hours", f"{_CORES} / 3600"),
    "estimated_core_seconds": _summed("Estimated core-seconds", _ESTIMATED),
    "gpu_seconds": _summed("GPU-seconds", _GPUS),
    "cpu_seconds": _summed("CPU-seconds", _CPU),
    "gpu_hours": _summed("GPU-hours", f"{_GPUS} / 3600"),
    "cpu_hours": _summed("CPU-hours", f"{_CPU} / 3600"),
    "wall_hours": _summed("Wall hours", f"{_WALL} / 3600"),
    "node_hours": _summed("Node-hours", f"{_NODES} / 3600"),
    "memory_gb_seconds": _summed("Requested memory, GiB-seconds", _MEMORY),
    "memory_gb_hours": _summed("Requested memory, GiB-hours", f"{_MEMORY} / 3600"),
    "jobs_submitted": _summed("Jobs submitted", "{submitted_jobs}"),
    "jobs_started": _summed("Jobs started", "{started_jobs}"),
    "jobs_running": Measure("Jobs running", f"count(DISTINCT run) FILTER ({RUNNING})"),
    "active_users": Measure(
        # Counting hidden people would tell whether two anonymous jobs have one owner.
        "Active users",
        f"""if(bool_or("user" = '{OTHERS}' AND {RUNNING}), NULL, count(DISTINCT "user") FILTER ({RUNNING}))""",
    ),
    "active_hosts": Measure(
        "Active hosts", f"count(DISTINCT (cluster, host)) FILTER ({RUNNING} AND host <> '(unplaced)')"
    ),
    **_statistics("job size, cores", "cores", "cores", _FINISHED),
    "min_cores": Measure("Smallest job size, cores", f"min(cores) FILTER ({_FINISHED})"),
    "weighted_cores": Measure(
        "Job size weighted by core-hours",
        f"sum(cores * part_between(all_core_millionths, at_lo, at_hi)) / 1e6 / nullif({_CORES}, 0)",
    ),
    **_statistics("wait", "wait_seconds", "started - submitted", f"{_WAITED} AND started >= submitted"),
    **_statistics(
        "wait since eligible", "eligible_wait_seconds", "started - eligible", f"{_WAITED} AND started >= eligible"
    ),
    "wait_hours": Measure(
        "Hours waited", f"coalesce(sum(greatest(started - submitted, 0) * share) FILTER ({_WAITED}), 0) / 3600", True
    ),
    **_statistics("run time", "wall_seconds", "elapsed", _FINISHED),
    **_statistics("peak memory", "memory_bytes", "max_memory_bytes", _FINISHED),
    "expansion_factor": Measure(
        "Expansion factor",
        f"1 + sum(started - submitted) FILTER ({_FINISHED} AND started >= submitted AND NOT overflow)"
        f" / nullif(sum(elapsed) FILTER ({_FINISHED} AND started >= submitted AND NOT overflow), 0)",
    ),
    "cpu_efficiency": Measure("CPU efficiency", f"{_CPU} / nullif({_CORES}, 0)", summed=True),
    "memory_efficiency": Measure("Memory efficiency", _ratio("max_memory_bytes * elapsed", "memory_bytes * elapsed")),
    "time_limit_efficiency": Measure("Time-limit efficiency", _ratio("cores * elapsed", "cores * time_limit_seconds")),
    "unused_limit_core_hours": Measure(
        "Core-hours asked for and not used",
        "sum(cores * share * greatest(time_limit_seconds - elapsed, 0))"
        f" FILTER ({_MEASURED} AND time_limit_seconds > 0) / 3600",
        True,
    ),
    "timed_out_runs": _summed("Runs that hit their time limit", "{timeouts}"),
    "utilization": Measure("Share of available capacity", "", True),
    "billing_seconds": _summed("Billing-seconds", "from_millionths({billing_millionths})"),
    "billing_hours": _summed("Billing-hours", "from_millionths({billing_millionths}) / 3600"),
    "wasted_core_hours": _summed("Wasted core-hours", "from_millionths({wasted_millionths}) / 3600"),
    "energy_kwh": _summed("Energy, kWh", _KWH),
    "estimated_energy_kwh": _summed("Estimated part of the energy, kWh", f"list_sum([{_GUESSED}]) * $pue / 3.6e6"),
    "co2_kg": _summed("Carbon dioxide, kg", f"{_KWH} * $grams_per_kwh::DOUBLE / 1000"),
    "failed_starts": _summed("Failed starts", "{not_started} + {bounces}"),
    "untimed_runs": _summed("Lost runs with no times", "{untimed_runs}"),
}
DEFAULT_MEASURES = tuple(MEASURES)[:8]
BUSY = _summed("Busy core-seconds", "(coalesce({core_millionths}, 0) + coalesce({estimated_millionths}, 0)) / 1e6")
BUSY_GPUS = _summed(
    "Busy GPU-seconds", "(coalesce({gpu_millionths}, 0) + coalesce({estimated_gpu_millionths}, 0)) / 1e6"
)
NODE_FAILURES = _summed("Runs that were lost with a host", "{node_failures} + {untimed_runs}")
ATTEMPTS = _summed("Attempts begun", "{starts} + {not_started} + {untimed_runs}")
NEED_HOSTS = ("node_hours", "active_hosts")
"""These are measured over one row per run and host; all others only when a key asks for hosts."""
