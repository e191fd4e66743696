"""The `accounting` file in its colon-separated flavors: Sun, Son of Grid Engine, Univa and Altair."""

import re
from functools import cache

import polars as pl

from serfboard.ingest.parsing.delimited import lines_at, read_fields, without_comments
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.gridengine.records import FROM_ACCOUNTING, add_records
from serfboard.ingest.readers.gridengine.values import LAST_TIME, seconds
from serfboard.store.tables import INT, REAL, TEXT

# By position, from 1. Univa's further fields, among them the command line, are never read.
FIELDS: dict[int, tuple[str, pl.DataType]] = {
    1: ("qname", TEXT),
    2: ("hostname", TEXT),
    3: ("group", TEXT),
    4: ("owner", TEXT),
    5: ("job_name", TEXT),
    6: ("job_number", INT),
    7: ("account", TEXT),
    9: ("submission_time", INT),
    10: ("start_time", INT),
    11: ("end_time", INT),
    12: ("failed", INT),
    13: ("exit_status", INT),
    14: ("ru_wallclock", REAL),
    15: ("ru_utime", REAL),
    16: ("ru_stime", REAL),
    32: ("project", TEXT),
    33: ("department", TEXT),
    34: ("granted_pe", TEXT),
    35: ("slots", INT),
    36: ("task_number", INT),
    37: ("cpu", REAL),
    38: ("mem", REAL),
    39: ("io", REAL),
    40: ("category", TEXT),
    41: ("iow", REAL),
    42: ("pe_taskid", TEXT),
    43: ("maxvmem", REAL),
    44: ("arid", INT),
}
_BEYOND = {45: ("ar_submission_time", INT), 46: ("field_46", TEXT), 47: ("field_47", TEXT)}
_AFTER_CATEGORY = 41
_LARGEST = {"slots": 10**7, "exit_status": 2**32 - 1}

_NUMBER, _PE_TASK = r"\d+(?:\.\d+)?", r"(?:NONE|\d+\.[^:]*)"
_LEFT, _RIGHT = r"^((?:[^:]*:){39})", rf":{_NUMBER}:{_PE_TASK}:{_NUMBER}"
# The category is not escaped. Where five fields follow it, they are taken from the right, so that no request can
# pass for them. Univa adds free text on the right, so there the first fields that fit are taken.
_FROM_THE_RIGHT = rf"{_LEFT}(.*)({_RIGHT}:\d+:\d+)$"
_FROM_THE_LEFT = rf"{_LEFT}(.*?)({_RIGHT}(?::\d+:\d+(?::.*)?)?)$"
_COLON = "\x1f"
_RECORD = re.compile(r"^[^:\n]*:(?:[^:\n]*:){4}\d+:[^:\n]*:-?\d+:\d+:\d+:\d+:(?:[^:\n]*:){30}", re.MULTILINE)


def _is_accounting(head: str) -> bool:
    return bool(_RECORD.search(head)) or is_only_a_header(head)


def is_only_a_header(head: str) -> bool:
    return head.startswith("# Version: ") and all(line.startswith("#") for line in head.splitlines())


def read_accounting(chunk: Chunk) -> Batch:
    batch = Batch()
    fields = read_fields(chunk.data, ":", FIELDS | _BEYOND, shifting=_AFTER_CATEGORY).with_columns(
        line=pl.int_range(pl.len(), dtype=pl.Int64) + chunk.first_line
    )
    univa = pl.max_horizontal("submission_time", "end_time") >= 10**11
    sound = _is_sound() & (pl.col("field_47").is_null() | univa) & ~pl.col("qname").str.starts_with("#")
    fields = fields.with_columns(sound=sound.fill_null(False))
    if not fields["sound"].all():
        suspects = without_comments(batch, lines_at(chunk, fields["line"].filter(~fields["sound"])))
        fields = pl.concat([fields, parse_lines(batch, suspects).with_columns(sound=True)])
    add_records(batch, with_completeness(fields), chunk.context, FROM_ACCOUNTING, only=pl.col("sound"))
    return batch


