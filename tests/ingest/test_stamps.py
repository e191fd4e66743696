from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from serfboard.ingest.parsing.stamps import ctime_seconds, epoch_of, local_seconds
from serfboard.ingest.readers.slurm.times import with_times
from tests.support import epoch

BERLIN = ZoneInfo("Europe/Berlin")
local = datetime.fromisoformat


@pytest.mark.parametrize(
    ("stamp", "near", "meant"),
    [
        ("2025-07-01T12:00", None, "2025-07-01T10:00Z"),
        ("2025-10-26T02:30", None, "2025-10-26T00:30Z"),
        ("2025-10-26T02:30", "2025-10-26T01:20Z", "2025-10-26T01:30Z"),
        ("2025-03-30T02:30", "2025-03-30T00:00Z", "2025-03-30T01:30Z"),
    ],
)
def test_a_stamp_takes_the_reading_nearest_to_what_is_known(stamp, near, meant):
    near = near and epoch(near)
    assert local_seconds(local(stamp), BERLIN, near) == epoch(meant)
    assert epoch_of(pl.Series([local(stamp)]), BERLIN, pl.Series([near], dtype=pl.Int64)).item() == epoch(meant)


@pytest.mark.parametrize(
    ("start", "end", "elapsed", "meant"),
    [
        ("02:30", "02:30", 3600, ("00:30", "01:30")),
        ("02:30", "04:00", 5400, ("01:30", "03:00")),
        ("02:30", "04:00", 9000, ("00:30", "03:00")),
        ("02:10", "02:20", 600, ("00:10", "00:20")),
        ("02:50", "02:10", None, ("00:50", "01:10")),
    ],
)
def test_elapsed_time_settles_the_hour_that_comes_twice(start, end, elapsed, meant):
    stamps = {"Submit": "00:00", "Eligible": "00:00", "Start": start, "End": end}
    rows = pl.DataFrame({name: f"2025-10-26T{time}:00" for name, time in stamps.items()} | {"job_id": "1", "state": ""})
    settled = with_times(rows, pl.lit(elapsed, pl.Int64), BERLIN).select("started", "ended")
    assert settled.row(0) == tuple(epoch(f"2025-10-26T{time}Z") for time in meant)


def test_a_date_with_no_year_takes_the_nearest_that_fits_its_weekday():
    assert ctime_seconds("Wed Dec 31 23:00:00", BERLIN, epoch("2026-01-02T00:00Z")) == epoch("2025-12-31T22:00Z")
    assert ctime_seconds("Tue Apr  9 15:01:47 2013", BERLIN) == epoch("2013-04-09T13:01:47Z")
    with pytest.raises(ValueError, match="not a time"):
        ctime_seconds("Tue Feb 30 15:01:47 2013", BERLIN)
