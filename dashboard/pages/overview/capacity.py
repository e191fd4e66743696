"""The Overview's cards of capacity: now, and over time."""

from functools import partial

import polars as pl
from dash import html

from serfboard.dashboard.components.cards import card, download
from serfboard.dashboard.components.guidance import incomplete_since, lacking_jobs, no_data
from serfboard.dashboard.components.jobs import on_hosts
from serfboard.dashboard.components.links import zoom_links
from serfboard.dashboard.components.promises import current_reservations
from serfboard.dashboard.components.resources import chosen_noun, hosts_in, use_in
from serfboard.dashboard.components.sheets import dated, sheet_of_figures
from serfboard.dashboard.components.widgets import Node, box, figure, graph, key, link, span
from serfboard.dashboard.components.words import UNKNOWN, capitalized, count, duration, number, percent
from serfboard.dashboard.figures.canvas import Canvas
from serfboard.dashboard.figures.capacity import PARTS, capacity_chart, mean_cores, queued_cores, with_backlog
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.urls import Url
from serfboard.hostlists import fold_hosts
from serfboard.periods import Period
from serfboard.queries.buckets import step_for
from serfboard.queries.schedule.timeline import current_plan, without_ended
from serfboard.queries.selection import Selection
from serfboard.words import listing

_CAUSES = {
    "held": "held so that reservations can start",
    "stranded": "on hosts that can take no further job",
    "down": "on hosts that are down",
    "idle": "free for any job that fits before the next reservation",
}


def now_card(visit: PageContext) -> Node:
    question, noun = visit.ask_now("hosts"), chosen_noun(visit)
    hosts, queued = hosts_in(noun, question.frame), visit.ask_now("waiting")
    waiting, (jobs, size) = queued.row, ("jobs", "cores") if noun == "core" else ("gpu_jobs", "gpus")
    cores = {part: int(hosts[f"{part}_cores"].sum()) if hosts[f"{part}_cores"].count() else None for part in PARTS}
    if visit.ask_now("upcoming").certainty.state == "unknown":
        cores = dict.fromkeys(PARTS) | {"down": cores["down"]}
    # The parts of an oversubscribed host add up to more than its size.
    whole = max(int(hosts["cores"].sum()), sum(filter(None, cores.values())), 1)

    def part(name: str) -> Node:
        if cores[name] is None:
            return figure(key(name, PARTS[name]), UNKNOWN, id=f"now-{name}")
        unit = f"{noun}{'' if cores[name] == 1 else 's'} · {percent((cores[name] or 0) / whole)}"
        detail = _detail(visit, hosts, name, noun)
        note = detail and link(detail, _explanation(visit, hosts, name))
        return figure(key(name, PARTS[name]), number(cores[name]), unit, note, id=f"now-{name}")

    wanted = "job" if waiting[jobs] == 1 else "jobs"
    wanted += f" · {queued.figure(size, partial(count, noun=noun))}" if waiting[size] else ""
    longest = (
        noun == "core"
        and waiting["longest_wait_seconds"]
        and f"Longest wait {duration(waiting['longest_wait_seconds'])}"
    )
    listed = link(longest or "See them", visit.to("jobs", show="waiting")) if waiting[jobs] else None
    figures = [*map(part, PARTS), figure("Waiting", queued.figure(jobs), wanted, listed, id="now-waiting")]
    bar = [
        span(f"swatch {name}", style={"flexGrow": n}, title=f"{PARTS[name]}: {n:,}") for name, n in cores.items() if n
    ]
    tools = box(
        "card-tools",
        link("See the schedule →", visit.to_schedule(None, resource=None if noun == "core" else "gpus")),
        download(visit, "now", partial(sheet_of_figures, figures), question),
    )
    return box(
        "card now",
        box("card-head", html.P(_sentence(visit, hosts, cores, waiting[jobs], noun), className="sentence"), tools),
        box("capacity-bar", *bar) if cores["busy"] is not None else None,
        box("figures", figures),
        id="now",
    )


