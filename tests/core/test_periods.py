from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from serfboard.errors import UsageError
from serfboard.periods import DAY, HOUR, UNITS, Calendar, Period
from tests.support import epoch

BERLIN = Calendar(ZoneInfo("Europe/Berlin"))
JULY = Calendar(ZoneInfo("UTC"), fiscal_year_start=7)


@pytest.mark.parametrize(
    ("calendar", "text", "start", "end"),
    [
        (BERLIN, "2026-03", "2026-03-01T00:00+01:00", "2026-04-01T00:00+02:00"),
        (BERLIN, "2026-Q4", "2026-10-01T00:00+02:00", "2027-01-01T00:00+01:00"),
        (BERLIN, "2026", "2026-01-01T00:00+01:00", "2027-01-01T00:00+01:00"),
        (BERLIN, "FY2026", "2026-01-01T00:00+01:00", "2027-01-01T00:00+01:00"),
        (BERLIN, "2026-W01", "2025-12-29T00:00+01:00", "2026-01-05T00:00+01:00"),
        (JULY, "FY2026", "2025-07-01T00:00Z", "2026-07-01T00:00Z"),
        (JULY, "FY2026-Q3", "2026-01-01T00:00Z", "2026-04-01T00:00Z"),
        (JULY, "2026-Q3", "2026-07-01T00:00Z", "2026-10-01T00:00Z"),
    ],
)
def test_a_named_period_has_its_calendar_bounds(calendar, text, start, end):
    period = calendar.period(text)
    assert (period.start, period.end, period.name) == (epoch(start), epoch(end), text)


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25), ("2026-06-01", 24)])
def test_a_day_on_which_clocks_change_has_23_or_25_differently_named_hours(day, hours):
    period = BERLIN.period(day)
    assert period.end - period.start == hours * HOUR
    assert len({hour.name for hour in BERLIN.split(period, "hour")}) == hours


def test_last_month_follows_the_clock_and_a_span_follows_the_data():
    moments = {"clock": epoch("2026-04-01T00:05+02:00"), "latest": epoch("2026-03-31T23:50+02:00")}
    assert BERLIN.period("last-month", **moments).name == "2026-03"
    assert BERLIN.period("yesterday", **moments).name == "2026-03-31"
    assert BERLIN.period("7d", **moments).start == moments["latest"] - 7 * DAY
    assert JULY.period("last-fiscal-year", **moments).name == "FY2025"


def test_the_period_before_a_month_is_a_month_and_before_any_other_as_long():
    assert BERLIN.before(BERLIN.period("2026-03")).name == "2026-02"
    assert BERLIN.before(Period(1000, 1300)) == Period(700, 1000)


@given(
    zone=st.sampled_from(["Europe/Berlin", "America/Sao_Paulo", "Asia/Kathmandu", "America/Havana"]),
    unit=st.sampled_from(UNITS),
    start=st.integers(1_400_000_000, 1_900_000_000),
)
def test_units_follow_each_other_with_no_gap(zone, unit, start):
    length = 10 * DAY if unit == "hour" else 400 * DAY
    units = list(Calendar(ZoneInfo(zone), 10).split(Period(start, start + length), unit))
    assert units[0].start <= start < units[0].end
    assert all(one.end == next.start for one, next in pairwise(units))


def test_a_time_with_no_zone_is_the_sites():
    assert BERLIN.moment("2026-03-14T09:00") == BERLIN.moment("2026-03-14T08:00:00Z") == BERLIN.moment("1773475200")


@pytest.mark.parametrize("text", ["2026-13", "march", "2026-02-30", "0d", "last-decade", "0000", ""])
def test_a_bad_period_is_refused_with_examples(text):
    with pytest.raises(UsageError, match="write it like"):
        BERLIN.period(text)
