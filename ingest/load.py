"""Loads files, folders and streams, and sums up what came of them."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from serfboard.errors import SourceError
from serfboard.ingest.discovery import discover
from serfboard.ingest.formats import format_named
from serfboard.ingest.loader import FileLoad, Loaded, Options, UnknownFormatError
from serfboard.settings import Settings
from serfboard.store import Store
from serfboard.store.manifest import Counts

Progress = Callable[[Path, int, int], None]
"""Is told a file, how many of its bytes on disk are done, and its size."""


@dataclass(frozen=True)
class Target:
    """A file, a folder or `-`, with what the user said about it."""

    path: Path
    options: Options = field(default_factory=Options)


@dataclass
class Summary:
    files: list[Loaded] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    errors: list[SourceError] = field(default_factory=list)
    """One source's error does not stop the others."""

    @property
    def counts(self) -> Counts:
        return sum((file.counts for file in self.files), Counts())


def configured_targets(settings: Settings) -> list[Target]:
    return [
        Target(s.path, Options(s.cluster, s.format, s.timezone, None, s.gpu_resource, s.memory_resource))
        for s in settings.source
    ]


def load(
    store: Store,
    targets: Iterable[Target | Path | str],
    progress: Progress = lambda path, done, size: None,
    wanted: Callable[[Path], bool] = lambda path: True,
) -> Summary:
    """Loads what is new in the targets, into a store that is made if need be."""
    chosen = [target if isinstance(target, Target) else Target(Path(target)) for target in targets]
    for target in chosen:
        if target.options.format:
            format_named(target.options.format)
    summary = Summary()
    for target in chosen:
        try:
            if str(target.path) == "-":
                summary.files.append(load_stream(store.create(), sys.stdin.buffer, target.options))
            elif target.path.is_fifo():
                with target.path.open("rb") as pipe:
                    summary.files.append(load_stream(store.create(), pipe, target.options))
            else:
                _load_path(store, target, summary, progress, wanted)
        except SourceError as error:
            summary.errors.append(error)
        except OSError as error:
            summary.errors.append(SourceError(f"{target.path}: cannot be read ({error.strerror}); check the path"))
    if summary.files or not summary.errors:
        store.create().publish()
    return summary


def load_stream(store: Store, stream: IO[bytes], options: Options, name: str = "-") -> Loaded:
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        return FileLoad(store, Path(copy.name), name, options).run()


def _load_path(
    store: Store, target: Target, summary: Summary, progress: Progress, wanted: Callable[[Path], bool]
) -> None:
    found = discover(target.path)
    store.create()
    summary.skipped += found.skipped
    for file in filter(wanted, found.files):
        name = str(file).encode(errors="replace").decode()
        try:
            summary.files.append(
                FileLoad(store, file, name, target.options, found.cluster_of(file), partial(progress, file)).run()
            )
        except SourceError as error:
            if isinstance(error, UnknownFormatError) and target.path.is_dir():
                summary.skipped.append(file)
            else:
                summary.errors.append(error)
