"""What the readers of Slurm's listings share: tables under a header, and records of `Key=value`."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from serfboard.ingest.parsing.listings import is_totals
from serfboard.ingest.reader import Batch, Chunk

_BANNER_LINES = 100
# In columns, a reason stands in parentheses and can hold blanks.
_IN_COLUMNS = re.compile(r"(?<!\S)\((?!null\)).*\)(?=\s*$)|\S+")
_KEY = re.compile(r"(?:^|\s)([A-Z][A-Za-z_]+)=")


class Row(NamedTuple):
    line: int
    text: str
    cells: dict[str, str]
    """By name in upper case, with underscores for blanks."""

    def has(self, name: str) -> bool:
        return name.upper() in self.cells

    def get(self, *names: str) -> str:
        """The first of these that has a value."""
        given = (self.cells.get(name.upper(), "").strip() for name in names)
        return next((value for value in given if value not in ("", "(null)", "N/A")), "")

    def number(self, *names: str) -> int | None:
        text = self.get(*names).removesuffix("+").removesuffix(".0")
        if text and not re.fullmatch("[0-9]{1,9}", text):
            raise ValueError(f'{names[0]} is "{text[:40]}", not a number')
        return int(text) if text else None


def delimiter_of(header: str) -> str | None:
    """The commands write pipes, and a spreadsheet the others. None for a table in columns."""
    return next((mark for mark in "|\t;," if mark in header), None)


def _split(text: str, delimiter: str, *, quoted: bool = False) -> list[str]:
    if '"' in text and (quoted or delimiter != "|"):
        with suppress(csv.Error):
            return next(csv.reader([text], delimiter=delimiter, strict=True))
    return text.split(delimiter)


def _names(text: str) -> list[str]:
    return [name.strip().replace(" ", "_") for name in text.upper().replace('"', "").split(delimiter_of(text))]


def headed(*needed: Set[str]) -> Callable[[str], bool]:
    """Whether a text has a header with a name from each of these sets."""
    wanted = [{name.upper() for name in one} for one in needed]
    return lambda head: any(
        all(not one.isdisjoint(_names(text)) for one in wanted) for text in head.split("\n", _BANNER_LINES)[:-1]
    )


def table_rows(batch: Batch, chunk: Chunk, is_header: Callable[[str], bool], free: Iterable[str] = ()) -> Iterator[Row]:
    """Of a table with delimiters, or in columns. The first of the `free` columns that it has takes surplus fields."""
    names: list[str] = []
    delimiter, quoted, cluster = None, False, None
    for line, text in _whole_rows(chunk, is_header):
        if header := is_header(f"{text}\n"):
            names, delimiter, quoted = _names(text), delimiter_of(text), '"' in text
        if header or not names or not text.strip(" -=|\t;,") or is_totals(text):
            batch.ignored += 1
            continue
        cells = _cells(text, names, delimiter, free, quoted=quoted)
        if len(cells) < len(names):
            batch.reject(line, text if "COMMAND" not in names else "", f"has {len(cells)} of the {len(names)} fields")
            continue
        row = Row(line, text if "COMMAND" not in names else "", _by_name(names, cells))
        cluster = cluster or row.get("Cluster")
        if (own := row.get("Cluster")) and own != cluster:
            batch.reject(line, row.text, f"is of cluster {own}, and the file began with {cluster}; list each apart")
        else:
            yield row


def _whole_rows(chunk: Chunk, is_header: Callable[[str], bool]) -> Iterator[tuple[int, str]]:
    """A job's name can hold line breaks. What follows one has too few pipes for a row, and begins with no job's id."""
    rows: list[tuple[int, str]] = []
    pipes = 0
    for line, text in chunk.numbered_lines():
        if is_header(f"{text}\n"):
            pipes, header = text.count("|") if "NAME" in _names(text) and "JOBID" in _names(text) else 0, line
        elif text and text.count("|") < pipes and rows[-1][0] != header and not re.match(r"\d[^|]*\|", text):
            rows[-1] = rows[-1][0], f"{rows[-1][1]} {text}"
            continue
        rows.append((line, text))
    yield from rows


def _by_name(names: list[str], cells: list[str]) -> dict[str, str]:
    """Of a number and a name under one heading, as JOBID has `47` and `43_3`, the name counts."""
    named = dict(zip(names, cells, strict=True))
    if len(named) == len(names):
        return named
    return dict(sorted(zip(names, cells, strict=True), key=lambda pair: (bool(pair[1].strip(" .0123456789")), pair)))


def _cells(text: str, names: list[str], delimiter: str | None, free: Iterable[str], *, quoted: bool) -> list[str]:
    cells = _split(text, delimiter, quoted=quoted) if delimiter else _IN_COLUMNS.findall(text)
    at = next((names.index(name) for name in map(str.upper, free) if name in names), len(names) - 1)
    end = at + 1 + len(cells) - len(names)
    return [*cells[:at], (delimiter or " ").join(cells[at:end]), *cells[end:]] if end > at + 1 else cells


def cluster_column(head: str) -> str | None:
    lines = [text for text in head.split("\n", _BANNER_LINES) if delimiter_of(text)]
    rows = (
        dict(zip(_names(header), _split(text, delimiter_of(header) or "|", quoted='"' in header), strict=False))
        for header, text in pairwise(lines)
    )
    return next((row["CLUSTER"].strip() or None for row in rows if "CLUSTER" in row), None)


def keyed_rows(batch: Batch, chunk: Chunk, opening: str) -> Iterator[Row]:
    """Of `scontrol show`, with -o or without. Values hold blanks and equals signs, and nothing is quoted."""
    records: list[tuple[int, list[str]]] = []
    for line, text in chunk.numbered_lines():
        if text.startswith(f"{opening}="):
            records.append((line, [text]))
        elif records and text.startswith(" ") and text.strip():
            records[-1][1].append(text)
        else:
            batch.ignored += 1
    for line, texts in records:
        parts = _KEY.split(" ".join(texts))
        # The first of each key, because a person's reason comes last and can hold anything.
        yield Row(line, texts[0], dict(reversed(list(zip(map(str.upper, parts[1::2]), parts[2::2], strict=True)))))
