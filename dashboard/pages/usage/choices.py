"""What the Usage page is asked for, and the controls that ask it."""

from dataclasses import dataclass

from serfboard.dashboard.components.widgets import Node, box, chip, chooser, menu_items
from serfboard.dashboard.components.words import NONE, duration, number, percent, shortened, size
from serfboard.dashboard.figures.usage import Scale
from serfboard.dashboard.frame.context import PageContext
from serfboard.dashboard.frame.urls import Url
from serfboard.errors import UsageError
from serfboard.periods import DAY, FOREVER, HOUR, UNITS
from serfboard.queries.directory.directory import check_site_keys, usable_keys
from serfboard.queries.directory.file import PERSONAL
from serfboard.queries.keys import RUN_KEYS
from serfboard.queries.usage.measures import MEASURES
from serfboard.words import key_heading, key_name

_TITLES = {"pe": "Parallel environment", "slots": "Cores", "size": "Job size", "name": "Job name", "job_id": "Job"}
_KEYS = (*(key for key in RUN_KEYS if key != "task_id"), *UNITS)
_FAMILIES = {
    "Amounts": (
        "hours",
        "core_seconds",
        "gpu_seconds",
        "cpu_seconds",
        "gb_seconds",
        "utilization",
        "efficiency",
        "billing",
        "kwh",
        "co2",
    ),
    "Counts and sizes": ("job", "runs", "not_started", "failed_starts", "active", "cores"),
    "Times and memory": ("",),
}


@dataclass(frozen=True)
class Choices:
    measure: str
    by: tuple[str, ...]
    where: list[str]
    compare: bool

    @property
    def hued(self) -> str | None:
        """The key that colors tell apart."""
        return next((key for key in self.by if key not in UNITS), None)


def is_comparable(visit: PageContext) -> bool:
    """Whether there is a period before this one that the same conditions can apply to."""
    period, asked = visit.selection.period, visit.address.only("where").selection(visit.snapshot)
    return period is not None and period.start > 0 and period.end < FOREVER and asked.keys.isdisjoint(UNITS)


def choices_of(visit: PageContext) -> Choices:
    here = visit.address
    asked = here.only("by", "where").selection(visit.snapshot)
    check_site_keys(visit.snapshot, asked.keys, (*_KEYS, "task_id"))
    if len(asked.by) > 2:
        raise UsageError("this page groups by one or two keys; for more, use serfboard export usage")
    recorded = any(row["runs"] for row in visit.coverage)
    return Choices(
        here.choice("measure", MEASURES, "core_hours" if recorded else "estimated_core_seconds"),
        asked.by or (visit.grouping if visit.project_hues else "user" if recorded else "queue",),
        here.values("where"),
        here.flag("compare", True) and is_comparable(visit) and not set(asked.by) & set(UNITS),
    )


def key_title(key: str) -> str:
    return _TITLES.get(key, key_heading(key))


def key_words(key: str) -> str:
    return _TITLES[key].lower() if key in _TITLES else key_name(key)


def scale_of(measure: str) -> Scale:
    if measure.endswith(("wait_seconds", "wall_seconds")):
        steps = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, HOUR, 2 * HOUR, 6 * HOUR, 12 * HOUR)
        return Scale(duration, (*steps, *(DAY * n for n in (1, 2, 5, 10, 30, 100))))
    if measure.endswith("bytes"):
        return Scale(size, [2.0**power for power in range(60)])
    return Scale(percent if measure.endswith(("utilization", "efficiency")) else number)


def controls(visit: PageContext, choices: Choices) -> list[Node]:
    here = visit.address.without("page")
    first, second = (*choices.by, None)[:2]
    fiscal = visit.clock.calendar.fiscal_year_start != 1
    keys = [key for key in _KEYS if fiscal or not key.startswith("fiscal")]
    listed = [key for key in usable_keys(visit.snapshot) if key not in PERSONAL]
    keys = list(dict.fromkeys([*listed, *keys]))
    groups = {"Organization": listed, "Jobs": [key for key in keys if key not in (*listed, *UNITS)], "Time": UNITS}

    def key_menu(label: str, current: str | None, targets: dict[str, str], *extra: Node) -> Node:
        def column(title: str) -> Node:
            own = [key for key in targets if key in groups[title]]
            items = menu_items((key_title(key), here.changed(by=targets[key]), key == current) for key in own)
            return box("menu-column", box("menu-title", title), *items)

        columns = box("menu-columns", *(column(title) for title in groups if groups[title]))
        return chooser(label, key_title(current) if current else "Nothing", *extra, columns)

    nothing = menu_items([("Nothing", here.changed(by=first), second is None)])
    return [
        *(_chip(here, condition, choices.where) for condition in choices.where),
        _measure_menu(here, choices.measure),
        key_menu("By", first, {key: f"{key},{second}" if second not in (None, key) else key for key in keys}),
        key_menu("Then by", second, {key: f"{first},{key}" for key in keys if key != first}, *nothing),
    ]


def _measure_menu(here: Url, current: str) -> Node:
    families: dict[str, list[str]] = {title: [] for title in _FAMILIES}
    for name in MEASURES:
        families[next(title for title, marks in _FAMILIES.items() if any(mark in name for mark in marks))].append(name)
    columns = [
        box(
            "menu-column",
            box("menu-title", title),
            *menu_items((MEASURES[name].title, here.changed(measure=name), name == current) for name in names),
        )
        for title, names in families.items()
    ]
    return chooser("Measure", MEASURES[current].title, box("menu-columns", *columns))


def _chip(here: Url, condition: str, conditions: list[str]) -> Node:
    key, _, value = condition.partition("=")
    others = here.changed(where=[other for other in conditions if other != condition])
    return chip(f"{key_title(key)}: {shortened(value, 32) or NONE}", others)
