"""Reads the mapping of projects or users to payers."""

from collections.abc import Sequence
from pathlib import Path

from serfboard.errors import UsageError
from serfboard.periods import Calendar
from serfboard.queries.directory.rules import Rule
from serfboard.settings.billing import PAYER_KEYS
from serfboard.sheets import read_sheet


def read_payers(
    path: Path, calendar: Calendar, date_order: str | None = None, keys: Sequence[str] = PAYER_KEYS
) -> list[Rule]:
    sheet = read_sheet(path, "billing.payer", [["payer"], keys])
    rules: dict[object, tuple[int, Rule]] = {}
    for line, row in sheet.rows:
        with sheet.naming(line):
            match = {key: row[key] for key in keys if key in row}
            if not match or "payer" not in row:
                lacking = "payer" if match else " or ".join(key for key in keys if key in sheet.columns)
                raise UsageError(f"this row names no {lacking}; fill it in, or remove the row")
            rule = Rule(match, row["payer"], *sheet.dates(row, calendar, date_order))
            other_line, other = rules.setdefault((*match.items(), rule.start), (line, rule))
            if other != rule:
                raise UsageError(
                    f"line {other_line} also maps {', '.join(match.values())} from the same date; "
                    "remove one, or give the later one a date in the column `from`"
                )
    return [rule for _, rule in rules.values()]
