"""The types of record that the `reporting` file and `reporting.jsonl` share, apart from `acct`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from serfboard.ingest.parsing.delimited import reject_unless
from serfboard.ingest.reader import Batch, Context
from serfboard.ingest.readers.gridengine.values import (
    LAST_TIME,
    MEASURED_SIZES,
    amount,
    given,
    host_state,
    reservation_state,
    resource_kinds,
    seconds,
)

_JOB = "job_name owner group project department account"
_SHARE_FIELDS = (
    "curr_time# usage_time node_name user_name project_name shares# job_count level% total%# long_target_share "
    "short_target_share actual_share# usage# cpu mem io ltcpu ltmem ltio"
)


@dataclass(frozen=True)
class RecordType:
    fields: str
    """Their names in order; `#` marks those that must be numbers. The last takes any further colons."""
    add: Callable[[Batch, pl.DataFrame, Context], None]

    @property
    def names(self) -> list[str]:
        return self.fields.replace("#", "").split()

    @property
    def numbers(self) -> list[str]:
        return re.findall(r"(\S+)#", self.fields)


def _time(name: str) -> pl.Expr:
    return seconds(pl.col(name).cast(pl.Int64, strict=False))


def _owner() -> list[pl.Expr]:
    renamed = {"job_name": "name", "owner": "user"}
    return [given(pl.col(name)).alias(renamed.get(name, name)) for name in _JOB.split()]


def _add_submissions(batch: Batch, rows: pl.DataFrame, context: Context) -> None:
    submitted = _time("submission_time")
    columns = {"seen": submitted, "submitted": submitted, "state": pl.lit("submitted")}
    batch.add(
        "jobs", rows.select("line", *_owner(), job_id=pl.col("job_number").cast(pl.Int64, strict=False), **columns)
    )


def _add_events(batch: Batch, rows: pl.DataFrame, context: Context) -> None:
    job, task = (pl.col(name).cast(pl.Int64, strict=False) for name in ("job_number", "task_number"))
    # Every job ends with `deleted`; only this message means that someone deleted it.
    event = pl.when(event="deleted", message="job deleted").then(pl.lit("canceled")).otherwise("event")
    batch.add(
        "events",
        rows.select(
            "line",
            "host",
            time=_time("event_time"),
            job_id=job,
            task_id=pl.when(task > 0).then(task),
            submitted=_time("submission_time"),
            event=event,
            actor="user",
            detail="message",
        ),
    )
    # Each event names the owner too, which matters when the submission is in a file that was not loaded.
    _add_submissions(batch, rows.filter(event="sent").unique(["job_number", "submission_time"], keep="first"), context)


def _add_queue_states(batch: Batch, rows: pl.DataFrame, context: Context) -> None:
    states = rows.select(
        "line", time=_time("report_time"), host="hostname", queue="qname", text=host_state(pl.col("state"))
    )
    batch.add("host_facts", _changes(states.with_columns(fact=pl.lit("state")), ["host", "queue"], "text"))


def _values(rows: pl.DataFrame) -> pl.DataFrame:
    """One row per item of `name=value,...` or `name=used=capacity,...`."""
    item = pl.col("values").str.split_exact("=", 2).struct
    return (
        rows.with_columns(pl.col("values").str.split(","))
        .explode("values")
        .select(
            "line",
            time=_time("report_time"),
            host=pl.when(pl.col("hostname") != "global").then("hostname"),
            queue="qname" if "qname" in rows.columns else pl.lit(None, pl.String),
            name=item[0],
            value=amount(item[1]),
            capacity=amount(item[2]),
        )
        .filter(pl.col("value").is_not_null())
    )


def _add_loads(batch: Batch, rows: pl.DataFrame, context: Context) -> None:
    loads = _values(rows)
    batch.add("host_loads", loads)
    _add_sizes(batch, loads, MEASURED_SIZES, "value")


def _add_consumables(batch: Batch, rows: pl.DataFrame, context: Context) -> None:
    used = _values(rows)
    batch.add("host_loads", used)
    _add_sizes(batch, used, resource_kinds(context), "capacity")
    if "qname" in rows.columns:
        _add_queue_states(batch, rows, context)


def _add_sizes(batch: Batch, values: pl.DataFrame, facts: dict[str, str], column: str) -> None:
    sizes = values.select(
        "line",
        "time",
        "host",
        "queue",
        fact=pl.col("name").replace_strict(facts, default=None),
        value=column,
        text="name",
    ).drop_nulls(["host", "fact", "value"])
    batch.add("host_facts", _changes(sizes, ["host", "queue", "text"], "value"))


def _changes(facts: pl.DataFrame, subject: list[str], column: str) -> pl.DataFrame:
    """The first and last of each stretch with one value."""
    value = pl.col(column)
    return facts.filter((value.ne_missing(value.shift(1)) | value.ne_missing(value.shift(-1))).over(subject))


def _add_shares(batch: Batch, rows: pl.DataFrame, context: Context) -> None:
    """From the columns that `sharelog` and `sge_share_mon` have in common, as text."""
    numbers = {"shares": "shares", "target": "total%", "usage": "usage", "actual": "actual_share"}
    # The clock is read anew for each node, so a report can cross a second. It takes the time of its root.
    own = _time("curr_time")
    root = pl.when(node_name="/").then(own).forward_fill()
    batch.add(
        "shares",
        rows.select(
            "line",
            *(pl.col(theirs).cast(pl.Float64).alias(ours) for ours, theirs in numbers.items()),
            time=pl.when((own - root).is_between(0, 10)).then(root).otherwise(own),
            path="node_name",
            user=given(pl.col("user_name")),
            project=given(pl.col("project_name")),
        ),
    )


def _reservation(**columns: pl.Expr | str) -> Callable[[Batch, pl.DataFrame, Context], None]:
    def add(batch: Batch, rows: pl.DataFrame, context: Context) -> None:
        identity = {"reservation_id": pl.col("ar_number"), "submitted": _time("ar_submission_time")}
        batch.add("advance_reservations", rows.select("line", "time", **identity, **columns))

    return add


TYPES = {
    "new_job": RecordType(f"submission_time# job_number# task_number pe_taskid {_JOB} priority", _add_submissions),
    "job_log": RecordType(
        "event_time# event job_number# task_number# pe_taskid state user host state_time priority "
        f"submission_time# {_JOB} message",
        _add_events,
    ),
    "queue": RecordType("qname hostname report_time# state", _add_queue_states),
    "queue_consumable": RecordType("qname hostname report_time# state values", _add_consumables),
    "host": RecordType("hostname report_time# state values", _add_loads),
    "host_consumable": RecordType("hostname report_time# state values", _add_consumables),
    "sharelog": RecordType(_SHARE_FIELDS, _add_shares),
    "new_ar": RecordType("ar_submission_time# ar_number ar_owner", _reservation(user="ar_owner")),
    "ar_attr": RecordType(
        "event_time ar_submission_time# ar_number ar_name ar_account ar_start_time# ar_end_time# ar_granted_pe "
        "ar_granted_resources",
        _reservation(
            name=given(pl.col("ar_name")),
            account=given(pl.col("ar_account")),
            start=_time("ar_start_time"),
            end=_time("ar_end_time"),
        ),
    ),
    "ar_log": RecordType(
        "ar_state_change_time ar_submission_time# ar_number ar_state ar_event ar_message",
        _reservation(state=reservation_state(pl.col("ar_state"))),
    ),
    "ar_acct": RecordType(
        "ar_termination_time ar_submission_time# ar_number ar_qname ar_hostname ar_slots#",
        _reservation(queue="ar_qname", host="ar_hostname", cores=pl.col("ar_slots").cast(pl.Int32, strict=False)),
    ),
}
TYPES["ar_attribute"] = TYPES["ar_attr"]


def add_typed(batch: Batch, name: str, rows: pl.DataFrame, context: Context) -> None:
    """`rows` has a text column per field of the record type, and `line`, `text` and `time`."""
    for field in TYPES[name].numbers:
        value = pl.col(field).cast(pl.Float64, strict=False)
        sound = _time(field).fill_null(0).le(LAST_TIME) & (value >= 0) if field.endswith("_time") else value.is_finite()
        reason = pl.format(f'{field} of this {name} record is "{{}}", not a number', pl.col(field).fill_null(""))
        rows = reject_unless(batch, rows, sound, reason)
    TYPES[name].add(batch, rows, context)
