"""The tables, in no scheduler's dialect. Times are UTC epoch seconds; null means unknown, and as an end, endless."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import polars as pl

from serfboard.store.columns import (
    AMOUNT,
    BILLED,
    COUNT,
    COUNTS,
    LABEL,
    LABELS,
    NUMBER,
    OWNER,
    PRIVATE,
    RESERVATION,
    STATUS,
    TIME,
    TRUTH,
    UNLESS_QUOTA,
    Column,
    text,
)

TEXT, INT, SMALL, REAL, FLAG = pl.String(), pl.Int64(), pl.Int32(), pl.Float64(), pl.Boolean()

TIME_COLUMNS = frozenset(
    {"time", "seen", "submitted", "eligible", "started", "ended", "start", "end", "not_before", "not_after"}
    | {"as_of", "loaded"}
)
OUTCOMES = (
    "completed",
    "failed",
    "canceled",
    "timeout",
    "out_of_memory",
    "node_failure",
    "requeued",
    "not_started",
    "unknown",
)


@dataclass(frozen=True)
class Table:
    name: str
    declared: Mapping[str, Column]
    key: str | None = None
    times: tuple[str, ...] = ()
    """Each part knows the range of these columns, and of the `key`, so that it is read only where it matters."""
    is_usage: bool = False
    """Whether finance may see whose each row is."""
    own: str | None = None
    """SQL for the rows that are a restricted viewer's own. By default those with their `user` or `project`."""
    shown: str = "true"
    """SQL for the rows that such a viewer gets at all."""

    @cached_property
    def columns(self) -> dict[str, pl.DataType]:
        return {name: column.kind for name, column in self.declared.items()}

    @property
    def listed(self) -> str:
        """Its columns, in SQL."""
        return ", ".join(f'"{name}"' for name in self.declared)

    def conform(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with exactly this table's columns; those that it lacks are null."""
        if list(frame.schema.items()) == list(self.columns.items()):
            return frame
        if unknown := set(frame.columns) - set(self.columns):
            raise ValueError(f"{self.name} has no column {sorted(unknown)}")
        # Series by series, because building an expression per column takes longer than a small commit does.
        present = frame.to_dict()
        columns = {
            name: present[name] if name in present else _nulls(kind, frame.height.bit_length()).head(frame.height)
            for name, kind in self.columns.items()
        }
        return pl.DataFrame([_as(column, name, self.columns[name]) for name, column in columns.items()])

    def empty(self) -> pl.DataFrame:
        return self._empty.clone()

    @cached_property
    def _empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.columns)  # which takes milliseconds for a wide table


@cache
def _nulls(kind: pl.DataType, bits: int) -> pl.Series:
    return pl.Series(dtype=kind).clear(1 << bits)


def _as(column: pl.Series, name: str, kind: pl.DataType) -> pl.Series:
    return (column if column.dtype == kind else column.cast(kind)).alias(name)


def job_numbers(ids: pl.Series) -> pl.Series:
    """The first number in each job id, or 0. Schedulers count up, so a range of them finds a job's parts."""
    numbers = ids.cast(INT, strict=False)
    if numbers.has_nulls():
        numbers = numbers.fill_null(ids.str.extract("([0-9]{1,18})").cast(INT)).fill_null(0)
    return numbers


def _logged(name: str, /, **columns: Column) -> Table:
    """A table filled from sources. Each row keeps its source, by number, and its line."""
    return Table(name, {"cluster": LABEL, **columns, "source": COUNT, "line": NUMBER})


def _records(name: str, *more: str) -> Table:
    return replace(
        _logged(name, **_RECORD), key="key_time", times=("submitted", "started", "ended", *more), is_usage=True
    )


_JOB: dict[str, Column] = {
    "job_id": LABEL,
    "task_id": LABEL,  # null outside arrays
    "name": BILLED,
    "user": OWNER,
    "group": OWNER,
    "account": OWNER,
    "project": OWNER,
    "department": OWNER,
    "queue": LABEL,
    "pe": LABEL,  # parallel environment
    "category": BILLED,  # the resource request
    "submitted": TIME,
    "eligible": TIME,
    "started": TIME,
    "cores": COUNT,
    "time_limit_seconds": NUMBER,
    "attributes": PRIVATE,  # a JSON object of whatever else is worth showing; never an environment or a command line
    "qos": OWNER,  # it can be named after a group
    "gpus": AMOUNT,
    "gpu_type": LABEL,  # several are joined by +
}

