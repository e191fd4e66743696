"""The pages, in the sections and order of the navigation."""

from serfboard.dashboard.pages import data

SECTIONS = ((data.PAGE,),)
PAGES = {page.path: page for section in SECTIONS for page in section}
