"""Open Cluster Scheduler's `accounting.jsonl` and `reporting.jsonl`: the same records, one JSON object per line."""

import json
import re
from collections.abc import Mapping

import polars as pl

from serfboard.ingest.parsing.delimited import reject_unless, without_comments
from serfboard.ingest.parsing.escapes import without_half_characters
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.gridengine.accounting import FIELDS, has_sound_values, with_completeness
from serfboard.ingest.readers.gridengine.record_types import TYPES, add_typed
from serfboard.ingest.readers.gridengine.records import FROM_ACCOUNTING, FROM_REPORTING, add_records
from serfboard.ingest.readers.gridengine.values import LAST_TIME, seconds
from serfboard.store.tables import INT, REAL, TEXT

_RUSAGE = dict.fromkeys(("ru_wallclock", "ru_utime", "ru_stime"), REAL)
_USAGE = dict.fromkeys(("cpu", "mem", "io", "iow", "maxvmem"), REAL)
# Only these keys are decoded, so `submit_cmd_line` never is. Version 9.0.6 renamed `usage.usage` to `usage.eusage`.
_RECORD: dict[str, pl.DataType] = {
    **{name: kind for name, kind in FIELDS.values() if name not in _RUSAGE | _USAGE},
    "pe_task_id": TEXT,
    "ar_submission_time": INT,
    "usage": pl.Struct({"rusage": pl.Struct(_RUSAGE), "usage": pl.Struct(_USAGE), "eusage": pl.Struct(_USAGE)}),
}
_REQUIRED = ("job_number", "owner", "slots", "submission_time", "start_time", "end_time", "failed", "exit_status")
_COMMAND_LINE = r'("submit_cmd_line"\s*:\s*")(?:[^"\\]|\\.)*'
_CONSUMABLE = r'"([^"]+)"\s*:\s*\{\s*"utilization"\s*:\s*"?([^",]*)"?\s*,\s*"capacity"\s*:\s*"?([^"}]*)"?\s*\}'
_LIVE_USAGE = "online_usage"
_TYPE = re.compile(rf'^[ \t]*\{{.*"type"\s*:\s*"(?:acct|{_LIVE_USAGE}|{"|".join(TYPES)})"', re.MULTILINE)


def _is_reporting(head: str) -> bool:
    return any('"time"' in line and _TYPE.match(line) for line in head.split("\n"))


def _is_accounting(head: str) -> bool:
    keys = ('"job_number"', '"qname"', '"end_time"')
    return any(line.lstrip().startswith("{") and all(key in line for key in keys) for line in head.split("\n"))