_RECORD: dict[str, Column] = {
    **_JOB,
    "ended": TIME,  # null while the run is going, and if it never started
    "outcome": LABEL,  # one of OUTCOMES; null while the run is going
    "exit_code": COUNT,
    "status": STATUS,  # the scheduler's own code
    "nodes": COUNT,
    "memory_bytes": NUMBER,  # requested, for the whole run
    "max_memory_bytes": NUMBER,  # used
    "wall_seconds": AMOUNT,  # as the record states it; null if it states no usage, which makes the run an estimate
    "cpu_seconds": AMOUNT,
    "user_seconds": AMOUNT,
    "system_seconds": AMOUNT,
    "memory_gb_seconds": AMOUNT,
    "io_gb": AMOUNT,
    "io_wait_seconds": AMOUNT,
    "host": LABEL,  # the master, or only, host
    "hosts": LABELS,  # every host, where the record names them all
    "host_cores": COUNTS,  # beside `hosts`, where the record says
    "reservation_id": RESERVATION,
    "scheduler": LABEL,
    "step": LABEL,  # in `steps`: which task or step of the run
    # Identity and precedence; see identity/.
    "raw_id": PRIVATE,  # the job's other id: Slurm's JobIDRaw, unless JobID is the same, or LSF's on the other cluster
    "server": PRIVATE,  # that gave the id, where several can
    "zoneless": TRUTH,  # its stamps state no zone
    "composed": TRUTH,  # a row made of several records, which all lie in the shadow table
    "key_time": TIME,
    "key_text": PRIVATE,
    "rank": COUNT,
    "seen": TIME,  # null in an unfinished run from a log that goes on to tell what became of it
    "completeness": COUNT,
    # Why the record was not believed, the value that it states, and the one that stands above; see plausibility.py.
    "suspect": LABEL,
    "stated": AMOUNT,
    "counted": AMOUNT,
    # What each task but the master asked for, where Grid Engine's request tells them apart.
    "slave_gpus": AMOUNT,
    "slave_memory_bytes": NUMBER,
    "billing": AMOUNT,  # the scheduler's weight for each second of the run
    "energy_joules": AMOUNT,  # what the meters of its hosts counted meanwhile, for whichever runs were on them
}

GPU_TYPE = r"(?:^|[ ,:])gpu_?(?:type|model)=([^ ,:+]+)"
"""In a `category`. Grid Engine and PBS have no resource of their own for it, and these are the names that sites use."""
INTERIM = "(interim)"
"""The `step` of a record written in mid-run. It gives the start and earlier usage to a run ranked REMAINDER."""
REMAINDER = 0
"""The `rank` of a record that leaves out what its interim records hold. Better sources rank higher."""
FROM_TABLE = -1
"""The `rank` of a row of a table of jobs, which tells at second hand what any scheduler's own log tells better."""

# An event names no owner. Ids get reused, so it belongs to the job that was submitted at the time that it states.
_OWN_EVENT = """(cluster, job_id, coalesce(submitted, -1)) IN (
    SELECT cluster, job_id, submitted FROM stored.jobs WHERE is_own("user", project)
    UNION SELECT cluster, job_id, submitted FROM stored.runs WHERE is_own("user", project)
)"""
_SETTING = text("if(kind = 'reservation', anonymous_reservation({it}), {it})")

