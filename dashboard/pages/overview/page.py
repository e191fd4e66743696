"""The Overview page."""

from serfboard.dashboard.components.guidance import advice, uncovered_notice
from serfboard.dashboard.components.resources import resource_switch
from serfboard.dashboard.components.widgets import page_head
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Group, Page
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.overview.attention import attention_card
from serfboard.dashboard.pages.overview.capacity import now_card, over_time_card
from serfboard.dashboard.pages.overview.lists import reservations_card, users_card
from serfboard.dashboard.pages.overview.queue import waits_for_card


def _landing(visit: PageContext) -> Url | None:
    """Someone with no role comes for their own jobs. Any parameter asks for the cluster."""
    return Url(f"{visit.site.prefix}me") if visit.viewer.is_plain and not visit.address.parameters else None


PAGE = Page(
    "",
    "Overview",
    "overview",
    [
        Card(
            "head",
            lambda visit: [
                page_head("Overview", None, resource_switch(visit)),
                uncovered_notice(visit),
                *advice(visit, "plans", "records"),
            ],
            ("resource",),
        ),
        Card("now", now_card, ("resource",)),
        Card("waits-for", waits_for_card),
        Card("capacity", over_time_card, ("resource",)),
        Group(
            "columns",
            [
                Card("attention", attention_card, ("attention",)),
                Card("reservations", reservations_card),
                Card("users", users_card),
            ],
        ),
        Card("advice", lambda visit: advice(visit, "sizes")),
    ],
    usual_period="3d",
    one_cluster=True,
    redirect=Card("landing", _landing, ("attention",)),
)
