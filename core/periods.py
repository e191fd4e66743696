"""Periods and calendar units. Times are epoch seconds, and every range is half-open: [start, end)."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from serfboard.errors import UsageError

HOUR = 3600
DAY = 24 * HOUR
FOREVER = 2**40  # later than any real time, yet safe to add and to multiply by a number of cores

_SECONDS = {"s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "fiscal_quarter": 3, "fiscal_year": 12}
UNITS = ("hour", "day", "week", "month", "quarter", "year", "fiscal_quarter", "fiscal_year")
PERIOD_EXAMPLES = "2026-03, 2026-Q1, 2026, 2026-03-14, 2026-W11, FY2026, last-month, this-year, yesterday or 7d"


@dataclass(frozen=True)
class Period:
    start: int
    end: int
    name: str = ""
    unit: str | None = None
    """Set where the period is exactly one calendar unit, so that the one before it is a calendar unit too."""


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        similar = sorted(zone for zone in available_timezones() if zone.lower().endswith(name.lower()[-6:]))
        example = similar[0] if similar else "Europe/Berlin"
        raise UsageError(f'unknown time zone "{name}"; give a name such as {example} or UTC') from None


def parse_duration(text: str) -> int:
    """Seconds in `90s`, `15m`, `12h`, `7d` or `2w`."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip())
    if not match or not (seconds := round(float(match[1]) * _SECONDS[match[2]])):
        raise UsageError(f'"{text}" is not a length of time; write it like 60s, 15m, 12h, 7d or 2w')
    return seconds


def iso(moment: int) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Calendar:
    """A site's days, months and fiscal years. A fiscal year is named after the year in which it ends."""

    zone: ZoneInfo
    fiscal_year_start: int = 1

    def local(self, moment: int) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def midnight(self, day: date) -> int:
        return int(datetime(day.year, day.month, day.day, tzinfo=self.zone).timestamp())

    def moment(self, text: str) -> int:
        """ISO 8601, in this calendar's zone unless it states one, or epoch seconds."""
        text = text.strip()
        try:
            if re.fullmatch(r"0|\d{9,11}(\.\d*)?", text):
                return int(float(text))
            if re.fullmatch(r"\d{4}(-\d\d)?", text):
                return self.period(text).start
            parsed = datetime.fromisoformat(text)
            return int((parsed if parsed.tzinfo else parsed.replace(tzinfo=self.zone)).timestamp())
        except (ValueError, OverflowError):
            raise UsageError(
                f'"{text}" is not a time; write it like 2026-03-14, 2026-03-14T09:00:00Z or as epoch seconds'
            ) from None

    # The cards of a page cut the same years into days again and again.
    @lru_cache(1 << 13)  # noqa: B019  (a calendar is too small to leak)
    def containing(self, moment: int, unit: str) -> Period:
        """The hour, day, week (from Monday), month, quarter or year around a moment."""
        local = self.local(moment)
        if unit == "hour":
            start = moment - local.minute * 60 - local.second
            # The offset tells apart the two hours that share a name when clocks go back.
            return Period(start, start + HOUR, self.local(start).isoformat(timespec="minutes"), unit)
        if unit in ("day", "week"):
            first = local.date() - timedelta(local.weekday() if unit == "week" else 0)
            after = first + timedelta(7 if unit == "week" else 1)
            name = first.strftime("%G-W%V") if unit == "week" else first.isoformat()
            return Period(self.midnight(first), self.midnight(after), name, unit)
        shift = self.fiscal_year_start - 1 if unit.startswith("fiscal") else 0
        index = (local.year * 12 + local.month - 1 - shift) // _MONTHS[unit] * _MONTHS[unit]
        year, month = divmod(index, 12)
        stem = f"FY{year + bool(shift)}" if unit.startswith("fiscal") else str(year)
        name = stem + {1: f"-{month + 1:02}", 3: f"-Q{month // 3 + 1}", 12: ""}[_MONTHS[unit]]
        return Period(self._month(index + shift), self._month(index + shift + _MONTHS[unit]), name, unit)

    def split(self, period: Period, unit: str) -> Iterator[Period]:
        """The whole units that overlap a period, in order."""
        moment = period.start
        while moment < period.end:
            yield (current := self.containing(moment, unit))
            moment = current.end

    def before(self, period: Period) -> Period:
        """The calendar unit before this one, or else an equally long stretch."""
        if period.unit:
            return self.containing(period.start - 1, period.unit)
        return Period(2 * period.start - period.end, period.start)

    def period(self, text: str, *, clock: int | None = None, latest: int | None = None) -> Period:
        """A period by name.

        `last-month` and its kind follow the `clock`, so that a script run on the 1st gets the month just ended
        even if nothing was logged since. Spans such as `7d` reach back from `latest`, the last logged event.
        """
        clock = int(time.time()) if clock is None else clock
        word = {"today": "this-day", "yesterday": "last-day"}.get(text.strip().lower(), text.strip().lower())
        if re.fullmatch(r"\d+[smhdw]", word):
            end = clock if latest is None else latest
            return Period(max(0, end - parse_duration(word)), end + 1, word)
        which, _, unit = word.partition("-")
        if which in ("this", "last") and (unit := unit.replace("-", "_")) in UNITS:
            current = self.containing(clock, unit)
            return current if which == "this" else self.before(current)
        try:
            return self._dated(word)
        except (ValueError, OverflowError):
            raise UsageError(f'"{text}" is not a period; write it like {PERIOD_EXAMPLES}') from None

    def _dated(self, word: str) -> Period:
        if match := re.fullmatch(r"(fy)?(\d{4})(?:-q([1-4]))?", word):
            shift = (self.fiscal_year_start - 1 if match[1] else 0) % -12
            start = self._month(int(match[2]) * 12 + 3 * (int(match[3] or 1) - 1) + shift)
            return self.containing(start, ("fiscal_" if match[1] else "") + ("quarter" if match[3] else "year"))
        for pattern, ending, unit in (
            (r"\d{4}-\d\d", "-01", "month"),
            (r"\d{4}-w\d\d", "-1", "week"),
            (r"\d{4}-\d\d-\d\d", "", "day"),
        ):
            if re.fullmatch(pattern, word):
                return self.containing(self.midnight(date.fromisoformat(word.upper() + ending)), unit)
        raise ValueError(word)

    def _month(self, index: int) -> int:
        return self.midnight(date(index // 12, index % 12 + 1, 1))
