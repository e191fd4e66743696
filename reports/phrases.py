"""Amounts, dates and names as documents print them."""

import hashlib
import re
import unicodedata
from decimal import Decimal
from typing import Any

from serfboard.periods import Calendar, Period
from serfboard.words import number, percent

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


def exact(value: Decimal | None) -> str:
    """With every digit, and a true minus sign."""
    return "" if value is None else f"{value:,f}".replace("-", "−")


def moment(calendar: Calendar, at: int) -> str:
    return calendar.local(at).strftime("%Y-%m-%d %H:%M")


def month_title(name: str) -> str:
    return f"{_MONTHS[int(name[5:]) - 1]} {name[:4]}"


def period_title(calendar: Calendar, period: Period) -> str:
    if period.unit == "month":
        return month_title(period.name)
    if period.unit == "week":
        return f"Week {int(period.name[6:])} of {period.name[:4]}"
    return period.name if period.unit not in (None, "hour") else span(calendar, period)


def span(calendar: Calendar, period: Period) -> str:
    """The first and the last day, or the exact times where the period is not whole days."""
    if any(calendar.containing(at, "day").start != at for at in (period.start, period.end)):
        return f"{moment(calendar, period.start)} to {moment(calendar, period.end)}"
    first, last = (calendar.local(at).date() for at in (period.start, period.end - 1))
    return str(first) if first == last else f"{first} to {last}"


def budget_unit(unit: str) -> str:
    return f"{unit.replace('_', '-').replace('gpu', 'GPU')}s" if unit.endswith("_hour") else unit


def budget_warning(row: dict[str, Any]) -> str:
    """Of a row of the view `budgets` that has a warning."""
    unit = budget_unit(row["unit"])
    whole, left = f"{number(float(row['budget']))} {unit}", number(float(row["remaining"]))
    if row["warning"] == "spent":
        return f"the budget of {whole} is spent"
    if row["warning"] == "expiring":
        return f"the budget expires after {row['last_day']}, with {left} of {whole} left"
    running = f", and running jobs have taken another {number(float(row['running']))}" if row["running"] else ""
    pace = f"; at this pace it runs out on {row['runs_out']}" if row["runs_out"] else ""
    return f"the budget is nearly spent: {percent(row['used_fraction'])} of {whole} is used{running}{pace}"


def one_line(text: str) -> str:
    """Without line breaks, terminal escapes, or marks that turn the text around them backward."""
    hidden = ("Cc", "Cs", "Zl", "Zp")
    return "".join(
        " " if unicodedata.category(char) in hidden or char in "\u202a\u202b\u202d\u202e" else char for char in text
    )


def file_name(text: str) -> str:
    """A harmless part of a file's name. Different texts stay different, even where case is ignored."""
    safe = re.sub(r"[^\w-]+", "_", text).encode()[:60].decode(errors="ignore").strip("-")
    if safe == text == text.lower() and text:
        return text
    return f"{safe}.{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}".lstrip(".")
