"""Runs a scheduler's read-only commands, so that waiting jobs, hosts and shares arrive with no manual dumps."""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from zoneinfo import ZoneInfo

from serfboard.errors import SettingsError, SourceError, unknown_name
from serfboard.ingest.files.discovery import discover
from serfboard.ingest.formats import COLLECTORS, format_named
from serfboard.ingest.live.commands import Collector, Runner
from serfboard.ingest.loading.appending import append_listing
from serfboard.ingest.loading.targets import Summary, Target
from serfboard.ingest.loading.unused_settings import refuse_unused
from serfboard.ingest.options import DEFAULT_CLUSTER, Options
from serfboard.ingest.reader import SETTINGS
from serfboard.models.writer import committing
from serfboard.settings import Settings
from serfboard.store import Store

EVERY = 60

Output = tuple[str, bytes, Options]
"""The name of a series of listings, and the next of them."""


@dataclass
class Collection:
    """One collector at work for one cluster."""

    collector: Collector
    options: Options
    every: int = EVERY
    environment: dict[str, str] = field(default_factory=dict)
    _taken: dict[str, float] = field(default_factory=dict)

    def run(
        self, deliver: Callable[[list[Output]], Summary], while_waiting: Callable[[], None] = lambda: None
    ) -> Summary:
        """Takes all listings that are due, and only then delivers them, so that no lock waits for a command."""
        outputs: list[Output] = []
        errors, taken = [], {}
        # In UTC, so that no stamp is ambiguous when clocks go back.
        environment = {**os.environ, "TZ": "UTC", "LC_ALL": "C", **self.collector.environment, **self.environment}
        runner = Runner(environment, while_waiting)
        for listing in self.collector.listings:
            moment = time.time()
            if moment < self._taken.get(listing.name, 0) + listing.rest_seconds:
                continue
            try:
                output = listing.take(runner, self._taken.get(listing.name))
            except SourceError as error:
                errors.append(SourceError(f"cluster {self.options.cluster}: {error}. {self.collector.cure}"))
                if not outputs:  # the scheduler is away, and the other commands would only wait as long
                    break
                continue
            options = replace(self.options, format=listing.format, timezone=ZoneInfo("UTC"), as_of=int(moment))
            if output.strip():
                outputs.append((f"collected {listing.name}", output, options))
            taken[listing.name] = moment
        summary = deliver(outputs) if outputs else Summary()
        if not summary.errors:
            self._taken |= taken
        return summary + Summary(errors=errors)

    def into_store(self, store: Store, while_waiting: Callable[[], None] = lambda: None) -> Summary:
        return self.run(partial(_into_store, store), while_waiting)


def _into_store(store: Store, outputs: list[Output]) -> Summary:
    summary = Summary()
    with committing(store.create()) as transaction:
        for name, output, options in outputs:
            format = format_named(options.format or "")
            try:
                with transaction.savepoint():
                    summary.files.append(append_listing(store, transaction, name, format, output, options))
            except SourceError as error:
                summary.errors.append(error)
    return summary


def configured_collections(settings: Settings) -> list[Collection]:
    collections = []
    for number, source in enumerate(settings.source, 1):
        if source.collect is None:
            continue
        if source.collect not in COLLECTORS:
            raise SettingsError(f"source[{number}].collect: {unknown_name('scheduler', source.collect, COLLECTORS)}")
        collector = COLLECTORS[source.collect]
        environment = source.path and collector.environment_at(source.path)
        options = Options.configured(source)
        for setting in (name for name in SETTINGS if getattr(options, name)):
            refuse_unused(setting, f"source[{number}]", (format_named(one.format) for one in collector.listings))
        named = options.cluster or (source.path and _name_at(Target(source.path)))
        cluster = named or collector.cluster_here() or DEFAULT_CLUSTER
        collections.append(Collection(collector, replace(options, cluster=cluster), source.every, environment or {}))
    return collections


def found_collections(store: Store, targets: Sequence[Target], configured: Sequence[Collection]) -> list[Collection]:
    """For each scheduler's own folder among the targets, if its commands are on the PATH."""
    collections = list(configured)
    for target in targets:
        for collector in COLLECTORS.values():
            environment = collector.environment_at(target.path)
            if environment is None or not shutil.which(collector.program):
                continue
            cluster = target.options.cluster or _loaded_as(store, target) or _name_at(target) or DEFAULT_CLUSTER
            if not any(other.collector is collector and other.options.cluster == cluster for other in collections):
                collections.append(Collection(collector, replace(target.options, cluster=cluster), EVERY, environment))
    return collections[len(configured) :]


def _loaded_as(store: Store, target: Target) -> str | None:
    folder = os.path.join(os.path.abspath(target.path), "")  # noqa: PTH100, PTH118
    sources = store.manifest().sources.values() if store.exists else ()
    return next((source.cluster for source in sources if source.path.startswith(folder)), None)


def _name_at(target: Target) -> str | None:
    try:
        return next(reversed(discover(target.path).clusters.values()), None)
    except SourceError:
        return None
