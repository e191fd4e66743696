"""What was sent, and what is next?"""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.reports.deliveries import render

PAGE = Page(
    "reports",
    "Reports",
    "reports",
    render,
    ("report", "part", "edition", "page"),
    has_period=False,
    needs_data=False,
    is_for=lambda viewer, _: viewer.sees_all_usage,
)
