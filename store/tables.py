"""The tables, in no scheduler's dialect. Times are UTC epoch seconds; null means unknown, and as an end, endless."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import polars as pl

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
    columns: dict[str, pl.DataType]
    key: str | None = None
    times: tuple[str, ...] = ()
    """Each part knows the range of these columns, and of the `key`, so that it is read only where it matters."""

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


def _logged(name: str, /, **columns: pl.DataType) -> Table:
    """A table filled from sources. Each row keeps its source, by number, and its line."""
    return Table(name, {"cluster": TEXT, **columns, "source": SMALL, "line": INT})


def _records(name: str) -> Table:
    return replace(_logged(name, **_RECORD), key="key_time", times=("submitted", "started", "ended", "seen"))


_JOB: dict[str, pl.DataType] = {
    "job_id": TEXT,
    "task_id": TEXT,  # null outside arrays
    "name": TEXT,
    "user": TEXT,
    "group": TEXT,
    "account": TEXT,
    "project": TEXT,
    "department": TEXT,
    "queue": TEXT,
    "pe": TEXT,  # parallel environment
    "category": TEXT,  # the resource request
    "submitted": INT,
    "eligible": INT,
    "started": INT,
    "cores": SMALL,
    "time_limit_seconds": INT,
    "attributes": TEXT,  # a JSON object of whatever else is worth showing; never an environment or a command line
}

_RECORD: dict[str, pl.DataType] = {
    **_JOB,
    "ended": INT,  # null while the run is going, and if it never started
    "outcome": TEXT,  # one of OUTCOMES; null while the run is going
    "exit_code": SMALL,
    "status": TEXT,  # the scheduler's own code
    "nodes": SMALL,
    "gpus": REAL,
    "memory_bytes": INT,  # requested, for the whole run
    "max_memory_bytes": INT,  # used
    "wall_seconds": REAL,  # as the record states it; null if it states no usage, which makes the run an estimate
    "cpu_seconds": REAL,
    "user_seconds": REAL,
    "system_seconds": REAL,
    "memory_gb_seconds": REAL,
    "io_gb": REAL,
    "io_wait_seconds": REAL,
    "host": TEXT,  # the master, or only, host
    "hosts": pl.List(TEXT),  # every host, where the record names them all
    "host_cores": pl.List(SMALL),  # beside `hosts`, where the record says
    "reservation_id": TEXT,
    "scheduler": TEXT,
    "step": TEXT,  # in `steps`: which task or step of the run
    # Identity and precedence; see identity/.
    "raw_id": TEXT,  # the job's other id: Slurm's JobIDRaw, unless JobID is the same, or LSF's on the other cluster
    "server": TEXT,  # that gave the id, where several can
    "zoneless": FLAG,  # its stamps state no zone
    "composed": FLAG,  # a row made of several records, which all lie in the shadow table
    "key_time": INT,
    "key_text": TEXT,
    "rank": SMALL,
    "seen": INT,  # null in an unfinished run from a log that goes on to tell what became of it
    "completeness": SMALL,
    # Why the record was not believed, the value that it states, and the one that stands above; see plausibility.py.
    "suspect": TEXT,
    "stated": REAL,
    "counted": REAL,
    # What each task but the master asked for, where Grid Engine's request tells them apart.
    "slave_gpus": REAL,
    "slave_memory_bytes": INT,
}

INTERIM = "(interim)"
"""The `step` of a record written in mid-run. It gives the start and earlier usage to a run ranked REMAINDER."""
REMAINDER = 0
"""The `rank` of a record that leaves out what its interim records hold. Better sources rank higher."""

_ALL = (
    _records("runs"),
    _records("steps"),
    # Every record as it was read that is not itself the row of its attempt. Rows are made again from these.
    _records("shadowed_runs"),
    _records("shadowed_steps"),
    # Proven: the source tells runs so many seconds later than the other one does.
    _logged("zone_shifts", other=SMALL, seconds=INT),
    # A job as seen at a moment. `state` is submitted (a logged submission), or, in a status listing, waiting, held,
    # error, running, suspended or exiting. `tasks` counts the array tasks that the row stands for.
    _logged("jobs", seen=INT, **_JOB, state=TEXT, status=TEXT, tasks=SMALL, comment=TEXT),
    _logged(
        "events", time=INT, job_id=TEXT, task_id=TEXT, submitted=INT, event=TEXT, actor=TEXT, host=TEXT, detail=TEXT
    ),
    # A source is one segment of cycles. Ordinal 0 holds the lines before its first separator.
    _logged(
        "cycles",
        ordinal=SMALL,
        kind=TEXT,  # pass, or snapshot
        time=INT,  # only where the cycle itself tells
        not_before=INT,
        not_after=INT,
        entries=SMALL,
        digest=INT,  # equal for cycles with equal text
        # A snapshot gives way to one of higher rank, as a resource manager's does to its scheduler's. Ordinal 0 has one
        # where it is a whole cycle.
        rank=SMALL,
    ),
    # A cycle that a follower saw appear between two polls.
    _logged("cycle_clocks", ordinal=SMALL, time=INT, not_before=INT, not_after=INT),
    # Each entry once, with the ordinals of the first and last cycle in its source that hold it.
    _logged(
        "entries",
        first=SMALL,
        last=SMALL,
        job_id=TEXT,  # null for an advance reservation, which is written once and canceled by negative amounts
        task_id=TEXT,
        state=TEXT,
        start=INT,
        end=INT,
        level=TEXT,  # P parallel environment, G global, H host, Q queue on a host, L quota
        object=TEXT,
        resource=TEXT,
        amount=REAL,
        queue=TEXT,
        host=TEXT,
        kind=TEXT,  # what the resource is, where known: cores, gpus or memory
    ),
    # What the scheduler says of a host, or with `queue`, of that queue on it. Each holds until the next of its kind.
    # `host` can be a group (`@name`). Facts: cores, gpus and memory (allocatable; `text` names the resource),
    # processors, installed_memory, and state (`text` is up, down or disabled).
    _logged(
        "host_facts",
        time=INT,
        host=TEXT,
        queue=TEXT,
        fact=TEXT,
        value=REAL,
        text=TEXT,
        rank=SMALL,  # at one time the highest wins, as a queue's value for one host does over its default
    ),
    _logged("host_groups", time=INT, name=TEXT, member=TEXT),
    # Measured values: load, and how much of a consumable is in use. With `text`: status, properties and note.
    _logged("host_loads", time=INT, host=TEXT, queue=TEXT, name=TEXT, value=REAL, capacity=REAL, text=TEXT),
    # A node of the share tree. `usage` and `actual` are null where only the configuration was read.
    _logged(
        "shares",
        time=INT,
        path=TEXT,
        user=TEXT,
        project=TEXT,
        shares=REAL,
        target=REAL,
        usage=REAL,
        actual=REAL,
        bound=TEXT,  # floor or ceiling, where the target is only that
    ),
    # Each row tells something of one advance reservation; `host` and `cores` come one row per host. With no `cores` it
    # takes the whole host, and the host `@all` is every one. A row in the state `listed` has no id, and says that its
    # listing is complete: what earlier ones of that format had, and it lacks, is gone.
    _logged(
        "advance_reservations",
        time=INT,
        reservation_id=TEXT,
        occurrence=INT,  # its start, where several share the id. A row with none speaks of them all
        submitted=INT,
        name=TEXT,
        user=TEXT,
        account=TEXT,
        start=INT,
        end=INT,
        state=TEXT,  # waiting, active, error, ended or deleted
        queue=TEXT,
        host=TEXT,
        cores=SMALL,
    ),
    # The scheduler's configuration, such as ("scheduler", "", "interval_seconds", "15").
    _logged("configuration", time=INT, kind=TEXT, object=TEXT, name=TEXT, value=TEXT),
    _logged("rejects", reason=TEXT, text=TEXT),
    # Rows of any `table` that are dated in the future, as JSON, until they are `due`.
    replace(_logged("held", table=TEXT, due=INT, job_id=TEXT, task_id=TEXT, row=TEXT), times=("due",)),
    # What a reader must remember in order to go on where it stopped.
    _logged("reader_state", text=TEXT, number=INT, copy=SMALL),
    # For a log that arrives in pieces, with no file to read again: its last settled bytes and all that follow.
    _logged("inbox", bytes=pl.Binary()),
    # Digests of the pieces that came with no position, by which a repeated one is known.
    _logged("requests", digest=TEXT),
    # Closings, credits and deliveries. No log can rebuild them, so they are append-only. `body` is JSON.
    Table("books", {"number": INT, "time": INT, "kind": TEXT, "key": TEXT, "author": TEXT, "body": TEXT}),
)
TABLES = {table.name: table for table in _ALL}
RECORD_TABLES = ("runs", "steps")
PRIVATE_TABLES = ("shadowed_runs", "shadowed_steps", "zone_shifts", "reader_state", "inbox", "requests", "held")
"""Bookkeeping, which no query sees."""
