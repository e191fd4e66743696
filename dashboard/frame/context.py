"""What a card is drawn from: the URL's choices, and the data as of one commit."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from serfboard.access import ANYONE, Viewer
from serfboard.dashboard.components.words import Clock, number
from serfboard.dashboard.figures.palette import OTHER, Palette, assign_hues, palette
from serfboard.dashboard.frame.certainty import KNOWN, Certainty, adds_up, judge, judge_column
from serfboard.dashboard.frame.threads import lazy
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url, Value
from serfboard.periods import DAY, HOUR, Period, parse_duration
from serfboard.queries.jobs.search import usual_grouping
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.views import VIEWS, view_named
from serfboard.store import Snapshot, Store

Row = dict[str, Any]


@dataclass(frozen=True)
class Site:
    store: Store
    invented: bool = False
    problems: Callable[[], list[str]] = list
    prefix: str = "/"
    """What stands before every path, with a slash at each end."""
    viewer: Viewer = ANYONE

    def seen_by(self, viewer: Viewer) -> "Site":
        """A problem's text can quote a log."""

        def vaguely() -> list[str]:
            return ["An administrator can see which, and why."] if self.problems() else []

        return replace(self, viewer=viewer, problems=self.problems if viewer.sees_all_jobs else vaguely)

    def snapshot(self) -> Snapshot:
        """The latest commit, as far as the viewer may see it."""
        return self.store.snapshot().for_viewer(self.viewer.visibility)


@dataclass(frozen=True)
class Screen:
    dark: bool = False
    width: int = 1440
    height: int = 900


@dataclass(frozen=True)
class ViewQuery:
    """A view with its selection. `address` is where the API has it."""

    snapshot: Snapshot
    view: str
    address: Url
    timeless: bool = False
    """Whether it was asked without the page's period."""

    @lazy
    def selection(self) -> Selection:
        return self.address.selection(self.snapshot)

    @lazy
    def frame(self) -> pl.DataFrame:
        """With times as epoch seconds."""
        view, key = view_named(self.view), ("view", self.view, self.selection)
        # The cards of a page ask many of the same questions, at the same time.
        return self.snapshot.cached(key, lambda: pl.concat(view.computed(self.snapshot, self.selection)))

    @property
    def row(self) -> Row:
        return self.frame.row(0, named=True)

    @lazy
    def certainty(self) -> Certainty:
        return judge(self.snapshot, self.view, self.selection) if self.view in VIEWS else KNOWN

    def certainty_of(self, column: str, row: Row | None = None) -> Certainty:
        return judge_column(self.snapshot, self.view, self.selection, column, row or self.row)

    def figure(self, column: str, write: Callable[[Any], str] = number, row: Row | None = None) -> str:
        """A value of the row, by default the first, written as far as it is known: `12`, `≥ 12`, `Hidden` or a dash."""
        row = row or self.row
        return self.certainty_of(column, row).write(row[column], write, adds_up=adds_up(column))

    def changed(self, **changes: Value) -> "ViewQuery":
        return replace(self, address=self.address.changed(**changes))


@dataclass(frozen=True)
class Sheet:
    """What a card shows, as a table for a file. It is only made when it is downloaded."""

    make: Callable[[], pl.DataFrame]
    period: str
    """For the file's name."""


