"""Which chapters a report has."""

from collections.abc import Callable, Iterator

from serfboard.reports.phrases import one_line
from serfboard.reports.scheduled import grants, resources, sections, waste
from serfboard.reports.scheduled.content import Section
from serfboard.reports.scheduled.scope import Scope
from serfboard.settings.reports import OwnChapter

CHAPTERS: dict[str, Callable[[Scope], Section | None]] = {
    "over_time": sections.over_time,
    "utilization": sections.capacity,
    "availability": resources.availability,
    "gpus": resources.gpus,
    "energy": resources.energy,
    "fair_share": sections.fair_share,
    "waits": sections.waits,
    "grants": grants.grants,
    "waste": waste.waste,
    "detail": sections.detail,
}
"""Any other name is a key, whose largest values are ranked."""
_OF_WASTE = ("wasted_core_hours", "cpu_efficiency")


def chapters(scope: Scope) -> Iterator[Section]:
    chosen = scope.report.chapters
    if chosen is None:
        usual = ("over_time", scope.grouping, "user", "utilization", "fair_share", "waits", "detail")
        chosen = ("grants", *usual) if scope.shared and scope.selection.where else usual
        if any(one.measure in _OF_WASTE for one in scope.report.when):
            chosen = ("waste", "over_time")
    for one in chosen:
        if isinstance(one, OwnChapter):
            yield Section(one_line(one.title), one.text)
        elif section := CHAPTERS[one](scope) if one in CHAPTERS else sections.ranking(scope, one):
            yield section
