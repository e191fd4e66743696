"""Runs a scheduler's read-only commands, so that waiting jobs, hosts and shares arrive with no manual dumps."""

import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from zoneinfo import ZoneInfo

from serfboard.errors import SettingsError, SourceError, unknown_name
from serfboard.ingest.files.discovery import discover
from serfboard.ingest.formats import COLLECTORS, format_named
from serfboard.ingest.live.commands import Collector, History, Listing, Runner
from serfboard.ingest.live.destinations import Destination, Output, StoreDestination
from serfboard.ingest.live.history import ask
from serfboard.ingest.loading.targets import Summary, Target
from serfboard.ingest.loading.unused_settings import refuse_unused
from serfboard.ingest.loading.writing import Loaded
from serfboard.ingest.options import DEFAULT_CLUSTER, Options
from serfboard.ingest.reader import SETTINGS
from serfboard.periods import HOUR
from serfboard.settings import Settings, SourceSettings
from serfboard.store import Store
from serfboard.store.manifest import COLLECTED

EVERY = 60
_LONGEST_PAUSE = 15
"""In polls, after a history has failed again and again."""


@dataclass
class Collection:
    """One collector at work for one cluster."""

    collector: Collector
    options: Options
    every: int = EVERY
    environment: dict[str, str] = field(default_factory=dict)
    _due: dict[str, float] = field(default_factory=dict)
    _failures: dict[str, int] = field(default_factory=dict)
    _errors: dict[str, SourceError] = field(default_factory=dict)

    def run(self, to: Destination, while_waiting: Callable[[], None] = lambda: None, *, past: bool = True) -> Summary:
        """One poll. It goes on in rounds until the histories are read, and commands never run under a lock."""
        inherited = {
            name: text for name, text in os.environ.items() if not re.fullmatch(self.collector.preferences, name)
        }
        # In UTC, so that no stamp is ambiguous when clocks go back.
        environment = {**inherited, "TZ": "UTC", "LC_ALL": "C", **self.collector.environment, **self.environment}
        runner, files, listed = Runner(environment, while_waiting), dict[str, Loaded](), -float("inf")
        while True:
            outputs: list[Output] = []
            if time.monotonic() >= listed + self.every:
                listed = time.monotonic()
                if not self._take_listings(runner, outputs):
                    break
            behind = [self._take_history(one, runner, to, outputs, past=past) for one in self.collector.histories]
            refusals = self._deliver(to, outputs, files)
            if refusals or not any(behind):
                break
        return Summary(list(files.values()), errors=list(self._errors.values()))

    def into_store(self, store: Store, while_waiting: Callable[[], None] = lambda: None) -> Summary:
        return self.run(StoreDestination(store), while_waiting)

    def _take_listings(self, runner: Runner, outputs: list[Output]) -> bool:
        """False if the scheduler is away, when the other commands would only wait as long as the first."""
        for listing in self.collector.listings:
            if (moment := time.time()) < self._due.get(listing.name, 0):
                continue
            try:
                output = listing.take(runner)
            except SourceError as error:
                self._errors[listing.name] = self._with_cure(error)
                if listing is self.collector.listings[0]:
                    return False
                continue
            self._errors.pop(listing.name, None)
            if output.strip():
                outputs.append(self._output(listing, output, moment, listing.rest_seconds))
            else:
                self._due[listing.name] = moment + listing.rest_seconds
        return True

    def _take_history(
        self, history: History, runner: Runner, to: Destination, outputs: list[Output], *, past: bool
    ) -> bool:
        """Whether there is more to read at once."""
        if (moment := time.time()) < self._due.get(history.name, 0):
            return False
        cursor = to.cursor(self.options.cluster or DEFAULT_CLUSTER, COLLECTED + history.name)
        if moment < self._due.get(jobs := f"{history.name} of jobs", 0):
            cursor = replace(cursor, open_jobs=())
        done = ask(history, runner, cursor, int(moment), past=past)
        if done.error:
            self._back_off(history.name, self._with_cure(done.error))
        elif cursor.open_jobs and not done.behind:
            self._due[jobs] = moment + HOUR
        if done.answers or done.behind:
            rest = 0 if done.behind else (history.rest_polls - 0.5) * self.every
            output = self._output(history, b"".join(done.answers), moment, None if done.error else rest)
            outputs.append(replace(output, options=replace(output.options, progress=done.progress.numbers)))
        return done.behind

    def _output(self, of: Listing | History, text: bytes, moment: float, rest: float | None) -> Output:
        options = replace(self.options, format=of.format, timezone=ZoneInfo("UTC"), as_of=int(moment))
        return Output(COLLECTED + of.name, text, options, None if rest is None else moment + rest)

    def _deliver(self, to: Destination, outputs: list[Output], files: dict[str, Loaded]) -> bool:
        """Whether any was refused."""
        outcomes = to.deliver(outputs) if outputs else []
        for output, outcome in zip(outputs, outcomes, strict=True):
            name = output.name.removeprefix(COLLECTED)
            if isinstance(outcome, SourceError):
                self._back_off(name, outcome)
                continue
            if earlier := files.get(name):
                outcome.new_runs += earlier.new_runs
                outcome.known_runs += earlier.known_runs
            files[name] = outcome
            if output.due is not None:
                self._due[name], self._failures[name] = output.due, 0
                self._errors.pop(name, None)
        return any(isinstance(outcome, SourceError) for outcome in outcomes)

    def _back_off(self, name: str, error: SourceError) -> None:
        failures = self._failures.get(name, 0)
        self._due[name] = time.time() + min(2**failures - 1, _LONGEST_PAUSE) * self.every
        self._failures[name], self._errors[name] = failures + 1, error

    def _with_cure(self, error: SourceError) -> SourceError:
        return SourceError(f"cluster {self.options.cluster}: {error}. {self.collector.cure}")


