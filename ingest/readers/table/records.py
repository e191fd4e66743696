"""Turns the cells of a table into runs."""

import re
from contextlib import suppress
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.ingest.parsing.columns import coded
from serfboard.ingest.parsing.delimited import reject_unless
from serfboard.ingest.reader import Batch
from serfboard.ingest.readers.slurm import values
from serfboard.ingest.readers.slurm.records import OUTCOMES as SLURM_OUTCOMES
from serfboard.ingest.readers.slurm.records import exit_code
from serfboard.ingest.readers.table.stamps import NO_TIME, read_stamps
from serfboard.settings.tables import DURATIONS, NUMBERS, TEXTS, TIMES
from serfboard.store.tables import FROM_TABLE, INT, OUTCOMES, REAL, SMALL, TABLES, TEXT

_OUTCOMES = {name.upper(): name for name in OUTCOMES} | SLURM_OUTCOMES | {"DONE": "completed", "EXIT": "failed"}
_GOING = ("RUNNING", "SUSPENDED")
_UNTIMED = ("not_started", "node_failure")
_SO_FAR = "estimated_core_seconds"
"""In our own export, of a run that is going or whose usage no record states."""
OF_EXPORTS = (_SO_FAR, "pbs_server")
"""A job's id can spell its server otherwise than the log does, so that is taken only from our own column."""
_WHOLE = ("cores", "nodes")
_AMOUNTS = (*(name for name in NUMBERS if name != "exit_code"), *DURATIONS, _SO_FAR)


def add_records(
    batch: Batch,
    fields: pl.DataFrame,
    zone: ZoneInfo,
    cluster: str | None,
    date_order: str | None,
    *,
    decimal_comma: bool,
) -> None:
    """`fields` has `line` and every field as text, null where empty."""
    absent = (name for name in (*OF_EXPORTS, "raw_id", "scheduler") if name not in fields.columns)
    texts = fields.with_columns(pl.lit(None, TEXT).alias(name) for name in absent)
    texts = texts.with_columns(pl.col(TIMES).replace(NO_TIME, None))
    rows = texts.with_columns(_number(name, decimal_comma=decimal_comma) for name in _AMOUNTS)
    rows, near = (
        rows.with_columns(zoneless=False, hosts=_hosts(texts["hosts"])),
        pl.Series([None] * rows.height, dtype=INT),
    )
    for name in TIMES:
        if name == "ended":
            near = rows["started"] + rows["wall_seconds"].cast(INT, strict=False).fill_null(3600)
        seconds, zoneless = read_stamps(texts[name], zone, date_order, near)
        rows = rows.with_columns(seconds.alias(name), zoneless=pl.col("zoneless") | zoneless)
    rows = _sound(batch, rows.hstack(texts.select(pl.col(*TIMES, *_AMOUNTS, "hosts").name.prefix("given "))), cluster)
    batch.add("runs", _runs(rows))


def _number(name: str, *, decimal_comma: bool) -> pl.Expr:
    """1,500 stays unread unless commas are known to be decimal, and then 1.500 does. A count can be neither."""
    text = pl.col(name)
    digits = text.str.replace_all(r"[\s'’]", "")
    unsure = "[.,]" if name in _WHOLE else r"\." if decimal_comma else ","
    plain = (
        pl.when(digits.str.contains(rf"^[1-9]\d{{0,2}}{unsure}\d{{3}}$"))
        .then(None)
        .when(digits.str.contains(r"^\d{1,3}(,\d{3})+\.\d+$|^\d{1,3}(,\d{3}){2,}$"))
        .then(digits.str.replace_all(",", ""))
        .when(digits.str.contains(r"^\d{1,3}(\.\d{3})+,\d+$|^\d{1,3}(\.\d{3}){2,}$"))
        .then(digits.str.replace_all(r"\.", ""))
        .otherwise(digits)
    )
    number = plain.str.replace(",", ".").cast(REAL, strict=False)
    if name in _WHOLE:
        return pl.when(number.is_between(0, 10**8), number == number.floor()).then(number).alias(name)
    if name in DURATIONS:
        number = pl.coalesce(number, values.duration(text))
    return pl.when(number.is_between(0, 2.0**62)).then(number).alias(name)


def _hosts(texts: pl.Series) -> pl.Series:
    def names(text: str) -> str | None:
        if text in values.NO_NODES:
            return ""
        bare = re.sub(r"[\s+;:]+", ",", re.sub(r"/[\d*,-]*\d|\b\d+\*", "", text))  # PBS writes a/0*8+b/0, and LSF 8*a
        if not re.search(r"\[[\d,-]*(\]|$)", bare):  # no range, so any other sign is part of a name
            return ",".join(dict.fromkeys(filter(None, bare.split(","))))
        with suppress(ValueError):
            return ",".join(values.hosts_in(bare))
        return None

    distinct, codes = coded(texts)
    return pl.Series(list(map(names, distinct)), dtype=TEXT).gather(codes)