_ALL = (
    _records("runs"),
    _records("steps"),
    # Every record as it was read that is not itself the row of its attempt. Rows are made again from these.
    _records("shadowed_runs", "seen"),
    _records("shadowed_steps", "seen"),
    # Proven: the source tells runs so many seconds later than the other one does.
    _logged("zone_shifts", other=COUNT, seconds=NUMBER),
    # A job as seen at a moment. `state` is submitted (a logged submission), or, in a status listing, waiting, held,
    # error, running, suspended or exiting. `tasks` counts the array tasks that the row stands for.
    _logged("jobs", seen=TIME, **_JOB, state=LABEL, status=STATUS, tasks=COUNT, comment=PRIVATE),
    replace(
        _logged(
            "events",
            time=TIME,
            job_id=LABEL,
            task_id=LABEL,
            submitted=TIME,
            event=LABEL,
            actor=PRIVATE,
            host=LABEL,
            detail=PRIVATE,
        ),
        own=_OWN_EVENT,
    ),
    # A source is one segment of cycles. Ordinal 0 holds the lines before its first separator.
    _logged(
        "cycles",
        ordinal=COUNT,
        kind=LABEL,  # pass, or snapshot
        time=TIME,  # only where the cycle itself tells
        not_before=TIME,
        not_after=TIME,
        entries=COUNT,
        digest=NUMBER,  # equal for cycles with equal text
        # A snapshot gives way to one of higher rank, as a resource manager's does to its scheduler's. Ordinal 0 has one
        # where it is a whole cycle.
        rank=COUNT,
    ),
    # A cycle that a follower saw appear between two polls.
    _logged("cycle_clocks", ordinal=COUNT, time=TIME, not_before=TIME, not_after=TIME),
    # Each entry once, with the ordinals of the first and last cycle in its source that hold it.
    _logged(
        "entries",
        first=COUNT,
        last=COUNT,
        job_id=LABEL,  # null for an advance reservation, which is written once and canceled by negative amounts
        task_id=LABEL,
        state=LABEL,
        start=TIME,
        end=TIME,
        level=LABEL,  # P parallel environment, G global, H host, Q queue on a host, L quota
        object=UNLESS_QUOTA,
        resource=UNLESS_QUOTA,
        amount=AMOUNT,
        queue=LABEL,
        host=LABEL,
        kind=LABEL,  # what the resource is, where known: cores, gpus or memory
    ),
    # What the scheduler says of a host, or with `queue`, of that queue on it. Each holds until the next of its kind.
    # `host` can be a group (`@name`). Facts: cores, gpus and memory (allocatable; `text` names the resource),
    # processors, installed_memory, state (`text` is up, down or disabled), offline (cores of a host that is up) and
    # gpu_type (`text`). A row `listed` has no host, and says that its listing names them all, and how many.
    _logged(
        "host_facts",
        time=TIME,
        host=LABEL,
        queue=LABEL,
        fact=LABEL,
        value=AMOUNT,
        text=LABEL,
        rank=COUNT,  # at one time the highest wins, as a queue's value for one host does over its default
    ),
    _logged("host_groups", time=TIME, name=LABEL, member=LABEL),
    # Measured values: load, and how much of a consumable is in use, and the free cores that are stranded.
    # With `text`: status, properties and note.
    _logged(
        "host_loads",
        time=TIME,
        host=LABEL,
        queue=LABEL,
        name=LABEL,
        value=AMOUNT,
        capacity=AMOUNT,
        text=text("if(name IN ('status', 'properties'), text, NULL)"),  # a note can blame someone
    ),
    # A node of the share tree. `usage` and `actual` are null where only the configuration was read.
    _logged(
        "shares",
        time=TIME,
        path=text("if(path = '/', path, NULL)"),
        user=OWNER,
        project=OWNER,
        shares=AMOUNT,
        target=AMOUNT,
        usage=AMOUNT,
        actual=AMOUNT,
        bound=LABEL,  # floor or ceiling, where the target is only that
    ),
    # Each row tells something of one advance reservation; `host` and `cores` come one row per host. With no `cores` it
    # takes the whole host, and the host `@all` is every one. A row in the state `listed` has no id, and says that its
    # listing is complete: what earlier ones of that format had, and it lacks, is gone.
    _logged(
        "advance_reservations",
        time=TIME,
        reservation_id=RESERVATION,
        occurrence=TIME,  # its start, where several share the id. A row with none speaks of them all
        submitted=TIME,
        name=PRIVATE,
        user=OWNER,
        account=OWNER,
        start=TIME,
        end=TIME,
        state=LABEL,  # waiting, active, error, ended or deleted
        queue=LABEL,
        host=LABEL,
        cores=COUNT,
    ),
    # The scheduler's configuration, such as ("scheduler", "", "interval_seconds", "15").
    replace(
        _logged("configuration", time=TIME, kind=LABEL, object=_SETTING, name=LABEL, value=_SETTING),
        shown="kind IN ('scheduler', 'cluster', 'pe', 'resource', 'prime', 'reservation')",
    ),
    # What other commands than the listing say of a waiting job: why it waits, or its priority, with JSON of its parts.
    replace(
        _logged("job_notes", time=TIME, job_id=LABEL, message=PRIVATE, priority=AMOUNT, parts=PRIVATE),
        times=("time",),
        shown="false",
    ),
    # A limit on the jobs of a `user`, `account`, `project` and `qos`, as far as those are given. `code` is what the
    # scheduler says of a job that it holds back, and `holder` whose limit it is, in words.
    replace(
        _logged(
            "limits",
            time=TIME,
            **dict.fromkeys(("user", "account", "project", "qos", "code", "holder", "unit"), PRIVATE),
            maximum=AMOUNT,
            used=AMOUNT,
        ),
        times=("time",),
        shown="false",
    ),
    _logged("rejects", reason=PRIVATE, text=PRIVATE),
    # Where the parallel jobs of pruned plans ran. Their records can lack that, and a bill by node rests on it.
    _logged(
        "pruned_dispatches", job_id=LABEL, task_id=LABEL, start=TIME, only_total=TRUTH, hosts=LABELS, host_cores=COUNTS
    ),
    # Rows of any `table` that are dated in the future, as JSON, until they are `due`.
    replace(_logged("held", table=PRIVATE, due=NUMBER, job_id=LABEL, task_id=LABEL, row=PRIVATE), times=("due",)),
    # What a reader must remember in order to go on where it stopped.
    _logged("reader_state", text=PRIVATE, number=NUMBER, copy=COUNT),
    # For a log that arrives in pieces, with no file to read again: its last settled bytes and all that follow.
    _logged("inbox", bytes=Column(pl.Binary())),
    # Digests of the pieces that came with no position, by which a repeated one is known.
    _logged("requests", digest=PRIVATE),
    # Closings, credits and deliveries. No log can rebuild them, so they are append-only. `body` is JSON.
    Table(
        "books",
        {"number": NUMBER, "time": TIME, "kind": LABEL, "key": PRIVATE, "author": PRIVATE, "body": PRIVATE},
        shown="false",
    ),
)
TABLES = {table.name: table for table in _ALL}
ONLY_WAITING = -1
"""The `rank` of a snapshot in `cycles` that does not tell what runs."""
RECORD_TABLES = ("runs", "steps")
PRIVATE_TABLES = (
    "shadowed_runs",
    "shadowed_steps",
    "zone_shifts",
    "reader_state",
    "inbox",
    "requests",
    "held",
    "pruned_dispatches",
)
"""Bookkeeping, which is not among the tables of `serfboard sql`."""
