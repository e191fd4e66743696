"""The Schedule page."""

from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.pages.schedule.advance import chosen_reservation, reservation_drawer
from serfboard.dashboard.pages.schedule.chart import chart_card, clicked
from serfboard.dashboard.pages.schedule.comparison import changes_card, comparison_of
from serfboard.dashboard.pages.schedule.drawer import chosen_run, job_drawer
from serfboard.dashboard.pages.schedule.picked import hosts_drawer
from serfboard.dashboard.pages.schedule.scene import FILTERS, Scene
from serfboard.dashboard.pages.schedule.stretch import clock_of, stretch_of

_MOMENT = ("at", "cycle")
_SCENE = (*FILTERS, *_MOMENT, "host", "rows", "by", "resource", "page", "job", "task")
_CHOSEN = ("job", "task", "run", "reservation", "pick")


def _drawer(visit: PageContext) -> Node:
    here, stretch = visit.address, stretch_of(visit)
    if here.get("job"):
        return job_drawer(visit, chosen_run(visit, stretch), stretch)
    if here.get("reservation"):
        return reservation_drawer(visit, chosen_reservation(visit, stretch), stretch, clock_of(visit, stretch))
    return hosts_drawer(visit, Scene(visit, stretch).known[:-1], stretch, clock_of(visit, stretch))


def _changes(visit: PageContext) -> Node:
    stretch = stretch_of(visit)
    comparison = comparison_of(visit, stretch)
    return comparison and changes_card(visit, comparison, clock_of(visit, stretch))


def _period_title(visit: PageContext) -> str:
    stretch = stretch_of(visit)
    return "" if visit.address.get("period") else clock_of(visit, stretch).period(stretch.window)


PAGE = Page(
    "schedule",
    "Schedule",
    "schedule",
    [
        Card("chart", chart_card, (*_SCENE, *_CHOSEN, "color", "against")),
        Card("changes", _changes, (*_MOMENT, "change", "changes_page"), when=("against",)),
    ],
    Card("drawer", _drawer, (*_MOMENT, *_CHOSEN), when=("job", "reservation", "pick")),
    period_title=Card("period", _period_title, _MOMENT),
    one_cluster=True,
    redirect=Card("click", clicked, (*_SCENE, "pick"), when=("spot", "toggle")),
)
