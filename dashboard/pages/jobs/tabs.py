"""Chooses what the Jobs page shows: search results, one job, or one of its tabs."""

from dataclasses import replace

from serfboard.dashboard.components.guidance import advice, incomplete_notice
from serfboard.dashboard.components.widgets import box, link, segments
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.page import Content
from serfboard.dashboard.pages.jobs.choices import FILTERS, OF_ANY_JOB, conditions, filter_menus
from serfboard.dashboard.pages.jobs.grid import grid_card
from serfboard.dashboard.pages.jobs.job import job_page
from serfboard.dashboard.pages.jobs.queued import states_card, waiting_cards
from serfboard.dashboard.pages.jobs.rankings import efficiency_card, limits_card, waits_card
from serfboard.dashboard.pages.jobs.results import found, only_answer, results_card
from serfboard.dashboard.pages.jobs.user import user_cards

_TABS = {
    "runs": "Runs",
    "waiting": "Waiting",
    "waits": "Wait times",
    "limits": "Time limits",
    "efficiency": "Efficiency",
}
_RANKINGS = {"waits": waits_card, "limits": limits_card, "efficiency": efficiency_card}


def render(visit: PageContext) -> Content:
    if text := (visit.address.get("q") or "").strip():
        rows = found(visit, text)
        if answer := only_answer(visit, rows):
            return render(replace(visit, address=answer))
        return Content([results_card(visit, text, rows)], title="Search", timeless=True)
    if job_id := visit.address.get("job"):
        return job_page(visit, job_id)

    here, user = visit.address, visit.address.get("user")
    shown, plain = here.choice("show", _TABS, "runs"), here.without("sort", "page", "by", "category")
    tabs = [(title, plain.changed(show=None if tab == "runs" else tab), tab == shown) for tab, title in _TABS.items()]
    if shown == "waiting":
        cards = waiting_cards(visit)
    else:
        chosen = (
            _RANKINGS[shown](visit)
            if shown in _RANKINGS
            else grid_card(visit, visit.ask("runs", where=conditions(visit)))
        )
        cards = [*advice(visit, "records"), incomplete_notice(visit), chosen]
    menus = filter_menus(visit, OF_ANY_JOB if shown == "waiting" else FILTERS)
    bar = box("tabs", box("", segments(tabs), id="tabs"), box("controls", *menus))
    if not user:
        return Content([states_card(visit), bar, *cards], timeless=shown == "waiting")
    schedule = link("Show on the schedule", visit.to("schedule", user=user), "button")
    return Content([*user_cards(visit, user), bar, *cards], controls=[schedule], title=f"User {user}")
