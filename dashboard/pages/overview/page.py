"""The Overview page."""

from serfboard.dashboard.components.guidance import advice
from serfboard.dashboard.components.widgets import page_head
from serfboard.dashboard.frame.page import Card, Group, Page
from serfboard.dashboard.pages.overview.attention import attention_card
from serfboard.dashboard.pages.overview.capacity import now_card, over_time_card
from serfboard.dashboard.pages.overview.lists import reservations_card, users_card

PAGE = Page(
    "",
    "Overview",
    "overview",
    [
        Card("head", lambda visit: [page_head("Overview"), *advice(visit, "plans", "records")]),
        Card("now", now_card),
        Card("capacity", over_time_card),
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
)
