"""Loading as `ingest`, `serve` and `demo` do it: with progress, and an account of every line."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from serfboard.cli.following import apply_retention
from serfboard.cli.output import say
from serfboard.files import afterward
from serfboard.words import counted

if TYPE_CHECKING:
    from serfboard.ingest.live.collect import Collection
    from serfboard.ingest.loading.loader import Progress
    from serfboard.ingest.loading.targets import Summary, Target
    from serfboard.ingest.options import Options
    from serfboard.store import Store
    from serfboard.store.manifest import Counts

_REJECTS_SHOWN = 5
_PROGRESS_SECONDS = 5


def given_options(
    store: "Store", cluster: str | None, timezone: str | None, format: str | None = None, as_of: str | None = None
) -> "Options":
    from serfboard.ingest.options import Options
    from serfboard.periods import Calendar, parse_zone

    zone = parse_zone(timezone) if timezone else None
    moment = Calendar(zone or store.settings.timezone).moment(as_of) if as_of else None
    return Options(cluster=cluster, format=format, timezone=zone, as_of=moment)


def named_targets(store: "Store", paths: Sequence[Path], given: "Options") -> list["Target"]:
    """A path within a configured source keeps that source's settings, unless the command says otherwise."""
    from serfboard.ingest.loading.targets import Target, configured_targets
    from serfboard.ingest.options import Options

    targets = []
    for path in paths:
        around = (t.options for t in configured_targets(store.settings) if path.absolute().is_relative_to(t.path))
        targets.append(Target(path, _over(given, next(around, Options()))))
    return targets


def filled_in(configured: Sequence["Target"], given: "Options") -> list["Target"]:
    """The command's options fill in what the sources' settings leave open."""
    return [replace(target, options=_over(target.options, given)) for target in configured]


def _over(first: "Options", otherwise: "Options") -> "Options":
    return replace(otherwise, **{name: value for name, value in vars(first).items() if value})


def load_and_report(
    store: "Store", targets: Sequence["Target"], collections: Sequence["Collection"] = (), *, checking: bool = True
) -> "Summary":
    """With `checking`, it says that nothing is new only if the store still has what was loaded before."""
    from serfboard.ingest.loading.targets import load
    from serfboard.store.checksums import damaged_parts, refuse_damage

    with _progress_bar() as progress:
        summary = load(store, targets, progress)
    summary = sum((collection.into_store(store) for collection in collections), summary)
    if checking and summary.files and not any(file.changed for file in summary.files):
        refuse_damage(damaged_parts(store.folder, store.manifest().all_parts))
    with afterward("the files were loaded, but not all can be said of them"):
        for line in _report(store, summary):
            say(line)
    say(*(f"serfboard: {error}" for error in summary.errors))
    if summary.files:
        with afterward("old plans were not pruned"):
            apply_retention(store)
    elif targets and not summary.errors:
        places = ", ".join(str(target.path) for target in targets)
        say(f"No log or listing was found in {places}. Name the folder that holds your scheduler's accounting log.")
    return summary


@contextmanager
def _progress_bar() -> Iterator["Progress"]:
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("")
        yield lambda path, done, size: bar.update(task, description=path.name, completed=done, total=size)


def _progress_lines() -> "Progress":
    """For a log file: a line now and then, if the load takes long."""
    last = time.monotonic()

    def tell(path: Path, done: int, size: int) -> None:
        nonlocal last
        if time.monotonic() > last + _PROGRESS_SECONDS:
            last = time.monotonic()
            say(f"Reading {path}" + (f": {done / 1e6:,.0f} of {size / 1e6:,.0f} MB" if size >= 10**7 else ""))

    return tell


def _report(store: "Store", summary: "Summary") -> Iterator[str]:
    from serfboard.store.manifest import Counts

    for format in dict.fromkeys(file.format for file in summary.files if file.format):
        files = [file for file in summary.files if file.format == format]
        counts = sum((file.counts for file in files), Counts())
        yield f"{format}: {counted(len(files), 'file')}, {_lines(counts)}"
    notes = Counter(note for file in summary.files for note in file.notes)
    for note, times in list(notes.items())[:10]:
        first = next(file.path for file in summary.files if note in file.notes)
        yield f"note: {first}{f' and {times - 1} more' if times > 1 else ''}: {note}"
    if summary.skipped:
        names = ", ".join(path.name for path in summary.skipped[:3]) + (", ..." if len(summary.skipped) > 3 else "")
        yield f"Skipped {counted(len(summary.skipped), 'file')} of no known format, or not readable: {names}"
    if summary.counts.rejected:
        yield from _first_rejects(store, summary)
    if suspects := sum(file.suspects for file in summary.files):
        yield f"{counted(suspects, 'suspect record')} counted by what is credible; see `serfboard export suspects`"
    if summary.files:
        yield totals(summary)
    if summary.files and store.settings.capacity:
        from serfboard.queries.hosts.hosts import capacity_warnings

        yield from (f"warning: {warning}" for warning in capacity_warnings(store.snapshot()))


def _first_rejects(store: "Store", summary: "Summary") -> Iterator[str]:
    from serfboard.queries.selection import Selection
    from serfboard.queries.sources.sources import rejects

    files = tuple(("source", file.path) for file in summary.files if file.counts.rejected)
    for row in rejects(store.snapshot(), Selection(where=files)).head(_REJECTS_SHOWN).iter_rows(named=True):
        yield f"{row['source']}:{row['line']}: {row['reason']}"
    yield f"{counted(summary.counts.rejected, 'line')} rejected and kept; see `serfboard export rejects`"


def _lines(counts: "Counts") -> str:
    unfinished = f", {counts.unfinished:,} still being written" if counts.unfinished else ""
    return (
        f"{counted(counts.lines, 'line')} ({counts.used:,} used, {counts.ignored:,} blank or comments, "
        f"{counts.rejected:,} rejected{unfinished})"
    )


def totals(summary: "Summary") -> str:
    if not any(file.changed for file in summary.files):
        return f"Nothing new in {counted(len(summary.files), 'file')}."
    clusters = ", ".join(dict.fromkeys(name for file in summary.files for name in file.clusters))
    new, known = (sum(getattr(file, name) for file in summary.files) for name in ("new_runs", "known_runs"))
    again = f" (and {counted(known, 'record')} of runs already known)" if known else ""
    return f"Loaded {counted(new, 'new run')}{again} into cluster {clusters}; {_lines(summary.counts)} in all."
