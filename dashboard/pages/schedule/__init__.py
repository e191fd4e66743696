"""What ran, runs and is planned, and where."""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.schedule.chart import render
from serfboard.dashboard.pages.schedule.drawer import DRAWER_PARAMETERS
from serfboard.dashboard.pages.schedule.scene import FILTERS

_CHOICES = ("host", "rows", "by", "resource", "color", "page", "at", "cycle", "against", "change", "changes_page")
_PARAMETERS = (*FILTERS, *_CHOICES, *DRAWER_PARAMETERS)
PAGE = Page("schedule", "Schedule", "schedule", render, _PARAMETERS, one_cluster=True)
