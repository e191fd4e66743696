"""The registry of formats, collectors and advice."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from serfboard.errors import SourceError, UsageError, unknown_name
from serfboard.ingest.advice import GENERAL_HINTS, Advice, Evidence
from serfboard.ingest.live.commands import Collector
from serfboard.ingest.plugins import plugin_formats
from serfboard.ingest.reader import Format
from serfboard.ingest.readers import events, gridengine, loadleveler, lsf, maui, pbs, slurm, swf, table
from serfboard.text import clean_lines

HEAD_BYTES = 1 << 16
# By their first bytes. Some hold a log as it is, which would be misread with their own bytes in its first line.
_CONTAINERS = {
    rb"(?s).{257}ustar[\0 ]": "this is a tar archive; unpack it, and load the folder",
    rb"PK\x03\x04": "this is a zip archive or a workbook; unpack the archive, or save the workbook as CSV",
    rb"\xd0\xcf\x11\xe0": "this is a workbook or an Office document; save it as CSV or as plain text",
    rb"\xff\xfe|\xfe\xff": "this is UTF-16, packed or sent as it is; unpack it, and load the file",
    rb"[^\0\r\n]*\r+[^\0\r\n]+\r[^\0\n]*\Z": "its lines end in carriage returns; convert it with `tr '\\r' '\\n'`",
    rb"\{\\rtf|%PDF-|(?i:\s*<!doctype html|\s*<html)": "this is RTF, PDF or a web page; save it as plain text",
    rb"\x1f[\x8b\x9d]|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|\x04\x22\x4d\x18|BZh\d1AY": (
        "this is packed twice, or with none of gzip, bzip2, xz and zstd; unpack it first"
    ),
}

FORMATS: dict[str, Format] = {
    format.name: format
    for format in (
        *(replace(one, named_resources=True) for one in (events.FORMAT, *gridengine.FORMATS, *pbs.FORMATS)),
        *maui.FORMATS,
        *(replace(one, named_resources=True) for one in slurm.FORMATS),
        *loadleveler.FORMATS,
        lsf.FORMAT,
        swf.FORMAT,
        table.FORMAT,
    )
}
FORMATS |= plugin_formats(FORMATS)
COLLECTORS: dict[str, Collector] = {
    collector.name: collector
    for collector in (gridengine.COLLECTOR, slurm.COLLECTOR, loadleveler.COLLECTOR, pbs.COLLECTOR, maui.COLLECTOR)
}


# By the first word of a format's name. The first that a cluster has, and that has a cure, speaks for it.
HINTS: dict[str, Mapping[str, str]] = {
    "slurm": slurm.HINTS,
    "loadleveler": loadleveler.HINTS,
    "lsf": lsf.HINTS,
    "swf": swf.HINTS,
    "maui": maui.HINTS,
    "pbs": pbs.HINTS,
    "gridengine": gridengine.HINTS,
}


def hint_for(lack: str, formats: Iterable[str]) -> str:
    """How a cluster with these formats loaded gets an input that it lacks."""
    schedulers = {name.partition("-")[0] for name in formats}
    return next((own[lack] for name, own in HINTS.items() if name in schedulers and lack in own), GENERAL_HINTS[lack])


def advise(evidence: Evidence) -> list[Advice]:
    return [advice for adviser in (gridengine.advise, slurm.advise) for advice in adviser(evidence)]


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(unknown_name("format", name, FORMATS))
    return FORMATS[name]


class UnknownFormatError(SourceError):
    """An error for a file named alone; in a folder, a reason to skip it."""


def format_of(name: str, head: bytes, named: str | None = None) -> Format:
    """The format that the user named, or else the one that the first bytes of the file `name` show."""
    if cause := _container(head):
        raise UnknownFormatError(f"{name}: {cause}")
    if format := format_named(named) if named else recognize(head):
        return format
    if len(head) >= HEAD_BYTES and not head.strip(b"\0"):
        raise UnknownFormatError(
            f"{name}: it begins with {HEAD_BYTES >> 10} kB or more of NUL bytes, as a log does that was emptied while "
            "it was open; name its format with --format, or take them out with `tr -d '\\0'`"
        )
    raise UnknownFormatError(
        f"{name}: this is no format that serfboard knows. A command's output must keep its own headings and spacing. "
        f"If it is one of these, name it with --format: {', '.join(FORMATS)}"
    )


def recognize(head: bytes) -> Format | None:
    text, raw = head_text(head), head[:HEAD_BYTES].decode("latin-1")
    return next((one for one in FORMATS.values() if one.recognize(raw if one.binary else text)), None)


def head_text(head: bytes) -> str:
    """Without blank lines, since some formats are known by which line follows which."""
    return re.sub(r"(?m)^\n+", "", clean_lines(head[:HEAD_BYTES]).decode())


def _container(head: bytes) -> str | None:
    return next((cause for start, cause in _CONTAINERS.items() if re.match(start, head)), None)
