"""Which promises slip, and why? What does draining cost? What could start now? How good are promises?"""

from serfboard.dashboard.frame.page import Page
from serfboard.dashboard.pages.reservations.summary import DRAWER_PARAMETERS, render

_PARAMETERS = ("show", "sort", "page", "room", "room_page", "by", "advance_page", *DRAWER_PARAMETERS)
PAGE = Page("reservations", "Reservations", "reservations", render, _PARAMETERS, usual_period="7d", one_cluster=True)
