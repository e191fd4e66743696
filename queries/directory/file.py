"""Reads the directory's file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from serfboard.errors import UsageError
from serfboard.periods import Calendar
from serfboard.queries.directory.rules import Rule
from serfboard.queries.keys import KEYS, ROW_KEYS
from serfboard.queries.usage.measures import MEASURES
from serfboard.settings import Settings
from serfboard.settings.reports import is_address
from serfboard.sheets import read_sheet

OWNERS = ("user", "project", "account")
MATCHED = (*OWNERS, "cluster")
"""In the order in which they decide between two rows."""
REPLACED = ("department", "group")
"""Records have these too. Theirs hold where the directory has none."""
PERSONAL = tuple(f"{owner}_{column}" for owner in OWNERS for column in ("name", "email"))
_SPELLINGS = dict.fromkeys(("e_mail", "mail", "email_address", "e_mail_address"), "email")
_SPELLINGS |= dict.fromkeys(("full_name", "real_name"), "name")
# The other columns of the views that take its keys, and of the frames that they are made from.
_TAKEN = {*KEYS, *ROW_KEYS, *MEASURES, *PERSONAL, "payer", "state", "status", "origin", "tasks", "count", "bucket"}
_TAKEN |= {"first", "last", "granted", "released", "submitted", "eligible", "estimated", "capacity"}


def listed_rules(settings: Settings) -> dict[str, list[Rule]]:
    """By key, in the order of the columns."""
    if not (path := settings.directory.file):
        return {}
    return _read(path, settings.sheet_stamps, settings.calendar, settings.billing.date_order)


@lru_cache(4)
def _read(path: Path, stamps: object, calendar: Calendar, date_order: str | None) -> dict[str, list[Rule]]:
    sheet = read_sheet(path, "directory.file", [OWNERS], ("cluster", "name", "email"), **_SPELLINGS)
    further = [name for name in sheet.columns if name not in (*MATCHED, "name", "email", "from", "until", "")]
    with sheet.naming(sheet.line):
        for name in further:
            if name in _TAKEN - {*REPLACED} or name.startswith("account_level_"):
                raise UsageError(f'serfboard has a "{name}" of its own; give this column another heading')
            if further.count(name) > 1:
                raise UsageError(f"two columns mean `{name}`; remove one")
    rules: dict[str, dict[object, tuple[int, Rule]]] = defaultdict(dict, {name: {} for name in further})
    for line, row in sheet.rows:
        with sheet.naming(line):
            match, dates = {key: row[key] for key in MATCHED if key in row}, sheet.dates(row, calendar, date_order)
            for key, value in _values(row, further):
                rule = Rule(match, value, *dates)
                other_line, other = rules[key].setdefault((*match.items(), rule.start), (line, rule))
                if other != rule:
                    raise UsageError(
                        f"line {other_line} also gives {', '.join(match.values())} a {key.replace('_', ' ')} from the "
                        "same date; remove one, or give the later one a date in the column `from`"
                    )
    return {key: [rule for _, rule in own.values()] for key, own in rules.items()}


def _values(row: dict[str, str], further: list[str]) -> Iterator[tuple[str, str]]:
    if not (owner := next((key for key in OWNERS if key in row), None)):
        raise UsageError("this row names no user, project or account; fill it in, or remove the row")
    yield from ((name, row[name]) for name in further if name in row)
    if "name" in row:
        yield f"{owner}_name", row["name"]
    if addresses := re.findall(r"[^\s,;]+", row.get("email", "")):
        if not all(map(is_address, addresses)):
            raise UsageError(f'"{row["email"]}" is not a mail address; write it like ada@example.org')
        yield f"{owner}_email", " ".join(addresses)
