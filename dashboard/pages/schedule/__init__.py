"""What ran, runs and is planned, and where."""

from serfboard.dashboard.page import Page
from serfboard.dashboard.pages.schedule.chart import FILTERS, render

_PARAMETERS = (*FILTERS, "host", "rows", "color", "at", "cycle", "job", "task", "run", "spot")
PAGE = Page("schedule", "Schedule", "schedule", render, _PARAMETERS, one_cluster=True)
