import polars as pl
import pytest

from serfboard.ingest.parsing.columns import parsed
from serfboard.ingest.parsing.durations import clock_seconds, seconds_of
from serfboard.ingest.readers.gridengine.values import duration


def test_a_column_and_a_single_value_are_read_alike():
    seconds = {"7": 7, "10:00": 600, "100:00:01.5": 360_001.5, "2:03:04:05": 2 * 86400 + 3 * 3600 + 4 * 60 + 5}
    assert pl.select(clock_seconds(pl.lit(pl.Series(list(seconds))))).to_series().to_list() == list(seconds.values())
    assert {text: seconds_of(text) for text in seconds} == seconds


@pytest.mark.parametrize("text", ["", "1:x:3", "-5", "1:2:3:4:5", "1e9", "٣"])
def test_any_other_form_is_no_duration(text):
    assert parsed(clock_seconds, text) is None
    with pytest.raises(ValueError, match="not a duration"):
        seconds_of(text)


def test_grid_engine_leaves_out_parts_that_are_zero():
    assert [parsed(duration, text) for text in ("1::", ":30:", "1::1", "INFINITY")] == [3600, 1800, 3601, None]
