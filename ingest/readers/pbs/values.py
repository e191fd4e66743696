"""How PBS writes ids, times, sizes and exit codes."""

import re
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.ingest.parsing.stamps import LAST_TIME, ctime_seconds

SCHEDULER = "pbs"
MOST_CORES = 10**8
_UNITS = {prefix + unit: 1024.0**power for power, prefix in enumerate(("", *"kmgtp")) for unit in ("", "b", "w")}
_ID = r"^(?<job_id>[0-9]+)(?:(?<is_array>[\[-])(?<task_id>[0-9]*)\]?)?(?:\.(?<server>[^\s.@]+)\S*)?$"

# The two dialects give different meanings to the codes below -7.
_TORQUE_EXITS = {-10: "out_of_memory", -11: "timeout", -12: "timeout"}
_PRO_EXITS = {
    **dict.fromkeys((-11, -12, -15, -16, -18), "requeued"),
    **dict.fromkeys((-14, -20), "node_failure"),
    **dict.fromkeys((-26, -27), "out_of_memory"),
    **dict.fromkeys((-28, -29), "timeout"),
    -17: "canceled",
}
_DAEMON_RESTARTED = [-4, -5, -6]
_STOPPED = [base + signal for base in (256, 10000) for signal in (2, 9, 15)]
CHECKPOINTED = [-12, -15]


def id_parts(text: pl.Expr) -> pl.Expr:
    """A struct of `job_id`, `is_array`, `task_id` and `server`, all null for what is no job's id."""
    return text.str.extract_groups(_ID)


def whole(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


def moment(text: pl.Expr) -> pl.Expr:
    """A time of 0 means that it has not come."""
    return pl.when(whole(text).is_between(1, LAST_TIME)).then(whole(text))


def stamp_seconds(text: str, zone: ZoneInfo, near: int) -> int:
    """An epoch, or a date in the zone of whoever ran the command. 0 for none."""
    if re.fullmatch("[0-9]{1,10}", text):
        return int(text)
    return 0 if text == "UNKNOWN" else max(ctime_seconds(text, zone, near), 0)


def size(text: pl.Expr, word_bytes: pl.Expr | int = 8) -> pl.Expr:
    """In bytes. A word has 8 in PBS Pro and 4 in Torque."""
    unit = text.str.strip_chars_start("0123456789.").str.to_lowercase()
    scale = unit.replace_strict(_UNITS, default=None, return_dtype=pl.Float64)
    number = text.str.strip_chars_end("kmgtpbwKMGTPBW").cast(pl.Float64, strict=False)
    in_words = text.str.ends_with("w") | text.str.ends_with("W")
    return (number * scale * pl.when(in_words).then(word_bytes).otherwise(1)).cast(pl.Int64, strict=False)


def outcome(code: pl.Expr, is_pro: pl.Expr, out_of_time: pl.Expr) -> pl.Expr:
    by_dialect = (
        pl.when(is_pro)
        .then(code.replace_strict(_PRO_EXITS, default=None))
        .otherwise(code.replace_strict(_TORQUE_EXITS, default=None))
    )
    # 271 is both a deletion and, before PBS 22 or under Maui, the end of the time limit.
    common = (
        pl.when(code.is_null())
        .then(pl.lit("unknown"))
        .when(code == 0)
        .then(pl.lit("completed"))
        .when(code.is_in(_DAEMON_RESTARTED))
        .then(pl.lit("node_failure"))
        .when(code.is_in(_STOPPED) & out_of_time)
        .then(pl.lit("timeout"))
        .when(code.is_in(_STOPPED))
        .then(pl.lit("canceled"))
        .otherwise(pl.lit("failed"))
    )
    return pl.coalesce(by_dialect, common)
