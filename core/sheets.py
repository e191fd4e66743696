"""Tables as spreadsheets save them: with any separator, a title above the header, and empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from serfboard.dates import is_date, read_moment
from serfboard.errors import SettingsError, UsageError
from serfboard.periods import FOREVER, Calendar
from serfboard.text import decode_text

_DATES = {
    **dict.fromkeys(("from", "valid_from", "effective_from", "start", "start_date", "since", "first_day"), "from"),
    **dict.fromkeys(("until", "through", "valid_until", "valid_to", "to", "end", "end_date", "last_day"), "until"),
}
# Passed over as a further column, one of these would let a row take the usage of others too.
_MEANT = {"username": "user", "user_name": "user", "login": "user", "partition": "queue", "unix_group": "group"}


def tidy(name: str) -> str:
    """Names are compared whatever kind of space they hold, and however their accents are composed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def loosely(name: str) -> str:
    """What is left of a name whatever a person or a spreadsheet did to it."""
    return unicodedata.normalize("NFKC", name).casefold().lstrip("0'").rstrip(".")


@lru_cache(1 << 10)
def heading(cell: str) -> str:
    """`Field of Science` is `field_of_science`."""
    return re.sub(r"[\W_]+", "_", tidy(cell)).strip("_").lower()


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: list[str]

    def rows(self, lines: Sequence[str]) -> Iterator[tuple[int, list[str] | str]]:
        """Each row below it, after the index of its first line: its cells, or what is wrong with it."""
        at, width = 0, len(self.names)
        while at < len(lines):
            rest, first = map(lines.__getitem__, range(at, len(lines))), at
            reader = csv.reader(rest, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    if any(map(str.strip, cells[width:])):
                        cure = "put quotes around a name that holds the separator"
                        yield at, f"this row has more cells than the header; {cure}"
                    elif any(map(str.strip, cells)) and not self._repeats(cells):
                        yield at, cells[:width]
                    at = first + reader.line_num
            except csv.Error as error:
                yield at, f"{error}; check the quotes"
                at += 1

    def _repeats(self, cells: list[str]) -> bool:
        return all(heading(cell) == name for cell, name in zip(cells, self.names, strict=False))


def find_header(lines: Sequence[str], fits: Callable[[Set[str]], bool]) -> tuple[int, Header] | None:
    """The first line whose headings fit, whatever separates them, and its index."""
    for at, line in enumerate(lines):
        splits = sorted(((line.count(mark), mark) for mark in ",;\t|"), reverse=True)
        for count, delimiter in splits:
            if count and fits({heading(cell) for cell in line.split(delimiter)}):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                return at, Header(delimiter, list(map(heading, cells)))
    return None


@dataclass(frozen=True)
class Sheet:
    """A small table that the settings name, whose rows can be dated. Any fault in it is a SettingsError."""

    path: Path
    line: int
    columns: list[str]
    rows: list[tuple[int, dict[str, str]]]

    @contextmanager
    def naming(self, line: int) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            raise SettingsError(f"{self.path}:{line}: {error}") from None

    def dates(self, row: Mapping[str, str], calendar: Calendar, date_order: str | None) -> tuple[int, int]:
        """In a sheet, `until` is the last day included."""
        if not {"from", "until"} <= set(self.columns):
            # Dates under a heading that we do not know would otherwise be dropped without a word.
            for name, value in row.items():
                if name not in ("from", "until", "period") and is_date(value):
                    raise UsageError(f'the column "{name}" holds a date; name it `from` or `until`, or remove it')
        start = read_moment(row["from"], calendar, date_order) if row.get("from") else 0
        end = read_moment(row["until"], calendar, date_order, days_later=1) if row.get("until") else FOREVER
        if start >= end:
            raise UsageError(f"until ({row['until']}) is before from ({row.get('from')}); swap them")
        return start, end


def read_sheet(
    path: Path, setting: str, needed: Sequence[Sequence[str]], optional: Sequence[str] = (), **spellings: str
) -> Sheet:
    """Its header has a column from each of the `needed` lists. `spellings` are other headings for a column."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SettingsError(f"{path}: cannot be read ({error.strerror}); check {setting}") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SettingsError(f"{path}: this is a workbook; save it as CSV, and name that in {setting}")
    known = {name: name for names in (*needed, optional) for name in names} | _DATES | spellings
    lines = io.StringIO(decode_text(data)).readlines()
    found = find_header(lines, lambda names: all({*map(known.get, names)} & {*one} for one in needed))
    if not found:
        wanted = " and ".join(
            f"the column `{one[0]}`" if len(one) == 1 else f"one of {', '.join(one)}" for one in needed
        )
        raise SettingsError(f"{path}: found no header row; it needs {wanted}, and may have `from` and `until`")
    at, header = found
    sheet = Sheet(path, at + 1, [known.get(name, name) for name in header.names], [])
    with sheet.naming(sheet.line):
        _check_columns(sheet.columns, known)
    for below, cells in header.rows(lines[at + 1 :]):
        if isinstance(cells, str):
            raise SettingsError(f"{path}:{at + 2 + below}: {cells}")
        row = zip(sheet.columns, map(tidy, cells), strict=False)
        sheet.rows.append((at + 2 + below, {name: value for name, value in row if name and value}))
    return sheet


def _check_columns(columns: list[str], known: Mapping[str, str]) -> None:
    for name in columns:
        if name in known and columns.count(name) > 1:
            raise UsageError(f"two columns mean `{name}`; remove one")
        near = [] if name in known else [_MEANT[name]] if name in _MEANT else get_close_matches(name, known, 1, 0.8)
        if near and near[0] in known and known[near[0]] not in columns:
            raise UsageError(f'unknown column "{name}"; did you mean "{near[0]}"?')
