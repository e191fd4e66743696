"""Which hosts are full, idle, down, or failing their jobs."""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.nodes.health import render

_PARAMETERS = ("host", "sort", "page", "hosts_page")
PAGE = Page("nodes", "Nodes", "nodes", render, _PARAMETERS, usual_period="7d", one_cluster=True)
