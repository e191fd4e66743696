"""Loads files, folders and streams, and sums up what came of them."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO

from serfboard.errors import SourceError
from serfboard.ingest.files.discovery import discover
from serfboard.ingest.files.neighbors import Neighbors
from serfboard.ingest.formats import UnknownFormatError, format_named
from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading.file_load import FileLoad
from serfboard.ingest.loading.writing import Loaded
from serfboard.ingest.options import Options
from serfboard.models.writer import finish_loading
from serfboard.settings import Settings
from serfboard.store import Store
from serfboard.store.manifest import Counts
from serfboard.store.plausibility import due_parts

Progress = Callable[[Path, int, int], None]
"""Is told a file, how many of its bytes on disk are done, and its size."""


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

    @property
    def counts(self) -> Counts:
        return sum((file.counts for file in self.files), Counts())

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.files + other.files, self.skipped + other.skipped, self.errors + other.errors)


def configured_targets(settings: Settings) -> list[Target]:
    return [Target(source.path, Options.configured(source)) for source in settings.source if source.path]


def load(
    store: Store,
    targets: Iterable[Target | Path | str],
    progress: Progress = lambda path, done, size: None,
    watch: Watch | None = None,
) -> Summary:
    """Loads what is new in the targets, into a store that is made if need be."""
    chosen = [target if isinstance(target, Target) else Target(Path(target)) for target in targets]
    for target in chosen:
        if target.options.format:
            format_named(target.options.format)

    neighbors = Neighbors([target.path for target in chosen if not (target.is_stream or target.options.cluster)])

    def load_file(file: Path, name: str, options: Options, nearby: str | None) -> Loaded:
        if not (nearby or options.cluster or name == "-"):
            nearby = neighbors.cluster_of(file)
        return FileLoad(store.create(), file, name, options, nearby, partial(progress, file)).run()

    summary = Summary()
    for target in chosen:
        each_file(target, summary, load_file, watch)
    if summary.files or not (summary.errors or watch) or (store.exists and due_parts(store.snapshot().manifest)):
        finish_loading(store.create())
    return summary


def each_file(
    target: Target, summary: Summary, take: Callable[[Path, str, Options, str | None], Loaded], watch: Watch | None
) -> None:
    """Gives `take` each file with its name, its options and the cluster that its folder names."""
    try:
        if target.is_stream:
            with _copy_of(sys.stdin.buffer if str(target.path) == "-" else target.path.open("rb")) as copy:
                summary.files.append(take(copy, "-", target.options, None))
            return
        found = discover(target.path)
    except SourceError as error:
        summary.errors.append(error)
        return
    summary.skipped += found.skipped
    for file in filter(watch.has_changed, found.files) if watch else found.files:
        if watch and (failure := watch.recent_failure(file)):
            summary.errors.append(failure)
            continue
        options = replace(target.options, appeared=watch.appeared(file) if watch else None)
        try:
            summary.files.append(
                take(file, str(file).encode(errors="replace").decode(), options, found.cluster_of(file))
            )
        except SourceError as error:
            if not (isinstance(error, UnknownFormatError) and target.path.is_dir()):
                summary.errors.append(error)
                if watch:
                    watch.fail(file, error)
                continue
            summary.skipped.append(file)
        if watch:
            watch.finish(file)


def load_stream(store: Store, stream: IO[bytes], options: Options, name: str) -> Loaded:
    with _copy_of(stream) as copy:
        return FileLoad(store, copy, name, options).run()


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
