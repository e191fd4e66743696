"""Reads the mapping of projects or users to payers, from a CSV as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from serfboard.errors import SettingsError, UsageError
from serfboard.periods import FOREVER, Calendar
from serfboard.reports.billing.dates import read_moment
from serfboard.settings.billing import PAYER_KEYS
from serfboard.text import decode_text

_COLUMNS = {
    **{name: name for name in ("payer", *PAYER_KEYS)},
    **dict.fromkeys(("from", "valid from", "effective from", "start", "start date", "since"), "from"),
    **dict.fromkeys(("until", "valid until", "valid to", "to", "end", "end date"), "until"),
}
# Passed over as a further column, one of these would let a row take the usage of others too.
_MEANT = {"username": "user", "user name": "user", "login": "user", "partition": "queue", "unix group": "group"}


@dataclass(frozen=True)
class PayerRule:
    """Usage that has all the values in `match` goes to this payer during [start, end)."""

    match: dict[str, str]
    payer: str
    start: int = 0
    end: int = FOREVER


def tidy(name: str) -> str:
    """Names are compared whatever kind of space they hold, and however their accents are composed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def read_payers(path: Path, calendar: Calendar, date_order: str | None = None) -> list[PayerRule]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SettingsError(f"{path}: cannot read the payers ({error.strerror}); check billing.payer") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SettingsError(f"{path}: this is a workbook; save it as CSV, and name that in billing.payer")
    header, rows = _table(path, decode_text(data))
    rules: dict[object, tuple[int, PayerRule]] = {}
    for line, cells in rows:
        try:
            rule = _rule(header, cells, calendar, date_order)
        except UsageError as error:
            raise SettingsError(f"{path}:{line}: {error}") from None
        other_line, other = rules.setdefault((*rule.match.items(), rule.start), (line, rule))
        if other != rule:
            raise SettingsError(
                f"{path}:{line}: line {other_line} also maps {', '.join(rule.match.values())} from the same date; "
                "remove one, or give the later one a date in the column `from`"
            )
    return [rule for _, rule in rules.values()]


def _table(path: Path, text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, wherever it stands and whatever separates its cells, and the numbered rows below it."""
    lines = io.StringIO(text).readlines()
    for above, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = [cell.strip(' "\n') for cell in line.split(delimiter)]
            names = [_column(cell) for cell in cells]
            if "payer" not in names or set(names).isdisjoint(PAYER_KEYS):
                continue
            header = [_column(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            _check_header(f"{path}:{above + 1}", header)
            reader = csv.reader(lines[above + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                rows = [(above + 1 + reader.line_num, [tidy(cell) for cell in row]) for row in reader]
            except csv.Error as error:
                raise SettingsError(f"{path}:{above + 1 + reader.line_num}: {error}; check the quotes") from None
            return header, [(n, row) for n, row in rows if any(row) and list(map(_column, row)) != header]
    raise SettingsError(
        f"{path}: found no header row; it needs the column `payer` and one of {', '.join(PAYER_KEYS)}, "
        "and may have `from` and `until`"
    )


def _column(cell: str) -> str:
    name = re.sub(r"[\s_-]+", " ", cell).strip().lower()
    return _COLUMNS.get(name, name)


def _check_header(place: str, header: list[str]) -> None:
    for name in header:
        if name in _COLUMNS and header.count(name) > 1:
            raise SettingsError(f"{place}: two columns mean `{name}`; remove one")
        near = [] if name in _COLUMNS else get_close_matches(name, _COLUMNS, n=1, cutoff=0.8)
        near = [_MEANT[name]] if name in _MEANT else near
        if near and _COLUMNS[near[0]] not in header:
            raise SettingsError(f'{place}: unknown column "{name}"; did you mean "{near[0]}"?')


def _rule(header: list[str], cells: list[str], calendar: Calendar, date_order: str | None) -> PayerRule:
    if any(cells[len(header) :]):
        raise UsageError("this row has more cells than the header; put quotes around a name that holds the separator")
    row = dict(zip(header, cells, strict=False))
    match = {key: row[key] for key in PAYER_KEYS if row.get(key)}
    if not match or not row.get("payer"):
        lacking = " or ".join(key for key in PAYER_KEYS if key in header) if not match else "payer"
        raise UsageError(f"this row names no {lacking}; fill it in, or remove the row")
    if not {"from", "until"} <= set(header):
        # Dates under a heading that we do not know would otherwise be dropped without a word.
        for name, value in row.items():
            if name not in _COLUMNS and re.fullmatch(r"\d{1,4}([-./])\d\d?\1\d{1,4}", value):
                raise UsageError(f'the column "{name}" holds a date; name it `from` or `until`, or remove it')
    start = read_moment(row["from"], calendar, date_order) if row.get("from") else 0
    end = read_moment(row["until"], calendar, date_order, days_later=1) if row.get("until") else FOREVER
    if start >= end:
        raise UsageError(f"until ({row['until']}) is before from ({row.get('from')}); swap them")
    return PayerRule(match, row["payer"], start, end)
