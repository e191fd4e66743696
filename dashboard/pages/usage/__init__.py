"""Any measure by any grouping, over any period."""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.usage.summary import render

PAGE = Page(
    "usage", "Usage", "usage", render, ("measure", "by", "where", "compare", "show", "page"), usual_period="30d"
)
