"""Traces in the Standard Workload Format: a header of comments, and 18 numbers for each job, with -1 for unknown."""

import re
from dataclasses import asdict, dataclass, field

import polars as pl

from serfboard.ingest.parsing.delimited import reject_unless, without_comments
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.store.tables import INT, REAL, SMALL, TEXT

WHOLE_MACHINE = "(unplaced)"
"""A trace names no hosts, so its processors stand where its jobs do."""
ASSUMED_START = 946684800  # 2000-01-01
_COLUMNS = (
    *("job", "submit", "wait", "run", "processors", "cpu", "memory", "asked_processors", "asked_time", "asked_memory"),
    *("status", "user", "group", "program", "queue", "partition", "after", "think"),
)
_OUTCOMES = {0: "failed", 1: "completed", 2: "requeued", 3: "completed", 4: "failed", 5: "canceled"}
_CONTINUED, _PARTS = 2, [2, 3, 4]
_EPOCH_FROM = 5 * 10**8
_LARGEST = {"submit": 2**32, "wait": 2**31, "run": 2**31, "processors": 10**8, "asked_processors": 10**8}
_SETTING = re.compile(r"^[ \t]*;\s*(\w+):[ \t]*+((?:.*\S)?)", re.MULTILINE)
_JOB = re.compile(r"^[ \t]*\d+(?:[ \t]+-?\d+(?:\.\d*)?){17}[ \t]*$", re.MULTILINE)


@dataclass
class _Trace:
    """What is remembered from one chunk to the next."""

    header: dict[str, str] = field(default_factory=dict)
    origin: int | None = None
    continued: dict[str, list[float]] = field(default_factory=dict)
    """By job, the submission and the end so far of those whose last part is still to come."""
    summarized: float | None = None
    """The job of the last line that was no part. Its parts follow it."""

    def number(self, *keys: str) -> int | None:
        return next((int(found[0]) for key in keys if (found := re.match(r"\d{1,10}", self.header.get(key, "")))), None)

    def names(self, kind: str) -> dict[str, str]:
        return {key.split()[1]: name for key, name in self.header.items() if key.startswith(f"{kind} ")}


def _is_swf(head: str) -> bool:
    jobs = [text for text in head.split("\n", 500)[:-1] if text.strip() and not text.lstrip().startswith(";")][:200]
    sound = [text for text in jobs if _JOB.match(text)]
    if {"MaxProcs", "MaxNodes", "MaxJobs", "UnixStartTime"} & dict(_SETTING.findall(head)).keys():
        return bool(sound) or not jobs
    return len(sound) > len(jobs) / 2 and all("-1" in text.split() for text in sound)


def _cluster_in(head: str) -> str | None:
    """Such as `kth-ibm-sp2`, from the installation's short name and the computer."""
    header = dict(_SETTING.findall(head))
    short = re.findall(r"\b[A-Z][A-Z\d]{2,}\b", header.get("Installation", ""))[-1:]
    words = re.findall(r"[a-z\d]+", " ".join([*short, header.get("Computer", "")]).lower())
    return "-".join(list(dict.fromkeys(words))[:4]) or None


def _numbers(batch: Batch, lines: pl.DataFrame) -> pl.DataFrame:
    fields = pl.col("fields")
    rows = lines.with_columns(fields=pl.col("text").str.extract_all(r"\S+"))
    rows = reject_unless(batch, rows, fields.list.len() == 18, pl.format("has {} fields, not 18", fields.list.len()))
    rows = rows.select(
        "line", "text", **{name: fields.list.get(at).cast(REAL, strict=False) for at, name in enumerate(_COLUMNS)}
    )
    sound = {name: pl.col(name).is_between(-_LARGEST.get(name, 2**53), _LARGEST.get(name, 2**53)) for name in _COLUMNS}
    reason = pl.coalesce(
        pl.when(~sound[name].fill_null(False)).then(pl.lit(f"field {at} is not a number, or far too large"))
        for at, name in enumerate(_COLUMNS, 1)
    )
    rows = reject_unless(batch, rows, pl.all_horizontal(*sound.values()), reason)
    return rows.with_columns(pl.when(pl.col(name) >= 0).then(name) for name in _COLUMNS)


def _with_starts(batch: Batch, rows: pl.DataFrame, trace: _Trace) -> pl.DataFrame:
    """A preempted job has a line for each part, a summary line, or both. Only one kind may count."""
    is_part, job = pl.col("status").cast(INT).is_in(_PARTS).fill_null(False), pl.col("job")
    rows = rows.with_columns(start=pl.col("submit") + pl.col("wait").fill_null(0))
    whole, parts = rows.filter(~is_part), rows.filter(is_part)
    summarized = pl.concat([pl.Series([trace.summarized], dtype=REAL), whole["job"]])
    trace.summarized = summarized[-1]
    counted = parts.filter(~job.is_in(summarized.implode()) & (trace.header.get("Preemption") != "Double"))
    batch.ignored += parts.height - counted.height
    if counted.is_empty():
        return whole
    earlier = pl.DataFrame(
        [(float(number), *times) for number, times in trace.continued.items()],
        schema=dict.fromkeys(("job", "first_submit", "so_far"), REAL),
        orient="row",
    )
    # A later part's wait runs from the end of the one before.
    length = pl.col("wait").fill_null(0) + pl.col("run").fill_null(0)
    counted = (
        counted.join(earlier, on="job", how="left", maintain_order="left")
        .with_columns(submit=pl.coalesce("first_submit", pl.col("submit").first().over(job)))
        .with_columns(end=pl.coalesce("so_far", "submit") + length.cum_sum().over(job))
        .with_columns(start=pl.col("end") - pl.col("run").fill_null(0))
    )
    last = pl.concat([earlier.rename({"first_submit": "submit", "so_far": "end"}), counted], how="diagonal")
    going = last.unique("job", keep="last").filter(pl.col("status").fill_null(_CONTINUED) == _CONTINUED)
    trace.continued = {str(number): times for number, *times in going.select("job", "submit", "end").iter_rows()}
    return pl.concat([whole, counted.select(whole.columns)])


