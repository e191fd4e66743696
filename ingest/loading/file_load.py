"""Loads one file into the store, going on from where it was last read."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from shlex import quote

import polars as pl

from serfboard.errors import SourceError
from serfboard.ingest.files.chunks import LARGEST_PIECE, Step, read_steps
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.files.fingerprints import SAMPLE, continued_source, digest, stat_of
from serfboard.ingest.files.neighbors import stated_cluster
from serfboard.ingest.files.prefetch import prefetch
from serfboard.ingest.formats import HEAD_BYTES, format_of, head_text
from serfboard.ingest.loading.appending import context_of
from serfboard.ingest.loading.writing import Loaded, write_step
from serfboard.ingest.options import DEFAULT_CLUSTER, Options
from serfboard.ingest.reader import Format
from serfboard.ingest.readers.slurm.zones import zone_warnings
from serfboard.models.writer import committing
from serfboard.periods import iso
from serfboard.store import Store
from serfboard.store.manifest import Manifest, Source
from serfboard.store.records import cluster_holding
from serfboard.store.tables import TABLES
from serfboard.store.transaction import Transaction, scan_parts
from serfboard.store.undo import withdraw_rejects


class _OvertakenError(Exception):
    """The file was rotated meanwhile, or another process loaded it."""


@dataclass(frozen=True)
class FileLoad:
    store: Store
    path: Path
    name: str
    """What the source is called: its path, unless `path` is a copy of a stream."""
    options: Options
    cluster_nearby: str | None = None
    progress: Callable[[int, int], None] = lambda done, size: None

    def run(self) -> Loaded:
        loaded = Loaded(self.name)
        while True:
            try:
                self._attempt(loaded)
            except _OvertakenError:
                continue
            except OSError as error:
                raise SourceError(f"{self.name}: cannot be read ({error.strerror}); check the path") from None
            return loaded

    def _attempt(self, loaded: Loaded) -> None:
        manifest = self.store.manifest()
        stat = stat_of(self.path)
        here = [source for source in manifest.sources.values() if source.path == self.name]
        if here and here[-1].stat == stat and self.options.as_of in (None, here[-1].as_of):
            self._refuse_relabeling(here[-1])
            loaded.format, loaded.cluster, loaded.counts = here[-1].format, here[-1].cluster, here[-1].counts
            return
        with open_stream(self.path) as stream:
            head = stream.read(HEAD_BYTES)
        if not head_text(head).strip() and len(head) < HEAD_BYTES:
            return
        format = format_of(self.name, head, self.options.format)
        fresh = self._fresh_source(manifest, format, head, here)
        known = continued_source(self._candidates(manifest, fresh, here), self.path, head)
        if known:
            self._refuse_relabeling(known)
        loaded.format, loaded.cluster, loaded.counts = format.name, (known or fresh).cluster, (known or fresh).counts
        if not known or format.settled:
            self._load(manifest, format, known, known or fresh, head, stat, loaded)
        if not known and here and here[-1].counts.rejected and self._was_edited(here[-1], head, loaded):
            with committing(self.store) as transaction:
                withdraw_rejects(transaction, transaction.manifest.sources[here[-1].id])

    def _was_edited(self, earlier: Source, head: bytes, loaded: Loaded) -> bool:
        """Whether the file is an altered form of what stood at its path, rather than its successor."""
        same_start = earlier.head == digest(head[: min(earlier.seen.offset, SAMPLE)])
        return self.name != "-" and (same_start or loaded.known_runs > loaded.new_runs)

    def _fresh_source(self, manifest: Manifest, format: Format, head: bytes, here: list[Source]) -> Source:
        own = stated_cluster(format, head)
        stated = own or self.cluster_nearby
        earlier = here[-1] if here and self.name != "-" and own in (None, here[-1].stated_cluster) else None
        cluster = self.options.cluster or (earlier and earlier.cluster) or _known_as(manifest, format, stated)
        zone = (self.options.timezone or self.store.settings.timezone).key if format.zoned else None
        as_of = None if format.settled else stated_moment(self.name, self.options) or int(self.path.stat().st_mtime)
        return Source(0, self.name, format.name, cluster, zone, as_of, stated_cluster=stated)

    def _candidates(self, manifest: Manifest, fresh: Source, here: list[Source]) -> list[Source]:
        alike = [source for source in manifest.sources.values() if source.format == fresh.format]
        if fresh.as_of is None:
            # Headers and bare separators look the same on every cluster, and so identify nothing.
            return [source for source in alike if source in here or _is_distinctive(source)]
        # A listing is one thing seen at one moment: with more text, or at another moment, it is another source.
        size = _text_size(self.path)
        return [
            source
            for source in alike
            if source.seen.offset == size
            and (
                (source.as_of == fresh.as_of and (source.cluster == fresh.cluster or source in here))
                or (source in here[-1:] and stated_moment(self.name, self.options) is None)
            )
        ]

    def _refuse_relabeling(self, known: Source) -> None:
        cluster, zone = self.options.cluster, self.options.timezone
        forget = f"--source {quote(known.path)}"
        if cluster and cluster != known.cluster:
            raise _relabeled(self.name, known.cluster, cluster, forget)
        if zone and known.timezone and zone.key != known.timezone:
            raise SourceError(
                f"{self.name}: this content is already loaded with the time zone {known.timezone}. "
                f"To read it as {zone.key}, run `serfboard forget {forget} --yes` and load it again"
            )

    def _refuse_copied_runs(self, transaction: Transaction, step: Step) -> None:
        """An older copy or a piece of a known log is a new source, and shows itself only by its runs."""
        runs = step.settled.frame("runs").with_columns(cluster=pl.lit(step.source.cluster))
        others = {source.cluster for source in transaction.manifest.sources.values()} - {step.source.cluster}
        if runs.height and others and (holder := cluster_holding(transaction, runs)):
            raise _relabeled(self.name, holder, step.source.cluster, f"--cluster {quote(holder)}")

    def _load(
        self,
        manifest: Manifest,
        format: Format,
        known: Source | None,
        source: Source,
        head: bytes,
        stat: list[int],
        loaded: Loaded,
    ) -> None:
        context = context_of(source, self.options)
        parts = [part for part in manifest.parts_of("reader_state") if source.id in part.sources]
        reader_state = scan_parts(self.store.folder, TABLES["reader_state"], parts).collect() if parts else None
        with open_stream(self.path) as stream:
            inode, size, _ = stat_of(self.path)
            if inode != stat[0] or size < stat[1]:
                raise _OvertakenError
            for step in prefetch(read_steps(stream, format, source, context, reader_state)):
                if known and step.source.seen == known.seen and not self._has_moved(known):
                    return
                with committing(self.store) as transaction:
                    current = transaction.manifest
                    if current.sources.get(known.id) != known if known else current.next_source != manifest.next_source:
                        raise _OvertakenError
                    if not known:
                        self._refuse_copied_runs(transaction, step)
                        loaded.notes += zone_warnings(transaction, source.cluster, step.settled.frame("runs"))
                    known = replace(
                        step.source,
                        id=known.id if known else current.next_source,
                        path=self.name,
                        head=digest(head[: min(step.source.seen.offset, SAMPLE)]),
                        stat=stat if step.last else [],
                        loaded=int(time.time()),
                    )
                    write_step(transaction, known, step, loaded, self.options.appeared)
                self.progress(stream.position_on_disk, stat[1])
        if format.zoned and not self.options.timezone:
            loaded.notes.append(
                f"times with no zone were read as {context.zone.key}; if that is wrong, give --timezone"
            )
        if format.undated and stated_moment(self.name, self.options) is None:
            loaded.notes.append(f"taken as of the file's date, {iso(context.as_of)}; if that is wrong, give --as-of")

    def _has_moved(self, known: Source) -> bool:
        """Whether this file took over from the one that the source names, rather than being a copy of it."""
        if known.path == self.name or self.name == "-" or not Path(known.path).is_absolute():
            return False
        try:
            with open_stream(Path(known.path)) as stream:
                return continued_source([known], Path(known.path), stream.read(SAMPLE)) is None
        except (OSError, SourceError):
            return True


def stated_moment(name: str, options: Options) -> int | None:
    """When a listing was taken: from `--as-of`, or epoch seconds in the name of the file or of its folder."""
    stamps = re.findall(r"(?<!\d)[12]\d{9}(?!\d)", "/".join(Path(name).parts[-2:]))
    return options.as_of or (int(stamps[-1]) if stamps else None)


def _known_as(manifest: Manifest, format: Format, stated: str | None) -> str:
    """A cluster that was renamed keeps its new name, although its records go on stating the old one."""
    names = {
        source.cluster
        for source in manifest.sources.values()
        if stated and source.stated_cluster == stated and source.format.startswith(format.scheduler)
    }
    return names.pop() if len(names) == 1 else stated or DEFAULT_CLUSTER


def _relabeled(name: str, old: str, new: str, forget: str) -> SourceError:
    return SourceError(
        f'{name}: this content is already loaded as cluster "{old}", and would count twice as "{new}". '
        f"Run `serfboard cluster rename {quote(old)} {quote(new)} --yes`, or `serfboard forget {forget} --yes` "
        f"and load it again; to add to the first, give --cluster {quote(old)}"
    )


def _is_distinctive(source: Source) -> bool:
    return source.counts.used > 0 and source.seen.offset > 10 * source.counts.lines


def _text_size(path: Path) -> int:
    with open_stream(path) as stream:
        # A listing that is any larger is refused.
        return sum(map(len, islice(iter(lambda: stream.read(1 << 20), b""), (LARGEST_PIECE >> 20) + 1)))
