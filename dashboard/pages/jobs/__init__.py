"""Find a job, a user or a category, and see who waits and who wastes."""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.jobs.choices import FILTERS
from serfboard.dashboard.pages.jobs.tabs import render

_PARAMETERS = (
    *FILTERS,
    "q",
    "show",
    "sort",
    "page",
    "by",
    "category",
    "job",
    "task",
    "run",
    "line",
    "waiting_page",
    "attempts_page",
)
PAGE = Page("jobs", "Jobs", "jobs", render, _PARAMETERS, usual_period="30d", one_cluster=True)
