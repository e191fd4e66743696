"""Runs a reader on text, by way of recognition."""

from zoneinfo import ZoneInfo

from serfboard.ingest.formats import recognize
from serfboard.ingest.reader import Chunk, Context

AS_OF = 1_800_000_000


def read(text, zone="UTC", **resources):
    return recognize(text.encode()).read(Chunk(text.encode(), Context(ZoneInfo(zone), AS_OF, **resources)))


def rows(batch, table, *columns, **where):
    frame = batch.frame(table)
    return (frame.filter(**where) if where else frame).select(columns).rows()


def rejects(batch):
    return dict(rows(batch, "rejects", "line", "reason"))
