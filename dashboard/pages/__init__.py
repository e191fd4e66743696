"""The pages, in the sections and order of the navigation."""

from serfboard.dashboard.pages import (
    billing,
    data,
    fairshare,
    jobs,
    nodes,
    overview,
    reports,
    reservations,
    schedule,
    usage,
)

SECTIONS = (
    (overview.PAGE, schedule.PAGE, reservations.PAGE, fairshare.PAGE, nodes.PAGE, jobs.PAGE),
    (usage.PAGE, billing.PAGE, reports.PAGE),
    (data.PAGE,),
)
PAGES = {page.path: page for section in SECTIONS for page in section}
