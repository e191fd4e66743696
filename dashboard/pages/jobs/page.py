"""The Jobs page: search results, one job, or one of its tabs, for everyone or for a user."""

from serfboard.dashboard.components.answers import REQUEST_PARAMETERS, request_card
from serfboard.dashboard.components.guidance import advice, incomplete_notice, uncovered_notice
from serfboard.dashboard.components.widgets import Node, box, link, notice, page_head, segments
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Card, Group, Page, only
from serfboard.dashboard.pages.jobs.choices import FILTERS, OF_ANY_JOB, conditions, filter_menus
from serfboard.dashboard.pages.jobs.grid import grid_card
from serfboard.dashboard.pages.jobs.job import JOB_CARDS
from serfboard.dashboard.pages.jobs.queued import states_card, waiting_cards
from serfboard.dashboard.pages.jobs.rankings import efficiency_card, limits_card, waits_card
from serfboard.dashboard.pages.jobs.results import only_answer, results_card
from serfboard.dashboard.pages.jobs.user import share_card, user_chart, user_headline
from serfboard.queries.directory.directory import details
from serfboard.words import key_heading

_TABS = {
    "runs": "Runs",
    "waiting": "Waiting",
    "waits": "Wait times",
    "limits": "Time limits",
    "efficiency": "Efficiency",
}
_RANKINGS = {"waits": waits_card, "limits": limits_card, "efficiency": efficiency_card}


def _head(visit: PageContext) -> Node:
    if user := visit.address.get("user"):
        known = details(visit.snapshot, "user", user, visit.now, visit.cluster)
        about = [
            known.pop("user_name", None),
            *(f"{key_heading(key.removeprefix('user_'))}: {value}" for key, value in known.items()),
        ]
        return page_head(
            f"User {user}",
            " · ".join(filter(None, about)) or None,
            link("Show on the schedule", visit.to("schedule", user=user), "button"),
        )
    return page_head("Jobs")


def _tabs(visit: PageContext) -> Node:
    here = visit.address
    shown, plain = (
        here.choice("show", _TABS, "runs"),
        here.without("sort", "page", "by", "category", "reason", "waiting_page"),
    )
    tabs = [(title, plain.changed(show=None if tab == "runs" else tab), tab == shown) for tab, title in _TABS.items()]
    menus = filter_menus(visit, OF_ANY_JOB if shown == "waiting" else FILTERS)
    if shown == "waiting":
        idle = [name for name in FILTERS if here.get(name) and name not in OF_ANY_JOB]
        notices = [notice(f"Waiting jobs have no {name} yet,", "so that filter does not apply here.") for name in idle]
    else:
        notices = [*advice(visit, "records"), uncovered_notice(visit), incomplete_notice(visit)]
    return [box("tabs", box("", segments(tabs), id="tabs"), box("controls", *menus)), *notices]


def _listing(visit: PageContext) -> Node:
    if (shown := visit.address.choice("show", _TABS, "runs")) == "runs":
        return grid_card(visit, visit.ask("runs", where=conditions(visit)))
    return waiting_cards(visit) if shown == "waiting" else _RANKINGS[shown](visit)


def _request(visit: PageContext) -> Node:
    return request_card(visit) if visit.address.get("show") == "waiting" else None


def _period_title(visit: PageContext) -> str | None:
    here = visit.address
    timeless = here.get("q") or here.get("job") or (here.get("show") == "waiting" and not here.get("user"))
    return None if timeless else ""


_USER: list[Card | Group] = [
    Card("user", user_headline, FILTERS),
    Group("beside", [Card("user-chart", user_chart, FILTERS), Card("share", share_card)]),
]
_LISTS = [
    Card("head", _head, ("user",)),
    Card("states", states_card, OF_ANY_JOB, unless=("user",)),
    *only(*_USER, when=("user",)),
    Card("tabs", _tabs, (*FILTERS, "show")),
    Card("listing", _listing, (*FILTERS, "show", "sort", "page", "by", "category", "reason", "waiting_page")),
    Card("request", _request, ("show", *REQUEST_PARAMETERS), when=("show",)),
]
PAGE = Page(
    "jobs",
    "Jobs",
    "jobs",
    [
        Card("results", results_card, ("page",), when=("q",)),
        *only(*JOB_CARDS, when=("job",), unless=("q",)),
        *only(*_LISTS, unless=("q", "job")),
    ],
    usual_period="30d",
    period_title=Card("period", _period_title, ("q", "job", "show", "user")),
    one_cluster=True,
    redirect=Card("search", only_answer, when=("q",)),
)