def sources_here() -> dict[str, list[dict[str, str]]]:
    """The `[[source]]` settings for each scheduler that this machine is set up for."""
    return {name: found for name, collector in COLLECTORS.items() if (found := collector.sources_here())}


def with_sources_here(store: Store) -> Store:
    """For a store with no configured source. Another cluster's data is never mixed with this machine's."""
    if store.exists and not store.is_ours:
        return store
    loaded = store.manifest().sources.values() if store.exists else ()
    kinds = {(source.format.partition("-")[0], source.cluster) for source in loaded}
    sources = [
        SourceSettings.model_validate(source)
        for scheduler, found in sources_here().items()
        for source in found
        if not kinds or (scheduler, source.get("cluster") or _name_at(source.get("path")) or DEFAULT_CLUSTER) in kinds
    ]
    return Store(store.settings.model_copy(update={"source": sources})) if sources else store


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
        taken: tuple[Listing | History, ...] = collector.listings + collector.histories
        for setting in (name for name in SETTINGS if getattr(options, name)):
            refuse_unused(setting, f"source[{number}]", (format_named(one.format) for one in taken))
        named = options.cluster or _name_at(source.path)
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
            cluster = target.options.cluster or _loaded_as(store, target) or _name_at(target.path) or DEFAULT_CLUSTER
            if not any(other.collector is collector and other.options.cluster == cluster for other in collections):
                collections.append(Collection(collector, replace(target.options, cluster=cluster), EVERY, environment))
    return collections[len(configured) :]


def _loaded_as(store: Store, target: Target) -> str | None:
    folder = os.path.join(os.path.abspath(target.path), "")  # noqa: PTH100, PTH118
    sources = store.manifest().sources.values() if store.exists else ()
    return next((source.cluster for source in sources if source.path.startswith(folder)), None)


def _name_at(path: Path | str | None) -> str | None:
    try:
        return next(reversed(discover(Path(path)).clusters.values()), None) if path else None
    except SourceError:
        return None
