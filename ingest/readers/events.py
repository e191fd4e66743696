"""Our own JSON-lines events, by which any scheduler can report: `new_interval`, `record_entry` and `job_completed`."""

import json
import re
from collections.abc import Iterable
from functools import partial

import polars as pl

from serfboard.ingest.parsing.delimited import reject_unless
from serfboard.ingest.parsing.escapes import without_half_characters
from serfboard.ingest.parsing.plans import EntrySyntax, read_cycles
from serfboard.ingest.parsing.repeats import numbered
from serfboard.ingest.reader import Batch, Chunk, Context, Format, after_last_line
from serfboard.ingest.readers.gridengine.schedule import entries_from
from serfboard.ingest.readers.gridengine.values import LAST_TIME, seconds
from serfboard.store.tables import OUTCOMES

_EVENT = r'"event"\s*:\s*"{}"'
_ENTRY = {
    "job_id": "job",
    "ja_taskid": "task",
    "state": "state",
    "start_time": "start",
    "end_time": "length",
    "level_char": "level",
    "object_name": "object",
    "name": "resource",
    "utilization": "amount",
}
_TEXTS = ("job_id", "name", "user", "group", "account", "project", "department", "queue", "category")
_TIMES = ("submitted", "eligible", "started", "ended")
_AMOUNTS = ("cores", "gpus", "cpu_seconds", "wall_seconds", "memory_bytes", "max_memory_bytes", "time_limit_seconds")
COMPLETION_KEYS = (*_TEXTS, *_TIMES, *_AMOUNTS, "task_id", "ja_taskid", "hosts", "exit_code", "outcome")


def _values(texts: pl.Series, keys: Iterable[str]) -> pl.DataFrame:
    """Each key's value as text. A list or an object stays JSON, and a line that is not JSON gives nulls."""
    # From a data frame, Python writes 7 as 7.0 and a missing value as NaN. Within a text, a quote has a backslash.
    plain = texts.str.replace_all(r'(\w"\s*:\s*\d+)\.0+(\s*[,}])', "${1}${2}")
    plain = plain.str.replace_all(r'(\w"\s*:\s*)NaN\b', "${1}null")
    return plain.to_frame("text").select(pl.col("text").str.json_path_match(f"$.{key}").alias(key) for key in keys)


def _parse_entries(texts: pl.Series, context: Context) -> pl.DataFrame:
    values = _values(texts, ["event", *_ENTRY])
    fields = values.rename(_ENTRY).with_columns(pl.col("task").fill_null("1"), surplus=pl.lit(None, pl.String))
    absent = (
        pl.when(pl.col(key).is_null()).then(pl.lit(f"this record_entry has no {key}"))
        for key in _ENTRY
        if key != "ja_taskid"
    )
    fault = pl.coalesce(
        pl.when(pl.col("event").is_null()).then(pl.lit('is not a JSON object with an "event"')),
        pl.when(event="new_interval").then(pl.lit('"time" is missing, or is not epoch seconds')),
        pl.when(pl.col("event") != "record_entry").then(
            pl.lit('"event" is none of new_interval, record_entry and job_completed')
        ),
        *absent,
    )
    return entries_from(fields, context).with_columns(reason=pl.coalesce(values.select(fault).to_series(), "reason"))


