"""Readers that other packages add through the entry point `serfboard.formats`. A broken one costs only a warning."""

import logging
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import entry_points

from serfboard.errors import SourceError
from serfboard.ingest.reader import Batch, Chunk, Format

GROUP = "serfboard.formats"
_log = logging.getLogger(__name__)


def plugin_formats(taken: Collection[str]) -> dict[str, Format]:
    """An entry point names a Format, or a sequence of them."""
    formats: dict[str, Format] = {}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        try:
            offered = point.load()
            for format in offered if isinstance(offered, list | tuple) else [offered]:
                if not isinstance(format, Format):
                    raise TypeError(f"{point.value} is not a Format")
                if format.name in taken or format.name in formats:
                    raise ValueError(f'there already is a format "{format.name}"')
                formats[format.name] = _guarded(format)
        except (Exception, SystemExit) as error:
            _log.warning('warning: the reader "%s" is left out (%r); mend or uninstall its package', point.name, error)
    return formats


def _guarded(format: Format) -> Format:
    """Every unknown file is offered to every reader, so one that fails must not stop the load."""
    warned = False

    def recognize(head: str) -> bool:
        nonlocal warned
        try:
            return format.recognize(head)
        except Exception as error:
            if not warned:
                _log.warning('warning: the reader "%s" failed to look at a file (%r)', format.name, error)
            warned = True
            return False

    def failure(error: Exception) -> SourceError:
        return SourceError(f'the reader "{format.name}" failed ({error!r}); tell the authors of its package')

    def read(chunk: Chunk) -> Batch:
        try:
            if not isinstance(batch := format.read(chunk), Batch):
                raise TypeError("it returned no Batch")
        except Exception as error:
            raise failure(error) from error
        return batch

    def settled(data: bytes) -> int:
        try:
            return format.settled(data) if format.settled else len(data)
        except Exception as error:
            raise failure(error) from error

    def cluster_in(head: str) -> str | None:
        try:
            return format.cluster_in(head) if format.cluster_in else None
        except Exception as error:
            raise failure(error) from error

    return replace(format, recognize=recognize, read=read, settled=format.settled and settled, cluster_in=cluster_in)
