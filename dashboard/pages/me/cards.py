"""What someone has running, what their share does to their priority, and how well they used what they asked for."""

from dataclasses import replace

from dash import html

from serfboard.access import Visibility
from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.links import job_link
from serfboard.dashboard.components.tables import Column, Paging, paged, table
from serfboard.dashboard.components.widgets import Node, box, link, meter, notice, span
from serfboard.dashboard.components.words import UNKNOWN, count, duration, number, percent, times
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.queries.billing.budgets import budgets
from serfboard.queries.jobs.waiting import STALE_SECONDS
from serfboard.reports.phrases import budget_outlook

_EFFECTS = {
    "over": "You have lately used more than your share, which lowers the priority of your jobs.",
    "under": "You have lately used less than your share, which raises the priority of your jobs.",
}
_ON_TARGET = "Your use is close to your share, which neither raises nor lowers your priority much."
_EFFICIENCIES = {
    "cpu_efficiency": ("Cores", "Ask for no more cores than the program can keep busy."),
    "memory_efficiency": ("Memory", "Asking for less memory lets a job fit on more hosts."),
    "time_limit_efficiency": ("Time limit", "A closer limit lets a job start in gaps of the plan."),
}
_LOW = 0.5


def summary(visit: PageContext) -> str:
    here = f" on {visit.cluster}" if len(visit.snapshot.clusters) > 1 else ""
    jobs = _current_jobs(visit)
    return f"You have {_worded(jobs)}{here}." if jobs else f"The logs do not tell what runs or waits{here} now."


def elsewhere(visit: PageContext) -> list[Node]:
    """A notice for each other cluster on which they have jobs now."""
    found = []
    for cluster in visit.snapshot.clusters:
        there = replace(visit, address=visit.address.changed(cluster=cluster))
        if cluster != visit.cluster and any((jobs := _current_jobs(there)).values()):
            found.append(notice(f"You have {_worded(jobs)} on {cluster}.", link("See them", there.to("me"))))
    return found


def _current_jobs(visit: PageContext) -> dict[str, int]:
    """How many are running and waiting, as far as that is known."""
    waiting = visit.ask_now("waiting", where=_own(visit))
    jobs = {"running": _running(visit).frame.height} if _knows_what_runs(visit) else {}
    return jobs | {"waiting": waiting.row["jobs"] or 0} if waiting.certainty.known else jobs


def _worded(jobs: dict[str, int]) -> str:
    return " and ".join(f"{count(size, 'job')} {state}" for state, size in jobs.items())


def running_card(visit: PageContext) -> Node:
    def left(run: Row) -> str:
        return duration(run["time_limit_seconds"] and max(run["started"] + run["time_limit_seconds"] - visit.now, 0))

    if (question := _running(visit)).frame.is_empty():
        return None
    columns = [
        Column("Job", lambda run: job_link(visit, run, run["started"])),
        Column("Name", lambda run: run["name"] or UNKNOWN, "short"),
        Column("Queue", lambda run: run["queue"] or UNKNOWN),
        Column("Cores", lambda run: number(run["cores"]), "number"),
        Column("Started", lambda run: visit.clock.brief(run["started"]), "number"),
        Column("Left, at most", left, "number"),
    ]
    rows = paged(columns, question.frame, Paging(visit.address, 10, "running_page"))
    return card(visit, "running", "Running jobs", rows, data=question)


def priority_card(visit: PageContext) -> Node:
    question = visit.ask_now("fairshare", where=_own(visit))
    if not (nodes := question.frame.to_dicts()):
        return card(visit, "priority", "Your share", nothing(question, "You are not in the share tree"))
    columns = [
        Column("In the tree", lambda node: node["path"], "short"),
        Column("Share", lambda node: percent(node["target"], 1), "number"),
        Column("Used", lambda node: percent(node["actual"], 1), "number"),
        Column("Ratio", lambda node: UNKNOWN if node["ratio"] is None else times(node["ratio"]), "number"),
    ]
    most, said = max(nodes, key=lambda node: node["actual"] or 0), []
    if most["verdict"]:
        said.append(_EFFECTS.get(most["verdict"], _ON_TARGET))
    if most["verdict"] == "over" and most["half_life_seconds"]:
        said.append(f"Past use counts half as much after {duration(most['half_life_seconds'])}.")
    about = "From the scheduler" if most["origin"] == "scheduler" else "Estimated"
    note = html.P(" ".join(said), className="card-note") if said else None
    return card(visit, "priority", "Your share", table(columns, nodes), note, about=about, data=question)


def grants_card(visit: PageContext) -> Node:
    """Whatever their roles, those of the projects that they lead or have run in."""
    viewer = visit.viewer
    rows = budgets(visit.snapshot.for_viewer(Visibility(viewer.name, viewer.leads)), as_member=True)

    def used(row: Row) -> Node:
        hue = "bad" if row["state"] == "spent" else "warn" if row["warning"] else "heat-4"
        return box("metered", meter(row["used_fraction"], hue, "track"), percent(row["used_fraction"]))

    columns = [
        Column("For", lambda row: row["payer"]),
        Column("Used", used),
        Column("Outlook", budget_outlook, "prose"),
    ]
    return card(visit, "grants", "Your projects' grants", table(columns, rows)) if rows.height else None


def efficiency_card(visit: PageContext) -> Node:
    question = visit.ask("usage", where=_own(visit), measures=",".join(_EFFICIENCIES))

    def used(row: Row) -> Node:
        return box("metered", meter(row["part"], classes="track"), question.figure(row["measure"], percent))

    rows = [
        {"measure": measure, "part": part, "title": title, "advice": advice if part < _LOW else None}
        for measure, (title, advice) in _EFFICIENCIES.items()
        if (part := question.row[measure]) is not None
    ]
    columns = [
        Column("Asked for", lambda row: row["title"]),
        Column("Used", used),
        Column("Advice", lambda row: row["advice"] and span("muted", row["advice"]), "prose", optional=True),
    ]
    body = table(columns, rows) if rows else nothing(question, "No record of this period tells")
    return card(visit, "efficiency", "Your efficiency", body, about="In this period", data=question)


def _own(visit: PageContext) -> str:
    return f"user={visit.viewer.name}"


def _running(visit: PageContext) -> ViewQuery:
    """A job is known to run up to the latest plan, and other logs can reach a little further."""
    planned = max((row["last_cycle"] for row in visit.coverage if row["last_cycle"]), default=visit.now)
    since = max(planned, visit.now - STALE_SECONDS) - 1
    return visit.ask_now("runs", where=[_own(visit), "outcome="], **{"from": since})


def _knows_what_runs(visit: PageContext) -> bool:
    return any(row["last_listing"] for row in visit.coverage) and visit.ask_now("upcoming").certainty.state != "unknown"
