"""What differs between the plan shown and an earlier one."""

from dataclasses import dataclass, replace

import polars as pl

from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.jobs import STATES
from serfboard.dashboard.components.links import user_link
from serfboard.dashboard.components.promises import moved
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, box, complaint, link, menu_items, segments, span, tag
from serfboard.dashboard.components.words import UNKNOWN, Clock, job_name, number
from serfboard.dashboard.frame.context import PageContext, Row, ViewQuery
from serfboard.dashboard.pages.schedule.drawer import DRAWER_PARAMETERS
from serfboard.dashboard.pages.schedule.replay import PREVIOUS, reach_of, slider, time_menu
from serfboard.dashboard.pages.schedule.stretch import Stretch, typed_moment
from serfboard.hostlists import fold_hosts
from serfboard.periods import HOUR, Period
from serfboard.queries.schedule.replay import CHANGES, compared_cycles

_TONES = {"moved": "warn", "vanished": "bad", "reserved": "accent", "started": "ok", "requeued": "warn"}
_PAGE_ROWS = 25


@dataclass(frozen=True)
class Comparison:
    question: ViewQuery
    old_cycle: int
    """0 before the first plan."""
    old_time: int | None
    too_late: bool
    """Whether the time that was asked for is not before the plan shown."""

    def changed(self, *kinds: str) -> pl.Expr:
        """Of a timeline's rows: whether the job changed in one of these ways, or in any."""
        job = pl.format("{}.{}", "job_id", pl.col("task_id").fill_null("1"))
        jobs = self.question.frame.filter(pl.col("change").is_in(kinds or CHANGES)).select(job).to_series()
        return job.is_in(jobs.to_list()).fill_null(False)

    @property
    def summary(self) -> str:
        counts = dict(self.question.frame["change"].value_counts().rows())
        parts = [f"{counts[change]:,} {change}" for change in CHANGES if change in counts]
        return f"{', '.join(parts)}." if parts else "Nothing changed."


def comparison_of(visit: PageContext, stretch: Stretch) -> Comparison | None:
    if not (against := visit.address.get("against")):
        return None
    # Replaying back past the earlier plan leaves nothing before it but the previous one.
    since = None if against == PREVIOUS else typed_moment(visit, against)
    too_late = since is not None and since >= stretch.moment
    since = None if too_late else since
    question = visit.ask_now("plan_changes", **stretch.parameters, **{"from": since})
    pairs = compared_cycles(visit.snapshot, question.selection)
    cycle, time = pairs.select("old_cycle", "old_time").row(0) if pairs.height else (0, None)
    return Comparison(question, cycle, time, too_late)


def comparison_bar(visit: PageContext, stretch: Stretch, comparison: Comparison) -> Node:
    here, time = visit.address.without("against", "changes_page"), comparison.old_time
    clock = replace(visit.clock, seconds=visit.clock.seconds or bool(time and stretch.moment - time < 60))
    choices = {"The plan before": PREVIOUS, "An hour before": str(stretch.moment - HOUR)}
    choices["A day before"] = str(stretch.moment - 24 * HOUR)
    items = menu_items(
        (title, here.changed(against=to), to == visit.address.get("against")) for title, to in choices.items()
    )
    title = clock.brief(time) if time else f"cycle {comparison.old_cycle}" if comparison.old_cycle else "no plan"
    whole = reach_of(visit, replace(stretch, moment=time or stretch.moment))
    reach = Period(whole.start, stretch.moment) if whole and whole.start < stretch.moment else None
    previous = here.changed(against=PREVIOUS)
    return box(
        "toolbar replay",
        time_menu(visit, "Compared with", title, here, "against", time or stretch.moment, *items),
        complaint(
            "That time is not before the plan shown, so this is the plan before it." if comparison.too_late else None
        ),
        *(slider("against", "against", here, reach, time or reach.start, clock, end=previous) if reach else []),
        span("summary", comparison.summary, id="differences"),
    )


def changes_card(visit: PageContext, comparison: Comparison, clock: Clock) -> Node:
    here, every = visit.address.without("changes_page"), comparison.question.frame
    chosen = here.choice("change", CHANGES, "") if here.get("change") else None
    question = comparison.question.changed(where=chosen and f"change={chosen}")
    paging, frame = Paging(visit.address, _PAGE_ROWS, "changes_page"), question.frame
    kinds = [
        (kind.capitalize(), here.changed(change=kind), kind == chosen) for kind in CHANGES if kind in every["change"]
    ]

    def job(row: Row) -> Node:
        to = visit.address.without(*DRAWER_PARAMETERS).changed(job=row["job_id"], task=row["task_id"])
        return link(job_name(row["job_id"], row["task_id"]), to)

    def place(row: Row, side: str) -> Node:
        state, start, hosts = (row[side + name] for name in ("state", "start", "hosts"))
        if state is None:
            return span("muted", "Not in the plan")
        when = f" {'for' if state == 'RESERVING' else 'since'} {clock.brief(start)}" if start else ", no date"
        return [STATES[state], when, span("muted", f" on {fold_hosts(hosts.split())}") if hosts else None]

    columns = [
        Column("Change", lambda row: tag(row["change"].capitalize(), _TONES.get(row["change"], "plain"))),
        Column("Job", job),
        Column("User", lambda row: user_link(visit, row), "short"),
        Column("Cores", lambda row: number(row["cores"]), "number"),
        Column("Earlier plan", lambda row: place(row, "old_")),
        Column("This plan", lambda row: place(row, "")),
        Column("Start moved", lambda row: moved(row["moved_seconds"]) if row["start"] else UNKNOWN, "number"),
    ]
    body = paged(columns, frame, paging, nothing(question, "No job differs"))
    tools = [segments([("All", here.without("change"), chosen is None), *kinds])] if kinds or chosen else []
    return card(visit, "changes", "What changed", body, tools=tools, data=question)