def _sentence(
    visit: PageContext, hosts: pl.DataFrame, cores: dict[str, int | None], waiting: int | None, noun: str
) -> list[Node]:
    if cores["busy"] is None:
        busy, seconds = (
            use_in(noun, visit.ask("utilization").frame)["busy_core_seconds"][0],
            visit.window.end - visit.window.start,
        )
        past = f" In this period, at least {number(busy / seconds)} {noun}s were allocated on average." if busy else ""
        return [html.Strong("What runs now is unknown."), past]
    capacity, unused = int(hosts["cores"].sum()), {name: cores[name] or 0 for name in _CAUSES}
    queue = f" while {count(waiting, 'job')} {'waits' if waiting == 1 else 'wait'}" if waiting else ""
    if not (total := sum(unused.values())):
        return [html.Strong(f"All {capacity:,} {noun}s are busy{queue}.")]
    cause = max(unused, key=unused.__getitem__)
    amount = "Most" if unused[cause] > total / 2 else f"{unused[cause]:,}"
    amount = ("It" if total == 1 else "All") if unused[cause] == total else amount
    head = f"{total:,} of {capacity:,} {noun}s {'is' if total == 1 else 'are'} unused{queue}."
    starts = current_reservations(visit).frame.filter(pl.col("held_cores") > 0, state="promised")["last_promise"]
    soon = f"; the next is due {visit.clock.brief(min(starts))}" if cause == "held" and len(starts) else ""
    excess = hosts.select((pl.col("busy_cores") - pl.col("cores")).clip(0).sum()).item()
    over = f" Some hosts are overfull, by {count(excess, noun)} in all." if excess else ""
    return [html.Strong(head), f" {amount} {'is' if unused[cause] == 1 else 'are'} {_CAUSES[cause]}{soon}.{over}"]


def _detail(visit: PageContext, hosts: pl.DataFrame, part: str, noun: str) -> str | None:
    names = hosts.filter(pl.col(f"{part}_cores") > 0)["host"].to_list()
    if part == "busy" and noun == "core":
        now = Selection(cluster=visit.cluster)
        booked = current_plan(visit.snapshot, now).filter(pl.col("state") != "RESERVING")
        plan = without_ended(visit.snapshot, now, booked)
        return on_hosts(plan.unique(["job_id", "task_id"])["state"])
    if part == "held" and names and noun == "core":
        holders = current_reservations(visit).frame.filter(pl.col("held_cores") > 0)["kind"].to_list()
        nouns = {"job": "job", "advance": "advance reservation"}
        return "For " + " and ".join(count(holders.count(kind), nouns[kind]) for kind in nouns if kind in holders)
    return None if not names else f"On {listing(names) if len(names) < 3 else count(len(names), 'host')}"


def _explanation(visit: PageContext, hosts: pl.DataFrame, part: str) -> Url:
    """The page that shows why these cores are as they are."""
    if part in ("held", "idle"):
        return visit.to("reservations", room="host" if part == "idle" else None)
    names = fold_hosts(set(hosts.filter(pl.col(f"{part}_cores") > 0)["host"]))
    if part == "down":
        return visit.to("nodes", host=names)
    return visit.to_schedule(None, host=names, resource="memory") if part == "stranded" else visit.to_schedule(None)


def _backlog(visit: PageContext, step: int, noun: str) -> pl.DataFrame:
    if noun == "core":
        return visit.ask("backlog", by="time", step=f"{step}s").frame
    by_type = visit.ask("demand", by="gpu_type,time", step=f"{step}s").frame
    return by_type.group_by("time").agg(queued_core_seconds=pl.col("queued_gpu_seconds").sum(), unsized_job_seconds=0)


def over_time_card(visit: PageContext) -> Node:
    if (empty := no_data(visit)) is not None:
        return empty
    step, since = step_for(visit.window, 300), incomplete_since(visit)
    question = visit.ask("utilization", by="time", step=f"{step}s")
    use = use_in(noun := chosen_noun(visit), question.frame)
    # The window includes the second of the last event, in which nothing is known to have run.
    known = Period(visit.window.start, min(visit.window.end, visit.now))
    cores = mean_cores(use, step, known, visit.clock.calendar, lacking_jobs(visit))
    canvas = Canvas(visit.palette, visit.clock, visit.window, visit.chart_width - 150)
    # An estimate of capacity that was exceeded is wrong, and so would be any percentage of it.
    sound = (
        cores["capacity"].count() > 0 and not use.select((pl.col("estimated") & pl.col("over_capacity")).any()).item()
    )
    queued = queued_cores(_backlog(visit, step, noun), step, known, visit.clock.calendar)
    drawing = with_backlog(
        capacity_chart(cores, since, canvas, zoom_links(visit), noun, means=sound), queued, cores, canvas, noun
    )
    legend = [key(part, title) for part, title in PARTS.items() if cores[part].count()]
    about = capitalized(noun) + (
        "s, with the period's mean at right" if sound else "s; the cluster's true size is unknown"
    )
    if sound and (unknown := [part for part in ("held", "stranded", "down") if cores[part].null_count()]):
        about += f". Idle may hide {' or '.join(unknown)} {noun}s"
    chart = graph("capacity-chart", drawing)

    def sheet() -> pl.DataFrame:
        both = cores.join(queued, on=["start", "end"], how="full", coalesce=True).sort("start")
        parts = {f"{title} ({noun}s)": part for part, title in (PARTS | {"queued": "Queued"}).items()}
        return both.select(From=dated("start"), Until=dated("end"), **parts)

    return card(
        visit, "capacity", "Where the capacity went", chart, about=about, tools=legend, data=question, sheet=sheet
    )