def _add_completions(batch: Batch, lines: pl.DataFrame) -> None:
    rows = lines.hstack(_values(lines["text"], COMPLETION_KEYS))
    for key in ("job_id", "ended", "cores"):
        reason = f"this job_completed has no {key}, or is not valid JSON"
        rows = reject_unless(batch, rows, pl.col(key).is_not_null(), reason)
    for key in (*_TIMES, *_AMOUNTS, "exit_code"):
        number = pl.col(key).cast(pl.Float64, strict=False)
        value = seconds(number).fill_null(number) if key in _TIMES else number
        bounds = {"cores": (0, 10**7), "exit_code": (-(2**31), 2**31 - 1)}.get(key, (0, 10**15))
        sound = pl.col(key).is_null() | value.is_between(*((0, LAST_TIME) if key in _TIMES else bounds))
        reason_text = pl.format(f'{key} is "{{}}", not {"epoch seconds" if key in _TIMES else "an amount"}', key)
        rows = reject_unless(batch, rows, sound, reason_text)
        rows = rows.with_columns((seconds(number).cast(pl.Int64) if key in _TIMES else number).alias(key))
    started, ended, outcome = pl.col("started"), pl.col("ended"), pl.col("outcome")
    wall = pl.col("wall_seconds")
    rows = rows.with_columns(
        outcome.str.to_lowercase(), started=pl.coalesce(started, pl.when(wall > 0).then(ended - wall.cast(pl.Int64)))
    )
    rows = reject_unless(batch, rows, started.is_null() | (started <= ended), "started is after ended")
    has_run = ((outcome == "completed") | (pl.col("cpu_seconds") > 0)).fill_null(False)
    rows = reject_unless(batch, rows, started.is_not_null() | ~has_run, "has neither started nor wall_seconds")
    rows = reject_unless(batch, rows, outcome.is_null() | outcome.is_in(OUTCOMES), f"outcome is none of {OUTCOMES}")
    by_code = pl.when(exit_code=0).then(pl.lit("completed")).when(pl.col("exit_code") != 0).then(pl.lit("failed"))
    places = [_places(text) for text in rows["hosts"]]
    hosts = pl.Series([list(place) or None for place in places], dtype=pl.List(pl.String))
    cores = [list(place.values()) if place and None not in place.values() else None for place in places]
    task = pl.coalesce("task_id", "ja_taskid")
    batch.add(
        "runs",
        rows.select(
            "line",
            *_TEXTS,
            *_TIMES[:3],
            *(key for key in _AMOUNTS if key != "wall_seconds"),
            "exit_code",
            task_id=pl.when(task != "0").then(task),
            ended=pl.when(started.is_not_null()).then(ended),
            wall_seconds=pl.coalesce("wall_seconds", ended - started),
            outcome=pl.when(started.is_null())
            .then(pl.lit("not_started"))
            .otherwise(pl.coalesce(outcome, by_code, pl.lit("unknown"))),
            hosts=hosts,
            host=hosts.list.first(),
            host_cores=pl.Series(cores, dtype=pl.List(pl.Int32), strict=False),
            # The key of Grid Engine's own records, so that a run that is also in its logs counts once.
            key_time=pl.coalesce(ended, "submitted", 0),
            key_text=hosts.list.first(),
            rank=pl.lit(-1),
            completeness=pl.lit(0),  # the later of two corrects the earlier
        ),
    )


def _places(text: str | None) -> dict[str, int | None]:
    """From a list of hosts, an object of cores per host, or one name."""
    try:
        value = json.loads(without_half_characters(text)) if text and text[0] in "[{" else [text] if text else []
    except (ValueError, RecursionError):
        value = [text]
    if isinstance(value, dict):
        return {host: int(str(n)) if re.fullmatch("[0-9]{1,7}", str(n)) else None for host, n in value.items()}
    return dict.fromkeys(map(str, value))


def read_events(chunk: Chunk) -> Batch:
    batch, text = Batch(), pl.col("text")
    lines = chunk.lines()
    completed = text.str.contains(_EVENT.format("job_completed"))
    _add_completions(batch, lines.filter(completed))
    stated = pl.when(text.str.contains(_EVENT.format("new_interval"))).then(text).str.json_path_match("$.time")
    moment = seconds(stated.cast(pl.Float64, strict=False))
    lines, time = lines.filter(~completed), pl.when(moment <= LAST_TIME).then(moment).cast(pl.Int64)
    syntax = EntrySyntax(time.is_not_null(), time, _parse_entries)
    read_cycles(batch, chunk, partial(numbered, texts=lines["text"]), syntax, lines["line"].to_numpy())
    return batch


def _before_last_cycle(data: bytes) -> int:
    end = after_last_line(data)
    while (at := data.rfind(b'"new_interval"', 0, end)) >= 0:
        start = data.rfind(b"\n", 0, at) + 1
        if re.search(_EVENT.format("new_interval").encode(), data[start : data.index(b"\n", at)]):
            return start
        end = start
    return 0 if b'"record_entry"' in data else after_last_line(data)


FORMAT = Format(
    "events",
    "serfboard's JSON-lines events",
    lambda head: bool(re.search(_EVENT.format("(new_interval|record_entry|job_completed)"), head)),
    read_events,
    _before_last_cycle,
)
