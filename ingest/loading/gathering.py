"""Makes one step of many small files, since reading and writing each cost about as much for one line as for 10,000."""

import io
from collections import defaultdict
from collections.abc import Sequence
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
    seen = _cursor_after(text)
    source = replace(source, seen=seen, head=digest(text[:SAMPLE]), edge=digest(text[-SAMPLE:]))
    return SmallFile(file, replace(source, settled=seen) if text.endswith(b"\n") else source, text)


def read_together(format: Format, files: Sequence[SmallFile]) -> tuple[list[Source], Step]:
    """The files' sources, and a step whose rows each name theirs."""
    sources: dict[int, Source] = {}
    settled, provisional = Batch(), Batch()
    joinable: dict[object, list[SmallFile]] = defaultdict(list)
    for one in files:
        if format.joinable and one.text.endswith(b"\n") and one.text[:1].isascii():
            joinable[one.source.stated_cluster, format.headed and one.text[: one.text.index(b"\n")]].append(one)
    for alike in joinable.values():
        sources |= {source.id: source for source in _read_joined(format, alike, settled, provisional)}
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


def _read_joined(format: Format, files: Sequence[SmallFile], settled: Batch, provisional: Batch) -> list[Source]:
    """Reads them as one text, and tells by each row's line which file it is from. It may leave some out."""
    if len(files) < 2 or not format.settled:
        return []
    context = context_of(files[0].source, files[0].file.options)
    batch, counts = read_whole(format, b"".join(one.text for one in files), context)
    cursors = [_cursor_after(one.text[: format.settled(one.text)]) for one in files]
    # Each file has two stretches of lines: those that are settled, and the rest.
    lengths = [(cursor.line, one.source.seen.line - cursor.line) for one, cursor in zip(files, cursors, strict=True)]
    edges = np.concatenate([[0], np.cumsum(lengths)])
    if counts.lines != edges[-1]:  # some lines end otherwise than in a newline
        return []
    stretches = edges.searchsorted(batch.frame("rejects")["line"].to_numpy()) - 1
    rejected = np.bincount(stretches, minlength=2 * len(files)).reshape(-1, 2)
    if format.headed and rejected.any():  # what stands before a header may have been read by the file before's
        clean = [one for one, own in zip(files, rejected, strict=True) if not own.any()]
        return _read_joined(format, clean, settled, provisional)
    numbers, gave_rows = np.array([one.source.id for one in files], np.int32), np.zeros(counts.lines, bool)
    for table in batch.tables:
        lines = (rows := batch.frame(table))["line"].to_numpy()
        places, is_unsettled = np.divmod(edges.searchsorted(lines) - 1, 2)
        rows = rows.with_columns(source=numbers[places], line=lines - edges[2 * places])
        settled.add(table, rows.filter(is_unsettled == 0))
        provisional.add(table, rows.filter(is_unsettled == 1))
        gave_rows[lines - 1] = True
    settled.notes += batch.notes
    # A reader says only how many lines it ignored. They are among those that gave no row.
    ignored = np.diff(np.concatenate([[0], np.cumsum(~gave_rows)])[edges].clip(max=counts.ignored)).reshape(-1, 2)
    counted = np.stack([np.array(lengths) - ignored - rejected, ignored, rejected], axis=2).tolist()
    return [
        replace(one.source, settled=at, settled_counts=Counts(*own), counts=Counts(*own) + Counts(*rest), joined=True)
        for one, at, (own, rest) in zip(files, cursors, counted, strict=True)
    ]


def _cursor_after(text: bytes) -> Cursor:
    return Cursor(len(text), count_lines(text), zlib_ng.crc32(text))
