"""The Usage page."""

from serfboard.dashboard.components.cards import headline
from serfboard.dashboard.components.guidance import advice, incomplete_notice, no_data, uncovered_notice
from serfboard.dashboard.components.widgets import Node, box, figure, page_head
from serfboard.dashboard.components.words import core_hours
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.pages.usage.chart import hues_of, over_time
from serfboard.dashboard.pages.usage.choices import choices_of, controls, is_comparable, scale_of
from serfboard.dashboard.pages.usage.listings import change, groups_card, jobs_card
from serfboard.queries.usage.measures import MEASURES

_HEADLINES = ("core_hours", "jobs", "active_users", "median_wait_seconds")
_CHOICES = ("measure", "by", "where", "compare")


def _head(visit: PageContext) -> Node:
    title = page_head("Usage", None, *controls(visit, choices_of(visit)))
    return [title, *advice(visit, "records"), uncovered_notice(visit), incomplete_notice(visit)]


def _headline(visit: PageContext) -> Node:
    where, measures = visit.address.values("where"), ",".join([*_HEADLINES, "estimated_core_seconds"])
    question = visit.ask("usage", where=where, measures=measures, compare=int(is_comparable(visit)) or None)
    row, recorded = question.row, any(row["runs"] for row in visit.coverage)

    def shown(name: str) -> Node:
        before, write = f"previous_{name}", scale_of(name).write
        comparable = row.get(before) is not None and question.certainty_of(before).known
        note: Node = f"{write(row[before])} in the period before" if comparable else None
        if name == "core_hours" and row["estimated_core_seconds"]:
            more = f"{core_hours(row['estimated_core_seconds'])} {'more ' if recorded else ''}estimated"
            note = [box("", more), note] if note else more
        trend = change(question, name, row) if comparable and row[before] else None
        return figure(MEASURES[name].title, question.figure(name, write), trend, note)

    return headline(visit, "headline", *map(shown, _HEADLINES), data=question)


def _listing(visit: PageContext) -> Node:
    choices = choices_of(visit)
    if visit.address.choice("show", ("groups", "jobs"), "groups") == "jobs":
        return jobs_card(visit, choices)
    return groups_card(visit, choices, choices.hued, hues_of(visit, choices)[0])


PAGE = Page(
    "usage",
    "Usage",
    "usage",
    [
        Card("head", _head, _CHOICES),
        Card("headline", _headline, ("where",)),
        Card("over-time", lambda visit: over_time(visit, choices_of(visit)), _CHOICES),
        Card("listing", _listing, (*_CHOICES, "show", "page")),
    ],
    usual_period="30d",
    instead=no_data,
)
