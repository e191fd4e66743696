"""The registry of formats, collectors and advice."""

from serfboard.errors import UsageError, unknown_name
from serfboard.ingest import events, gridengine, pbs, slurm
from serfboard.ingest.advice import Advice, Evidence
from serfboard.ingest.commands import Collector
from serfboard.ingest.reader import Format
from serfboard.text import clean_lines

HEAD_BYTES = 1 << 16

FORMATS: dict[str, Format] = {
    format.name: format for format in (events.FORMAT, *gridengine.FORMATS, *pbs.FORMATS, *slurm.FORMATS)
}
COLLECTORS: dict[str, Collector] = {collector.name: collector for collector in (gridengine.COLLECTOR,)}


def advise(evidence: Evidence) -> list[Advice]:
    return [advice for adviser in (gridengine.advise,) for advice in adviser(evidence)]


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(unknown_name("format", name, FORMATS))
    return FORMATS[name]


def recognize(head: bytes) -> Format | None:
    text = clean_lines(head).decode()
    return next((format for format in FORMATS.values() if format.recognize(text)), None)
