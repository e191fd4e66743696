"""Finds the files from which sources can be read again."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.files.fingerprints import SAMPLE, SourceIndex, starts_alike, stat_of
from serfboard.ingest.loading.file_load import still_holds
from serfboard.store.manifest import Source


def holders(sources: Sequence[Source]) -> dict[int, Path]:
    """For each source, a file that still holds all of it: where it was, or beside that, as after a rotation."""
    places = {one.id: [path for path in map(Path, (one.path, *one.copies)) if path.is_absolute()] for one in sources}
    found = {one.id: path for one in sources for path in places[one.id][::-1] if still_holds(path, one)}
    missing = {one.id: one for one in sources if one.id not in found}
    index = SourceIndex(missing.values())
    for folder in {path.parent for number in missing for path in places[number]}:
        for path in sorted(folder.glob("*")):
            for number in index.beginning(_head(path)) - found.keys():
                if still_holds(path, missing[number]):
                    found[number] = path
    return found


def copies_of(source: Source) -> list[Path]:
    """The other files that were loaded as this source, and still hold it or its beginning."""
    found = []
    for name, stat in source.copies.items():
        with suppress(OSError):
            if stat_of(path := Path(name)) == stat or starts_alike(source, _head(path)):
                found.append(path)
    return found


def _head(path: Path) -> bytes:
    with suppress(SourceError, OSError):
        if path.is_file():
            with open_stream(path) as stream:
                return stream.read(SAMPLE)
    return b""
