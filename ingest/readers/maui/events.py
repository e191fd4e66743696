"""Moab's events file: `HH:MM:SS EPOCH[:ID] TYPE OBJECT EVENT`, then a record by position or as `KEY=value`."""

import re

import polars as pl

from serfboard.ingest.parsing.delimited import RUN_TOGETHER, reject_unless, without_comments
from serfboard.ingest.parsing.stamps import CUT_EPOCH, LAST_TIME
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.maui.records import FIELDS, as_finished, described

_OPENING = r"\d\d:\d\d:\d\d +\d{9,10}(?::\d+)? +[a-z]+ +\S+ +[A-Z]{5,}"
_LINE = re.compile(rf"^{_OPENING}\b", re.MULTILINE)
_LEAD = 4
"""How much further on a job's fields stand than in Maui's record."""
_KEYS = {
    "nodes_asked": "REQUESTEDNC",
    "tasks_asked": "REQUESTEDTC",
    "user": "UNAME",
    "group": "GNAME",
    "limit": "WCLIMIT",
    "status": "STATE",
    "class": "RCLASS",
    "submit": "SUBMITTIME",
    "start": "STARTTIME",
    "end": "COMPLETETIME",
    "account": "ACCOUNT",
    "host_list": "TASKMAP",
}
_EVENTS = {
    "JOBSUBMIT": "pending",
    "JOBSTART": "sent",
    "JOBCANCEL": "canceled",
    "JOBREJECT": "deleted",
    "JOBPREEMPT": "preempted",
    "JOBRESUME": "resumed",
    "JOBHOLD": "held",
    "JOBCHECKPOINT": "checkpointed",
    "JOBMIGRATE": "migrated",
    "JOBFAILURE": "failed",
    "JOBEND": "deleted",
}
_STATES = {"NODEUP": "up", "NODEDOWN": "down"}
_RESERVATIONS = {"RSVSTART": "active", "RSVEND": "ended"}


def _word(at: int) -> pl.Expr:
    return pl.col("words").list.get(at - 1, null_on_oob=True)


def _field(at: int, key: str | None) -> pl.Expr:
    by_key = pl.col("whole").str.extract(rf"\s{key}=(\S+)") if key else None
    return pl.when("keyed").then(by_key).otherwise(_word(at))


def read_events(chunk: Chunk) -> Batch:
    batch, event = Batch(), pl.col("event")
    batch.notes.append("Moab's events are read by its manual and were not tested on a real file: check the totals")
    rows = (
        without_comments(batch, chunk.lines())
        .with_columns(whole="text", words=pl.col("text").str.extract_all(r"\S+"))
        .with_columns(
            # What is kept of a rejected line stops before anything that a user wrote.
            text=pl.col("words").list.head(5).list.join(" "),
            time=_word(2).str.split(":").list.first().cast(pl.Int64, strict=False),
            event=_word(5),
            keyed=_word(6).str.contains("=", literal=True).fill_null(False),
        )
    )
    sound = pl.col("time").is_between(1, LAST_TIME) & event.is_not_null()
    rows = reject_unless(batch, rows, sound, "is not an event: HH:MM:SS EPOCH TYPE OBJECT EVENT")
    rows = reject_unless(batch, rows, ~pl.col("whole").str.contains(rf"\S.*{_OPENING}"), RUN_TOGETHER)
    if chunk.cut:  # a record has no fixed length, so nothing shows that it is whole
        rows = reject_unless(
            batch, rows, pl.col("line") < chunk.first_line + chunk.line_count - 1, "may be half written"
        )
    batch.ignored += rows.filter(~event.is_in([*_EVENTS, *_STATES, *_RESERVATIONS])).height
    _add_jobs(batch, rows.filter(event.is_in(list(_EVENTS))))
    states = rows.filter(event.is_in(list(_STATES)))
    batch.add(
        "host_facts", states.select("line", "time", host=_word(4), fact=pl.lit("state"), text=event.replace(_STATES))
    )
    _add_reservations(batch, rows.filter(event.is_in(list(_RESERVATIONS))))
    return batch


def _add_jobs(batch: Batch, rows: pl.DataFrame) -> None:
    """Each event repeats the whole record, and all of one attempt share a key."""
    event, whole = pl.col("event"), pl.col("whole")
    is_cut = pl.when("keyed").then(whole.str.contains(rf"TIME={CUT_EPOCH}$")).otherwise(_word(38 + _LEAD).is_null())
    of_runs = event.is_in(["JOBSTART", "JOBEND"]) | ((event == "JOBCANCEL") & _word(9 + _LEAD).is_not_null())
    rows = reject_unless(batch, rows, ~(is_cut & of_runs), "is cut short; load a whole copy")
    fields = {name: _word(4) if at == 1 else _field(at + _LEAD, _KEYS.get(name)) for at, name in FIELDS.items()}
    records = rows.select("line", "text", "event", **fields)
    told = pl.col("user").is_not_null() & pl.col("submit").is_not_null()
    records = reject_unless(batch, records, told | ~event.is_in(["JOBEND"]), "has no user or no time of submission")
    # Of two copies of a line, one that was cut is the shorter.
    lines = rows.select("line", "time", "event", completeness=whole.str.len_bytes())
    jobs = described(batch, records).join(lines, on="line", maintain_order="left")
    what = event.replace_strict(_EVENTS, return_dtype=pl.String)
    batch.add("events", jobs.select("line", "time", "job_id", "task_id", "submitted", "host", event=what))
    jobs = jobs.drop_nulls("user")
    submitted = ("line", "job_id", "task_id", "user", "group", "account", "queue", "submitted", "cores")
    batch.add("jobs", jobs.filter(event="JOBSUBMIT").select(*submitted, seen="time", state=pl.lit("submitted")))
    going = jobs.filter(event="JOBSTART").drop_nulls("started").with_columns(key_time="started")
    batch.add("runs", going.drop("time", "event", "ended", "cpu_seconds", "status"))
    # Whether a JOBEND follows each JOBCANCEL is not known, so either ends the run, and the JOBEND has the last word.
    ends = jobs.filter(event.is_in(["JOBEND", "JOBCANCEL"])).with_columns(
        ended=pl.coalesce("ended", "time"),
        status=pl.when(event == "JOBCANCEL").then(pl.lit("Removed")).otherwise("status"),
        completeness=pl.col("completeness") + (event == "JOBEND") * 10**8,
    )
    batch.add("runs", as_finished(ends).drop("time", "event"))


def _add_reservations(batch: Batch, rows: pl.DataFrame) -> None:
    start, end = (_field(at, key).cast(pl.Int64, strict=False) for at, key in ((7, "STARTTIME"), (8, "ENDTIME")))
    told = rows.select(
        "line",
        "time",
        reservation_id=_word(4),
        name=_word(4),
        start=pl.when(start.is_between(1, LAST_TIME)).then(start),
        end=pl.when(end.is_between(1, 2**31 - 10**8)).then(end),  # an endless one ends with the 32-bit clock
        state=pl.col("event").replace(_RESERVATIONS),
        host=_field(13, "ALLOCNODELIST").replace("-", None).str.split(","),
    )
    batch.add("advance_reservations", told.with_columns(occurrence="start").explode("host"))


FORMAT = Format(
    "maui-moab-events", "Moab's events file", lambda head: bool(_LINE.search(head)), read_events, joinable=True
)
