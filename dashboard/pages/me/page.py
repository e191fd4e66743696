"""The page of whoever is signed in: their own jobs, share, grants and efficiency."""

from serfboard.dashboard.components.answers import REQUEST_PARAMETERS, request_card
from serfboard.dashboard.components.widgets import Node, link, page_head
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Group, Page
from serfboard.dashboard.pages.jobs.queued import waiting_jobs_card
from serfboard.dashboard.pages.me.cards import (
    efficiency_card,
    elsewhere,
    grants_card,
    priority_card,
    running_card,
    summary,
)


def _head(visit: PageContext) -> Node:
    runs = link("All my runs", visit.to("jobs", user=visit.viewer.name), "button")
    return [page_head("My jobs", summary(visit), runs), *elsewhere(visit)]


def _waiting(visit: PageContext) -> Node:
    question = visit.ask_now("forecast", where=f"user={visit.viewer.name}")
    return waiting_jobs_card(visit, question, "waiting_page", owners=False) if question.frame.height else None


PAGE = Page(
    "me",
    "My jobs",
    "me",
    [
        Card("head", _head),
        Card("waiting", _waiting, ("waiting_page",)),
        Card("running", running_card, ("running_page",)),
        Card("grants", grants_card),
        Group("columns halves", [Card("priority", priority_card), Card("efficiency", efficiency_card)]),
        Card("request", request_card, REQUEST_PARAMETERS),
    ],
    usual_period="30d",
    one_cluster=True,
    is_for=lambda viewer, settings: viewer.signed_in and settings.auth.mode == "proxy",
)
