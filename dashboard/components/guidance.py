"""What is missing from a cluster's data, and how to turn it on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from dash import html

from serfboard.dashboard.components.cards import nothing
from serfboard.dashboard.components.widgets import Node, blank, box, link, notice
from serfboard.dashboard.frame.certainty import blind_since
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.ingest.advice import Advice, Evidence
from serfboard.ingest.formats import advise, hint_for
from serfboard.periods import DAY, FOREVER, HOUR, Period
from serfboard.queries.sources.sources import records_begin
from serfboard.queries.sources.upkeep import scheduler_evidence
from serfboard.store import Snapshot
from serfboard.words import listing


@dataclass(frozen=True)
class Input:
    title: str
    gives: str
    lack: str
    present: Callable[[Row], object]
    """Judges a row of the view `coverage`."""


INPUTS = {
    "records": Input(
        "Job records",
        "Usage, owners, waits and outcomes",
        "No job records are loaded, so usage is an estimate and owners may be unknown.",
        lambda row: row["runs"],
    ),
    "plans": Input(
        "Plans",
        "Running jobs, reservations, held and stranded cores",
        "No plans are loaded, so what runs now and what is reserved are unknown.",
        lambda row: row["plans"],
    ),
    "reservations": Input(
        "Job reservations",
        "When wide jobs will start",
        "No plan has reserved cores for a waiting job.",
        lambda row: row["reserving_jobs"],
    ),
    "sizes": Input(
        "Host sizes",
        "Exact capacity and utilization",
        "Some hosts' sizes are unknown or estimated, so utilization may read too high.",
        lambda row: row["sized_hosts"] and row["sized_hosts"] >= row["hosts"],
    ),
    "states": Input(
        "Host states",
        "Down time",
        "Down time is unknown.",
        lambda row: row["watched_hosts"],
    ),
    "shares": Input(
        "Share tree",
        "Fair-share targets and verdicts",
        "No shares are known, so there are no targets.",
        lambda row: row["share_trees"],
    ),
    "listings": Input(
        "Job listings",
        "Every waiting job",
        "No listing of waiting jobs is loaded.",
        lambda row: row["last_listing"],
    ),
}


def spelled(text: str) -> list[Node]:
    return [html.Code(part) if index % 2 else part for index, part in enumerate(text.split("`"))]


def lacks(visit: PageContext, name: str) -> bool:
    return not all(INPUTS[name].present(row) for row in visit.coverage)


def cure(visit: PageContext, name: str) -> str:
    """In the words of the scheduler of each cluster that lacks the input. Backticks mark what is to be typed."""
    sources = visit.snapshot.manifest.sources.values()
    lacking = [row["cluster"] for row in visit.coverage if not INPUTS[name].present(row)]
    found = [hint_for(name, {one.format for one in sources if one.cluster == cluster}) for cluster in lacking]
    return " ".join(dict.fromkeys(found)) or hint_for(name, ())


def advice(visit: PageContext, *names: str) -> list[Node]:
    """A notice for each of these inputs that is missing."""
    return [notice(INPUTS[name].lack, *spelled(cure(visit, name))) for name in names if lacks(visit, name)]


def plan_advice(visit: PageContext) -> list[Node]:
    """Why the schedule has no future in it: by the scheduler's own settings, where they are known."""
    found = [
        notice(f"{row['cluster']}: {one.fault}" if len(visit.coverage) > 1 else one.fault, *spelled(one.cure))
        for row in visit.coverage
        for one in _advice_for(visit.snapshot, row["cluster"])
        if one.about_plans or not row["plans"]
    ]
    return found or advice(visit, "plans")


def _advice_for(snapshot: Snapshot, cluster: str) -> list[Advice]:
    return snapshot.cached(("advice", cluster), lambda: advise(Evidence(**scheduler_evidence(snapshot, cluster))))


def _blind(visit: PageContext) -> dict[str, int]:
    """Of several clusters, one whose data ends before the period has no bearing on it."""
    rows = [row for row in visit.coverage if visit.cluster or (row["last"] or 0) >= visit.window.start]
    return {row["cluster"]: since for row in rows if (since := blind_since(visit.snapshot, row["cluster"])) is not None}


def incomplete_since(visit: PageContext) -> int | None:
    return min(_blind(visit).values(), default=None)


def incomplete_notice(visit: PageContext) -> Node:
    if not (blind := {name: since for name, since in _blind(visit).items() if since < visit.window.end}):
        return None
    text = "Jobs are recorded when they end, so those still running are missing."
    how = cure(visit, "plans") if lacks(visit, "plans") else "Is the scheduler still logging its plans?"
    whose = f" of {listing(list(blind))}" if visit.coverage[1:] else ""
    return notice(
        f"Figures{whose} since {visit.clock.full(min(blind.values()))} are incomplete.", text, *spelled(f" {how}")
    )


def covered_since(visit: PageContext) -> int | None:
    return records_begin(visit.snapshot, visit.cluster)


def _uncovered(visit: PageContext) -> list[Period]:
    """Before the records begin, and from their end until plans do, only the jobs that lasted are known."""
    start = visit.span.start if visit.span else 0
    found = [Period(start, since)] if (since := covered_since(visit)) else []
    planned = min((row["first_cycle"] or 0 for row in visit.coverage), default=0)
    recorded = max((row["last_record"] or 0 for row in visit.coverage), default=0)
    if planned > (recorded + DAY if recorded else start + HOUR):
        found.append(Period(recorded or start, planned))
    return found


def lacking_jobs(visit: PageContext) -> list[Period]:
    """The times in which nothing is known to have been idle."""
    since = incomplete_since(visit)
    return _uncovered(visit) + ([] if since is None else [Period(since, FOREVER)])


def uncovered_notice(visit: PageContext) -> Node:
    gaps = [gap for gap in _uncovered(visit) if gap.start < visit.window.end and gap.end > visit.window.start]
    if not gaps:
        return None
    gap, clock = gaps[-1], visit.clock
    title = f"No record or plan covers the time before {clock.full(gap.end)}."
    if gap.end == covered_since(visit):
        title = f"The records begin on {clock.date(gap.end)}."
    return notice(title, "Only the jobs that lasted until then are known, so use before that reads low.")


def welcome() -> Node:
    return blank(
        "No jobs or plans are loaded yet",
        spelled("Point serfboard at your scheduler's logs, as in `serfboard ingest FOLDER`."),
        spelled("This page fills in by itself. To look around with invented data, run `serfboard demo`."),
    )


def no_match(visit: PageContext, question: ViewQuery, title: str) -> Node:
    everything = visit.address.without("from", "to", "page").changed(period="all")
    return nothing(
        question, title, *([link("Look in all data", everything, "button")] if visit.selection.period else [])
    )


def no_data(visit: PageContext) -> Node:
    """For a page's `instead`."""
    if visit.window.start < visit.window.end:
        return None
    known, clock = visit.span or Period(0, 0), replace(visit.clock, now=0)  # with the year
    reach = f"The data reaches from {clock.full(known.start)} to {clock.full(known.end)}."
    everything = link("Show all data", visit.address.only("cluster").changed(period="all"), "button")
    return box("card", blank("Nothing is known of this period", reach, everything))


def not_set(title: str, how: str, example: str) -> Node:
    """For a page whose settings are missing."""
    return box("card", blank(title, spelled(how)), box("blank example", html.Pre(html.Code(example))))
