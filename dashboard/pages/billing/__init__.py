"""What do I bill, can I close the month, and why does it differ from `qacct`?"""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.billing.jobs import DRILL_PARAMETERS
from serfboard.dashboard.pages.billing.statement import render
from serfboard.dashboard.pages.billing.visibility import sees_bills

PAGE = Page(
    "billing",
    "Billing",
    "billing",
    render,
    ("month", "number", "payer", "lines_page", *DRILL_PARAMETERS),
    has_period=False,
    needs_data=False,
    is_for=sees_bills,
)