@dataclass(frozen=True)
class PageContext:
    site: Site
    snapshot: Snapshot
    address: Url
    screen: Screen
    usual_period: str | None = None
    one_cluster: bool = False
    card: str = ""
    """The name of the one that is being drawn, after that of its page: `usage/groups`."""
    sheets: dict[str, Sheet] = field(default_factory=dict, compare=False)
    """Those that it has offered, by name."""
    _asked: dict[ViewQuery, ViewQuery] = field(default_factory=dict, compare=False)

    @property
    def viewer(self) -> Viewer:
        return self.site.viewer

    @lazy
    def cluster(self) -> str | None:
        """The chosen one. Where the page needs one and none is chosen, that with the latest data."""
        clusters = self.snapshot.clusters
        chosen = self.address.only("cluster").selection(self.snapshot).cluster
        if chosen or not clusters or (len(clusters) > 1 and not self.one_cluster):
            return chosen
        return max(clusters, key=lambda name: (data_span(self.snapshot, name) or Period(0, 0)).end)

    @lazy
    def span(self) -> Period | None:
        return data_span(self.snapshot, self.cluster)

    @property
    def now(self) -> int:
        return self.span.end if self.span else 0

    @lazy
    def scope(self) -> Url:
        """The cluster and the period, with their defaults filled in."""
        chosen = self.address.only(*PERIOD_PARAMETERS).changed(cluster=self.cluster)
        if any(chosen.get(name) for name in PERIOD_PARAMETERS) or not (self.usual_period and self.span):
            return chosen
        longer = self.span.end - self.span.start > parse_duration(self.usual_period)
        return chosen.changed(period=self.usual_period if longer else None)

    @lazy
    def selection(self) -> Selection:
        return self.scope.selection(self.snapshot)

    @lazy
    def window(self) -> Period:
        """The part of the period that has data."""
        return self.selection.window(self.snapshot)

    @lazy
    def clock(self) -> Clock:
        brief = 0 < self.window.end - self.window.start < HOUR
        return Clock(self.snapshot.settings.calendar, self.now, seconds=brief)

    @property
    def ending(self) -> str:
        """When the data ends, with the year unless that is the present one."""
        return replace(self.clock, now=int(time.time())).full(self.now)

    @property
    def palette(self) -> Palette:
        return palette(self.screen.dark)

    @property
    def chart_width(self) -> int:
        """Pixels inside a card that spans the page. On a narrow screen, shell.css folds the navigation."""
        return max(self.screen.width - (240 if self.screen.width > 1180 else 120), 280)

    @lazy
    def coverage(self) -> list[Row]:
        """A row of the view `coverage` for each cluster in sight."""
        return self.ask_now("coverage").frame.to_dicts()

    @lazy
    def grouping(self) -> str:
        """The key that pages open on."""
        return usual_grouping(self.snapshot, self.cluster)

    @lazy
    def project_hues(self) -> dict[str, str]:
        """Of the largest projects, or of the accounts that stand for them."""
        key = self.grouping
        since = self.clock.calendar.containing(max(self.now - 30 * DAY, DAY), "day").start  # whole days are quicker
        used = self.ask_now("usage", by=key, measures="core_seconds,estimated_core_seconds", **{"from": since})
        ranked = used.frame.drop_nulls(key).sort(-pl.sum_horizontal(pl.exclude(key)), key)
        return assign_hues(ranked[key])

    def hue(self, project: str | None) -> str:
        return self.project_hues.get(project or "", OTHER)

    def past(self, moment: int) -> int | None:
        """For a view's `at`. It is left out for the present, so that such questions share their answers."""
        return moment if moment < self.now else None

    def ask(self, view: str, **parameters: Value) -> ViewQuery:
        """A view over the page's cluster and period."""
        address = Url(f"{self.site.prefix}api/v1/{view}", self.scope.parameters)
        timeless = "period" in parameters and not any(parameters.get(name) for name in PERIOD_PARAMETERS)
        question = ViewQuery(self.snapshot, view, address.changed(**parameters), timeless)
        return self._asked.setdefault(question, question)

    def ask_now(self, view: str, **parameters: Value) -> ViewQuery:
        """A view over the page's cluster, whatever its period."""
        return self.ask(view, **{**dict.fromkeys(PERIOD_PARAMETERS), **parameters})

    def offer(self, path: str, /, **parameters: Value) -> ViewQuery:
        """What is no view, but has files at /api/v1/PATH all the same. It has no `frame`."""
        return ViewQuery(self.snapshot, path, Url(f"{self.site.prefix}api/v1/{path}").changed(parameters), True)

    def to(self, page: str, **parameters: Value) -> Url:
        """Another page, on the same cluster and period."""
        cluster = self.cluster if len(self.snapshot.clusters) > 1 else None
        return Url(self.site.prefix + page, self.scope.parameters).changed(cluster=cluster).changed(**parameters)

    def to_schedule(self, moment: int | None, **parameters: Value) -> Url:
        """The schedule with a moment in sight, by default the present. A chosen period stays if it has that moment."""
        chosen, bounds = self.address.only(*PERIOD_PARAMETERS), self.selection.bounds
        to = self.to("schedule").without(*PERIOD_PARAMETERS)
        inside = bounds.start <= min(moment or self.now, self.now) <= bounds.end
        return to.changed(dict(chosen.parameters) if inside else {}).changed(**parameters)
