"""Selected hosts, and when their last planned job ends."""

from dataclasses import replace

import polars as pl

from serfboard.dashboard.components.cards import download, nothing
from serfboard.dashboard.components.filters import host_conditions, host_fault, named_hosts
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import (
    Node,
    box,
    complaint,
    drawer,
    drawer_head,
    facts,
    field,
    figure,
    form,
    link,
    span,
)
from serfboard.dashboard.components.words import UNKNOWN, Clock, count, duration, job_name, shortened
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.dashboard.pages.schedule.drawer import DRAWER_PARAMETERS
from serfboard.dashboard.pages.schedule.stretch import Stretch
from serfboard.hostlists import fold_hosts
from serfboard.periods import FOREVER, Period
from serfboard.queries.schedule.timeline import set_aside
from serfboard.words import listing

_MOST_ROWS = 40


def last_job_sentence(visit: PageContext, hosts: list[str], stretch: Stretch, clock: Clock) -> str:
    frame, where = _ask(visit, hosts, stretch)[1], hosts[0] if len(hosts) == 1 else f"these {len(hosts):,} hosts"
    if not (frame["running"].count() and _ask(visit, hosts, stretch)[0].certainty.known):
        return ""
    if frame["open_ended"].sum():
        return f"A job on {where} has no known end."
    last = max(frame["planned_until"].drop_nulls(), default=None)
    return f"The last planned job on {where} ends {clock.brief(last)}." if last else f"No job is planned on {where}."


def hosts_drawer(visit: PageContext, known: list[str], stretch: Stretch, clock: Clock) -> Node:
    closed, text = visit.address.without(*DRAWER_PARAMETERS), visit.address.get("pick") or ""
    hosts, fault = named_hosts(text, known), host_fault(text, known)
    names, hint = fold_hosts(hosts), "Click hosts' names to add or remove them, or give a list"
    typed = box("", form(closed, field("pick", hint, "search", text if fault else names)), complaint(fault))
    if not hosts:
        return drawer(box("", drawer_head("Hosts", closed)), typed)
    question, frame = _ask(visit, hosts, stretch)
    if not question.certainty.known:
        return drawer(box("", drawer_head(shortened(names, 26), closed), nothing(question, "")), typed)
    head = drawer_head(span("", shortened(names, 26), title=names), closed)
    ranked = frame.sort(
        pl.col("open_ended") > 0, "planned_until", descending=True, nulls_last=True, maintain_order=True
    )

    def job(row: Row) -> Node:
        to = closed.changed(job=row["job_id"], task=row["task_id"])
        return link(job_name(row["job_id"], row["task_id"]), to) if row["job_id"] else UNKNOWN

    def until(row: Row) -> str:
        return "No known end" if row["open_ended"] else clock.brief(row["planned_until"])

    columns = [
        Column("Host", lambda row: row["host"], "short"),
        Column("Last job", job),
        Column("Ends", until, "number"),
    ]
    more = f"The {_MOST_ROWS} latest of {frame.height:,}; the CSV has all." if frame.height > _MOST_ROWS else None
    listed = table(columns, ranked, part=slice(_MOST_ROWS))
    only = link("Show only these", visit.address.changed(host=names, rows=None), "button")
    sections = [
        box("", head, _headline(ranked, stretch.moment, clock), _more(visit, frame, hosts, stretch, clock)),
        typed,
        box("", listed, span("muted", more), id="last-jobs"),
        box("", box("drawer-row", only, download(visit, "last-jobs", listed.sheet, question))),
    ]
    return drawer(*sections)


def _ask(visit: PageContext, hosts: list[str], stretch: Stretch) -> tuple[ViewQuery, pl.DataFrame]:
    question = visit.ask_now("last_jobs", where=host_conditions(hosts), **stretch.parameters)
    return question, question.frame.filter(pl.col("host").is_in(hosts))


def _headline(ranked: pl.DataFrame, moment: int, clock: Clock) -> Node:
    label = "Last planned job ends"
    if not ranked["running"].count():
        return figure(label, "Unknown", note="There is no plan for this moment.")
    last = ranked.row(0, named=True)
    if last["open_ended"]:
        job = job_name(last["job_id"], last["task_id"])
        return figure(label, "Unknown", note=f"Job {job} has no time limit, or no date.")
    if (end := last["planned_until"]) is None:
        return figure(label, "None planned", note="Nothing runs here, and no job has a reservation.")
    note = "By time limits. Jobs that the scheduler places later can push it back."
    return figure(label, clock.brief(end), f"in {duration(end - moment)}" if end > moment else "overdue", note)


def _more(visit: PageContext, frame: pl.DataFrame, hosts: list[str], stretch: Stretch, clock: Clock) -> Node:
    busy = frame.filter(pl.col("running") > 0)["running_until"]
    ahead = set_aside(visit.snapshot, replace(stretch.as_of, period=Period(stretch.moment, FOREVER)))
    reserved = ahead.filter(pl.col("host").is_in(hosts)).unique(["reservation_id", "start"], maintain_order=True)
    windows = [f"{name or 'unnamed'} from {clock.brief(start)}" for name, start in reserved["name", "start"].rows()]
    return facts(
        {
            "Hosts": f"{count(frame.height, 'host')}, {busy.len():,} busy" if frame["running"].count() else None,
            "Running jobs": busy.len()
            and ("have no known end" if busy.null_count() else f"end by {clock.brief(max(busy))}"),
            "Set aside": listing(windows),
        }
    )
