"""Reads the line behind a record again. The store keeps no lines, since some hold secrets."""

from pathlib import Path
from shlex import quote

from dash import html

from serfboard.dashboard.components.widgets import Node, span
from serfboard.errors import SourceError
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.files.fingerprints import SAMPLE, continued_source
from serfboard.store.manifest import Source
from serfboard.text import clean_lines

# The fields of a classic Grid Engine record. Those that later versions add, like other schedulers' records,
# can hold a command line, and with it a secret.
_HARMLESS_FIELDS = {"gridengine-accounting": 45, "gridengine-reporting": 47}


def source_line(sources: list[Source], line: int) -> list[Node]:
    """The line, or why it is not shown. `sources` are those that have had one path."""
    source = sources[0]
    try:
        # After a rotation one name has stood for several files, and the number alone does not say which is meant.
        text = _read_line(source, line) if len(sources) == 1 else None
    except (OSError, SourceError):
        text = None
    if text is None:
        return [span("muted", "The file has been moved or replaced since it was read. The store keeps its figures.")]
    if source.format not in _HARMLESS_FIELDS or text.lstrip().startswith("{"):
        command = html.Code(f"zcat -f {quote(source.path)} | sed -n {line}p")
        return [span("muted", "A record of this kind can hold a command line, so it is not shown. To see it:"), command]
    return [html.Code(":".join(text.split(":")[: _HARMLESS_FIELDS[source.format]]), style={"whiteSpace": "pre-wrap"})]


def _read_line(source: Source, line: int) -> str | None:
    path = Path(source.path)
    if line > source.counts.lines or not path.is_file():
        return None
    with open_stream(path) as stream:
        block = stream.read(SAMPLE)
        if not continued_source([source], path, block):
            return None
        before = line - 1
        while block and (newlines := block.count(b"\n")) < before:
            before, block = before - newlines, stream.read(1 << 20)
        rest = block.split(b"\n", before)[-1] + stream.read(1 << 16)
    return clean_lines(rest.partition(b"\n")[0]).decode()
