"""Loads files in few commits, since each commit builds the models. A file that fails changes nothing."""

import math
import time
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.ingest.files import chunks
from serfboard.ingest.files.chunks import Step, read_steps, read_whole
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.files.fingerprints import SAMPLE, SourceIndex, digest, stat_of
from serfboard.ingest.files.neighbors import Neighbors, format_of_opening
from serfboard.ingest.files.prefetch import prefetch
from serfboard.ingest.formats import FORMATS, HEAD_BYTES, format_of, head_text
from serfboard.ingest.loading.appending import context_of
from serfboard.ingest.loading.edits import write_version
from serfboard.ingest.loading.file_load import File, KnownSources, assumptions, held_by
from serfboard.ingest.loading.gathering import SmallFile, read_together, small_file
from serfboard.ingest.loading.writing import Loaded, write_step
from serfboard.ingest.reader import Format
from serfboard.models.writer import committing
from serfboard.store import Store
from serfboard.store.manifest import Source
from serfboard.store.repair import start_over
from serfboard.store.transaction import Transaction
from serfboard.store.undo import forget_sources
from serfboard.store.versions import leftover_runs

COMMIT_SECONDS = 10.0
"""A long load commits so often, which gives other writers their turn and readers what it has so far."""
_LEAST_BYTES = 16 << 10
"""What a gathered file counts as, for the memory that its frames take."""

Progress = Callable[[Path, int, int], None]
"""Is told a file, how many of its bytes on disk are done, and its size."""
Change = Callable[[Transaction], None]
Outcome = Loaded | SourceError


class _OvertakenError(Exception):
    """The file was rotated meanwhile, or another process loaded it between two commits."""


