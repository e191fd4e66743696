"""Prime and non-prime time, by a calendar in the form of PBS's `holidays` file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta

from serfboard.errors import UsageError
from serfboard.periods import DAY, Period
from serfboard.queries.engine import query
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot

PRIME, NON_PRIME = "prime", "non-prime"
_MOST_DAYS = 100_000
_CALENDARS = """
    WITH stated AS (
        FROM stored.configuration WHERE kind = 'prime'
        -- A cluster with no calendar of its own follows the site's.
        QUALIFY cluster = $cluster OR NOT bool_or(coalesce(cluster = $cluster, false)) OVER ()
    )
    SELECT object::INTEGER AS year, name, arg_max(value, (time, value)) FROM stated GROUP BY ALL
"""


def prime_stretches(snapshot: Snapshot, selection: Selection, window: Period) -> Iterator[tuple[int, str | None]]:
    """The key's value from each moment at which it changes. It is unknown without a calendar."""
    years: dict[int, dict[str, str]] = defaultdict(dict)
    cluster = selection.cluster or next(iter(selection.values("cluster")), None)
    for year, name, value in query(snapshot, _CALENDARS, cluster=cluster).iter_rows():
        years[year][name] = value
    if not years:
        yield 0, None
        return
    if (window.end - window.start) // DAY > _MOST_DAYS:
        raise UsageError(f"by prime, this period has over {_MOST_DAYS:,} days; choose a shorter one")
    zone, before = selection.calendar(snapshot).zone, None
    first, last = (datetime.fromtimestamp(moment, zone).date() for moment in (window.start, window.end))
    changes = {}
    for day in (first + timedelta(days) for days in range((last - first).days + 1)):
        # As in PBS, a calendar stays in force until the next is put in its place.
        calendar = years[max((year for year in years if year <= day.year), default=min(years))]
        for minute, label in _day(day, calendar):
            at = int((datetime.combine(day, time(), zone) + timedelta(minutes=minute)).timestamp())
            if label != before and at < max(window.end, window.start + 1):
                changes[max(at, window.start)] = before = label
    yield from sorted(changes.items())


def _day(day: date, calendar: Mapping[str, str]) -> list[tuple[int, str]]:
    """Each weekday has the minutes at which prime time begins and ends. It may wrap around midnight."""
    if str(day.timetuple().tm_yday) in calendar["holidays"].split():
        return [(0, NON_PRIME)]
    begins, ends = map(int, calendar[str(day.weekday())].split())

    def label(minute: int) -> str:
        return PRIME if (begins <= minute < ends if begins <= ends else not ends <= minute < begins) else NON_PRIME

    return [(minute, label(minute)) for minute in sorted({0, begins, ends}) if minute < 24 * 60]
