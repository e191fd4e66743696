"""The Nodes page."""

from serfboard.dashboard.components.guidance import advice
from serfboard.dashboard.components.host_heat import heat_card
from serfboard.dashboard.frame.page import Card, Page
from serfboard.dashboard.pages.nodes.health import head, headline_card, hosts_of, no_hosts, ranking_card
from serfboard.dashboard.pages.nodes.inventory import inventory_card

PAGE = Page(
    "nodes",
    "Nodes",
    "nodes",
    [
        Card("head", head, ("host",)),
        Card("headline", headline_card, ("host",)),
        Card("heat", lambda visit: heat_card(visit, hosts_of(visit)), ("host",)),
        Card("ranking", ranking_card, ("host", "sort", "page")),
        Card("inventory", lambda visit: inventory_card(visit, hosts_of(visit)), ("host", "hosts_page")),
        Card("advice", lambda visit: advice(visit, "states", "records")),
    ],
    usual_period="7d",
    one_cluster=True,
    instead=no_hosts,
)
