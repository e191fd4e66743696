"""Runs a reader as the loader does, by way of recognition, and with no store."""

import gzip
import io
from itertools import zip_longest
from pathlib import Path
from zoneinfo import ZoneInfo

from serfboard.ingest.files import chunks
from serfboard.ingest.files.decompression import Stream
from serfboard.ingest.formats import HEAD_BYTES, recognize
from serfboard.ingest.reader import Batch, Context
from serfboard.store.manifest import Source
from serfboard.store.tables import TABLES
from serfboard.store.transaction import scan_parts

AS_OF = 1_800_000_000


def _bytes(source):
    if isinstance(source, Path):
        return gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    return source.encode() if isinstance(source, str) else source


def read(source, zone="UTC", as_of=AS_OF, **resources):
    data = _bytes(source)
    return chunks.read_whole(recognize(data[:HEAD_BYTES]), data, Context(ZoneInfo(zone), as_of, **resources))[0]


def read_in_chunks(source, size, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", size)
    data, whole = _bytes(source), Batch()
    format, stream = recognize(data[:HEAD_BYTES]), Stream("", file := io.BytesIO(data), file, 0)
    steps = list(chunks.read_steps(stream, format, Source(1, "", "", ""), Context(ZoneInfo("UTC"), AS_OF), None))
    assert len(steps) > 1
    for batch in (batch for step in steps for batch in (step.settled, step.provisional)):
        for table in batch.tables:
            whole.add(table, batch.frame(table))
    return whole


def rows(batch, table, *columns, **where):
    frame = batch.frame(table)
    return (frame.filter(**where) if where else frame).select(columns).rows()


def rejects(batch):
    return dict(rows(batch, "rejects", "line", "reason"))


def core_seconds(batch):
    runs = batch.frame("runs")
    return (runs["cores"] * runs["wall_seconds"]).sum()


def stored_core_seconds(store):
    """For a test of what was loaded. The first usage view of a store costs several times a small load."""
    runs = scan_parts(store.folder, TABLES["runs"], store.manifest().parts_of("runs")).collect()
    return (runs["cores"] * runs["wall_seconds"]).sum()


def stored_text(batch):
    return str([batch.frame(table).rows() for table in batch.tables])


def first_difference(left, right):
    """Of two long lists, or None. To show how they differ, pytest itself can take hours."""
    return next((pair for pair in zip_longest(left, right) if pair[0] != pair[1]), None)
