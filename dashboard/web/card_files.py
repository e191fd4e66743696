"""A card's table as a file. The card is drawn again from the same parameters, so the two cannot differ."""

from flask import Blueprint, Response

from serfboard.dashboard.frame.context import Screen
from serfboard.dashboard.frame.drawing import Visit
from serfboard.dashboard.pages import PAGES
from serfboard.dashboard.web.responses import asked, current_site, plain, table_file
from serfboard.errors import LimitError


def card_routes() -> Blueprint:
    routes = Blueprint("cards", __name__)

    @routes.get("/api/v1/cards/<page_name>/<card_name>/<name>.<ending>")
    def export(page_name: str, card_name: str, name: str, ending: str) -> Response:
        page = next((page for page in PAGES.values() if page.name == page_name), None)
        if page is None or (card := page.cards.get(card_name)) is None:
            return plain("there is no such card; its button has the address", 404)
        (address := asked()).check((*card.parameters, "format"))
        visit = Visit(current_site(), address, Screen()).context(page, card)
        if card.is_shown(address) and (visit.span or not page.needs_data) and page.instead(visit) is None:
            card.draw(visit)
        if (sheet := visit.sheets.get(name)) is None:
            return plain("with these choices, the card has no such table", 404)
        if (frame := sheet.make()).height > (most := visit.snapshot.settings.server.max_rows):
            raise LimitError(f"this table has over {most:,} rows, the limit; raise max_rows under [server]")
        return table_file(frame, "-".join(filter(None, (page.name, name, sheet.period))), ending, address)

    return routes
