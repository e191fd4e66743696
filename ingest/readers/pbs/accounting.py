"""The accounting log of OpenPBS, PBS Pro and Torque: `MM/DD/YYYY HH:MM:SS;TYPE;ID;MESSAGE`."""

import re

import polars as pl

from serfboard.ingest.parsing.columns import with_parts
from serfboard.ingest.parsing.delimited import RUN_TOGETHER, reject_unless, without_comments
from serfboard.ingest.parsing.stamps import CUT_EPOCH, epoch_of
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.pbs.jobs import FROM_LOG, JOB, RUN, as_finished, described, job_fields
from serfboard.ingest.readers.pbs.messages import words_of
from serfboard.ingest.readers.pbs.reservations import LOGGED_KEYS, add_logged_reservations
from serfboard.ingest.readers.pbs.values import CHECKPOINTED, id_parts

_OPENING = r"[0-9]{2}/[0-9]{2}/[0-9]{4} [0-9]{2}:[0-9]{2}:[0-9]{2};[A-Za-z];[^;\n]*;"
_RECORD = re.compile(f"^{_OPENING}", re.MULTILINE)
_EVENTS = {
    "Q": "pending",
    "S": "sent",
    "T": "sent",
    "R": "restart",
    "E": "deleted",
    "D": "canceled",
    "A": "canceled",
    "M": "deleted",
    "C": "checkpointed",
    "P": "provisioning",
    "p": "provisioned",
    "s": "trimmed",
    "u": "resized",
    "a": "altered",
    "z": "suspended",
    "r": "resumed",
}
_DETAILS = {"E": "ended without a run", "A": "aborted by the server", "T": "restarted from a checkpoint"}
_STARTS, _ENDS = ["S", "s", "c"], ["E", "R", "u", "e"]
_OF_RESERVATIONS = ["U", "Y", "B", "K", "k", "F"]
# All of one start share a key. After nodes were trimmed or given back, S and E still show the first placement; and
# the E of a job that was deleted after a requeue repeats the start of its R.
_RANKS = {"S": 0, "s": 1, "c": 2, "E": 1, "R": 2, "u": 3, "e": 3}
_SECRETS = r"(?is)(Variable_List|Submit_arguments|submit_args|executable|argument_list)=.*"
_NEEDED = pl.selectors.by_name(
    *RUN,
    "doubled",
    "type",
    "stamp",
    "time",
    "message",
    "is_array",
    "is_pro",
    "requestor",
    "destination",
    require_all=False,
)
# An array's parent has records that look like a long job's, and runs nothing.
_IS_PARENT = pl.col("is_array").is_not_null() & pl.col("task_id").is_null()
_SHORT_WALLTIME = r"resources_used\.walltime=(\d+(?::\d\d)?(?::\d?)?)$"
_QUARTER_HOUR, _FARTHEST_ZONE = 900, 14 * 3600


def read_accounting(chunk: Chunk) -> Batch:
    batch = Batch()
    if not chunk.data:
        return batch
    rows = _records(batch, chunk)
    # An E repeats all that its S says, so most starts, which are a third of a log, need not be parsed.
    repeated = _repeated_starts(rows)
    finished = _add_records(batch, chunk, rows.filter(~pl.col("line").is_in(repeated["line"].implode())))
    told = repeated.join(finished.filter("ran", pl.col("doubled").is_null()), left_on="end_line", right_on="line")
    sent = told.select("line", "job_id", "task_id", "submitted", "host", time="started", event=pl.lit(_EVENTS["S"]))
    batch.add("events", sent)
    if told.height < repeated.height:
        untold = repeated.join(told, on="line", how="anti")
        _add_records(batch, chunk, rows.join(untold, on="line", how="semi", maintain_order="left"))
    if "rejects" in batch.tables:
        batch.tables["rejects"] = [batch.frame("rejects").with_columns(pl.col("text").str.replace(_SECRETS, "$1=…"))]
    return batch


