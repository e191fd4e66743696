"""What forgetting a path comes to, where other files were loaded as the same sources."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from serfboard.ingest.loading.file_load import File, still_holds
from serfboard.ingest.loading.rereading import copies_of
from serfboard.store.manifest import Manifest, Source
from serfboard.store.transaction import Transaction
from serfboard.store.undo import forget_sources


@dataclass
class Forgetting:
    going: set[int] = field(default_factory=set)
    staying: list[Source] = field(default_factory=list)
    """Those that another file holds in full, with the places that are left to them."""
    reading: list[tuple[Source, Path]] = field(default_factory=list)
    """Files that hold the beginning of a source that goes, and so are to be loaded afresh."""

    def carry_out(self, transaction: Transaction) -> None:
        stored = transaction.manifest.sources
        for one in self.staying:
            if one.id in stored:
                transaction.put_source(replace(stored[one.id], path=one.path, stat=one.stat, copies=one.copies))
        forget_sources(transaction, self.going & stored.keys())


def plan_forgetting(manifest: Manifest, sources: Sequence[Source], place: str | None) -> Forgetting:
    """With no place, the sources go whatever other files hold them."""
    plan = Forgetting()
    for one in sources:
        copies = {name: stat for name, stat in one.copies.items() if place and not lies_in(place, name)}
        others = [] if one.replaced_by else copies_of(replace(one, copies=copies))
        if place and not lies_in(place, one.path):
            plan.staying.append(replace(one, copies=copies))
        elif heir := next((str(path) for path in others if still_holds(path, one)), None):
            stat = copies.pop(heir)
            plan.staying.append(replace(one, path=heir, stat=stat, copies=copies))
        else:
            plan.going.add(one.id)
            plan.reading += [(one, path) for path in others]
    plan.going |= {one.id for one in manifest.sources.values() if one.replaced_by in plan.going}
    return plan


def redating(files: Sequence[File]) -> Callable[[Transaction], None] | None:
    """A moment that is given replaces the one that was assumed, so those listings are forgotten and read again."""

    def forget(transaction: Transaction) -> None:
        latest = {one.path: one for one in transaction.manifest.sources.values()}
        known = [(file, latest[file.name]) for file in dated if file.name in latest]
        forget_sources(transaction, {one.id for file, one in known if one.assumed and still_holds(file.path, one)})

    dated = [file for file in files if file.options.as_of and Path(file.name).is_absolute()]
    return forget if dated else None


def lies_in(place: str, name: str) -> bool:
    if not (place and Path(name).is_absolute()):
        return name == place or name.startswith(f"{place}#")  # a forwarder marks each log that it found there
    return Path(os.path.realpath(name)).is_relative_to(os.path.realpath(place))
