"""Loads files, folders and streams, and sums up what came of them."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from serfboard.errors import SourceError
from serfboard.files import afterward
from serfboard.ingest.files.discovery import discover
from serfboard.ingest.files.neighbors import Neighbors
from serfboard.ingest.formats import UnknownFormatError, format_named
from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading.file_load import File
from serfboard.ingest.loading.forgetting import redating
from serfboard.ingest.loading.loader import Change, Loader, Outcome, Progress
from serfboard.ingest.loading.unused_settings import check_settings
from serfboard.ingest.loading.writing import Loaded
from serfboard.ingest.options import Options
from serfboard.models.writer import finish_loading
from serfboard.settings import Settings
from serfboard.store import Store
from serfboard.store.load_notes import REFUSED, SKIPPED, keep_load_notes
from serfboard.store.manifest import Counts
from serfboard.store.plausibility import due_parts


@dataclass(frozen=True)
class Target:
    """A file, a folder or `-`, with what the user said about it."""

    path: Path
    options: Options = field(default_factory=Options)

    @property
    def is_stream(self) -> bool:
        try:
            return str(self.path) == "-" or self.path.is_fifo()
        except OSError:
            return False


@dataclass
class Summary:
    files: list[Loaded] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    errors: list[SourceError] = field(default_factory=list)
    """One source's error does not stop the others."""
    refused: dict[str, SourceError] = field(default_factory=dict)
    """Those of the errors that are about one file, by its name."""

    @property
    def counts(self) -> Counts:
        return sum((file.counts for file in self.files), Counts())

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.files + other.files,
            self.skipped + other.skipped,
            self.errors + other.errors,
            self.refused | other.refused,
        )


def configured_targets(settings: Settings) -> list[Target]:
    return [Target(source.path, Options.configured(source)) for source in settings.source if source.path]


def load(
    store: Store,
    targets: Iterable[Target | Path | str],
    progress: Progress = lambda path, done, size: None,
    watch: Watch | None = None,
    first: Change | None = None,
) -> Summary:
    """Loads what is new in the targets, into a store that is made if need be. `first` begins its first transaction."""
    chosen = [target if isinstance(target, Target) else Target(Path(target)) for target in targets]
    for target in chosen:
        if target.options.format:
            format_named(target.options.format)

    neighbors = Neighbors([target.path for target in chosen if not (target.is_stream or target.options.cluster)])
    loader = Loader(store, neighbors, progress)
    summary = take_files(
        chosen, lambda files: loader.load(files, first or redating(files)), watch, as_before=bool(first)
    )
    if not (watch or summary.errors):
        store.create().manifest()
    notes = {file.path: file.notes for file in summary.files if file.changed}
    notes |= {str(path.absolute()): [SKIPPED] for path in summary.skipped}
    if not watch:  # a follower's errors are shown while it runs
        notes |= {name: [REFUSED + str(error).removeprefix(f"{name}: ")] for name, error in summary.refused.items()}
    if store.exists and (notes or not watch):
        keep_load_notes(store.folder, notes, [] if watch else [target.path.absolute() for target in chosen])
    if store.exists and (not watch or due_parts(store.snapshot().manifest)):
        with afterward(f"{store.folder}: was not tidied after the load"):
            finish_loading(store)
    return summary


def take_files(
    targets: Iterable[Target],
    take: Callable[[list[File]], Mapping[File, Outcome]],
    watch: Watch | None = None,
    *,
    as_before: bool = False,
) -> Summary:
    """Gives `take` all files at once. Pipes have been read to their end by then."""
    summary, files, in_folders = Summary(), [], set()
    with ExitStack() as copies:
        for target in targets:
            try:
                if target.is_stream:
                    pipe = sys.stdin.buffer if str(target.path) == "-" else target.path.open("rb")
                    files.append(File(copies.enter_context(_copy_of(pipe)), "-", target.options))
                    continue
                found = watch.discover(target.path) if watch else discover(target.path)
            except SourceError as error:
                summary.errors.append(error)
                continue
            summary.skipped += found.skipped
            for path in found.files:
                if watch and (failure := watch.recent_failure(path)):
                    summary.errors.append(failure)
                    continue
                options = replace(target.options, appeared=watch.appeared(path)) if watch else target.options
                name, grew = str(path).encode(errors="replace").decode(), bool(watch and watch.only_grew(path))
                files.append(File(path, name, options, found.cluster_of(path), grew))
                if found.folders:
                    in_folders.add(files[-1])
        if not (watch or as_before):  # which see only some of a source's files
            check_settings(files)
        outcomes = take(files)
    for file in files:
        if isinstance(outcome := outcomes[file], Loaded):
            summary.files.append(outcome)
        elif isinstance(outcome, UnknownFormatError) and file in in_folders:
            summary.skipped.append(file.path)
        else:
            summary.errors.append(outcome)
            if file.name != "-":
                summary.refused[file.name] = outcome
            if watch:
                watch.fail(file.path, outcome)
            continue
        if watch:
            watch.finish(file.path)
    return summary


def one_by_one(take: Callable[[File], Loaded], files: list[File]) -> dict[File, Outcome]:
    outcomes: dict[File, Outcome] = {}
    for file in files:
        try:
            outcomes[file] = take(file)
        except SourceError as error:
            outcomes[file] = error
    return outcomes


def load_stream(store: Store, stream: IO[bytes], options: Options, name: str) -> Loaded:
    with _copy_of(stream) as copy:
        (outcome,) = Loader(store).load([File(copy, name, options)]).values()
    if isinstance(outcome, SourceError):
        raise outcome
    return outcome


@contextmanager
def _copy_of(stream: IO[bytes]) -> Iterator[Path]:
    """A source is known by its content, so it must be possible to read it twice."""
    with stream, tempfile.NamedTemporaryFile() as copy:
        try:
            shutil.copyfileobj(stream, copy)
            copy.flush()
        except OSError as error:
            raise SourceError(f"{copy.name}: cannot hold the input ({error.strerror}); set TMPDIR") from None
        yield Path(copy.name)