def _repeated_starts(rows: pl.DataFrame) -> pl.DataFrame:
    """The `line` of each S whose id and start stand in an E too, and the `end_line` of that."""
    message = pl.col("message").cast(pl.Binary).bin
    start = message.slice(message.find(b" start="), len(" start=1700000000 "))
    marks = rows.select("line", "type", "id", "is_array", "task_id", start=start).filter(
        pl.col("start").bin.ends_with(b" "), ~_IS_PARENT
    )
    ends = marks.filter(type="E").unique(["id", "start"], keep="first").select("id", "start", end_line="line")
    return marks.filter(type="S").join(ends, on=["id", "start"]).select("line", "end_line")


def _add_records(batch: Batch, chunk: Chunk, rows: pl.DataFrame) -> pl.DataFrame:
    """Gives the finished runs."""
    kind = pl.col("type")
    words = words_of(rows["message"])
    rows = rows.hstack(job_fields(words, rows.height, chunk.context, "requestor", "destination", *LOGGED_KEYS))
    rows = _timed(batch, chunk, rows)
    is_reservation = kind.is_in(_OF_RESERVATIONS) | ((kind == "A") & pl.col("id").str.contains(r"^[RSM]\d"))
    add_logged_reservations(batch, rows.filter(is_reservation))
    # License counts have no job, and Torque now and then writes a memory address in place of an id.
    of_jobs = ~is_reservation & (pl.col("job_id").is_not_null() | kind.is_in([*_STARTS, *_ENDS]))
    batch.ignored += rows.select((~of_jobs & ~is_reservation).sum()).item()
    rows = described(rows.filter(of_jobs), chunk.context).with_columns(pl.col("job_id").fill_null(pl.col("id")))
    rows = _sound(batch, chunk, rows).select(_NEEDED)  # each filter below copies every column
    runs = rows.filter(~_IS_PARENT, pl.col("user").is_not_null())
    runs = runs.with_columns(rank=FROM_LOG + kind.replace_strict(_RANKS, default=0))
    finished = _finished(runs.filter(kind.is_in(_ENDS)))
    batch.add("runs", finished.select(RUN))
    batch.add("runs", _going(runs.filter(kind.is_in(_STARTS)), finished))
    submissions = rows.filter(pl.col("user").is_not_null(), type="Q")
    batch.add("jobs", submissions.select(*JOB, seen="time", state=pl.lit("submitted")))
    told_by_runs = pl.col("line").is_in(
        finished.select(pl.col("line").filter("ran", kind == "E")).to_series().implode()
    )
    _add_events(batch, rows.filter(~(_IS_PARENT & (kind == "S")), ~told_by_runs))
    return finished


def _records(batch: Batch, chunk: Chunk) -> pl.DataFrame:
    lines = without_comments(batch, chunk.lines())
    # Seeking a whole opening in every line would take a tenth of a load.
    rest = pl.col("text").str.strip_chars_start().str.slice(len("MM/DD/YYYY HH:MM:SS;"))
    joined = pl.when(rest.str.contains(";[A-Za-z];")).then(rest).str.contains(_OPENING)
    lines = reject_unless(batch, lines, ~joined.fill_null(False), RUN_TOGETHER)
    rows = with_parts(lines, pl.col("text").str.splitn(";", 4), "stamp", "type", "id", "message")
    rows = rows.with_columns(pl.col("stamp").str.strip_chars().str.to_datetime("%m/%d/%Y %H:%M:%S", strict=False))
    whole = pl.col("stamp").dt.year().is_between(1971, 2100) & pl.col("message").is_not_null()
    rows = reject_unless(batch, rows, whole, "is not a record: MM/DD/YYYY HH:MM:SS;TYPE;ID;MESSAGE")
    known = pl.col("type").is_in([*_EVENTS, *_ENDS, *_STARTS, *_OF_RESERVATIONS, "L"])
    rows = reject_unless(batch, rows, known, pl.format('"{}" is no type of record', pl.col("type").str.head(20)))
    return with_parts(rows, id_parts(pl.col("id"))).with_columns(pl.col("task_id").replace("", None))


