"""Feeds a stream to a reader in bounded pieces, and keeps count of every line."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl
from zlib_ng import zlib_ng

from serfboard.errors import SourceError
from serfboard.ingest.files.decompression import Stream
from serfboard.ingest.files.fingerprints import SAMPLE, digest
from serfboard.ingest.files.prefetch import prefetch
from serfboard.ingest.reader import Batch, Chunk, Context, Format, after_last_line, count_lines
from serfboard.store.manifest import Counts, Cursor, Source
from serfboard.text import clean_lines

CHUNK_BYTES = 24 << 20
"""Each megabyte adds about ten to the memory that a load needs, and saves it half a percent of its time."""
LARGEST_PIECE = 256 << 20
"""Of what must be read in one go: a line, a cycle or a listing."""
LONGEST_LINE = 16 << 20
"""Of a log with a record to each line. The hosts of the widest jobs take about one megabyte."""
MOST_TINY_LINES = 1 << 20
"""In a chunk whose lines average under 8 bytes, as no log's do. A reader needs memory for each line."""


@dataclass(frozen=True)
class Step:
    """One commit's worth of a source."""

    source: Source
    settled: Batch
    provisional: Batch
    last: bool


@dataclass(frozen=True)
class _Piece:
    source: Source
    """With its cursors beyond the piece, and its counts still to come."""
    body: Chunk
    rest: bytes
    last: bool


def read_steps(
    stream: Stream, format: Format, source: Source, context: Context, reader_state: pl.DataFrame | None
) -> Iterator[Step]:
    """Reads on from where the source was settled."""
    counts = source.settled_counts
    pieces = _pieces(stream, format, source, context)
    # Reading ahead costs a piece of memory, and pays only where pieces are large and quickly parsed.
    for piece in prefetch(pieces) if format.chunk_scale > 1 else pieces:
        settled, added = _read(
            format, piece.body if reader_state is None else replace(piece.body, reader_state=reader_state)
        )
        counts += added
        reader_state = reader_state if settled.reader_state is None else settled.reader_state
        provisional, more = Batch(), Counts()
        if format.settled:
            unsettled = Chunk(piece.rest, context, piece.source.settled.line + 1, reader_state, provisional=True)
            provisional, more = _read(format, _cleaned(format, unsettled))
            if reader_state is not None:
                provisional.add("reader_state", reader_state)
        step = Step(
            replace(piece.source, settled_counts=counts, counts=counts + more), settled, provisional, piece.last
        )
        del piece  # or its text would stay in memory while the step is written
        yield step


def _pieces(stream: Stream, format: Format, source: Source, context: Context) -> Iterator[_Piece]:
    start = max(0, source.settled.offset - SAMPLE)
    stream.skip_to(start)
    recent = stream.read(source.settled.offset - start)
    last = False
    while not last:
        body, rest, last = _next_piece(stream, format)
        chunk = _cleaned(format, Chunk(body, context, source.settled.line + 1))
        cursor = _advance(source.settled, body, chunk.line_count if chunk.data is body else count_lines(body))
        recent = (recent + body[-SAMPLE:])[-SAMPLE:]
        seen, edge = _advance(cursor, rest, count_lines(rest)), digest((recent + rest)[-SAMPLE:])
        source = replace(source, settled=cursor, seen=seen, edge=edge)
        pieces = [_Piece(source, chunk, rest, last)]
        del body, chunk  # so that the text goes as soon as the caller is done with it
        yield pieces.pop()


def read_whole(format: Format, data: bytes, context: Context, first_line: int = 1) -> tuple[Batch, Counts]:
    return _read(format, _cleaned(format, Chunk(data, context, first_line)))


def _next_piece(stream: Stream, format: Format) -> tuple[bytes, bytes, bool]:
    """The next settled bytes; at the end of the stream, also the unsettled ones; and whether that is so."""
    size = int(CHUNK_BYTES * format.chunk_scale)
    # Finding the cut beforehand spares copying a large piece.
    if format.chunk_scale > 1 and format.settled and (cut := format.settled(stream.peek(size, size // 16))):
        return stream.read(size + cut), b"", False
    while True:
        data = stream.read_to_line_end(size)
        if len(data) < size:
            cut = format.settled(data) if format.settled else len(data)
            return data[:cut], data[cut:], True
        if format.settled and (cut := format.settled(data)):
            stream.unread(data[cut:])
            return data[:cut], b"", False
        if size >= LARGEST_PIECE:
            raise SourceError(
                f"{stream.name}: a single line, cycle or listing is over {LARGEST_PIECE >> 20} MB; "
                f"check that this is {format.description}"
            )
        stream.unread(data)
        size = min(2 * size, LARGEST_PIECE)


def _advance(cursor: Cursor, data: bytes, lines: int) -> Cursor:
    return Cursor(cursor.offset + len(data), cursor.line + lines, zlib_ng.crc32(data, cursor.checksum))


def _cleaned(format: Format, raw: Chunk) -> Chunk:
    if format.binary:
        return raw
    data = clean_lines(raw.data)
    unterminated = bool(data) and not data.endswith(b"\n")
    return replace(raw, data=data + b"\n" if unterminated else data, cut=unterminated and raw.provisional)


def _read(format: Format, chunk: Chunk) -> tuple[Batch, Counts]:
    if format.binary:
        batch = format.read(chunk)
        rejected = batch.frame("rejects").height
        return batch, Counts(int(not rejected), 0, rejected, 0)
    lines = chunk.line_count
    if lines > MOST_TINY_LINES and len(chunk.data) < 8 * lines:
        raise SourceError(
            f"{chunk.context.name}:{chunk.first_line}: {lines:,} lines from here on are all but empty; "
            f"check that this is {format.description}"
        )
    if format.settled is after_last_line and chunk.longest_line > LONGEST_LINE:
        batch = _read_around_long_lines(format, chunk)
    else:
        batch = format.read(chunk) if chunk.data or chunk.reader_state is not None else Batch()
    rejects = batch.frame("rejects").unique("line", keep="first", maintain_order=True)
    kept = rejects.filter(pl.col("line") < chunk.first_line + lines - 1) if chunk.cut else rejects
    batch.tables["rejects"] = [kept]
    # One line can hold several records, and a reader can reject a whole listing by a line that it has ignored.
    others = max(0, lines - rejects.height)
    ignored = min(batch.ignored, others)
    return batch, Counts(others - ignored, ignored, kept.height, rejects.height - kept.height)


def _read_around_long_lines(format: Format, chunk: Chunk) -> Batch:
    lines = chunk.data.split(b"\n")
    batch = format.read(replace(chunk, data=b"\n".join(b"" if len(text) > LONGEST_LINE else text for text in lines)))
    for line, text in enumerate(lines, chunk.first_line):
        if len(text) > LONGEST_LINE:
            batch.ignored -= 1
            batch.reject(line, "(not kept)", f"is longer than {LONGEST_LINE >> 20} MB, which no record is")
    return batch