def _runs(rows: pl.DataFrame, trace: _Trace) -> pl.DataFrame:
    def label(name: str) -> pl.Expr:
        return pl.col(name).cast(INT).cast(TEXT)

    def time(seconds: pl.Expr) -> pl.Expr:
        return (seconds.round() + (trace.origin or 0)).cast(INT)

    run, start, cores = pl.col("run"), pl.col("start"), pl.col("processors")
    ran = ((run > 0) | ((run == 0) & (cores > 0))).fill_null(False)
    outcome = pl.col("status").cast(INT).replace_strict(_OUTCOMES, default="unknown", return_dtype=TEXT)
    return rows.select(
        "line",
        job_id=label("job"),
        name=label("program"),
        user=label("user"),
        group=label("group"),
        queue=pl.coalesce(label(kind.lower()).replace(trace.names(kind)) for kind in ("Queue", "Partition")),
        # Where the wait is unknown, the trace's "submission" is the start.
        submitted=pl.when(pl.col("wait").is_not_null() | ~ran).then(time(pl.col("submit"))),
        started=pl.when(ran).then(time(start)),
        ended=pl.when(ran).then(time(start + run)),
        cores=pl.when(ran).then(cores).otherwise("asked_processors").fill_null(0).cast(SMALL),
        time_limit_seconds=pl.when(pl.col("asked_time") > 0).then("asked_time").cast(INT),
        outcome=pl.when(ran).then(outcome).otherwise(pl.lit("not_started")),
        status=label("status"),
        wall_seconds=pl.when(ran).then(run).otherwise(0),
        cpu_seconds=pl.col("cpu") * cores,
        memory_bytes=(pl.col("asked_memory") * 1024 * cores).cast(INT, strict=False),
        max_memory_bytes=(pl.col("memory") * 1024 * cores).cast(INT, strict=False),
        scheduler=pl.lit("swf"),
        key_time=time(start),
        rank=1,
    )


def read_swf(chunk: Chunk) -> Batch:
    batch, lines = Batch(), chunk.lines()
    trace, text = _Trace(**chunk.recall({})), pl.col("text")
    # In traces that were joined, each header with a start of its own begins a piece.
    is_comment = text.str.contains(r"^\s*(;|$)")
    begins = is_comment & ~is_comment.shift(fill_value=False)
    lines = lines.with_columns(header=begins.cum_sum(), begins=begins)
    piece = (pl.col("begins") & text.str.contains(r"^\s*;\s*UnixStartTime:").any().over("header")).cum_sum()
    for _, own in lines.group_by(piece, maintain_order=True):
        _read_piece(batch, trace, own.select("line", "text"))
    batch.remember(asdict(trace))
    return batch


def _read_piece(batch: Batch, trace: _Trace, lines: pl.DataFrame) -> None:
    for key, value in _SETTING.findall("\n".join(lines["text"].filter(lines["text"].str.contains(";", literal=True)))):
        if key in ("Queue", "Partition") and len(words := value.split()) > 1:
            trace.header[f"{key} {words[0]}"] = words[1]
        elif key in ("UnixStartTime", "MaxProcs", "MaxNodes", "Preemption"):
            trace.header[key] = value
    if trace.number("UnixStartTime") not in (None, 0, trace.origin):
        trace.origin, trace.continued, trace.summarized = None, {}, None
    rows = _with_starts(batch, _numbers(batch, without_comments(batch, lines, ";")), trace)
    dated = pl.col("start").is_not_null() & pl.col("job").is_not_null()
    rows = reject_unless(batch, rows, dated, "has no job number or no submit time")
    if rows.height and trace.origin is None:
        _begin(batch, trace, rows)
    if rows.filter(pl.col("run") > 0, pl.col("processors").fill_null(0) == 0).height:
        batch.notes.append("some jobs ran on an unknown number of processors, and count for no usage")
    batch.add("runs", _runs(rows, trace))


def _begin(batch: Batch, trace: _Trace, rows: pl.DataFrame) -> None:
    """The machine serves from the first submission, which need not be at time 0."""
    first, line = rows.sort("submit").select(pl.col("submit").round().cast(INT), "line").row(0)
    trace.origin = trace.number("UnixStartTime") or (0 if first > _EPOCH_FROM else ASSUMED_START)
    if trace.origin == ASSUMED_START and not trace.number("UnixStartTime"):
        batch.notes.append("this trace has no UnixStartTime, and is taken to begin on 2000-01-01")
    if processors := trace.number("MaxProcs", "MaxNodes"):
        size = {"line": line, "time": trace.origin + first, "host": WHOLE_MACHINE, "fact": "cores", "value": processors}
        batch.add("host_facts", [size])


FORMAT = Format(
    "swf", "a trace in the Standard Workload Format", _is_swf, read_swf, cluster_in=_cluster_in, headed=True
)
HINTS = dict.fromkeys(("plans", "reservations", "states", "listings"), "A trace holds only the jobs that ended.") | {
    "sizes": "Add a line such as `; MaxProcs: 128` to the trace's header.",
    "shares": "Set `shares` under `[fairshare]` in `serfboard.toml`.",
}
