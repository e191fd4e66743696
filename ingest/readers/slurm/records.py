"""Turns job records, from any form of `sacct` or from the jobcomp log, into runs and steps."""

import polars as pl

from serfboard.ingest.parsing.columns import json_objects, per_distinct
from serfboard.ingest.parsing.delimited import reject_unless
from serfboard.ingest.reader import Batch, Context
from serfboard.ingest.readers.slurm import values
from serfboard.ingest.readers.slurm.allocations import SPANS, with_amounts, with_hosts
from serfboard.ingest.readers.slurm.times import STAMPS, with_times
from serfboard.ingest.readers.slurm.values import NO_NODES, NO_TIME
from serfboard.periods import DAY
from serfboard.store.tables import INT, SMALL, TEXT

ROUGH, EXACT = 1, 2
"""Ranks. A rough record does not state its elapsed time, or the CPUs that it was given."""

_SHOWN = {"JobIDRaw": "raw_id", "QOS": "qos", "WCKey": "wckey", "Reason": "reason", "Priority": "priority"}
_SHOWN |= {"Constraints": "constraints", "AllocTRES": "allocated", "Reservation": "reservation"}
FIELDS = frozenset(
    {"JobID", "JobName", "Cluster", "User", "UID", "Group", "Account", "Partition", "State", "ExitCode", "NodeList"}
    | {"ElapsedRaw", "TimelimitRaw", "CPUTimeRAW", "NCPUS", "AllocCPUS", "ReqCPUS", "NNodes", "AllocNodes", "ReqMem"}
    | {"ReqTRES", "AllocGRES", "MaxRSS", "NTasks", "TRESUsageInTot", "ReservationId", *STAMPS, *_SHOWN, *SPANS}
    | {"ConsumedEnergy", "ConsumedEnergyRaw"}
)
"""Those that are read, as `sacct` heads them."""

JOB_ID = r"([0-9]+(?:\+[0-9]+)?)(?:_(?:([0-9]+)|\[([0-9,:%.-]+)\]?))?(?:\.([0-9][0-9+]*|[A-Za-z_+][A-Za-z0-9_+]*))?"
_WHOLE_NUMBERS = ("UID", "ElapsedRaw", "TimelimitRaw", "ReqCPUS", "NTasks", "Priority", "ReservationId", *STAMPS)
_GOING = ["RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING", "STOPPED", "SIGNALING", "STAGE_OUT"]
OUTCOMES = {"COMPLETED": "completed", "FAILED": "failed", "CANCELLED": "canceled", "REVOKED": "canceled"}
OUTCOMES |= {"TIMEOUT": "timeout", "DEADLINE": "timeout", "OUT_OF_MEMORY": "out_of_memory"}
OUTCOMES |= {"OUT_OF_ME": "out_of_memory", "NODE_FAIL": "node_failure", "BOOT_FAIL": "node_failure"}
# After each of these the job can go on in another record.
OUTCOMES |= dict.fromkeys(("REQUEUED", "PREEMPTED", "RESIZING", "EXPEDITING"), "requeued")
_DESCRIBED = {"name": "JobName", "group": "Group", "queue": "Partition", "account": "Account", "project": "Account"}
_DESCRIBED |= {"category": "ReqTRES", "time_limit_seconds": "limit", "qos": "QOS"}
# How much a field adds to a record's completeness. What bills depend on outweighs all the rest.
_WORTH = dict.fromkeys(("JobName", "Group", "Partition", "eligible", "limit", "max_memory_bytes", "hosts"), 1)
_WORTH |= dict.fromkeys(("ReqTRES", "QOS", "ExitCode", "State", "reservation_id", "suspended"), 1)
_WORTH |= {"AllocTRES": 32, "Account": 64}


