"""Refuses a setting that would be ignored. In a load of several formats, each setting is for those that take it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from serfboard.errors import SourceError, UsageError
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.formats import HEAD_BYTES, format_of
from serfboard.ingest.loading.file_load import File
from serfboard.ingest.reader import SETTINGS, Format
from serfboard.words import listing


def refuse_unused(setting: str, place: str, formats: Iterable[Format]) -> None:
    names = set()
    for format in formats:
        if format.takes(setting):
            return
        names.add(format.name)
    if names:
        raise UsageError(
            f"{place}: {SETTINGS[setting]}, and would be ignored for {listing(sorted(names))}; leave it out"
        )


def check_settings(files: Sequence[File]) -> None:
    for setting in SETTINGS:
        for value in {getattr(file.options, setting) for file in files} - {None}:
            given = [file for file in files if getattr(file.options, setting) == value]
            refuse_unused(setting, given[0].name, filter(None, map(_format_of, given)))


def _format_of(file: File) -> Format | None:
    with suppress(SourceError), open_stream(file.path) as stream:  # the load itself reports it
        return format_of(file.name, stream.read(HEAD_BYTES), file.options.format)
    return None
