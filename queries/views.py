"""The registry of views. Pages, exports, the HTTP API and reports all come through here, so they cannot disagree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from serfboard.errors import UsageError, unknown_name
from serfboard.queries.attention import attention
from serfboard.queries.billing import budgets
from serfboard.queries.fairshare import fairshare
from serfboard.queries.forecast import explanations, forecast, requests, scores
from serfboard.queries.hosts import demand, health, hosts, utilization
from serfboard.queries.jobs import backlog, categories, runs, states
from serfboard.queries.reservations import accuracy, promises, reservations
from serfboard.queries.schedule import allocations, holes, last_jobs, plans, replay, timeline
from serfboard.queries.selection import Selection, cluster_by_cluster, data_span
from serfboard.queries.sources import sources, suspects
from serfboard.queries.usage import qacct, usage
from serfboard.store import Snapshot

TIME_COLUMNS = {
    *("time", "earliest", "latest", "start", "end", "submitted", "eligible", "started", "ended", "since"),
    *("granted", "released", "as_of", "loaded", "first", "last"),
    *("first_record", "last_record", "first_cycle", "last_cycle", "last_listing"),
    *("promised_start", "first_promise", "last_promise", "likely_from", "likely_until"),
    *("low_start", "median_start", "high_start"),
    *("old_time", "old_start", "old_end", "running_until", "planned_until", "last_started"),
}
"""View functions give these as epoch seconds; `View.batches` makes them timestamps."""


@dataclass(frozen=True)
class View:
    name: str
    row: str
    """What one row is."""
    compute: Callable[[Snapshot, Selection], pl.DataFrame | Iterator[pl.DataFrame]]
    grouped: bool = False
    takes: Literal["moment", "no moment", "both"] = "both"
    completed: Callable[[Snapshot, Selection, pl.DataFrame], pl.DataFrame] = lambda snapshot, selection, frame: frame
    """Adds costly columns, which a page takes from another view where it shows them."""

    def computed(self, snapshot: Snapshot, selection: Selection) -> Iterator[pl.DataFrame]:
        """At least one frame, all with the same columns, and with times in epoch seconds."""
        if selection.by and not self.grouped:
            raise UsageError(f"{self.name} has one row per {self.row} and cannot be grouped; filter it with where")
        if (selection.measures or selection.compare) and self.name != "usage":
            raise UsageError(f"only usage takes measures and compare; {self.name} has fixed columns")
        has_moment = selection.at is not None or selection.cycle is not None
        if has_moment and self.takes == "no moment":
            raise UsageError(f"{self.name} is of a period or of the latest data, so leave out at and cycle")
        if self.takes == "moment" and selection.period and not has_moment:
            return iter([cluster_by_cluster(self._at_the_periods_end)(snapshot, selection)])
        result = self.compute(snapshot, selection)
        return iter([result]) if isinstance(result, pl.DataFrame) else result

    def _at_the_periods_end(self, snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
        span, end = data_span(snapshot, selection.cluster), selection.bounds.end
        moment = replace(selection, period=None, at=end - 1 if span and end <= span.end else None)
        return pl.concat(self.computed(snapshot, moment))

    def batches(self, snapshot: Snapshot, selection: Selection) -> Iterator[pl.DataFrame]:
        for computed in self.computed(snapshot, selection):
            frame = self.completed(snapshot, selection, computed)
            times = [name for name in frame.columns if name in TIME_COLUMNS]
            yield frame.with_columns((pl.col(times).cast(pl.Int64) * 10**6).cast(pl.Datetime("us", "UTC")))

    def frame(self, snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
        return pl.concat(self.batches(snapshot, selection))


VIEWS = {
    view.name: view
    for view in (
        View("runs", "run", runs.runs, takes="no moment"),
        View("usage", "group", usage.usage, grouped=True, takes="no moment"),
        View("qacct", "group", qacct.qacct, grouped=True, takes="no moment"),
        View("utilization", "group", utilization.utilization, grouped=True, takes="no moment"),
        View("demand", "queue or GPU type", demand.demand, grouped=True, takes="no moment"),
        View("hosts", "host, at a moment", hosts.hosts, takes="moment"),
        View("outages", "time that a host was down or disabled", hosts.outages, takes="no moment"),
        View("fairshare", "tree node, at a moment", fairshare.fairshare),
        View("share_history", "tree node and time", fairshare.share_history, takes="no moment"),
        View("waiting", "group, at a moment", explanations.waiting_with_reasons, grouped=True),
        View("backlog", "stretch of time", backlog.backlog, grouped=True, takes="no moment"),
        View("waiting_jobs", "waiting job or range of tasks, at a moment", categories.waiting_jobs),
        View("forecast", "waiting job or range of tasks, at a moment", forecast.forecast),
        View("likely_waits", "queue that could take a job, at a moment", requests.likely_waits, takes="moment"),
        View("past_forecasts", "started job, submitted in the period", scores.past_forecasts, takes="no moment"),
        View("forecast_accuracy", "group", scores.forecast_accuracy, grouped=True, takes="no moment"),
        View("categories", "category of waiting jobs, at a moment", categories.categories),
        View("job_states", "state and status, in the latest listing", states.job_states),
        View("cycles", "cycle", plans.cycles, takes="no moment"),
        View("plan", "job, queue and host, in a cycle", plans.plan, takes="moment"),
        View("plan_changes", "job that differs between two plans", replay.plan_changes),
        View("entries", "entry, in a cycle", plans.entries, takes="moment"),
        View("advance_reservations", "advance reservation and host", plans.advance_reservations, takes="no moment"),
        View("promises", "first promise or change of promise", promises.promises),
        View("moves", "slip or gain of a promise", promises.moves),
        View("reservations", "job or advance reservation", reservations.reservations, completed=forecast.with_ranges),
        View("promise_accuracy", "group", accuracy.accuracy, grouped=True),
        View("holes", "hole, at a moment", holes.holes, takes="moment"),
        View("openings", "queue, host and size that could start, at a moment", holes.openings, takes="moment"),
        View("timeline", "run or planned job, and host", timeline.timeline),
        View("allocations", "run or planned job, and place of one resource", allocations.allocations),
        View("resources", "resource and place, at a moment", allocations.resources, takes="moment"),
        View("last_jobs", "host, at a moment", last_jobs.last_jobs, takes="moment"),
        View("upcoming", "reservation still to come", timeline.upcoming, takes="moment"),
        View("host_health", "host", health.host_health, takes="no moment"),
        View("attention", "finding", attention, takes="no moment"),
        View("events", "logged event of a job", sources.events, takes="no moment"),
        View("sources", "source", sources.sources, takes="no moment"),
        View("coverage", "cluster", sources.coverage, takes="no moment"),
        View("rejects", "rejected line", sources.rejects, takes="no moment"),
        View("suspects", "suspect record", suspects.suspects, takes="no moment"),
        View("budgets", "budget", budgets.budget_list, takes="no moment"),
    )
}


def view_named(name: str) -> View:
    if name not in VIEWS:
        raise UsageError(unknown_name("view", name, VIEWS))
    return VIEWS[name]
