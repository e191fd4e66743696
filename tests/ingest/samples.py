"""A small sample of each format, and what the loader makes of some bytes, with no store."""

import io
from zoneinfo import ZoneInfo

from serfboard.ingest.files.chunks import read_steps
from serfboard.ingest.files.decompression import Stream
from serfboard.ingest.formats import FORMATS, HEAD_BYTES, format_of
from serfboard.ingest.reader import Context
from serfboard.store.manifest import Source
from tests.support import ROOT

SAMPLES = {path.name: path.read_bytes() for path in sorted((ROOT / "tests/data/formats").iterdir())}
TEXTS = [name for name in SAMPLES if not FORMATS[name.partition(".")[0]].binary]
_OF_THE_TEXT = ("line", "digest", "completeness")


def steps_of(data, format=None):
    stream = Stream("sample", file := io.BytesIO(data), file)
    stream.unread(head := stream.read(HEAD_BYTES))
    context = Context(ZoneInfo("UTC"), 1_800_000_000, name="sample")
    return list(read_steps(stream, format_of("sample", head, format), Source(1, "", "", ""), context, None))


def reads_to_its_end(data, name):
    source = steps_of(data, name.partition(".")[0])[-1].source
    return source.seen.offset == len(data) and min(source.counts.used, source.counts.ignored) >= 0


def outcome(data):
    """The distinct rows of each table, without what only tells where in the text they stood."""
    tables = {}
    for batch in (batch for step in steps_of(data) for batch in (step.settled, step.provisional)):
        for table in batch.tables.keys() - {"reader_state"}:
            for row in batch.frame(table).drop(_OF_THE_TEXT, strict=False).iter_rows(named=True):
                tables.setdefault(table, set()).add(str({key: v for key, v in row.items() if v is not None}))
    return tables