def add_records(batch: Batch, fields: pl.DataFrame, context: Context, rank: int, cluster: str | None) -> None:
    """`fields` has `line`, `text` (fit to be kept as a reject) and any of FIELDS, as text. `cluster` is the file's."""
    if fields.is_empty():
        return
    given, fields = fields.columns, _as_printed(fields)
    rows = with_hosts(with_amounts(_with_identity(fields, given), context))
    rows = with_times(rows, pl.col("elapsed") + pl.col("suspended").fill_null(0), context.zone)
    rows = _with_course(_sound(batch, rows, cluster).drop("text", *STAMPS, *SPANS), given)
    is_step, waits = pl.col("step").is_not_null(), pl.col("state") == "PENDING"
    ids = rows.select("job_id", "step")
    if {"User", "UID"}.isdisjoint(given) and ids.filter(step="0").join(
        ids.filter(~is_step), on="job_id", how="anti"
    ).height:
        batch.notes.append(
            "some ids like 17.0 were read as steps, which add no usage, and their jobs are not in this dump; "
            "if they are jobs that were saved as decimal numbers, dump again with User among the fields"
        )
    if _looks_truncated(rows.select("step", "ran", "started", "eligible").filter(~is_step, "ran")):
        batch.notes.append(
            "several jobs start at the dump's first moment; if sacct had -T, load the dump before it too"
        )
    if rows.filter("going", ~is_step, pl.col("wall") > pl.col("limit") + DAY).height:
        batch.notes.append(
            "a job runs for longer than its limit by over a day, so Slurm has probably lost its end; it is estimated "
            "up to its limit, and not billed. See sacctmgr show runawayjobs"
        )
    described = {ours: pl.col(theirs) for ours, theirs in _DESCRIBED.items()} | {"user": pl.coalesce("User", "UID")}
    job = ("line", "job_id", "task_id", "submitted", "eligible", "cores", "gpus", "gpu_type")
    # A dump leaves out the jobs that are not yet eligible, so it is no listing of the queue.
    waiting = rows.filter(waits, ~is_step).select(*job, **described, seen="submitted", state=pl.lit("submitted"))
    batch.add("jobs", waiting)
    rows = rows.filter(~waits)
    rows = rows.with_columns(apart=False)
    if rows["step"].count():
        own = ((~is_step).cum_sum(), "job_id", "task_id")
        peak = pl.when(is_step).then("max_memory_bytes").otherwise(pl.col("max_memory_bytes").max().over(own))
        rows = rows.with_columns(max_memory_bytes=peak, apart=is_step.first().over(own))
    shown = [*_SHOWN, "suspended", "apart"]
    rows = rows.select(*job, *shown, **described | _columns(), rank=pl.lit(rank))
    runs = rows.filter(~is_step)
    batch.add("runs", runs.with_columns(attributes=_attributes(runs)).drop(shown))
    # A job's own row already holds the CPU time of its steps.
    # Its peak memory is among those that follow it. The model `run_details` looks at any step that stands apart.
    steps = rows.filter(is_step).with_columns(attributes=pl.when("apart").then(pl.lit('{"apart":true}')))
    batch.add("steps", steps.drop(*shown, "cpu_seconds", "hosts"))


def first_cluster(fields: pl.DataFrame) -> str | None:
    return next(filter(None, fields["Cluster"]), None) if "Cluster" in fields.columns else None


def _as_printed(fields: pl.DataFrame) -> pl.DataFrame:
    """All of FIELDS, null where empty. A program that saved the dump again may have written 17 as 17.0."""
    fields = fields.with_columns(
        pl.when(pl.col(name) != "").then(name).alias(name) if name in fields.columns else pl.lit(None, TEXT).alias(name)
        for name in FIELDS
    )
    numbers = [name for name in _WHOLE_NUMBERS if fields[name].str.ends_with(".0").any()]
    fields = fields.with_columns(pl.col(numbers).str.strip_suffix(".0"))
    # But 17.0 is also a step of the job 17. A step has no user, and its job has a row of its own.
    owned = pl.any_horizontal(pl.col("User", "UID", "Partition").is_not_null())
    for text in map(pl.col, ("JobID", "JobIDRaw")):
        if fields.select((owned & text.str.ends_with(".0")).any()).item():
            job = text.str.strip_suffix(".0")
            fields = fields.with_columns(pl.when(owned, ~job.is_in(text.implode())).then(job).otherwise(text))
    return fields


