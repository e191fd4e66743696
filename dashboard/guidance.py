"""What is missing from a cluster's data, and how to turn it on. The only place here that names a scheduler's files."""

from collections.abc import Callable
from dataclasses import dataclass

from dash import html

from serfboard.dashboard.visit import Row, Visit
from serfboard.dashboard.widgets import Node, blank, box, link, notice
from serfboard.ingest.advice import Advice, Evidence
from serfboard.ingest.formats import advise
from serfboard.periods import Period
from serfboard.queries.upkeep import scheduler_evidence
from serfboard.store import Snapshot


@dataclass(frozen=True)
class Input:
    title: str
    gives: str
    lack: str
    cure: str
    """Backticks mark what is to be typed."""
    present: Callable[[Row], object]
    """Judges a row of the view `coverage`."""


INPUTS = {
    "records": Input(
        "Job records",
        "Usage, owners, waits and outcomes",
        "No job records are loaded, so usage is an estimate and owners may be unknown.",
        "Load the scheduler's accounting log; in Grid Engine, `$SGE_ROOT/default/common/accounting`.",
        lambda row: row["runs"],
    ),
    "plans": Input(
        "Plans",
        "Running jobs, reservations, held and stranded cores",
        "No plans are loaded, so what runs now and what is reserved are unknown.",
        "In Grid Engine, set `params MONITOR=1` and a `max_reservation` above 0 with `qconf -msconf`, "
        "then load `$SGE_ROOT/default/common/schedule`.",
        lambda row: row["plans"],
    ),
    "reservations": Input(
        "Job reservations",
        "When wide jobs will start",
        "No plan has reserved cores for a waiting job.",
        "In Grid Engine, set `max_reservation` above 0 with `qconf -msconf`, and submit wide jobs with `-R y`.",
        lambda row: row["reserving_jobs"],
    ),
    "sizes": Input(
        "Host sizes",
        "Exact capacity and utilization",
        "Some hosts' sizes are unknown or estimated, so utilization may read too high.",
        "Load the output of `qhost -xml -q`, or add `[[capacity]]` to `serfboard.toml`.",
        lambda row: row["hosts"] and row["sized_hosts"] == row["hosts"],
    ),
    "states": Input(
        "Host states",
        "Down time",
        "Down time is unknown.",
        "In Grid Engine, set `reporting=true` in `reporting_params` with `qconf -mconf`, "
        "then load `$SGE_ROOT/default/common/reporting`.",
        lambda row: row["watched_hosts"],
    ),
    "shares": Input(
        "Share tree",
        "Fair-share targets and verdicts",
        "No shares are known, so there are no targets.",
        "Load the output of `qconf -sstree`, or set `shares` under `[fairshare]` in `serfboard.toml`.",
        lambda row: row["share_trees"],
    ),
    "listings": Input(
        "Job listings",
        "Every waiting job",
        "No listing of waiting jobs is loaded.",
        "Save the output of `qstat -u '*' -xml -ext -r` in a folder that serfboard follows.",
        lambda row: row["last_listing"],
    ),
}


def spelled(text: str) -> list[Node]:
    return [html.Code(part) if index % 2 else part for index, part in enumerate(text.split("`"))]


def lacks(visit: Visit, name: str) -> bool:
    return not all(INPUTS[name].present(row) for row in visit.coverage)


def advice(visit: Visit, *names: str) -> list[Node]:
    """A notice for each of these inputs that is missing."""
    return [notice(INPUTS[name].lack, *spelled(INPUTS[name].cure)) for name in names if lacks(visit, name)]


def plan_advice(visit: Visit) -> list[Node]:
    """Why the schedule has no future in it: by the scheduler's own settings, where they are known."""
    found = [
        notice(f"{row['cluster']}: " * (len(visit.coverage) > 1) + one.fault, *spelled(one.cure))
        for row in visit.coverage
        for one in _advice_for(visit.snapshot, row["cluster"])
        if one.about_plans or not row["plans"]
    ]
    return found or advice(visit, "plans")


def _advice_for(snapshot: Snapshot, cluster: str) -> list[Advice]:
    return snapshot.remember(("advice", cluster), lambda: advise(Evidence(**scheduler_evidence(snapshot, cluster))))


def incomplete_since(visit: Visit) -> int | None:
    """A job is only recorded when it ends, so without a sight of running jobs, the time of one long run is short."""
    blind = [row for row in visit.coverage if row["last_record"] and not (row["plans"] or row["last_listing"])]
    return min((max(row["first"], row["last"] - (row["longest_run_seconds"] or 0)) for row in blind), default=None)


def incomplete_notice(visit: Visit) -> Node:
    since = incomplete_since(visit)
    if since is None or visit.window.end <= since:
        return None
    text = "Jobs are recorded when they end, so those still running are missing."
    return notice(
        f"Figures since {visit.clock.full(since)} are incomplete.", text, *spelled(f" {INPUTS['plans'].cure}")
    )


def welcome() -> Node:
    return blank(
        "No jobs or plans are loaded yet",
        spelled("Point serfboard at your scheduler's logs, as in `serfboard ingest $SGE_ROOT/default`."),
        spelled("This page fills in by itself. To look around with invented data, run `serfboard demo`."),
    )


def no_data(visit: Visit) -> Node:
    known, clock = visit.span or Period(0, 0), visit.clock
    reach = f"The data reaches from {clock.full(known.start)} to {clock.full(known.end)}."
    everything = link("Show all data", visit.address.only("cluster").changed(period="all"), "button")
    return box("card", blank("Nothing is known of this period", reach, everything))
