"""Stamps that state no zone. They are read in the source's.

When clocks go back, an hour of stamps has two readings. A name such as CEST or elapsed time settles which is meant,
and failing that, the earlier holds. A stamp in the hour that spring skips is read by the clock of before the change.
"""

from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl

LAST_TIME = 2**32
"""In the year 2106. A later stamp is damage."""
CUT_EPOCH = r"(?:[1-9][0-9]{0,7}|[1-4][0-9]{8})"
"""A pattern for epoch seconds that lack their last digits. As a time they would be before 1986."""
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_CALENDAR_CYCLE = 28
"""Years after which dates fall on the same weekdays again."""


def readings(local: pl.Series, zone: ZoneInfo) -> tuple[pl.Series, pl.Series]:
    """The earlier and the later reading of naive datetimes, in epoch seconds. They are equal on all other days."""

    def read(stamps: pl.Series, ambiguous: Literal["null", "earliest", "latest"]) -> pl.Series:
        return stamps.dt.replace_time_zone(zone.key, ambiguous=ambiguous, non_existent="null").dt.epoch("s")

    if (only := read(local, "null")).count() == local.count():
        return only, only
    skipped = read(local - timedelta(days=1), "earliest") + 86400
    return read(local, "earliest").fill_null(skipped), read(local, "latest").fill_null(skipped)


def epoch_of(local: pl.Series, zone: ZoneInfo, near: pl.Series) -> pl.Series:
    """The reading that is nearer to `near`, such as a start plus the elapsed time."""
    early, late = readings(local, zone)
    return late.zip_with(((late - near).abs() < (early - near).abs()).fill_null(False), early)


def local_seconds(local: datetime, zone: ZoneInfo, near: int | None = None) -> int:
    """As `epoch_of`, for one stamp."""
    early, late = (int(local.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    return late if near is not None and late > early and abs(late - near) < abs(early - near) else early


def ctime_seconds(text: str, zone: ZoneInfo, near: int | None = None) -> int:
    """Of `Tue Feb 14 02:10:01 2023`, whatever this machine's locale. Raises ValueError.

    Without a year it takes the one nearest to `near` in which that date falls on that weekday.
    """
    try:
        weekday, month, day, clock, *rest = text.split()
        hour, minute, second = map(int, clock.split(":"))
        parts = (MONTHS.index(month) + 1, int(day), hour, minute, second)
        if rest or near is None:
            both = [datetime(int(rest[-1]), *parts, tzinfo=zone, fold=fold) for fold in (0, 1)]
            named = [int(one.timestamp()) for one in both if one.tzname() in rest]
            return named[0] if len(named) == 1 else local_seconds(both[0], zone, near)
        found = [local_seconds(local, zone, near) for local in _on_weekday(parts, WEEKDAYS.index(weekday), near, zone)]
        return min(found, key=lambda seconds: abs(seconds - near))
    except (ValueError, IndexError, OverflowError):
        raise ValueError(f'"{text[:40]}" is not a time') from None


def _on_weekday(parts: tuple[int, int, int, int, int], weekday: int, near: int, zone: ZoneInfo) -> list[datetime]:
    latest, found = datetime.fromtimestamp(near, zone).year + 1, []
    for year in range(latest, latest - _CALENDAR_CYCLE - 1, -1):
        try:
            local = datetime(year, *parts)  # noqa: DTZ001
        except ValueError:  # 29 February
            continue
        if local.weekday() == weekday:
            found.append(local)
    return found