def parse_lines(batch: Batch, lines: pl.DataFrame, record: str = "text") -> pl.DataFrame:
    """The slower way, which allows for colons in the category and rejects what is still wrong."""
    lines = lines.with_columns(pl.col(record).str.strip_chars())
    right, left = (pl.col(record).str.extract_groups(pattern) for pattern in (_FROM_THE_RIGHT, _FROM_THE_LEFT))
    in_seconds = ~pl.col(record).str.contains(r"^(?:[^:]*:){8}(?:\d+:){0,2}\d{12}")
    split = lines.select(
        whole=record, parts=pl.when(in_seconds & right.struct[0].is_not_null()).then(right).otherwise(left)
    )
    parts = pl.col("parts").struct
    escaped = (parts[0] + parts[1].str.replace_all(":", _COLON, literal=True) + parts[2]).fill_null(pl.col("whole"))
    data = split.select((escaped + "\n").str.join()).item().encode()
    fields = read_fields(data, ":", FIELDS | _BEYOND).with_columns(
        pl.col("category").str.replace_all(_COLON, ":", literal=True), line=lines["line"]
    )
    # After a crash, two lines can run together; the second must not pass for part of the first one's request.
    colons = pl.col("category").str.count_matches(":", literal=True).fill_null(0)
    one_record = (colons == 0) | ((colons < 30) & pl.col("category").str.starts_with("-"))
    sound = fields.select((_is_sound() & one_record).fill_null(False)).to_series()
    bad = lines.filter(~sound)
    reasons = pl.Series([_fault(text) for text in bad[record]], dtype=pl.String)
    batch.add("rejects", bad.select("line", "text", reason=reasons))
    return fields.filter(sound)


def with_completeness(fields: pl.DataFrame) -> pl.DataFrame:
    later = pl.sum_horizontal(pl.col("arid", "ar_submission_time").is_not_null())
    return fields.with_columns(completeness=later * 10**6 + pl.col("category").str.len_bytes().fill_null(0))


@cache
def has_sound_values() -> pl.Expr:
    numbers = [name for name, kind in FIELDS.values() if kind != TEXT and name not in ("arid", "task_number")]
    signed = ("exit_status", "mem", "io", "iow", "maxvmem")
    return pl.all_horizontal(
        *(pl.col(name).is_finite() if name in signed else pl.col(name).is_between(0, 10**17) for name in numbers),
        *(pl.col(name).abs() <= largest for name, largest in _LARGEST.items()),
        *(seconds(pl.col(f"{name}_time")).fill_null(0) <= LAST_TIME for name in ("submission", "start", "end")),
        pl.col("task_number", "owner").is_not_null(),
    )


@cache
def _is_sound() -> pl.Expr:
    task = pl.col("pe_taskid")
    pe_task = (task == "NONE") | pl.when(task != "NONE").then(task).str.contains(r"^\d+\.")  # spares most the search
    return has_sound_values() & pe_task & (pl.col("arid").is_null() == pl.col("ar_submission_time").is_null())


def _fault(record: str) -> str:
    values = record.split(":")
    if len(values) < 43:
        return f"has {len(values)} of the 43 or more fields of an accounting record; it was cut short, or is none"
    for position, (name, kind) in FIELDS.items():
        if kind != TEXT and position <= len(values):
            value = values[position - 1]
            if not re.fullmatch(r"-?\d+" if kind == INT else r"-?\d+(\.\d*)?([eE][-+]?\d+)?", value):
                what = "a time" if name.endswith("_time") else "a number"
                shifted = "; a colon in a name, or two lines run together, may have shifted the fields"
                return f'{name} is "{value[:40]}", not {what}{shifted if len(values) > 45 else ""}'
    if len(values) > 45 and len(values[10]) < 12:
        return f"has {len(values)} fields, more than colons in its request explain; two lines may have run together"
    if len(values) == 44:
        return "has 44 fields, where accounting records have 43, or 45 and more; it was cut short"
    return "has an impossible value: an empty owner, a bad pe_taskid, or a time or amount that is negative or huge"


FORMAT = Format(
    "gridengine-accounting", "a Grid Engine accounting file", _is_accounting, read_accounting, joinable=True
)