def _with_identity(rows: pl.DataFrame, given: list[str]) -> pl.DataFrame:
    parts = pl.col("parts").struct
    rows = rows.with_columns(parts=pl.coalesce("JobID", "JobIDRaw").str.extract_groups(f"^{JOB_ID}$"))
    rows = rows.with_columns(job_id=parts[0], task_id=pl.coalesce(parts[1], parts[2]), step=parts[3]).drop("parts")
    other = pl.when(pl.col("JobIDRaw").ne_missing(pl.col("JobID"))).then("JobIDRaw")
    rows = rows.with_columns(raw_id=other.str.extract("^([0-9]+)"))
    if {"User", "UID"} & set(given):
        # A spreadsheet takes the step 17.0 for a number, and saves it as 17. Unlike a job, a step has no user.
        job = pl.col("job_id")
        unowned = pl.all_horizontal(pl.col("step", "User", "UID", "Partition").is_null())
        rows = rows.with_columns(step=pl.when(unowned, job == job.shift()).then(pl.lit("0")).otherwise("step"))
    rows = per_distinct(rows, "State", state=lambda text: text.str.to_uppercase().str.extract("^([A-Z_]+)"))
    return per_distinct(rows.with_columns(pl.col("state").fill_null("")), "ExitCode", exit_code=exit_code)


def exit_code(text: pl.Expr) -> pl.Expr:
    """As a shell would give it: 128 and the signal, for a job that one killed."""
    status, signal = (text.str.extract(r"^(\d+):(\d+)$", at).cast(SMALL, strict=False) for at in (1, 2))
    return pl.when((status == 0) & signal.is_between(1, 127)).then(128 + signal).otherwise(status)


def _sound(batch: Batch, rows: pl.DataFrame, cluster: str | None) -> pl.DataFrame:
    def bad(name: str, kind: str) -> pl.Expr:
        return pl.format(f'{name} is "{{}}", not {kind}', pl.col(name).fill_null("").str.head(40))

    def unread(name: str, value: str) -> pl.Expr:
        return pl.col(name).is_not_null() & pl.col(value).is_null()

    mixed = "is of cluster {}, and the file began with {}; dump each cluster to its own file, with sacct -M NAME"
    faults = [
        (pl.col("job_id").is_null(), bad("JobID", "a job id")),
        (pl.col("Cluster") != pl.lit(cluster, TEXT), pl.format(mixed, pl.col("Cluster").str.head(40), pl.lit(cluster))),
        *(
            (unread(theirs, ours) & ~pl.col(theirs).is_in(NO_TIME), bad(theirs, "a time; set SLURM_TIME_FORMAT=%s"))
            for theirs, ours in STAMPS.items()
        ),
        (unread("ElapsedRaw", "elapsed") | (pl.col("elapsed") < 0), bad("ElapsedRaw", "a number of seconds")),
        (unread("Elapsed", "elapsed") & (pl.col("Elapsed") != "INVALID"), bad("Elapsed", "a duration")),
        (
            pl.col("cores").is_null(),
            pl.format('the CPU count is "{}", not a whole number', pl.col("cpus").fill_null("")),
        ),
        (unread("NodeList", "hosts") & ~pl.col("NodeList").is_in(NO_NODES), bad("NodeList", "a host list")),
        (pl.col("key_time").is_null() & (pl.col("state") != "PENDING"), pl.lit("has no time at all")),
    ]
    reason = pl.coalesce(pl.when(fault).then(why) for fault, why in faults)
    return reject_unless(batch, rows, ~pl.any_horizontal(fault.fill_null(False) for fault, _ in faults), reason)


