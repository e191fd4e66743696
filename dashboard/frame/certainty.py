"""Whether an answer is the whole truth. It is judged here from the view, the viewer and what the logs cover, so that
no card has to remember."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from serfboard.dashboard.components.words import HIDDEN, UNKNOWN, Written, number
from serfboard.periods import FOREVER, Period
from serfboard.queries.directory.directory import usable_keys
from serfboard.queries.hosts.health import host_health
from serfboard.queries.jobs.waiting import STALE_SECONDS, waiting
from serfboard.queries.keys import KEYS
from serfboard.queries.selection import Selection
from serfboard.queries.sources.sources import coverage
from serfboard.queries.usage.completeness import is_covered
from serfboard.queries.usage.measures import MEASURES
from serfboard.queries.usage.usage import usage
from serfboard.queries.visibility import OWNER_COLUMNS, restriction
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS
from serfboard.words import listing

_OF_RECORDS = ("usage", "runs")
_OF_WAITING = ("waiting", "waiting_jobs", "categories", "forecast")
_OF_PLANS = ("reservations", "promises", "moves", "promise_accuracy", "plan_changes")
_OF_ONE_PLAN = ("holes", "openings", "upcoming", "last_jobs")
_PERSONAL = (*OWNER_COLUMNS, "name", "category")


@dataclass(frozen=True)
class Certainty:
    state: Literal["known", "estimated", "at least", "partial", "hidden", "unknown"] = "known"
    """`at least`: each thing is counted, but perhaps too low. `partial`: the logs lack some things. `hidden`: the
    viewer may not see all. `unknown`: none of it holds."""
    reason: str = ""

    @property
    def known(self) -> bool:
        """Whether nothing is missing, so that an empty answer means that there is none."""
        return self.state in ("known", "estimated", "at least")

    def write(self, value: Any, write: Callable[[Any], str] = number, *, adds_up: bool = True) -> str:
        """Part of a sum is a lower bound. A part that is nothing, or the median of a part, tells nothing."""
        if self.state in ("known", "estimated") or (self.known and not (value and adds_up)):
            return write(value)
        if not (value and adds_up) or self.state == "unknown":
            return Written(HIDDEN if self.state == "hidden" else UNKNOWN, doubt=self.reason)
        text = write(value)
        exact, unit = (text.value, text.unit) if isinstance(text, Written) else (value, "")
        return Written(f"≥ {text}", f"≥ {round(exact, 6) if isinstance(exact, float) else exact}", unit, self.reason)


KNOWN = Certainty()


def judge(snapshot: Snapshot, view: str, selection: Selection) -> Certainty:
    """Of a view's answer as a whole."""
    if hidden := _hidden(snapshot, view, selection):
        return Certainty("hidden", hidden)
    known = _coverage(snapshot, selection.cluster)
    if view in _OF_RECORDS and (lacking := [row["cluster"] for row in known if not row["runs"]]):
        return Certainty("partial", f"No job records are loaded{f' for {listing(lacking)}' if known[1:] else ''}.")
    if (
        view in (*_OF_RECORDS, "host_health")
        and selection.period
        and not any(_has_records(row, selection.period) for row in known)
    ):
        return Certainty("partial", "No job record reaches into this period.")
    if view in ("host_health", "demand") or (view in _OF_RECORDS and "host" in selection.keys):
        return _of_hosts(snapshot, view, selection)
    if view in _OF_WAITING:
        return _of_waiting(snapshot, selection)
    if view in (*_OF_PLANS, *_OF_ONE_PLAN):
        if not all(row["plans"] for row in known):
            return Certainty("partial", "No plans are loaded.")
        if all(selection.bounds.end <= (row["first_cycle"] or 0) for row in known) and view in _OF_PLANS:
            return Certainty("partial", "No plan reaches into this period.")
        until = selection.at or selection.bounds.end
        lags = (min(row["last"], until) - row["last_cycle"] for row in known if row["last_cycle"])
        if not selection.cycle and max(lags, default=0) > STALE_SECONDS:
            present = view in _OF_ONE_PLAN or selection.period is None
            return Certainty("unknown" if present else "partial", "The plans end before the other logs.")
    return KNOWN


def judge_column(snapshot: Snapshot, view: str, selection: Selection, column: str, row: dict[str, Any]) -> Certainty:
    """Of one figure. Where the view is grouped by owners, each row is judged as if it had been asked for alone."""
    own = tuple(
        (key, row[key]) for key in selection.by if _is_personal(snapshot, key) and row.get(key) not in (None, OTHERS)
    )
    whole = judge(snapshot, view, replace(selection, by=(), where=selection.where + own))
    if whole != KNOWN:
        return whole
    if column.startswith("previous_") and selection.period:
        chosen = replace(selection, cluster=row.get("cluster", selection.cluster))
        before = selection.calendar(snapshot).before(selection.period)
        if not snapshot.cached(("covered", chosen), lambda: is_covered(snapshot, chosen, before)):  # each row asks
            return Certainty("partial", "The logs do not cover all of the period before.")
    elif column == "active_users" and row[column] is None and restriction(snapshot):
        return Certainty("hidden", "The number of active users is hidden, as other people's names are.")
    elif column == "cores" and row.get("unsized_jobs"):
        return Certainty("partial", "The logs do not tell the size of every waiting job.")
    return KNOWN


