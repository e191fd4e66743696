"""Makes one step of many small files, since reading and writing each cost about as much for one line as for 10,000."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from zlib_ng import zlib_ng

from serfboard.ingest.files.chunks import Step, read_steps, read_whole
from serfboard.ingest.files.decompression import Stream
from serfboard.ingest.files.fingerprints import SAMPLE, digest
from serfboard.ingest.loading.appending import context_of
from serfboard.ingest.loading.file_load import File
from serfboard.ingest.reader import Batch, Format, count_lines
from serfboard.store.manifest import Counts, Cursor, Source


@dataclass(frozen=True)
class SmallFile:
    file: File
    source: Source
    """New, and as it will be once it is read, but for its counts."""
    text: bytes


def small_file(file: File, source: Source, text: bytes) -> SmallFile:
    seen = Cursor(len(text), count_lines(text), zlib_ng.crc32(text))
    source = replace(source, seen=seen, head=digest(text[:SAMPLE]), edge=digest(text[-SAMPLE:]))
    return SmallFile(file, replace(source, settled=seen) if text.endswith(b"\n") else source, text)


def read_together(format: Format, files: Sequence[SmallFile]) -> tuple[list[Source], Step]:
    """The files' sources, and a step whose rows each name theirs."""
    sources: dict[int, Source] = {}
    settled, provisional = Batch(), Batch()
    whole = [one for one in files if format.joinable and one.text.endswith(b"\n") and one.text[:1].isascii()]
    if whole:
        sources = {source.id: source for source in _read_joined(format, whole, settled)}
    for one in files:
        if one.source.id in sources:
            continue
        stream = Stream(one.file.name, text := io.BytesIO(one.text), text)
        unread = replace(one.source, settled=Cursor())
        (step,) = read_steps(stream, format, unread, context_of(unread, one.file.options), None)
        sources[one.source.id] = step.source
        for gathered, batch in ((settled, step.settled), (provisional, step.provisional)):
            gathered.notes += batch.notes
            for table in batch.tables:
                gathered.add(table, batch.frame(table).with_columns(source=pl.lit(one.source.id, pl.Int32)))
    in_order = [sources[one.source.id] for one in files]
    return in_order, Step(in_order[-1], settled, provisional, last=True)


def _read_joined(format: Format, files: Sequence[SmallFile], gathered: Batch) -> Iterator[Source]:
    """Reads them as one text, and tells by each row's line which file it is from."""
    context = context_of(files[0].source, files[0].file.options)
    batch, counts = read_whole(format, b"".join(one.text for one in files), context)
    edges = np.cumsum([0, *(one.source.seen.line for one in files)])
    if counts.lines != edges[-1]:  # some lines end otherwise than in a newline
        return
    numbers = np.array([one.source.id for one in files], np.int32)
    gave_rows = np.zeros(counts.lines, bool)
    for table in batch.tables:
        rows = batch.frame(table)
        lines = rows["line"].to_numpy()
        places = edges.searchsorted(lines) - 1
        gathered.add(table, rows.with_columns(source=numbers[places], line=lines - edges[places]))
        gave_rows[lines - 1] = True
    gathered.notes += batch.notes
    rejected = np.bincount(edges.searchsorted(batch.frame("rejects")["line"].to_numpy()) - 1, minlength=len(files))
    # A reader says only how many lines it ignored. They are among those that gave no row.
    ignored = np.diff(np.concatenate([[0], np.cumsum(~gave_rows)])[edges].clip(max=counts.ignored))
    for one, its_ignored, its_rejected in zip(files, ignored.tolist(), rejected.tolist(), strict=True):
        own = Counts(one.source.seen.line - its_ignored - its_rejected, its_ignored, its_rejected)
        yield replace(one.source, settled_counts=own, counts=own, joined=True)
