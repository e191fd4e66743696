"""Amounts, dates and names as documents print them."""

import hashlib
import re
import unicodedata
from decimal import Decimal
from typing import Any

from serfboard.periods import Calendar, Period
from serfboard.words import number, span

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


def exact(value: Decimal | None) -> str:
    """With every digit, and a true minus sign."""
    return "" if value is None else f"{value:,f}".replace("-", "−")


def month_title(name: str) -> str:
    return f"{_MONTHS[int(name[5:]) - 1]} {name[:4]}"


def period_title(calendar: Calendar, period: Period) -> str:
    if period.unit == "month":
        return month_title(period.name)
    if period.unit == "week":
        return f"Week {int(period.name[6:])} of {period.name[:4]}"
    return period.name if period.unit not in (None, "hour") else span(calendar, period)


def budget_unit(unit: str) -> str:
    return f"{unit.replace('_', '-').replace('gpu', 'GPU')}s" if unit.endswith("_hour") else unit


def budget_outlook(row: dict[str, Any]) -> str:
    """Of a row of the view `budgets`."""
    if row["used"] is None:
        return f"What it has used is unknown: {row['fault'] or 'the data does not reach into its time'}."
    used, whole, running = (number(float(row[name])) for name in ("used", "budget", "running"))
    text = f"It has used {used} of {whole} {budget_unit(row['unit'])}"
    text += f", and running jobs another {running}." if row["running"] else "."
    if row["runs_out"]:
        return f"{text} At this pace it runs out on {row['runs_out']}."
    return f"{text} Its last day is {row['last_day']}." if row["last_day"] else text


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