def _with_course(rows: pl.DataFrame, given: list[str]) -> pl.DataFrame:
    """Whether, from when and for how long each ran."""
    submitted, started, ended, state, wall = map(pl.col, ("submitted", "started", "ended", "state", "wall"))
    paused = pl.col("suspended").fill_null(0)
    placed = pl.col("hosts").is_not_null() if "NodeList" in given else state != "CANCELLED"
    if "Start" not in given:
        rows = rows.with_columns(started=ended - pl.col("elapsed") - paused)
    # After a resize the record keeps the first start and counts from it. Its Submit is the resize, and so is the end
    # of the record before it.
    # But one that ends before its Submit was read in a wrong zone while the clocks went back.
    resize = pl.when((submitted <= ended).fill_null(True)).then(submitted)
    if "Submit" not in given:
        own = ("job_id", "task_id", "step", "started")
        is_resized = (state == "RESIZING") if "State" in given else pl.lit(True)
        before = pl.when(is_resized).then(ended).shift().over(own)
        resize = pl.when((before < ended).fill_null(ended.is_null())).then(before)
        rows = rows.with_columns(key_time=pl.coalesce(resize, "key_time"))
    return (
        rows.with_columns(
            wall=pl.coalesce("elapsed", (ended - started - paused).clip(0)),
            going=state.is_in(_GOING) | ((state == "") & ended.is_null() & ("End" in given)),
            overlap=pl.when(pl.col("step").is_null()).then((resize - started).clip(0)).fill_null(0),
        )
        .with_columns(
            # Some forms give a job that never started a start equal to its end.
            ran=started.is_not_null() & (placed | (wall > 0) | pl.col("going")).fill_null(False),
            seen=pl.when("going").then(started + wall.fill_null(0) + paused).otherwise(ended),
            ended=pl.when(~pl.col("going")).then(pl.coalesce(ended, started + wall + paused)),
            reservation_id=pl.coalesce("Reservation", pl.when(pl.col("ReservationId") != "0").then("ReservationId")),
        )
        .with_columns(started=started + pl.col("overlap"), wall=(wall - pl.col("overlap")).clip(0))
    )


def _looks_truncated(runs: pl.DataFrame) -> bool:
    started = pl.col("started")
    cut = runs.filter(started == started.min(), started % 900 == 0, pl.col("eligible") < started)
    return cut.height > 1


def _attributes(runs: pl.DataFrame) -> pl.Series:
    shown = (pl.when(pl.col(theirs) != "None").then(theirs).alias(ours) for theirs, ours in _SHOWN.items())
    suspended = pl.when(pl.col("suspended") > 0).then("suspended")
    return json_objects(runs.select(*shown, "billing", suspended_seconds=suspended))


def _columns() -> dict[str, pl.Expr | str]:
    ran, going, started, ended = map(pl.col, ("ran", "going", "started", "ended"))
    outcome = pl.col("state").replace_strict(OUTCOMES, default="unknown", return_dtype=TEXT)
    told = pl.sum_horizontal(pl.col(name).is_not_null().cast(INT) * worth for name, worth in _WORTH.items())
    # With -X there are no steps to add up, and sacct prints a time of 0.
    measured = pl.col("cpu_seconds") > 0
    return {
        **{name: name for name in ("step", "raw_id", "zoneless", "key_time", "seen")},
        **{name: name for name in ("nodes", "memory_bytes", "max_memory_bytes", "billing")},
        "energy_joules": pl.when(ran & ~going).then("energy_joules"),
        **{name: pl.when(measured).then(name) for name in ("cpu_seconds", "user_seconds", "system_seconds")},
        "started": pl.when(ran).then(started),
        "ended": pl.when(ran & ~going).then(pl.max_horizontal(started, ended)),
        "outcome": pl.when(~ran).then(pl.lit("not_started")).when(~going).then(outcome),
        "exit_code": pl.when(~going).then("exit_code"),
        "status": "State",
        "wall_seconds": pl.when(~ran).then(0).when(~going).then("wall"),
        "host": pl.when(ran).then(pl.col("hosts").list.first()),
        "hosts": pl.when(ran).then("hosts"),
        "reservation_id": "reservation_id",
        "scheduler": pl.lit(values.SCHEDULER),
        # -T cuts a record to the dump's window, so the longer record is the fuller one whatever its fields.
        "completeness": pl.col("wall").fill_null(0).clip(0, 2**24 - 1) * 128 + told + measured.fill_null(False) * 16,
    }