def _decode(batch: Batch, lines: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """The lines beside their values. One that is absent or not of its type is null."""
    fields = _read(lines["json"], schema)
    if fields is None:
        lines = lines.with_columns(json=pl.Series([_mended(text) for text in lines["json"]], dtype=TEXT))
        reason = "is not a whole JSON object; it was cut short, or two lines ran together"
        lines = reject_unless(batch, lines, pl.col("json").is_not_null(), reason)
        fields = _read(lines["json"], schema)
    if fields is None:
        batch.add("rejects", lines.select("line", "text", reason=pl.lit("is JSON of a shape that cannot be read")))
        lines, fields = lines.clear(), pl.DataFrame(schema=schema)
    return lines.drop(*schema, strict=False).hstack(fields)


def _read(texts: pl.Series, schema: Mapping[str, pl.DataType]) -> pl.DataFrame | None:
    if texts.is_empty():
        return pl.DataFrame(schema=schema)
    if not texts.str.contains(r"^\s*\{.*\}\s*$").all():
        return None
    try:
        fields = pl.read_ndjson(texts.str.join("\n").item().encode(), schema=dict(schema), ignore_errors=True)
    except pl.exceptions.PolarsError:
        return None
    return fields if fields.height == len(texts) else None


def _mended(text: str) -> str | None:
    """An object as Polars can read it, which refuses a whole chunk for one line's sake."""
    try:
        value = json.loads(without_half_characters(text), parse_int=_integer, parse_float=_real, parse_constant=_real)
    except (ValueError, RecursionError):
        return None
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else None


def _integer(text: str) -> int | float | None:
    return int(text) if len(text) < 19 else _real(text)


def _real(text: str) -> float | None:
    return float(text) if abs(float(text)) < 1e300 else None


def _lines(batch: Batch, chunk: Chunk) -> pl.DataFrame:
    return without_comments(batch, chunk.lines()).with_columns(json="text")


def _without_command_lines(batch: Batch) -> Batch:
    """A rejected line is stored as text."""
    text = pl.col("text").str.replace_all(_COMMAND_LINE, "${1}…")
    # The rest of a line that was torn apart can begin within the command.
    text = pl.when(text.str.contains(r"^\s*\{")).then(text).otherwise(pl.lit("…"))
    batch.tables["rejects"] = [batch.frame("rejects").with_columns(text=text)]
    return batch


def _add_accounting(batch: Batch, lines: pl.DataFrame, context: Context, rank: int) -> None:
    usage = pl.col("usage").struct
    fields = _decode(batch, lines, _RECORD).with_columns(
        *(usage["rusage"].struct[name].alias(name) for name in _RUSAGE),
        *(pl.coalesce(usage["eusage"].struct[name], usage["usage"].struct[name]).alias(name) for name in _USAGE),
        pl.coalesce("pe_taskid", "pe_task_id", pl.lit("NONE")),
        pl.col("category").fill_null(""),
        pl.col("task_number").fill_null(0),
    )
    # An attempt that never started may state no usage. One that ran must state its times.
    unstarted, times = pl.when(pl.col("start_time") == 0).then(0), (*_RUSAGE, "cpu")
    fields = fields.with_columns(pl.col(name).fill_null(unstarted if name in times else 0) for name in _RUSAGE | _USAGE)
    reason = pl.coalesce(
        *(
            pl.when(pl.col(name).is_null()).then(pl.lit(f"{name} is missing, or not of its type"))
            for name in (*_REQUIRED, *times)
        ),
        pl.lit("has an impossible value: a time or amount that is negative or huge"),
    )
    add_records(batch, with_completeness(reject_unless(batch, fields, has_sound_values(), reason)), context, rank)


def read_accounting(chunk: Chunk) -> Batch:
    batch = Batch()
    _add_accounting(batch, _lines(batch, chunk), chunk.context, FROM_ACCOUNTING)
    return _without_command_lines(batch)


def _values(name: str) -> pl.Expr:
    """The keys here are the site's own, so they are rewritten as the list that the older file has."""
    text = pl.col("json")
    if name == "host":
        inside = text.str.extract(r'"load_values"\s*:\s*\{([^}]*)\}')
        return inside.str.replace_all(r'"\s*:\s*', "=").str.replace_all(r'["\s]', "")
    each = pl.element().str.replace(_CONSUMABLE, "${1}=${2}=${3}")
    return text.str.extract_all(_CONSUMABLE).list.eval(each).list.join(",")


def _numbered(accounted: pl.DataFrame, others: list[pl.DataFrame]) -> pl.DataFrame:
    """`ar_acct` can lack the reservation's number. Its submission, to the microsecond, also identifies it."""
    key = "ar_submission_time"
    numbers = pl.concat(rows.select(key, known="ar_number") for rows in others).drop_nulls().unique(key)
    return accounted.join(numbers, on=key, how="left").with_columns(pl.coalesce("ar_number", "known"))


def _one_node_each(lines: pl.DataFrame) -> pl.DataFrame:
    """The nodes of one sharelog can stand on a single line."""
    text = pl.col("json")
    apart = pl.when(text.str.contains(r'^\{"time":\d+,"type":"sharelog"')).then(text.str.replace_all(r"\}\{", "}\n{"))
    return lines.with_columns(json=apart.otherwise(text).str.split("\n")).explode("json")


def read_reporting(chunk: Chunk) -> Batch:
    batch = Batch()
    lines = _decode(batch, _one_node_each(_lines(batch, chunk)), {"time": INT, "type": TEXT})
    lines = lines.with_columns(time=seconds(pl.col("time")))
    sound = (pl.col("time") <= LAST_TIME) & pl.col("type").is_not_null()
    lines = reject_unless(batch, lines, sound, "lacks the time or the type that a reporting record has")
    reason = pl.format('"{}" is no type of reporting record', pl.col("type").str.head(40))
    lines = reject_unless(batch, lines, pl.col("type").is_in(["acct", _LIVE_USAGE, *TYPES]), reason)
    typed = {}
    for (name,), rows in lines.partition_by("type", as_dict=True).items():
        if name == _LIVE_USAGE:  # the job's final record holds all of it
            batch.ignored += rows.height
        elif name == "acct":
            _add_accounting(batch, rows, chunk.context, FROM_REPORTING)
        else:
            names = TYPES[name].names
            rows = _decode(batch, rows, dict.fromkeys(names, TEXT))
            rows = rows.with_columns(values=_values(name).fill_null("")) if "values" in names else rows
            typed[name] = rows.with_columns(pl.col("state").fill_null("")) if "state" in names else rows
    if "ar_acct" in typed:
        typed["ar_acct"] = _numbered(typed["ar_acct"], [rows for rows in typed.values() if "ar_number" in rows])
    for name, rows in typed.items():
        add_typed(batch, name, rows, chunk.context)
    return _without_command_lines(batch)


REPORTING = Format(
    "gridengine-reporting-json",
    "an Open Cluster Scheduler reporting.jsonl",
    _is_reporting,
    read_reporting,
    joinable=True,
)
ACCOUNTING = Format(
    "gridengine-accounting-json",
    "an Open Cluster Scheduler accounting.jsonl",
    _is_accounting,
    read_accounting,
    joinable=True,
)