@dataclass
class Loader:
    store: Store
    neighbors: Neighbors = field(default_factory=Neighbors)
    progress: Progress = lambda path, done, size: None

    def __post_init__(self) -> None:
        self._open = ExitStack()
        self._due = 0.0
        self._last_format: Format | None = None
        self._outcomes: dict[File, Outcome] = {}
        self._gathered: dict[Hashable, dict[int, SmallFile]] = {}
        """Files that can be written together, by their places in the load, which stand in for their sources' ids."""
        self._gathered_heads, self._gathered_bytes = SourceIndex(), 0.0

    def load(self, files: Sequence[File], first: Change | None = None) -> dict[File, Outcome]:
        with self._open:
            if first:
                first(self._transaction)
            # Known paths first, so that a log is seen to be edited before its backup is taken for its new name.
            for file in sorted(files, key=lambda file: not self._known.at(file.name)):
                self._try(file, gather=len(files) > 1)
                if self._is_due():
                    self._write_gathered()
                    self._commit()
            self._write_gathered()
        return self._outcomes

    @cached_property
    def _transaction(self) -> Transaction:
        transaction = self._open.enter_context(committing(self.store.create()))
        self._due = time.monotonic() + COMMIT_SECONDS
        return transaction

    @cached_property
    def _known(self) -> KnownSources:
        return KnownSources(self._transaction.manifest, self.store.settings, self.neighbors)

    def _is_due(self) -> bool:
        return self._transaction.changed and time.monotonic() >= self._due

    def _commit(self) -> None:
        """Other writers get their turn before the next transaction begins."""
        self._open.close()
        for name in ("_transaction", "_known"):
            vars(self).pop(name, None)

    def _try(self, file: File, *, gather: bool) -> None:
        try:
            self._outcomes[file] = loaded = Loaded(file.name)
            self._load(file, loaded, gather=gather)
        except _OvertakenError:
            self._try(file, gather=gather)
        except SourceError as error:
            self._outcomes[file] = error

    def _load(self, file: File, loaded: Loaded, *, gather: bool) -> None:
        stat = _stat(file)
        if same := self._known.unchanged(file, stat):
            loaded.describe(same)
            return
        small = chunks.CHUNK_BYTES // 8
        with open_stream(file.path) as stream:
            head = stream.read(HEAD_BYTES)
            if len(head) < SAMPLE and not head_text(head).strip():
                return
            format, is_new = self._format_of(file, head), not self._known.at(file.name)
            first, *_ = each = self._known.fresh(file, format, head, stat)
            if first.clusters or self._may_repeat_gathered(first, head):
                self._write_gathered()
            gather = gather and is_new and stat[1] < small and not first.clusters
            if (
                gather
                and not self._known.continued(file, first, head)
                and len(text := head + stream.read(small)) < small
            ):
                loaded.describe([first])
                self._gather(file, format, replace(first, stat=stat), text)
                return
        self._write_gathered()
        misread = self._known.misread(file, first) if format.list_clusters else []
        with self._at_once() if misread or first.clusters else nullcontext():
            forget_sources(self._transaction, misread, refuse=False)
            loaded.describe([self._read(file, format, fresh, head, stat, loaded) for fresh in each])

    @contextmanager
    def _at_once(self) -> Iterator[None]:
        """With no commit in between, so that a file with several sources changes nothing if one of them fails."""
        transaction = self._transaction
        due, self._due = self._due, math.inf
        try:
            with transaction.savepoint():
                yield
        finally:
            self._due = due

    def _format_of(self, file: File, head: bytes) -> Format:
        last = self._last_format
        if not last or file.options.format or format_of_opening(head) is not last:
            self._last_format = last = format_of(file.name, head, file.options.format)
        return last

    def _may_repeat_gathered(self, fresh: Source, head: bytes) -> bool:
        numbers = self._gathered_heads.beginning(head)
        alike = (group[number].source for group in self._gathered.values() for number in numbers if number in group)
        return any(source.as_of == fresh.as_of for source in alike)

    def _gather(self, file: File, format: Format, source: Source, text: bytes) -> None:
        one = small_file(file, replace(source, id=len(self._outcomes), loaded=int(time.time())), text)
        self._gathered.setdefault((format.name, source.cluster, file.options), {})[one.source.id] = one
        self._gathered_heads.add(one.source)
        self._gathered_bytes += max(len(text), _LEAST_BYTES) / min(format.chunk_scale, 1)
        self.progress(file.path, source.stat[1], source.stat[1])
        if self._gathered_bytes >= chunks.CHUNK_BYTES:
            self._write_gathered()

    def _write_gathered(self) -> None:
        groups, self._gathered = self._gathered, {}
        self._gathered_heads, self._gathered_bytes = SourceIndex(), 0
        for group in groups.values():
            if not self._write_together([*group.values()]):
                for one in group.values():
                    self._try(one.file, gather=False)

    def _write_together(self, files: list[SmallFile]) -> bool:
        """False if they must be loaded one by one, as when one of them is refused."""
        if len(files) == 1:
            return False
        numbered = enumerate(files, self._transaction.manifest.next_source)
        files = [replace(one, source=replace(one.source, id=number)) for number, one in numbered]
        format, first = FORMATS[files[0].source.format], Loaded(files[0].file.name)
        try:
            with self._transaction.savepoint():
                sources, step = read_together(format, files)
                for source in sources[:-1]:
                    self._transaction.put_source(source)
                write_step(self._transaction, sources[-1], step, first)
        except SourceError:
            return False
        for one, source in zip(files, sources, strict=True):
            loaded = first if one is files[0] else Loaded(one.file.name, format.name, source.cluster, changed=True)
            loaded.counts = source.counts
            loaded.notes += assumptions(one.file, format, source)
            self._outcomes[one.file] = loaded
            self._known.add(source)
        return True

    def _read(self, file: File, format: Format, fresh: Source, head: bytes, stat: list[int], loaded: Loaded) -> Source:
        """Reads on from where the known source was settled, or from the start if it is to be understood otherwise."""
        known = self._known.continued(file, fresh, head)
        is_new, here = not known, self._known.at(file.name, fresh) if file.name != "-" else []
        source = replace(known, clusters=fresh.clusters or known.clusters) if known else fresh
        read_with = self._known.read_with(file, source)
        try:
            with ExitStack() as reading:
                steps = None
                while True:
                    with self._transaction.savepoint():
                        # A header alone, as of a day without jobs, did not tell whose it is.
                        if not source.counts.used and fresh.stated_cluster not in (None, source.stated_cluster):
                            source = replace(source, cluster=fresh.cluster, stated_cluster=fresh.stated_cluster)
                            source = start_over(self._transaction, source)
                        reloads = file.options.reload and known and not steps
                        if reloads or source.lost or source.read_with != read_with:
                            source = replace(held_by(file, source, [], longer=False), read_with=read_with)
                            source = start_over(self._transaction, source)
                        steps = steps or reading.enter_context(closing(self._steps(file, format, source, stat)))
                        for step in steps:
                            if step.source.seen == source.seen and not is_new:
                                continue
                            source = self._advanced(file, source, step, head)
                            replaces = write_version(
                                self._transaction, here, source, step, loaded, file.options.appeared, is_new=is_new
                            )
                            # What gave way to a new version could not be brought back, should that fail later.
                            if not (step.last or replaces) and self._is_due():
                                break
                        else:
                            break
                    self._commit()
                    if self._transaction.manifest.sources.get(source.id) != source:
                        raise _OvertakenError
        except SourceError:
            if is_new and source.id in self._transaction.manifest.sources:
                forget_sources(self._transaction, [source.id])
            raise
        # A file that was not compared in full must not pass for unchanged later.
        if (held := held_by(file, source, stat[:-1] if file.only_grew else stat, longer=False)) != source:
            self._transaction.put_source(held)
        self._known.add(held)
        if loaded.changed:
            loaded.notes += [note for note in assumptions(file, format, source) if note not in loaded.notes]
        if here and is_new:
            manifest = self._transaction.manifest
            loaded.notes += leftover_runs(self.store.folder, manifest, self._known.at(file.name, fresh))
        return held

    def _advanced(self, file: File, source: Source, step: Step, head: bytes) -> Source:
        placed = held_by(file, source, [], longer=True) if source.seen.offset else source
        return replace(
            step.source,
            id=source.id or self._transaction.manifest.next_source,
            path=placed.path,
            copies=placed.copies,
            head=digest(head[: min(step.source.seen.offset, SAMPLE)]),
            stat=[],
            loaded=int(time.time()),
            joined=False,
        )

    def _steps(self, file: File, format: Format, source: Source, stat: list[int]) -> Generator[Step, None, None]:
        if source.seen.offset and not format.settled:
            return
        context = context_of(source, file.options)
        with open_stream(file.path) as stream:
            inode, size, *_ = _stat(file)
            if inode != stat[0] or size < stat[1]:
                raise _OvertakenError
            if source.id and stream.is_plain and size == source.seen.offset:
                return
            if source.joined:
                stream.unread(text := stream.read(source.settled.offset))
                reader_state = read_whole(format, text, context)[0].reader_state
            else:
                rows = self._transaction.rows_from("reader_state", source.id)
                reader_state = rows if rows.height else None
            for step in prefetch(read_steps(stream, format, source, context, reader_state)):
                yield step
                self.progress(file.path, stream.position_on_disk, stat[1])


def _stat(file: File) -> list[int]:
    try:
        return stat_of(file.path)
    except OSError as error:
        raise SourceError(f"{file.name}: cannot be read ({error.strerror}); check the path") from None
