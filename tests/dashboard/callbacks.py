"""The requests that a browser makes for a page."""

from urllib.parse import parse_qsl, urlsplit

from serfboard.dashboard.frame.shell import BAR, NAVIGATION
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages import PAGES

ROUTE = "_dash-update-component"


def opening_request(url):
    """That of Dash Pages."""
    parts = urlsplit(url)
    return {
        "output": ".._pages_content.children..._pages_store.data..",
        "outputs": [{"id": "_pages_content", "property": "children"}, {"id": "_pages_store", "property": "data"}],
        "inputs": [
            {"id": "_pages_location", "property": "pathname", "value": parts.path},
            {"id": "_pages_location", "property": "search", "value": f"?{parts.query}"},
            {"id": "commit", "property": "data", "value": None},
        ],
        "state": [{"id": "url", "property": "href", "value": url}, []],
    }


def card_request(url, page, card, drawn=None):
    def part(kind, name):
        return {"id": {"type": kind, "card": f"{page}/{card}"}, "property": name}

    asked = {"href": url, "page": page, "card": card, "dark": False, "width": 1440, "height": 900}
    return {
        "output": '..{"card":["MATCH"],"type":"slot"}.children...{"card":["MATCH"],"type":"drawn"}.data..',
        "outputs": [part("slot", "children"), part("drawn", "data")],
        "inputs": [part("asked", "data") | {"value": asked}],
        "state": [part("drawn", "data") | {"value": drawn}],
    }


def card_requests(url):
    parts = urlsplit(url)
    page, address = PAGES.get(parts.path.strip("/")), Url(parts.path, tuple(parse_qsl(parts.query)))
    cards = [(page.path, card.name) for card in page.cards.values() if card.is_shown(address)] if page else []
    return [card_request(url, *card) for card in [(None, NAVIGATION.name), (None, BAR.name), *cards]]
