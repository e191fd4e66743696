"""Opens a page as empty slots, and draws the card of each. `assets/cards.js` decides which slots ask again."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from dash import dcc, html

from serfboard.dashboard.components.guidance import welcome
from serfboard.dashboard.components.widgets import Node, blank, box, flat, link, page_head
from serfboard.dashboard.frame.context import PageContext, Screen, Site
from serfboard.dashboard.frame.page import SCOPE, Card, Group, Page
from serfboard.dashboard.frame.urls import Url
from serfboard.errors import ForbiddenError, SerfboardError

log = logging.getLogger(__name__)
Turn = Callable[[], AbstractContextManager[None]]
_FAILED = "something failed here; the server's log has the details to report"


@dataclass(frozen=True)
class Visit:
    """What a browser asks for."""

    site: Site
    address: Url
    screen: Screen
    turn: Turn = nullcontext
    """Waits for the server to have room, and limits the time."""

    @property
    def page_path(self) -> str:
        return self.address.path.removeprefix(self.site.prefix).strip("/")

    def context(self, page: Page, card: Card | None = None) -> PageContext:
        snapshot = self.site.snapshot()
        if not page.is_for(self.site.viewer, snapshot.settings):
            raise ForbiddenError(f"your roles do not include {page.title}; an administrator can change that")
        address, name = self.address.for_card(card.parameters if card else SCOPE), card.name if card else ""
        usual = (page.usual_period, page.one_cluster)
        return PageContext(self.site, snapshot, address, self.screen, *usual, card=f"{page.name}/{name}")


def slot_id(kind: str, card: object) -> dict[str, object]:
    return {"type": kind, "card": card}


def slot(card: Card, page: Page | None = None) -> list[Node]:
    """Where the card is drawn, what it was last asked for, and the digests of what it shows."""
    name = f"{page.name}/{card.name}" if page else card.name
    asked = {"card": card.name, "page": page and page.path, "reads": card.parameters}
    return [
        html.Div(id=slot_id("slot", name), className="slot", disable_n_clicks=True),
        dcc.Store(id=slot_id("asked", name), data=asked | {"when": card.when, "unless": card.unless}),
        dcc.Store(id=slot_id("drawn", name)),
    ]


def opening(visit: Visit, page: Page) -> Url | Node:
    """Where to go in place of the page, or what to show in place of its cards. As a rule there is neither."""
    try:
        context = visit.context(page)
        visit.address.check(page.parameters)
        with visit.turn():
            if (instead := _instead(context, page)) is not None:
                return main(page_head(page.title), instead)
            if page.redirect and page.redirect.is_shown(visit.address):
                return page.redirect.draw(visit.context(page, page.redirect))
            return None
    except ForbiddenError as error:
        return refusal(page.title, Url(visit.site.prefix), str(error))
    except SerfboardError as error:
        return refusal(page.title, Url(visit.address.path), str(error))
    except Exception:
        log.exception("cannot open %r", str(visit.address))
        return refusal(page.title, Url(visit.site.prefix), _FAILED)


def slots(page: Page) -> list[Node]:
    def laid_out(part: Card | Group) -> Node:
        return slot(part, page) if isinstance(part, Card) else box(f"cards {part.classes}", *map(laid_out, part.cards))

    return [main(*map(laid_out, page.body)), *(slot(page.drawer, page) if page.drawer else [])]


def draw(visit: Visit, page: Page, card: Card) -> list[Node]:
    if not card.is_shown(visit.address):
        return []
    try:
        context = visit.context(page, card)
        with visit.turn():
            return flat([card.draw(context)]) if _instead(context, page) is None else []
    except SerfboardError as error:
        message = str(error)
    except Exception:
        log.exception("cannot draw %s for %r", card.name, str(visit.address))
        message = _FAILED
    own = {name: None for name, _ in visit.address.parameters if name in card.parameters and name not in SCOPE}
    undo = [link("Undo its choices", visit.address.for_card(()).changed(own), "button")] if own else []
    failure = blank("This card cannot be shown", _sentence(message), *undo)
    if card is page.drawer:
        return [html.Aside(failure, className="drawer", role="alert")]
    return flat([page_head(page.title) if card is page.body[0] else None, box("card", failure, role="alert")])


def refusal(title: str, home: Url, message: str) -> Node:
    advice = blank("This page cannot be shown", _sentence(message), link("Start over", home, "button"))
    return main(page_head(title), box("card", advice, role="alert"))


def main(*children: Node) -> Node:
    return html.Main(flat(children), tabIndex=-1)


def _instead(context: PageContext, page: Page) -> Node:
    _ = context.selection  # a bad period or cluster is refused for the whole page
    return page.instead(context) if context.span or not page.needs_data else box("card", welcome())


def _sentence(message: str) -> str:
    return message[:1].upper() + message[1:]
