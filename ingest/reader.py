"""What a reader is: a function from a chunk of text to rows of the store's tables.

Readers keep no state. The loader does the rest: decompression, encodings, cursors, commits, and the columns `cluster`
and `source`.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from serfboard.store.tables import TABLES

SETTINGS = {
    "as_of": "--as-of is for listings",
    "gpu_resource": "gpu_resource is for formats whose resources have names",
    "memory_resource": "memory_resource is for formats whose resources have names",
    "columns": "columns is for a table of jobs",
    "date_order": "date_order is for a table of jobs",
}
"""The settings of a source that only some formats can use."""
_BLOCK = 1 << 17
_TOO_LARGE = "has a number that is far too large"


@dataclass(frozen=True)
class Context:
    """What the text itself does not say."""

    zone: ZoneInfo
    """Of stamps that state none."""
    as_of: int
    """The moment of a listing that states none."""
    gpu_resource: str | None = None
    memory_resource: str | None = None
    name: str = ""
    """Of the file, for the few formats in which it tells something."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Of a table of jobs: the heading of each field."""
    date_order: str | None = None
    clusters: Sequence[str] = ()
    cluster: str | None = None
    """Of a table that states several clusters: all of them, and the one to read. The first has the stray lines."""
    parsed: dict[str, pl.DataFrame] = field(default_factory=dict, compare=False)
    """What a reader need not parse again in the next chunk. It lasts for one load, and must change no result."""


@dataclass(frozen=True)
class Chunk:
    data: bytes
    """Whole lines of valid UTF-8, each ending in a newline."""
    context: Context
    first_line: int = 1
    reader_state: pl.DataFrame | None = None
    """What the reader left in `Batch.reader_state` after the chunk before."""
    provisional: bool = False
    """This is the unsettled end of a log. Its rows hold until it is read again."""
    cut: bool = False
    """The last line had no newline, so it may be half written."""

    @property
    def text(self) -> str:
        return self.data.decode()

    @property
    def line_count(self) -> int:
        return int(self._lines_before_block[-1])

    @property
    def longest_line(self) -> int:
        """In bytes, rounded down to whole blocks. It costs nothing beyond counting the lines."""
        return (max(Counter(self._lines_before_block.tolist()).values()) - 1) * _BLOCK

    def some_lines(self, numbers: Iterable[int]) -> list[str]:
        """Without the cost of splitting them all."""
        view, before = np.frombuffer(self.data, np.uint8), self._lines_before_block
        newlines = cache(lambda block: np.flatnonzero(view[block * _BLOCK :][:_BLOCK] == ord("\n")) + block * _BLOCK)

        def start_of(index: int) -> int:
            block = int(before.searchsorted(index)) - 1
            return int(newlines(block)[index - 1 - before[block]]) + 1 if index else 0

        starts = (start_of(number - self.first_line) for number in numbers)
        return [self.data[start : self.data.index(b"\n", start)].decode() for start in starts]

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.text.split("\n")[:-1], self.first_line)

    def recall(self, at_first: Any) -> Any:
        """What `Batch.remember` was given after the chunk before."""
        return at_first if self.reader_state is None else json.loads(self.reader_state["text"][0])

    def lines(self) -> pl.DataFrame:
        """`line` and `text`, one row per line."""
        text = pl.read_lines(self.data).to_series() if self.data else pl.Series(dtype=pl.String)
        return text.to_frame("text").with_columns(line=pl.int_range(pl.len(), dtype=pl.Int64) + self.first_line)

    @cached_property
    def _lines_before_block(self) -> np.ndarray:
        return np.cumsum([0, *_newlines_per_block(self.data)])