def _timed(batch: Batch, chunk: Chunk, rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `time`. A start or an end is given as an epoch too, which shows the server's offset from UTC."""
    zone, kind, clock = chunk.context.zone, pl.col("type"), pl.col("stamp").dt.epoch("s")
    stated = pl.when(kind == "S").then("start").when(kind == "E").then("end").cast(pl.Int64, strict=False)
    gap = clock - stated
    offset = (gap + _QUARTER_HOUR // 2) // _QUARTER_HOUR * _QUARTER_HOUR
    rows = rows.with_columns(shown=pl.when((gap - offset).abs() <= 120, offset.abs() <= _FARTHEST_ZONE).then(offset))
    carried = chunk.reader_state["number"][0] if chunk.reader_state is not None and chunk.reader_state.height else None
    shown = pl.col("shown")
    rows = rows.with_columns(
        by_server=clock - pl.coalesce(shown.forward_fill(), pl.lit(carried, pl.Int64), shown.backward_fill())
    )
    rows = rows.with_columns(by_zone=epoch_of(rows["stamp"], zone, rows["by_server"]))
    if last := rows["shown"].drop_nulls().tail(1).to_list():
        batch.reader_state = pl.DataFrame({"number": last})
    # Where the zone agrees with the server it is the better guide, since it knows when the clocks change.
    agrees = pl.when(shown.is_not_null()).then(pl.col("by_zone") == pl.col("by_server")).forward_fill()
    return rows.with_columns(time=pl.when(agrees).then("by_zone").otherwise(pl.coalesce("by_server", "by_zone")))


def _sound(batch: Batch, chunk: Chunk, rows: pl.DataFrame) -> pl.DataFrame:
    kind = pl.col("type")
    needed = {"user": [*_STARTS, "E", "u", "e"], "start": [*_STARTS, "u", "e"], "end": ["E"]}
    lacks = [
        pl.when(kind.is_in(kinds) & pl.col(key).is_null()).then(pl.lit(f"has no {key}; was the line cut?"))
        for key, kinds in needed.items()
    ]
    is_cut = _has_cut_walltime() | pl.col("text").str.contains(f" (?:start|end)={CUT_EPOCH}$")
    unsure = is_cut | (pl.lit(chunk.cut) & ~_is_whole().fill_null(False))
    reason = pl.coalesce(pl.when(unsure).then(pl.lit("may be half written")), "fault", *lacks)
    rows = reject_unless(batch, rows.with_columns(fault=reason), pl.col("fault").is_null(), pl.col("fault"))
    forged = pl.format(
        "{} has two values, as when an account or a job name imitates a key. "
        "The record counts, with the value in the server's place: check it before billing",
        "doubled",
    )
    reject_unless(batch, rows, pl.col("doubled").is_null(), forged)
    # Plain seconds that were cut look like a suspension. Of two copies with the same fields, the longer is whole.
    digits = pl.col("resources_used.walltime").str.len_bytes().fill_null(0).clip(0, 9)
    return rows.with_columns(completeness=pl.col("completeness") * 10 + digits)


def _has_cut_walltime() -> pl.Expr:
    """A copy of a log that is being written can have got a line end, as from grep. Torque 5 writes plain seconds, so a
    short walltime is cut only if the run lasted long enough for it to be the beginning of HH:MM:SS."""
    short = pl.col("text").str.extract(_SHORT_WALLTIME)
    as_clock = pl.col("wall_seconds") * 60.0 ** (2.0 - short.str.count_matches(":"))
    return (short != "0") & (as_clock <= pl.col("ended") - pl.col("started") + 60).fill_null(short.str.contains(":"))


def _is_whole() -> pl.Expr:
    """Whether a line with no newline has all that a bill rests on. What else it lacks, the next reading adds."""
    kind, wall = pl.col("type"), pl.col("wall_seconds")
    may_be_cut = pl.col("text").str.contains(_SHORT_WALLTIME)
    fits = (pl.col("ended") - pl.col("started") - wall).abs() <= 60
    never_ran = pl.col("exit_code").is_not_null() & pl.col("host").is_null()
    return (
        pl.when(kind.is_in(_ENDS))
        .then((wall.is_not_null() & (~may_be_cut | fits)) | never_ran)
        .otherwise(~kind.is_in(_STARTS) | pl.col("host").is_not_null())
    )


def _finished(rows: pl.DataFrame) -> pl.DataFrame:
    kind, wall, started = pl.col("type"), pl.col("wall_seconds"), pl.col("started")
    rows = as_finished(rows.with_columns(ended=pl.coalesce("ended", "time")))
    # A phase of a job that gave back nodes states the job's start, and its own walltime.
    phase_start = pl.max_horizontal(started, pl.col("ended") - wall.cast(pl.Int64))
    # A checkpointed job keeps its usage, and its E states all of it.
    kept = (kind == "R") & pl.col("is_pro") & pl.col("exit_code").is_in(CHECKPOINTED).fill_null(False)
    return rows.filter(pl.col("ran") | (kind == "E")).with_columns(
        pl.when(kept).then(0.0).otherwise(pl.col("wall_seconds", "cpu_seconds")).name.keep(),
        rank=pl.when(kept).then(FROM_LOG).otherwise("rank"),
        started=pl.when(kind.is_in(["u", "e"])).then(phase_start).otherwise(started),
        outcome=pl.when(kind.is_in(["R", "u"])).then(pl.lit("requeued")).otherwise("outcome"),
        status=pl.when(kind == "u").then(pl.lit("resized")).otherwise("status"),
        key_text=pl.when(kind == "u").then(pl.col("stamp").dt.epoch("s").cast(pl.String)).otherwise("key_text"),
    )


def _going(rows: pl.DataFrame, finished: pl.DataFrame) -> pl.DataFrame:
    """Starts whose end is not in this chunk. They have no `seen`, since the log goes on to tell what became of them."""
    key = ["job_id", "task_id", "user", "key_time", "key_text"]
    resized = pl.col("type") == "c"
    return (
        rows.drop_nulls("started")
        .with_columns(key_time="started", key_text=pl.lit(None, pl.String))
        .join(finished.select(key), on=key, how="anti", nulls_equal=True)
        .with_columns(
            started=pl.when(resized).then("time").otherwise("started"),
            completeness=pl.when(resized).then(pl.col("time") - pl.col("started")).otherwise("completeness"),
        )
        .select(RUN)
        .drop("ended", "outcome", "exit_code", "status", "wall_seconds", "cpu_seconds")
    )


def _add_events(batch: Batch, rows: pl.DataFrame) -> None:
    kind = pl.col("type")
    detail = pl.coalesce(
        pl.when(kind == "Q").then("queue"),
        pl.when(kind == "a").then("attributes"),
        pl.when(kind == "M").then("moved to " + pl.col("destination")),
        pl.when(kind.is_in(["A", "D"]) & (pl.col("completeness") == 0) & (pl.col("message") != "")).then("message"),
        kind.replace_strict(_DETAILS, default=None),
    )
    events = rows.filter(kind.is_in(list(_EVENTS))).select(
        "line",
        "job_id",
        "task_id",
        "submitted",
        "host",
        time=pl.when(kind == "S").then(pl.coalesce("started", "time")).otherwise("time"),
        event=kind.replace_strict(_EVENTS),
        actor=pl.col("requestor").str.splitn("@", 2).struct[0],
        detail=detail,
    )
    batch.add("events", events)


FORMAT = Format(
    "pbs-accounting",
    "the accounting log of OpenPBS, PBS Pro or Torque",
    lambda head: bool(_RECORD.search(head)),
    read_accounting,
    zoned=True,
    joinable=True,
)
