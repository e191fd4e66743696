"""The pages, in the sections and order of the navigation."""

from serfboard.dashboard.pages.billing.page import PAGE as BILLING
from serfboard.dashboard.pages.budgets.page import PAGE as BUDGETS
from serfboard.dashboard.pages.data.page import PAGE as DATA
from serfboard.dashboard.pages.fairshare.page import PAGE as FAIRSHARE
from serfboard.dashboard.pages.jobs.page import PAGE as JOBS
from serfboard.dashboard.pages.me.page import PAGE as ME
from serfboard.dashboard.pages.nodes.page import PAGE as NODES
from serfboard.dashboard.pages.overview.page import PAGE as OVERVIEW
from serfboard.dashboard.pages.reports.page import PAGE as REPORTS
from serfboard.dashboard.pages.reservations.page import PAGE as RESERVATIONS
from serfboard.dashboard.pages.schedule.page import PAGE as SCHEDULE
from serfboard.dashboard.pages.usage.page import PAGE as USAGE

SECTIONS = ((ME, OVERVIEW, SCHEDULE, RESERVATIONS, FAIRSHARE, NODES, JOBS), (USAGE, BUDGETS, BILLING, REPORTS), (DATA,))
PAGES = {page.path: page for section in SECTIONS for page in section}
