"""All models, and the order in which they follow from each other."""

from collections.abc import Iterable
from functools import cache
from graphlib import TopologicalSorter
from itertools import chain

from serfboard.models import hosts, plans, reservations, rollups, runs, summaries
from serfboard.models.model import BY_TIME, Kind, Model
from serfboard.store.manifest import Manifest, Part
from serfboard.store.tables import TABLES, Table

MODELS = {model.name: model for room in (summaries, plans, runs, reservations, hosts, rollups) for model in room.MODELS}
Step = tuple[Model, ...]
"""One model, or all those by job, which are built together for one batch of jobs after another."""


@cache
def stored_inputs(name: str) -> frozenset[str]:
    """What a model reads, with each view replaced by what that reads. The time that there is data for is an input of
    every model that goes by time."""
    model = MODELS[name]
    direct = (*model.inputs, "spans") if model.kind in BY_TIME else model.inputs
    return frozenset().union(*(stored_inputs(one) if _is_view(one) else {one} for one in direct))


@cache
def stages() -> list[list[Step]]:
    """In order. No step of a stage follows from another of it."""
    stored = [model for model in MODELS.values() if model.kind is not Kind.VIEW]
    ordered = TopologicalSorter({model.name: sorted(stored_inputs(model.name)) for model in stored}).static_order()
    step_of = {model.name: "jobs" if model.kind is Kind.BY_JOB else model.name for model in stored}
    steps: dict[str, list[Model]] = {}
    sorter = TopologicalSorter[str]()
    for name in filter(step_of.__contains__, ordered):
        steps.setdefault(step := step_of[name], []).append(MODELS[name])
        sorter.add(step, *sorted({step_of[one] for one in stored_inputs(name) if one in step_of} - {step}))
    sorter.prepare()
    found = []
    while ready := sorter.get_ready():
        found.append([tuple(steps[step]) for step in ready])
        sorter.done(*ready)
    return found


@cache
def preceding(names: frozenset[str]) -> frozenset[str]:
    """These models, those that they depend on however indirectly, and those that are built together with any."""
    found = names & MODELS.keys()
    together = (model.name for step in chain(*stages()) if any(model.name in found for model in step) for model in step)
    more = frozenset(together).union(found, *map(stored_inputs, found)) & MODELS.keys()
    return frozenset(found) if more == found else preceding(frozenset(more))


def following(changed: Iterable[str]) -> set[str]:
    """The models that depend on any of these, however indirectly."""
    found = set(changed)
    while more := {name for name in MODELS.keys() - found if not found.isdisjoint(stored_inputs(name))}:
        found |= more
    return found & MODELS.keys()


def table_of(name: str) -> Table:
    return MODELS[name].table if name in MODELS else TABLES[name.removeprefix("stored.")]


def parts_of(manifest: Manifest, name: str) -> list[Part]:
    if name in MODELS:
        return [part for part in manifest.model_parts if part.table == name]
    return manifest.parts_of(name.removeprefix("stored."))


def _is_view(name: str) -> bool:
    return name in MODELS and MODELS[name].kind is Kind.VIEW
