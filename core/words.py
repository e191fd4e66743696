"""Figures and lists as people read them, alike on pages, in documents and on the terminal.

What is unknown is a dash, never 0.
"""

from collections.abc import Sequence

from serfboard.periods import DAY, HOUR, Calendar, Period

UNKNOWN = "–"
NONE = "(none)"


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    if abs(value) < 0.005:
        return "<0.01"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def counted(value: float, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def percent(fraction: float | None, digits: int = 0) -> str:
    if fraction is None:
        return UNKNOWN
    smallest = 10.0 ** -(digits + 2)
    if 0 < fraction < smallest / 2:
        return f"<{smallest:.{digits}%}"
    return f">{1 - smallest:.{digits}%}" if 1e-9 < 1 - fraction <= smallest / 2 else f"{fraction:,.{digits}%}"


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


def times(ratio: float) -> str:
    return "<0.1×" if 0 < ratio < 0.05 else f"{ratio:,.1f}×"


def job_name(job_id: str, task_id: str | None) -> str:
    return f"{job_id}.{task_id}" if task_id else job_id


def listing(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def key_name(key: str) -> str:
    """Within a sentence."""
    return " ".join(word.upper() if word in ("pi", "qos", "gpu", "id") else word for word in key.split("_"))


def key_heading(key: str) -> str:
    return key_name(key)[:1].upper() + key_name(key)[1:]


def moment(calendar: Calendar, at: int) -> str:
    return calendar.local(at).strftime("%Y-%m-%d %H:%M")


def span(calendar: Calendar, period: Period) -> str:
    """The first and the last day, or the exact times where the period is not whole days."""
    if any(calendar.containing(at, "day").start != at for at in (period.start, period.end)):
        return f"{moment(calendar, period.start)} to {moment(calendar, period.end)}"
    first, last = (calendar.local(at).date() for at in (period.start, period.end - 1))
    return str(first) if first == last else f"{first} to {last}"
