"""The schedule's menus and buttons."""

import math

import polars as pl

from serfboard.dashboard.components.filters import filter_menu, host_menu
from serfboard.dashboard.components.jobs import STATES
from serfboard.dashboard.components.widgets import Node, box, chooser, icon_link, link, menu_items, segments, span
from serfboard.dashboard.components.words import shortened
from serfboard.dashboard.frame.urls import PERIOD_PARAMETERS, Url
from serfboard.dashboard.pages.schedule.scene import FILTERS, ROWS, Scene
from serfboard.dashboard.pages.schedule.stretch import Stretch

COLORS = ("project", "user", "queue", "state")
_PLACES = {"cluster": "Cluster", "pe": "Environments"}


def choices(here: Url, scene: Scene, color: str) -> list[Node]:
    here, chosen = here.without("page"), here.get("by") or "host"
    titles = ROWS | {"host": _PLACES.get(scene.resource.level, ROWS["host"])}
    rows = [(title, here.changed(by=None if by == "host" else by), by == chosen) for by, title in titles.items()]
    resources = menu_items(
        (
            shortened(resource.title, 40),
            here.changed(resource=None if name == "cores" else name),
            resource == scene.resource,
        )
        for name, resource in scene.resources.items()
    )
    colors = menu_items((key.capitalize(), here.changed(color=key), key == color) for key in COLORS)
    return [
        span("muted", "Rows"),
        box("", segments(rows), id="rows"),
        chooser("Resource", scene.resource.title, *resources) if len(scene.resources) > 1 else None,
        chooser("Color", color.capitalize(), *colors),
    ]


def hosts_menu(here: Url, scene: Scene) -> Node:
    return host_menu(here.without("rows"), hosts) if (hosts := scene.known[:-1]) else None


def toolbar(here: Url, scene: Scene, bars: pl.DataFrame) -> Node:
    menus = []
    for name in FILTERS:
        values = bars[name].drop_nulls().unique().sort()
        labels = {s: title for s, title in STATES.items() if s in values} if name == "state" else {v: v for v in values}
        menus.append(filter_menu(here, name, labels) if labels or here.get(name) else None)
    return box("toolbar", *menus, hosts_menu(here, scene), zoom_buttons(here, scene.stretch))


def zoom_buttons(here: Url, stretch: Stretch) -> Node:
    here = here.without("page")
    start, end = stretch.window.start, stretch.window.end
    length = end - start
    center = stretch.moment if start < stretch.moment < end else (start + end) // 2

    def moved(seconds: int) -> Url:
        return here.between(max(0, start + seconds), end + max(seconds, -start))

    def zoomed(factor: float) -> Url:
        low = max(0, math.floor(center - (center - start) * factor))
        return here.between(low, low + max(10, round(length * factor)))

    home = here.without(*PERIOD_PARAMETERS, "rows")
    return box(
        "buttons end",
        link("Reset zoom", home, "button")
        if home.parameters != here.parameters
        else span("muted hint", "Drag to zoom, Shift-drag to pan"),
        icon_link("left", "Earlier", moved(-length // 3)),
        icon_link("right", "Later", moved(length // 3)),
        icon_link("minus", "Zoom out", zoomed(2)),
        icon_link("plus", "Zoom in", zoomed(0.5)),
    )
