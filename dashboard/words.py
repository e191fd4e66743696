"""Numbers and times as people read them. What is unknown is a dash, never 0."""

from dataclasses import dataclass

from serfboard.periods import DAY, FOREVER, HOUR, Calendar, Period

UNKNOWN = "–"
NONE = "(none)"
_SPAN_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    if abs(value) < 0.005:
        return "<0.01"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def count(value: float, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def percent(fraction: float | None, digits: int = 0) -> str:
    if fraction is None:
        return UNKNOWN
    smallest = 10.0 ** -(digits + 2)
    return f"<{smallest:.{digits}%}" if 0 < fraction < smallest / 2 else f"{fraction:,.{digits}%}"


def duration(seconds: float | None) -> str:
    """The two largest units."""
    if seconds is None:
        return UNKNOWN
    whole = round(seconds)
    if whole >= 2 * DAY and whole % DAY < HOUR:
        return f"{whole // DAY:,} days"
    for size, unit, smaller, part in ((DAY, "d", HOUR, "h"), (HOUR, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= (2 * DAY if size == DAY else size):
            rest = whole % size // smaller
            return f"{whole // size:,} {unit} {rest} {part}" if rest else f"{whole // size:,} {unit}"
    return f"{whole} s"


def size(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    power = next((n for n in (4, 3, 2, 1) if value >= 1024**n), 0)
    return f"{round(value / 1024**power, 1):,g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def core_hours(core_seconds: float | None) -> str:
    return number(None if core_seconds is None else core_seconds / HOUR)


def job_name(job_id: str, task_id: str | None) -> str:
    return f"{job_id}.{task_id}" if task_id else job_id


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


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

    def full(self, moment: int | None) -> str:
        if moment is None:
            return UNKNOWN
        return f"{self.calendar.local(moment):%a} {self.date(moment)}, {self.time(moment)}"

    def brief(self, moment: int | None) -> str:
        if moment is None:
            return UNKNOWN
        if self.seconds and abs(moment - self.now) < 3 * HOUR:
            return self.time(moment)
        near = abs(moment - self.now) < 3 * DAY
        return f"{f'{self.calendar.local(moment):%a}' if near else f'{self.date(moment)},'} {self.time(moment)}"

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
            return f"Last {count(int(period.name[:-1]), _SPAN_UNITS[period.name[-1]]).removeprefix('1 ')}"
        if period.end == FOREVER:
            return f"Since {self.brief(period.start)}"
        if period.start == 0:
            return f"Until {self.brief(period.end)}"
        if all(self.calendar.local(edge).strftime("%H%M%S") == "000000" for edge in (period.start, period.end)):
            return f"{self.date(period.start)} – {self.date(period.end - 1)}"
        if max(abs(period.start - self.now), abs(period.end - self.now)) >= 3 * DAY:
            return " – ".join(f"{self.date(edge)}, {self.time(edge)}" for edge in (period.start, period.end))
        return f"{self.brief(period.start)} – {self.brief(period.end)}"
