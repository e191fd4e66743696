"""Rollups: the terms of usage by day or hour, so that a long period need not read every run."""

from dataclasses import dataclass

from serfboard.models.model import Kind, Model
from serfboard.models.rollups.terms import PLACEMENTS, RUNS, STARTS, WAITS, term_sql, touching
from serfboard.store.columns import EXACT, LABEL, NUMBER, OWNER

_OWNERS = ("user", "group", "account", "project", "department", "qos")
_USE = (
    *("not_started", "untimed_runs"),
    *("core_millionths", "estimated_millionths", "gpu_millionths", "estimated_gpu_millionths"),
)
SELDOM_ASKED = (
    *("cpu_millionths", "wall_millionths", "memory_millionths", "billing_millionths", "wasted_millionths"),
    *("metered_core_millionths", "metered_gpu_millionths"),
)

# The number of the unit that holds a moment, and the start of a numbered one.
_UNITS = {"day": ("unit_of({}, $edges, $width)", "$edges[{}]"), "hour": ("{} // 3600", "({}) * 3600")}


def in_pieces(rows: str, unit: str) -> str:
    """SQL for each of the runs once for each day or hour [lo, hi) that it touches."""
    number, start = (text.format for text in _UNITS[unit])
    return f"""
        SELECT *, {start("number")} AS lo, least({start("number + 1")}, $hi) AS hi
        FROM (
            SELECT *, unnest(numbers_between(first, last)) AS number
            FROM (
                SELECT *, coalesce(started, submitted) AS dated, {number("greatest(dated, $lo)")} AS first,
                    {number("least(coalesce(until, dated), $hi - 1)")} AS last
                FROM {rows} WHERE dated < $hi AND coalesce(until, dated) >= $lo
            )
        )
    """


@dataclass(frozen=True)
class Rollup:
    name: str
    rows: str
    unit: str
    """Days are the site's, and hours those of UTC."""
    keys: tuple[str, ...]
    terms: tuple[str, ...]

    def aggregates(self) -> str:
        """In the types in which they are stored."""
        sums = {term: term_sql(term, by_host=self.rows == PLACEMENTS) for term in self.terms}
        return ", ".join(f"try_cast({sql} AS {_sql_type(term)}) AS {term}" for term, sql in sums.items())

    def model(self) -> Model:
        keys = ", ".join(f'"{key}"' for key in self.keys)
        pieces = touching(in_pieces(self.rows, self.unit), self.terms)
        sql = f"SELECT {keys}, lo AS unit, {self.aggregates()} FROM ({pieces}) GROUP BY ALL"
        columns = {LABEL: "", OWNER: "", NUMBER: "", EXACT: ""}
        for key in self.keys:
            columns[OWNER if key in _OWNERS else NUMBER if key == "wait" else LABEL] += f" {key}"
        for term in self.terms:
            columns[NUMBER if _sql_type(term) == "BIGINT" else EXACT] += f" {term}"
        reads = ("placements" if self.rows == PLACEMENTS else "runs") + (
            " settings.timezone" if self.unit == "day" else ""
        )
        grain = f"{self.unit} and {', '.join(self.keys)}"
        return Model(f"rollups/{self.name}", Kind.BY_DAY, grain, reads, columns, sql, is_usage=True)


def _sql_type(term: str) -> str:
    return "DECIMAL(38, 0)" if term.endswith("_millionths") else "BIGINT"


ROLLUPS = (
    Rollup("usage_hours", RUNS, "hour", ("cluster",), (*_USE, "starts", "bounces")),
    Rollup(
        "usage_days", RUNS, "day", ("cluster", *_OWNERS, "queue", "gpu_type"),
        (*_USE, *SELDOM_ASKED, "runs", "jobs", "running", "starts", "started_jobs", "timeouts", "bounces"),
    ),
    Rollup("waiting_hours", WAITS, "hour", ("cluster",), ("core_millionths",)),
    Rollup("wait_days", STARTS, "day", ("cluster", "wait"), ("starts",)),
    Rollup("host_days", PLACEMENTS, "day", ("cluster", "host"), (*_USE, "runs", "starts", "bounces", "node_failures")),
)  # fmt: skip
"""The smaller of two that can answer comes first."""