@dataclass
class Batch:
    """A reader's result. Lines that it neither ignored nor rejected count as used."""

    tables: dict[str, list[pl.DataFrame]] = field(default_factory=dict)
    ignored: int = 0
    reader_state: pl.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    """What the user should know, such as an assumption that was made."""

    def add(self, table: str, rows: pl.DataFrame | Iterable[Mapping[str, Any]]) -> None:
        """Columns that the rows lack are null."""
        if not isinstance(rows, pl.DataFrame):
            rows = self.fitting(table, list(rows))
        if rows.height:
            self.tables.setdefault(table, []).append(TABLES[table].conform(rows))

    def reject(self, line: int, text: str, reason: str) -> None:
        self.add("rejects", [{"line": line, "text": text, "reason": reason}])

    @contextmanager
    def rejecting(self, line: int, text: str, opening: str = "") -> Iterator[None]:
        """A ValueError rejects the line. The reason is the opening and the error's message."""
        try:
            yield
        except ValueError as error:
            self.reject(line, text, f"{opening}{error}")
        except OverflowError:
            self.reject(line, text, _TOO_LARGE)

    def remember(self, value: object) -> None:
        """Carries anything that JSON can hold over to the next chunk."""
        self.reader_state = pl.DataFrame({"text": [json.dumps(value)]})

    def fitting(self, table: str, rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
        """As a frame with the table's columns. A row with a number that its column cannot hold is rejected."""
        try:
            return pl.DataFrame(rows, schema=TABLES[table].columns, strict=False)
        except (pl.exceptions.ComputeError, OverflowError):
            if len(rows) > 1:
                half = len(rows) // 2
                return pl.concat([self.fitting(table, rows[:half]), self.fitting(table, rows[half:])])
            if table == "rejects" or "line" not in rows[0]:
                raise
            self.reject(rows[0]["line"], "(not kept)", _TOO_LARGE)
            return TABLES[table].empty()

    def frame(self, table: str) -> pl.DataFrame:
        return pl.concat(self.tables[table]) if table in self.tables else TABLES[table].empty()


def count_lines(data: bytes) -> int:
    return sum(_newlines_per_block(data))


def _newlines_per_block(data: bytes) -> list[int]:
    """In a third of the time of `bytes.count`, since a block stays in the processor's cache."""
    view = np.frombuffer(data, np.uint8)
    return [int(np.count_nonzero(view[at : at + _BLOCK] == ord("\n"))) for at in range(0, len(view), _BLOCK)]


def after_last_line(data: bytes) -> int:
    return data.rfind(b"\n") + 1


@dataclass(frozen=True)
class Format:
    name: str
    description: str
    recognize: Callable[[str], bool]
    """Given the first lines of a file, whatever its name."""
    read: Callable[[Chunk], Batch]
    settled: Callable[[bytes], int] | None = after_last_line
    """How many of a log's bytes can no longer change their meaning. None for a listing, which is read whole."""
    zoned: bool = False
    """Whether it has stamps with no zone."""
    undated: bool = False
    """Whether it is a status listing that does not say when it was taken."""
    binary: bool = False
    """Its chunk holds the bytes as they are, and counts as one line. `recognize` gets them decoded as Latin-1."""
    cluster_in: Callable[[str], str | None] | None = None
    """Given the first lines of a file, the name of the cluster that they state."""
    headed: bool = False
    """Whether it is a log whose lines cannot be read without its start."""
    chunk_scale: float = 1
    """How many times the usual chunk it takes at once."""
    joinable: bool = False
    """Whether small files may be read as one chunk: a line means the same whichever file's lines come before it.
    Those of a `headed` format are only joined if their first lines are the same."""
    named_resources: bool = False
    """Whether it follows the context's `gpu_resource` and `memory_resource`."""
    named_columns: bool = False
    """Likewise `columns` and `date_order`."""
    list_clusters: Callable[[Chunk], Batch] | None = None
    """If a file can hold several clusters: reads like `read`, and gives only their names, as notes."""

    def takes(self, setting: str) -> bool:
        """Of SETTINGS. Every format honors `timezone`, since epoch seconds are the same in any zone."""
        if setting in ("columns", "date_order"):
            return self.named_columns
        return self.settled is None if setting == "as_of" else self.named_resources

    @property
    def scheduler(self) -> str:
        return self.name.partition("-")[0]
