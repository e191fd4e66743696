"""Dates as spreadsheets save them. One that can be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from serfboard.errors import UsageError
from serfboard.periods import FOREVER, Calendar

_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_MIDNIGHT = re.compile(r"[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? ?AM)$", re.IGNORECASE)
"""Spreadsheets add it to what was typed as a day."""
_EXACT_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")


def read_moment(text: str, calendar: Calendar, date_order: str | None, days_later: int = 0) -> int:
    """A day gives its midnight, or that of `days_later`. An exact time gives itself."""
    if _EXACT_TIME.match(day := _MIDNIGHT.sub("", text)):
        return calendar.moment(day)
    try:
        found = _day(day, date_order)
    except ValueError:
        raise UsageError(f'"{text}" is not a date; write it like 2026-03-14') from None
    # The last day of the year 9999 is how people write "no end".
    return FOREVER if found.year == 9999 else calendar.midnight(found + timedelta(days_later))


def is_date(text: str) -> bool:
    """Whether `read_moment` takes it, in some order of day and month."""
    for order in ("dmy", "mdy") if re.search(r"\d.*[-/., ].*\d", text) else ():
        with suppress(ValueError):
            return bool(_EXACT_TIME.match(text) or _day(_MIDNIGHT.sub("", text), order))
    return False


def _day(text: str, date_order: str | None) -> date:
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        return date(*map(int, match.groups()))
    if match := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)", text):
        first, second, short_year = int(match[1]), int(match[3]), len(match[4]) == 2
        year = int(match[4]) + 2000 * short_year
        either_way = match[2] != "." and first != second and max(first, second) <= 12
        if date_order is None and (short_year or either_way):
            raise UsageError(
                f'"{text}" can be read in more than one way; write it like 2026-03-14, '
                'or set date_order = "dmy" or "mdy" under [billing]'
            )
        month_first = date_order == "mdy" if date_order else second > 12
        return date(year, first, second) if month_first else date(year, second, first)
    for pattern in _NAMED_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-,. ]+", " ", text), pattern).date()  # noqa: DTZ007
    raise ValueError(text)
