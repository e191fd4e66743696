"""Times as programs and spreadsheets write them."""

from zoneinfo import ZoneInfo

import polars as pl

from serfboard.errors import SourceError
from serfboard.ingest.parsing.stamps import LAST_TIME, epoch_of

NO_TIME = ("0", "-1", "Unknown", "None")
_SLASHED = r"(?-u)^(\d\d?)[-/](\d\d?)[-/](?:\d\d){1,2} "
_DAY = r"(?-u)^(?<a>\d{1,4})(?<mark>[-/.])(?<b>\d\d?)[-/.](?<c>\d{1,4})"
_CLOCK = r",?[T ]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)? ?(?<half>[AP]M)?"
_OFFSET = r" ?(?:(?<utc>Z|UTC)|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?$"


def order_shown(times: pl.DataFrame, name: str) -> str | None:
    """Whether the day or the month comes first, where a day beyond the 12th tells. `times` has `line` too."""
    stamps = times.unpivot(index="line").filter(pl.col("value").str.contains(_SLASHED))
    first, second = (stamps["value"].str.extract(_SLASHED, at).cast(pl.Int32) for at in (1, 2))
    if (first == second).all():
        return None
    if (first > 12).any() != (second > 12).any():
        return "dmy" if (first > 12).any() else "mdy"
    line, _, text = stamps.filter(first != second).sort("line").row(0)
    raise SourceError(
        f'{name}:{line}: "{text[:40]}" can be read in more than one way; write it like 2026-03-14 09:00, '
        'or set date_order = "dmy" or "mdy" in the file\'s [[source]]'
    )


def read_stamps(
    texts: pl.Series, zone: ZoneInfo, date_order: str | None, near: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """Epoch seconds, null where unreadable, and whether each stated no zone. `near` settles the hour that repeats."""
    text = pl.col("text")
    number = pl.when(text.str.contains(r"(?-u)^\d{9,13}([.,]\d*)?$")).then(text.str.extract(r"^(\d+)").cast(pl.Int64))
    frame = texts.to_frame("text").with_columns(epoch=pl.when(number >= 10**11).then(number // 1000).otherwise(number))
    parts = frame.select(
        pl.when(pl.col("epoch").is_null()).then(text).str.to_uppercase().str.extract_groups(_DAY + _CLOCK + _OFFSET)
    ).unnest("text")
    year_first = pl.col("a").str.len_chars() == 4
    month_first = ~year_first & (pl.col("mark") != ".") & (date_order == "mdy")
    year = pl.when(year_first).then("a").when(pl.col("c").str.len_chars() == 2).then("20" + pl.col("c")).otherwise("c")
    month = pl.when(month_first).then("a").otherwise("b")
    day = pl.when(year_first).then("c").when(month_first).then("b").otherwise("a")
    hour, half = pl.col("hour").cast(pl.Int32), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM").cast(pl.Int32))
    written = pl.format("{}-{}-{} {}:{}:{}", year, month, day, hour, "minute", pl.col("second").fill_null("00"))
    east = pl.col("hours").cast(pl.Int64) * 3600 + pl.col("minutes").cast(pl.Int64).fill_null(0) * 60
    local, offset = parts.select(
        local=written.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False),
        offset=pl.when(pl.col("utc").is_not_null()).then(0).when(sign="-").then(-east).otherwise(east),
    )
    zoneless = local.is_not_null() & offset.is_null()
    stated = frame["epoch"].fill_null(local.dt.epoch("s") - offset)
    found = stated.fill_null(epoch_of(local, zone, near)) if zoneless.any() else stated
    return found.set(~found.is_between(1, LAST_TIME).fill_null(True), None), zoneless
