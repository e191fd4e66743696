"""What was read, what was rejected, what is missing, and how to turn it on."""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.data.sources import render

PAGE = Page(
    "data",
    "Data",
    "data",
    render,
    ("sources_page", "rejects_page", "suspects_page", "audit_page"),
    has_period=False,
    needs_data=False,
)