def _sound(batch: Batch, rows: pl.DataFrame, cluster: str | None) -> pl.DataFrame:
    def unread(name: str, kind: str) -> tuple[pl.Expr, pl.Expr]:
        given = pl.col(f"given {name}")
        return given.is_not_null() & pl.col(name).is_null(), pl.format(
            f'{name} is "{{}}", not {kind}', given.str.head(40)
        )

    started, ended = pl.col("started"), pl.col("ended")
    mixed = "is of cluster {}, and the file began with {}; give each cluster a file of its own"
    faults = [
        (pl.col("job_id").is_null(), pl.lit("has no job_id")),
        (pl.col("cluster") != pl.lit(cluster, TEXT), pl.format(mixed, pl.col("cluster").str.head(40), pl.lit(cluster))),
        *(unread(name, "a time like 2026-03-14 09:00:00") for name in TIMES),
        *(unread(name, "a plain number") for name in _AMOUNTS if name != "time_limit_seconds"),
        unread("hosts", "a list of hosts"),
        (
            pl.col("cores").is_null() & pl.any_horizontal(started.is_not_null(), pl.col("wall_seconds") > 0),
            pl.lit("has no cores"),
        ),
        (ended < started, pl.lit("ends before it starts")),
        (
            pl.coalesce(*TIMES).is_null() & ~pl.col("outcome").is_in(_UNTIMED).fill_null(False),
            pl.lit("has no time at all"),
        ),
    ]
    reason = pl.coalesce(pl.when(fault).then(why) for fault, why in faults)
    rows = rows.with_columns(fault=reason, text=pl.format("job {}", pl.col("job_id").fill_null("")))
    return reject_unless(batch, rows, pl.col("fault").is_null(), pl.col("fault"))


def _runs(rows: pl.DataFrame) -> pl.DataFrame:
    started, ended, wall, code, ran = map(pl.col, ("started", "ended", "wall_seconds", "exit_code", "ran"))
    state, length, hosts = pl.col("state"), wall.round().cast(INT), pl.col("hosts")
    rows = rows.with_columns(
        pl.col("job_id", "task_id", "status", "reservation_id").str.replace(r"^(-?\d+)\.0$", "${1}"),
        state=pl.col("outcome").str.to_uppercase().str.extract("^([A-Z_]+)"),
        exit_code=pl.coalesce(code.str.strip_suffix(".0").cast(SMALL, strict=False), exit_code(code)),
        hosts=hosts.replace("", None).str.split(","),
        estimated=(pl.col(_SO_FAR) > 0).fill_null(False),
    )
    # Slurm's own spelling of a task, and PBS's of a job.
    parts = pl.col("job_id").str.extract_groups(r"^(\d+)(?:_(\d+)|\[(\d+)\])?(?:\.[A-Za-z]\S*)?$").struct
    rows = rows.with_columns(
        job_id=pl.coalesce(parts[0], "job_id"),
        task_id=pl.coalesce("task_id", parts[1], parts[2]),
        started=pl.coalesce(started, pl.when(wall > 0).then(ended - length)),
        ended=pl.coalesce(ended, pl.when(~state.is_in(_GOING).fill_null(False)).then(started + length)),
    ).with_columns(ran=started.is_not_null() & state.ne_missing("NOT_STARTED"))
    told = state.replace_strict(_OUTCOMES, default=None, return_dtype=TEXT)
    by_code = pl.when(code == 0).then(pl.lit("completed")).when(code != 0).then(pl.lit("failed"))
    so_far = pl.coalesce(pl.col(_SO_FAR) / pl.col("cores"), wall).cast(INT, strict=False)
    runs = rows.select(
        *("line", *TEXTS, "submitted", "eligible", *NUMBERS, "cpu_seconds", "time_limit_seconds", "raw_id", "zoneless"),
        started=pl.when(ran).then(started),
        ended=pl.when(ran).then(ended),
        seen=pl.when(ran & ended.is_null()).then(started + so_far.fill_null(0)).otherwise(ended),
        outcome=pl.when(~ran, ~pl.col("outcome").is_in(_UNTIMED).fill_null(False))
        .then(pl.lit("not_started"))
        .when(ended.is_null())
        .then(told)
        .otherwise(pl.coalesce(told, by_code, pl.lit("unknown"))),
        wall_seconds=pl.when(~ran)
        .then(0)
        .when(~pl.col("estimated"), ended.is_not_null())
        .then(pl.coalesce(wall, ended - started)),
        host=hosts.list.first(),
        hosts=hosts,
        scheduler=pl.col("scheduler").fill_null("table"),
        key_time=pl.when(ran & pl.col("scheduler").is_null())
        .then(started)
        .otherwise(pl.coalesce("submitted", started, ended, 0)),
        key_text=pl.when(pl.col("scheduler").is_null()).then(
            pl.concat_str(ended, hosts.list.first(), "status", separator=" ", ignore_nulls=True)
        ),
        server="pbs_server",
        rank=pl.lit(FROM_TABLE),
        completeness=pl.sum_horizontal(pl.col(*TEXTS, *NUMBERS, "cpu_seconds").is_not_null()),
    )
    kinds = TABLES["runs"].columns
    return runs.with_columns(pl.col("cores").fill_null(0)).cast(
        {name: kinds[name] for name in runs.columns}, strict=False
    )
