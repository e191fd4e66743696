"""Figures, names and times as the pages write them. Each keeps its exact value, for the card's file."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from serfboard import words
from serfboard.periods import DAY, FOREVER, HOUR, Calendar, Period
from serfboard.words import counted

NONE, UNKNOWN, HIDDEN = words.NONE, words.UNKNOWN, "Hidden"
count, job_name = counted, words.job_name
_SPAN_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}


class Written(str):
    """Text for a value."""

    value: object
    unit: str
    doubt: str
    """Why the figure is partial, hidden or unknown."""

    def __new__(cls, text: str, value: object = None, unit: str = "", doubt: str = "") -> "Written":
        self = super().__new__(cls, text)
        self.value, self.unit, self.doubt = value, unit, doubt
        return self


def number(value: float | None) -> Written:
    return Written(words.number(value), value)


def fixed(value: float | Decimal | None, digits: int, suffix: str = "") -> Written:
    return Written(UNKNOWN if value is None else f"{value:,.{digits}f}{suffix}", value)


def percent(fraction: float | None, digits: int = 0) -> Written:
    return Written(words.percent(fraction, digits), None if fraction is None else round(100 * fraction, 6), "%")


def duration(seconds: float | None) -> Written:
    return Written(words.duration(seconds), seconds, "s")


def size(value: float | None) -> Written:
    if value is None:
        return Written(UNKNOWN, None, "GiB")
    power = next((n for n in (4, 3, 2, 1) if value >= 1024**n), 0)
    text = f"{round(value / 1024**power, 1):,g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
    return Written(text, value / 1024**3, "GiB")


def core_hours(core_seconds: float | None) -> Written:
    return number(None if core_seconds is None else core_seconds / HOUR)


def times(ratio: float) -> Written:
    return Written(words.times(ratio), ratio)


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest as it is."""
    return text[:1].upper() + text[1:]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else Written(f"{text[: most - 1]}…", text)


def _dated(text: str, moment: int) -> Written:
    return Written(text, datetime.fromtimestamp(moment, UTC))


@dataclass(frozen=True)
class Clock:
    """Writes times in the site's zone, more briefly the nearer they are to `now`, the last logged event."""

    calendar: Calendar
    now: int
    seconds: bool = False

    def time(self, moment: int) -> str:
        return f"{self.calendar.local(moment):{'%H:%M:%S' if self.seconds else '%H:%M'}}"

    def date(self, moment: int) -> str:
        local = self.calendar.local(moment)
        return f"{local:%b} {local.day}" + ("" if local.year == self.calendar.local(self.now).year else f", {local:%Y}")

    @lru_cache(1 << 12)  # noqa: B019  (each series of a chart writes the same times, and a clock is too small to leak)
    def full(self, moment: int | None) -> str:
        if moment is None:
            return UNKNOWN
        return _dated(f"{self.calendar.local(moment):%a} {self.date(moment)}, {self.time(moment)}", moment)

    def brief(self, moment: int | None) -> str:
        if moment is None:
            return UNKNOWN
        if self.seconds and abs(moment - self.now) < 3 * HOUR:
            return _dated(self.time(moment), moment)
        near = abs(moment - self.now) < 3 * DAY
        day = f"{self.calendar.local(moment):%a}" if near else f"{self.date(moment)},"
        return _dated(f"{day} {self.time(moment)}", moment)

    def period(self, period: Period | None) -> str:
        if period is None:
            return "All data"
        if period.unit == "month":
            return f"{self.calendar.local(period.start):%B %Y}"
        if period.unit == "day":
            return self.date(period.start)
        if period.unit:
            return period.name.replace("-", " ") if period.unit != "hour" else self.full(period.start)
        if period.name:
            return f"Last {counted(int(period.name[:-1]), _SPAN_UNITS[period.name[-1]]).removeprefix('1 ')}"
        if period.end == FOREVER:
            return f"Since {self.brief(period.start)}"
        if period.start == 0:
            return f"Until {self.brief(period.end)}"
        if all(self.calendar.local(edge).strftime("%H%M%S") == "000000" for edge in (period.start, period.end)):
            return f"{self.date(period.start)} – {self.date(period.end - 1)}"
        if max(abs(period.start - self.now), abs(period.end - self.now)) >= 3 * DAY:
            return " – ".join(f"{self.date(edge)}, {self.time(edge)}" for edge in (period.start, period.end))
        return f"{self.brief(period.start)} – {self.brief(period.end)}"
