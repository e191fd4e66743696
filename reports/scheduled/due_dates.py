"""When a report is due, and which period it then covers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from cronsim import CronSim

from serfboard.periods import Calendar, Period
from serfboard.settings.reports import ReportSettings


@dataclass(frozen=True)
class DueDate:
    period: Period
    """Its name is what makes two due dates the same, so that a period goes out once."""
    due: int | None = None
    """None where a person asked for the report."""


def period_at(calendar: Calendar, name: str, clock: int) -> Period:
    """A period that is not over yet is cut off at the clock, and so is not the one that will be due later."""
    period = calendar.period(name, clock=clock)
    if period.unit and period.start == clock:  # at midnight on the first, the month to date is the one that is over
        period = calendar.before(period)
    elif period.unit and not period.start < clock < period.end:
        return period
    elif not period.unit and period.name.endswith(("d", "w")):  # by the wall clock, or weeks would overlap in spring
        period = replace(period, start=int((calendar.local(clock) - timedelta(0, clock - period.start)).timestamp()))
    end = min(period.end, clock)
    until = calendar.local(end).strftime("%Y-%m-%dT%H%M")
    return Period(period.start, end, f"{period.name}-to-{until}")


def due_dates(report: ReportSettings, calendar: Calendar, after: int) -> Iterator[DueDate]:
    """Each new period, with the first time after `after` at which the schedule calls for it.

    As in cron, a time that the clocks skip comes right after the change, and one that they repeat comes once.
    """
    while fired := next(CronSim(report.cron, calendar.local(after)), None):
        # In the hour that is repeated, the next time by the wall can be one that has passed.
        due = int(fired.timestamp())
        if due <= after:
            after += 60
            continue
        period = period_at(calendar, report.period, due)
        yield DueDate(period, due)
        # Further calls within this unit of the calendar would only name the same period.
        after = calendar.containing(due, period.unit).end - 1 if period.unit and period.end <= due else due
