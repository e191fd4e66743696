"""Is the data current? Why are cores idle while jobs wait? What needs attention?"""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.overview.summary import render

PAGE = Page("", "Overview", "overview", render, ("attention",), usual_period="3d", one_cluster=True)
