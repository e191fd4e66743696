"""The manifest: the one file that says which parts are live and how far each source was read."""

import json
import re
import zlib
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from serfboard.errors import StoreError
from serfboard.files import replacing

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
PARTS = "parts"
BY_CONTENT, BY_FILE_DATE = "the latest time in it", "the file's date"
COLLECTED = "collected "
"""How the paths of a collector's sources begin."""
_CHECKSUM = b', "crc32": '
"""The last member, of all that stands before it."""


@dataclass(frozen=True)
class Part:
    table: str
    file: str
    rows: int
    sources: list[int]
    number: int = 0
    """Counts the parts that the store ever had."""
    checksum: int = 0
    """CRC-32 of the file."""
    merge_group: str = ""
    """Parts are only merged with others of their group."""
    low: int = 0
    high: int = 0
    """The range of the table's `key`."""
    earliest: int | None = None
    latest: int | None = None
    """The range of the table's `times`. None where some row states none."""
    lowest_job: int = 0
    highest_job: int = 0
    """The range of `job_number`, in tables with job ids."""
    block: int = 0
    """Large parts are summarized together, and have the number of the first here. Any other has its own."""


@dataclass(frozen=True)
class Cursor:
    """A position in a source's text, after decompression."""

    offset: int = 0
    line: int = 0
    checksum: int = 0
    """CRC-32 of all that comes before."""


@dataclass(frozen=True)
class Counts:
    """Every line is exactly one of these."""

    used: int = 0
    ignored: int = 0
    """Comments, headers and blank lines."""
    rejected: int = 0
    unfinished: int = 0
    """A last line that is still being written."""

    @property
    def lines(self) -> int:
        return self.used + self.ignored + self.rejected + self.unfinished

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{name: count + getattr(other, name) for name, count in vars(self).items()})


@dataclass(frozen=True)
class Source:
    """A stretch of text, known by its content. It may have grown, moved or been compressed since."""

    id: int
    path: str
    format: str
    cluster: str
    timezone: str | None = None
    as_of: int | None = None
    settled: Cursor = Cursor()
    """Reading resumes here. What was taken from beyond is provisional, and is replaced then."""
    seen: Cursor = Cursor()
    head: str = ""
    edge: str = ""
    """Digests of the first and the last bytes seen."""
    stat: list[int] = field(default_factory=list)
    """Of the file, when it was last read to its end."""
    settled_counts: Counts = Counts()
    counts: Counts = Counts()
    loaded: int = 0
    written: int = 0
    """In nanoseconds, the date that its file had when it was first read. Of two dumps that differ, the later counts."""
    stated_cluster: str | None = None
    """What the text, or the files beside it, called the cluster. The user may have chosen another name."""
    assumed: str | None = None
    """What `as_of` was taken from, if nobody stated it: BY_CONTENT or BY_FILE_DATE."""
    copies: dict[str, list[int]] = field(default_factory=dict)
    """Other files that hold it, or its beginning, with their `stat`."""
    joined: bool = False
    """It was read in one chunk with other small files, so no `reader_state` of its own is stored."""
    replaced_by: int = 0
    replaced_at: int = 0
    """The source that is the latest version of its file, if that was edited, and when it was first seen."""
    lost: dict[str, list[int]] = field(default_factory=dict)
    """The tables of which damage has cost it rows, each with the times that those can lie between."""
    read_with: dict[str, str | dict[str, str]] = field(default_factory=dict)
    """The settings, such as `columns`, by which its text was understood."""
    clusters: list[str] = field(default_factory=list)
    """Of a table that states several. It is a source for each, which has only the rows of its `stated_cluster`."""

    @property
    def place(self) -> str:
        """Its path, without the mark that tells apart the logs which a forwarder found there."""
        return re.sub(r"#[0-9a-f]{8}\b[^/]*$", "", self.path)


@dataclass
class Manifest:
    version: int = 0
    """Counts commits."""
    next_source: int = 1
    next_part: int = 1
    parts: list[Part] = field(default_factory=list)
    sources: dict[int, Source] = field(default_factory=dict)
    retired: dict[str, int] = field(default_factory=dict)
    """Replaced parts, which older snapshots may still read, and when each may be deleted."""
    model_parts: list[Part] = field(default_factory=list)
    recipes: dict[str, str] = field(default_factory=dict)
    """For each model that is up to date with the parts, a digest of the code and the settings that built it."""
    timezone: str | None = None
    """Of the days by which the models were built."""
    format: int = FORMAT_VERSION

    @property
    def all_parts(self) -> list[Part]:
        return self.parts + self.model_parts

    def copy(self) -> "Manifest":
        """Parts and sources never change, so they are shared."""
        return Manifest(**{name: copy(value) for name, value in vars(self).items()})

    def parts_of(self, table: str) -> list[Part]:
        return [part for part in self.parts if part.table == table]

    def sources_of(self, table: str) -> set[int]:
        return {source for part in self.parts_of(table) for source in part.sources}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        return _parse(folder, path.read_bytes()).copy()
    except (FileNotFoundError, NotADirectoryError):
        raise StoreError(
            f"{folder}: there is no store here; load logs with `serfboard ingest PATH`, or name another with --store"
        ) from None
    except OSError as error:
        raise StoreError(f"{path}: cannot be read ({error.strerror}); check its owner and permissions") from None
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{path}: is damaged ({error}); restore the store from a backup") from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = {**vars(manifest), "sources": list(manifest.sources.values())}
    with replacing(folder / MANIFEST, private=True) as temporary:
        text = json.dumps(content, default=vars).encode().removesuffix(b"}")
        temporary.write_bytes(b"%b%b%d}" % (text, _CHECKSUM, zlib.crc32(text)))


@lru_cache(1)
def _parse(folder: Path, text: bytes) -> Manifest:
    """A commit reads the manifest several times, and with thousands of sources that would be most of its time."""
    content = json.loads(text)
    if content["format"] > FORMAT_VERSION:
        raise StoreError(
            f"{folder}: the store has format {content['format']}, and this serfboard reads up to "
            f"{FORMAT_VERSION}; upgrade serfboard. The store was not changed"
        )
    if "crc32" in content and content.pop("crc32") != zlib.crc32(text.rpartition(_CHECKSUM)[0]):
        raise ValueError("it has changed since it was written")
    sources = {}
    for source in content["sources"]:
        source |= {name: Cursor(**source[name]) for name in ("settled", "seen")}
        source |= {name: Counts(**source[name]) for name in ("settled_counts", "counts")}
        sources[source["id"]] = Source(**source)
    if content["format"] == 1:  # the migration writes every part again, and so needs no more of them
        content["parts"] = [
            {name: part[name] for name in ("file", "rows", "sources")}
            | {"table": part["table"].replace("carry", "reader_state"), "merge_group": part["shelf"]}
            for part in content["parts"]
        ]
    parts = {name: [Part(**part) for part in content.get(name, ())] for name in ("parts", "model_parts")}
    return Manifest(**content | parts | {"sources": sources})
