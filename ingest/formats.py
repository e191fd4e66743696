"""The registry of formats."""

from serfboard.errors import UsageError, unknown_name
from serfboard.ingest import gridengine
from serfboard.ingest.reader import Format
from serfboard.text import clean_lines

HEAD_BYTES = 1 << 16

FORMATS: dict[str, Format] = {format.name: format for format in (*gridengine.FORMATS,)}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(unknown_name("format", name, FORMATS))
    return FORMATS[name]


def recognize(head: bytes) -> Format | None:
    text = clean_lines(head).decode()
    return next((format for format in FORMATS.values() if format.recognize(text)), None)
