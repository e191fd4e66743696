"""The registry of formats, collectors and advice."""

from collections.abc import Iterable, Mapping

from serfboard.errors import UsageError, unknown_name
from serfboard.ingest import events, gridengine, loadleveler, lsf, maui, pbs, slurm, swf
from serfboard.ingest.advice import GENERAL_CURES, Advice, Evidence
from serfboard.ingest.commands import Collector
from serfboard.ingest.plugins import plugin_formats
from serfboard.ingest.reader import Format
from serfboard.text import clean_lines

HEAD_BYTES = 1 << 16

FORMATS: dict[str, Format] = {
    format.name: format
    for format in (
        events.FORMAT,
        *gridengine.FORMATS,
        *pbs.FORMATS,
        *maui.FORMATS,
        *slurm.FORMATS,
        *loadleveler.FORMATS,
        lsf.FORMAT,
        swf.FORMAT,
    )
}
FORMATS |= plugin_formats(FORMATS)
COLLECTORS: dict[str, Collector] = {
    collector.name: collector
    for collector in (gridengine.COLLECTOR, slurm.COLLECTOR, loadleveler.COLLECTOR, pbs.COLLECTOR, maui.COLLECTOR)
}


# By the first word of a format's name. The first that a cluster has, and that has a cure, speaks for it.
CURES: dict[str, Mapping[str, str]] = {
    "slurm": slurm.CURES,
    "loadleveler": loadleveler.CURES,
    "lsf": lsf.CURES,
    "swf": swf.CURES,
    "maui": maui.CURES,
    "pbs": pbs.CURES,
    "gridengine": gridengine.CURES,
}


def cure_for(lack: str, formats: Iterable[str]) -> str:
    """How a cluster with these formats loaded gets an input that it lacks."""
    schedulers = {name.partition("-")[0] for name in formats}
    return next((own[lack] for name, own in CURES.items() if name in schedulers and lack in own), GENERAL_CURES[lack])


def advise(evidence: Evidence) -> list[Advice]:
    return [advice for adviser in (gridengine.advise, slurm.advise) for advice in adviser(evidence)]


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(unknown_name("format", name, FORMATS))
    return FORMATS[name]


def recognize(head: bytes) -> Format | None:
    text = clean_lines(head).decode()
    raw = head.decode("latin-1")
    return next((format for format in FORMATS.values() if format.recognize(raw if format.binary else text)), None)