def adds_up(column: str) -> bool:
    measure = MEASURES.get(column.removeprefix("previous_"))
    return measure.additive if measure else "wait" not in column


def blind_since(snapshot: Snapshot, cluster: str | None) -> int | None:
    """From when running jobs are missing. A job is only recorded when it ends, so that is since the last plan or
    listing, and for at most as long as the longest run. Some logs, such as PBS's, also tell of starts."""

    def has_running_jobs(row: dict[str, Any]) -> bool:
        lately = Selection(
            Period(row["last"] - STALE_SECONDS, row["last"]),
            cluster=row["cluster"],
            where=(("outcome", ""),),
            measures=("jobs_running",),
        )
        return bool(snapshot.cached(("view", "usage", lately), lambda: usage(snapshot, lately)).item())

    times = []
    for row in _coverage(snapshot, cluster):
        seen = max((row["plans"] and row["last_cycle"]) or 0, row["last_listing"] or 0)
        if row["last_record"] and row["last"] - seen > STALE_SECONDS and (seen or not has_running_jobs(row)):
            times.append(max(row["first"], seen, row["last"] - (row["longest_run_seconds"] or 0)))
    return min(times, default=None)


def _coverage(snapshot: Snapshot, cluster: str | None) -> list[dict[str, Any]]:
    return snapshot.cached(("coverage", cluster), lambda: coverage(snapshot, Selection(cluster=cluster)).to_dicts())


def _has_records(known: dict[str, Any], period: Period) -> bool:
    return bool(known["last_record"] and known["first"] < period.end and known["last_record"] >= period.start)


def _is_personal(snapshot: Snapshot, key: str) -> bool:
    return key in _PERSONAL or (key not in KEYS and key in usable_keys(snapshot))


def _hidden(snapshot: Snapshot, view: str, selection: Selection) -> str:
    """A filter matches only what the viewer may see by name, and so does the list of runs."""
    if (viewer := restriction(snapshot)) is None or (viewer.all_usage and view in _OF_RECORDS):
        return ""
    users, projects = selection.values("user"), selection.values("project")
    if (users and set(users) == {viewer.user}) or (projects and set(projects) <= viewer.projects):
        return ""
    if view in ("fairshare", "attention"):
        return "Of the share tree, you see only your own part."
    if not any(_is_personal(snapshot, key) for key, _ in selection.where) and (
        view != "runs" or selection.values("job_id")
    ):
        return ""
    opening = "Beyond usage, you" if viewer.all_usage else "You"
    return f"{opening} see only your own jobs" + (" and your projects'." if viewer.projects else ".")


def _is_grid_engine(snapshot: Snapshot, cluster: str | None) -> bool:
    sources = snapshot.manifest.sources.values()
    return any(one.format.startswith("gridengine") for one in sources if cluster in (None, one.cluster))


def _of_hosts(snapshot: Snapshot, view: str, selection: Selection) -> Certainty:
    """Grid Engine's record of a parallel job does not tell how many cores it had on each host."""
    known, blind = _coverage(snapshot, selection.cluster), blind_since(snapshot, selection.cluster)

    def health() -> pl.DataFrame:
        every = selection.without("host")
        return snapshot.cached(("view", "host_health", every), lambda: host_health(snapshot, every))

    unplanned = (blind or FOREVER) < selection.bounds.end or not all(row["plans"] for row in known)
    doubts = {
        "where there is no plan, a parallel job's cores on each host": unplanned
        and _is_grid_engine(snapshot, selection.cluster),
        "the work that waited, where there is no listing": view == "demand"
        and not all(row["last_listing"] for row in known),
        "some hosts' sizes": view not in _OF_RECORDS and any(row["sized_hosts"] < row["hosts"] for row in known),
        "the time that hosts were up": view == "host_health" and health()["down_core_seconds"].null_count() > 0,
    }
    if not any(doubts.values()):
        return KNOWN
    return Certainty("estimated", f"Estimated: {'; '.join(filter(doubts.get, doubts))}.")


def _of_waiting(snapshot: Snapshot, selection: Selection) -> Certainty:
    everyone = Selection(selection.period, cluster=selection.cluster, at=selection.at)

    def asked(*by: str) -> pl.DataFrame:
        grouped = replace(everyone, by=by)
        return snapshot.cached(("who waits", grouped), lambda: waiting(snapshot, grouped))

    if (origins := asked("cluster")["origin"]).null_count():
        return Certainty("partial" if origins.count() else "unknown", "No listing of waiting jobs is loaded.")
    if selection.keys.intersection((*_PERSONAL, "queue")) and asked("user")["user"].null_count():
        return Certainty("partial", "The logs do not tell whose every waiting job is.")
    if "events" in origins and _is_grid_engine(snapshot, selection.cluster):
        return Certainty("at least", "Without a listing, the waiting tasks of an array count as one job.")
    if "events" in origins:
        return Certainty("estimated", "Without a listing, a job counts as waiting until the log shows it to have left.")
    return KNOWN
