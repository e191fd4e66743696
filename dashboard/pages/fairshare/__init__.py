"""Does each user and group get its share, and since when?"""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.fairshare.summary import render

PAGE = Page(
    "fairshare", "Fair share", "fairshare", render, ("node", "fold", "page"), usual_period="30d", one_cluster=True
)
