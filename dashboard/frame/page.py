"""What a page tells the shell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from serfboard.access import Viewer
from serfboard.dashboard.components.widgets import Node
from serfboard.dashboard.frame.context import PageContext
from serfboard.settings import Settings


@dataclass(frozen=True)
class Content:
    body: Sequence[Node]
    lead: str = ""
    """The answer in a sentence, beside the title."""
    controls: Sequence[Node] = ()
    drawer: Node = None
    period: str = ""
    """What the period chooser reads, where the page shows another stretch than the selection's."""
    title: str = ""
    """In place of the page's own."""
    timeless: bool = False
    """Whether the period makes no difference to it, so that its chooser goes."""


@dataclass(frozen=True)
class Page:
    path: str
    """Without slashes."""
    title: str
    icon: str
    """A name from icons.css."""
    render: Callable[[PageContext], Content]
    """Is called once the store has a logged event. A `SerfboardError` is shown as its message."""
    parameters: tuple[str, ...] = ()
    """Those that it reads from the URL, besides the cluster and the period. Any other is refused."""
    usual_period: str | None = None
    """A span such as `7d`; where there is less data than that, the page opens on all of it."""
    has_period: bool = True
    one_cluster: bool = False
    needs_data: bool = True
    is_for: Callable[[Viewer, Settings], bool] = lambda viewer, settings: True
    """Who is offered it. What it then shows of jobs and people is up to the viewer's snapshot."""
