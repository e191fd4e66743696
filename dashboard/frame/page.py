"""A page is a list of cards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from serfboard.access import Viewer
from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url
from serfboard.settings import Settings

SCOPE = ("cluster", *PERIOD_PARAMETERS)
"""Every card reads these."""


@dataclass(frozen=True)
class Card:
    """A part of a page that has a request of its own. It is drawn again when a parameter that it reads changes."""

    name: str
    draw: Callable[[PageContext], Node]
    """Gives Dash components, or None. A `SerfboardError` is shown as its message, in this card alone."""
    reads: tuple[str, ...] = ()
    """URL parameters, besides the cluster and the period. Its `visit.address` has no others."""
    when: tuple[str, ...] = ()
    """If there are any, it is only shown with one of these parameters."""
    unless: tuple[str, ...] = ()
    """It is not shown with any of these."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*SCOPE, *self.reads, *self.when)))

    def is_shown(self, address: Url) -> bool:
        given = {name for name, _ in address.parameters}
        return given.isdisjoint(self.unless) and not (self.when and given.isdisjoint(self.when))


@dataclass(frozen=True)
class Group:
    classes: str
    """`columns` sets the cards side by side, and `stack` one under another."""
    cards: Sequence["Card | Group"]


def only(*parts: Card | Group, when: tuple[str, ...] = (), unless: tuple[str, ...] = ()) -> list[Card | Group]:
    """The same condition for several cards."""
    return [
        replace(part, when=part.when or when, unless=part.unless + unless)
        if isinstance(part, Card)
        else replace(part, cards=only(*part.cards, when=when, unless=unless))
        for part in parts
    ]


@dataclass(frozen=True)
class Page:
    path: str
    """Without slashes."""
    title: str
    icon: str
    """A name from icons.css."""
    body: Sequence[Card | Group]
    drawer: Card | None = None
    usual_period: str | None = None
    """A span such as `7d`; where there is less data than that, the page opens on all of it."""
    has_period: bool = True
    period_title: Card | None = None
    """Gives what the period chooser reads: nothing for the usual words, or None where the period has no bearing."""
    one_cluster: bool = False
    needs_data: bool = True
    is_for: Callable[[Viewer, Settings], bool] = lambda viewer, settings: True
    """Who is offered it. What it then shows of jobs and people is up to the viewer's snapshot."""
    instead: Callable[[PageContext], Node] = lambda visit: None
    """What stands in place of all cards, if anything. They wait for it, so it must be quick."""
    redirect: Card | None = None
    """Gives the address that this one is short for, if any."""

    @property
    def name(self) -> str:
        return self.path or "overview"

    @property
    def cards(self) -> dict[str, Card]:
        return {card.name: card for card in _cards([*self.body, self.drawer])}

    @property
    def parameters(self) -> tuple[str, ...]:
        """Any other is refused."""
        cards = _cards([*self.body, self.drawer, self.redirect])
        return tuple(dict.fromkeys(name for card in cards for name in card.parameters))


def _cards(parts: Sequence[Card | Group | None]) -> Iterator[Card]:
    for part in filter(None, parts):
        yield from [part] if isinstance(part, Card) else _cards(part.cards)
