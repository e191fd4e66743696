"""The Nodes page."""

from serfboard.dashboard.components.guidance import advice
from serfboard.dashboard.components.host_heat import heat_card
from serfboard.dashboard.components.resources import chosen_noun
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.pages.nodes.demand import demand_card, trend_card
from serfboard.dashboard.pages.nodes.health import head, headline_card, hosts_of, no_hosts, ranking_card
from serfboard.dashboard.pages.nodes.inventory import inventory_card

_CHOICE = ("host", "resource")

PAGE = Page(
    "nodes",
    "Nodes",
    "nodes",
    [
        Card("head", head, _CHOICE),
        Card("headline", headline_card, _CHOICE),
        Card("heat", lambda visit: heat_card(visit, hosts_of(visit), chosen_noun(visit)), _CHOICE),
        Card("ranking", ranking_card, (*_CHOICE, "sort", "page")),
        Card("demand", demand_card, ("pool", "pools_page"), unless=("host",)),
        Card("trend", trend_card, ("pool",), unless=("host",)),
        Card("inventory", lambda visit: inventory_card(visit, hosts_of(visit)), (*_CHOICE, "hosts_page")),
        Card("advice", lambda visit: advice(visit, "states", "records")),
    ],
    usual_period="7d",
    one_cluster=True,
    instead=no_hosts,
)
