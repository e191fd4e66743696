"""Write a Son of Grid Engine accounting file of any size, as varied as a real one, in bounded memory.

python -m benchmarks.generate FILE JOBS
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.columns import numbered, when

HEADER = b"# Version: 8.1.9\n# \n# DO NOT MODIFY THIS FILE MANUALLY!\n# \n"
FIRST_END = 1_672_531_200  # 1 January 2023
SPAN_SECONDS = 3 * 365 * 86400
CHUNK_JOBS = 50_000
USERS = 800
PROJECTS = 120
HOSTS = 2000
LAST_JOB_NUMBER = 9_999_999
PROGRAMS = ("bwa", "blast", "vasp", "wrf", "train", "run.sh", "STDIN", "gatk", "lammps", "sim", "fit", "QLOGIN")
LIMIT_HOURS = np.array([1, 2, 4, 8, 12, 24, 48, 72, 168, 336, 720])


@dataclass(frozen=True)
class Totals:
    """True sums per user, for users with at least one record.

    `core_seconds` and `wallclock_seconds` count each job once. `qacct_wallclock_seconds` adds the PE task records,
    as the WALLCLOCK column of `qacct -o` does.
    """

    jobs: int
    records: int
    core_seconds: dict[str, int]
    wallclock_seconds: dict[str, int]
    qacct_wallclock_seconds: dict[str, int]


def write_accounting(
    path: Path,
    jobs: int,
    seed: int = 1,
    first_end: int = FIRST_END,
    span: int = SPAN_SECONDS,
    *,
    busiest_first: bool = False,
) -> Totals:
    """Write `jobs` jobs (an array task is a job) and some PE task records, in the order in which they end.

    With `busiest_first` the same jobs belong to users whose names sort by how much they submit. That is the best case
    of `qacct -o`, which walks through the sorted names for each record.
    """
    rng = np.random.default_rng(seed)
    names = pl.Series(np.arange(USERS) if busiest_first else np.random.default_rng(0).permutation(USERS))
    core_seconds, wallclock, qacct_wallclock = Counter[str](), Counter[str](), Counter[str]()
    records = submitted = 0
    with path.open("wb") as file:
        file.write(HEADER)
        for first in range(0, jobs, CHUNK_JOBS):
            last = min(jobs, first + CHUNK_JOBS)
            ends = (first_end + span * first // jobs, first_end + span * last // jobs)
            chunk = random_jobs(rng, last - first, submitted, *ends)
            chunk = chunk.with_columns(user=names.gather(chunk["user"]))
            submitted += chunk["job"].n_unique()
            chunk = pl.concat([_pe_tasks(chunk), chunk]).sort("end", maintain_order=True)
            _fields(chunk, rng).write_csv(
                file, separator=":", include_header=False, quote_style="never", float_precision=6
            )
            records += chunk.height
            once = pl.col("wallclock") * (pl.col("pe_task") == 0)
            sums = chunk.group_by(_name("user", "user", 3)).agg(
                cores=(once * pl.col("slots")).sum(), once=once.sum(), every=pl.col("wallclock").sum()
            )
            for user, cores, job_seconds, record_seconds in sums.iter_rows():
                core_seconds[user] += cores
                wallclock[user] += job_seconds
                qacct_wallclock[user] += record_seconds
    return Totals(jobs, records, *(dict(sorted(sums.items())) for sums in (core_seconds, wallclock, qacct_wallclock)))


def random_jobs(
    rng: np.random.Generator, count: int, submitted_before: int, first_end: int, last_end: int
) -> pl.DataFrame:
    """One row per task. The tasks of an array share their request and submission, and end close together."""
    sizes = np.where(rng.random(count) < 0.02, rng.lognormal(3.2, 1.1, count).clip(2, 2000), 1).astype(np.int64)
    job = np.repeat(np.arange(count), sizes)[:count]
    firsts = np.flatnonzero(np.diff(job, prepend=-1))
    submissions = len(firsts)
    is_array = sizes[:submissions] > 1

    activity = 1 / np.arange(3, USERS + 3) ** 1.2
    user = rng.choice(USERS, submissions, p=activity / activity.sum())
    parallel = ~is_array & (rng.random(submissions) < 0.3)
    slots = np.where(parallel, 2 ** rng.geometric(0.3, submissions).clip(1, 10), 1)
    usual = rng.lognormal(np.where(is_array, 6.3, 7), np.where(is_array, 1.4, 2.3)).clip(1, 25 * 86400)
    wanted_hours = usual * rng.uniform(1.1, 6, submissions) / 3600
    limit = LIMIT_HOURS[np.searchsorted(LIMIT_HOURS, wanted_hours).clip(max=len(LIMIT_HOURS) - 1)] * 3600

    luck = rng.random(count)
    started = luck >= 0.006
    wallclock = np.minimum((usual[job] * rng.lognormal(0, 0.3, count)).astype(np.int64), limit[job] + 1) * started
    reasons = [luck < 0.003, ~started, wallclock > limit[job], luck < 0.025]
    failed = np.select(reasons, [26, 28, 37, 100], 0)
    exit_status = np.select([~started, failed > 0, luck < 0.09], [0, 137, rng.choice([1, 2, 127, 139], count)], 0)

    # Wrapping keeps each chunk's ends within its own stretch of time, and so the whole file in order.
    stretch = max(1, last_end - first_end)
    spread = (rng.random(count) * usual[job] * np.sqrt(sizes[job])).astype(np.int64)
    end = first_end + (firsts[job] * stretch // count + spread * is_array[job]) % stretch
    wait = rng.lognormal(4.5, 2.3, submissions).clip(1, 14 * 86400).astype(np.int64)
    return pl.DataFrame(
        {
            "job": (submitted_before + job) % LAST_JOB_NUMBER + 1,
            "task": (np.arange(count) - firsts[job] + 1) * is_array[job],
            "pe_task": np.zeros(count, np.int64),
            "user": user[job],
            "project": ((user * 7 + (rng.random(submissions) < 0.15)) % PROJECTS)[job],
            "program": ((user + rng.geometric(0.6, submissions)) % len(PROGRAMS))[job],
            "variant": rng.integers(0, 5000, submissions)[job],
            "host": rng.integers(0, HOSTS, count),
            "slots": slots[job],
            "memory_gib": (2 ** rng.integers(0, 5, submissions))[job],
            "limit": limit[job],
            "gpu": ((user % 11 == 5) & (slots <= 8))[job],
            "tagged": (rng.random(submissions) < 0.0005)[job],
            "submitted": (np.minimum.reduceat(end - wallclock, firsts) - wait)[job],
            "end": end,
            "wallclock": wallclock,
            "started": started,
            "failed": failed,
            "exit_status": exit_status,
        }
    )


def _pe_tasks(jobs: pl.DataFrame) -> pl.DataFrame:
    """Half of the wide jobs log a task on each further host, up to eight. Each record has the whole job's slots."""
    wide = jobs.filter("started", pl.col("slots") > 32, pl.col("job") % 2 == 0)
    return (
        wide.with_columns(pe_task=pl.int_ranges(1, (pl.col("slots") // 32).clip(upper_bound=9)))
        .explode("pe_task")
        .with_columns(host=(pl.col("host") + pl.col("pe_task")) % HOSTS)
    )


def _name(prefix: str, column: str, digits: int) -> pl.Expr:
    return numbered(prefix, pl.col(column), digits).alias(column)


def _fields(records: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """The 45 columns of the file, in its order."""
    slots, wallclock, started, limit = pl.col("slots"), pl.col("wallclock"), pl.col("started"), pl.col("limit")

    def noise(scale: pl.Expr) -> pl.Expr:
        return scale * started * pl.lit(pl.Series(rng.random(records.height)))

    def whole(scale: pl.Expr) -> pl.Expr:
        return noise(scale).cast(pl.Int64)

    cores = pl.when(slots > 32, pl.col("job") % 2 == 0).then(32).otherwise(slots)
    records = records.with_columns(
        cpu=wallclock * cores - noise(wallclock * cores * 0.5),
        vmem=noise(pl.col("memory_gib") * cores * 2**18).floor() * 4096,
    )
    cpu, vmem, zero = pl.col("cpu"), pl.col("vmem"), pl.lit(0)
    user, host = _name("user", "user", 3), _name("node", "host", 4)
    queue = when(
        pl.col("gpu"), "gpu.q", when(limit <= 4 * 3600, "short.q", when(limit <= 48 * 3600, "all.q", "long.q"))
    )
    environment = when(slots > 32, "mpi", when(slots > 1, "smp", "NONE"))
    category = pl.format(
        "-u {} -l {}h_rt={},h_vmem={}G{}{}",
        user,
        when(pl.col("gpu"), "gpu=1,"),
        limit,
        "memory_gib",
        when(pl.col("tagged"), ",tag=a:b"),
        when(slots > 1, pl.format(" -pe {} {}", environment, slots)),
    )
    program = pl.col("program").replace_strict(dict(enumerate(PROGRAMS)))
    fields = [
        queue,
        host,
        pl.format("group{}", pl.col("user") % 60),
        user,
        when(pl.col("variant") % 3 == 0, program, pl.format("{}_{}", program, "variant")),
        pl.col("job"),
        pl.lit("sge"),
        zero,
        pl.col("submitted"),
        (pl.col("end") - wallclock) * started,
        pl.col("end") * started,
        pl.col("failed"),
        pl.col("exit_status"),
        wallclock,
        cpu * 0.97,  # ru_utime
        cpu * 0.03,  # ru_stime
        (vmem / 1400).floor(),  # ru_maxrss
        *[zero] * 4,
        whole(vmem / 2048),  # ru_minflt
        whole(pl.lit(40)),  # ru_majflt
        zero,
        noise(wallclock * 300).floor(),  # ru_inblock
        whole(wallclock * 100),  # ru_oublock
        *[zero] * 3,
        whole(cpu * 9),  # ru_nvcsw
        whole(cpu * 2),  # ru_nivcsw
        when(pl.col("user") % 9 == 8, "NONE", _name("project", "project", 3)),
        pl.format("department{}", pl.col("user") % 20),
        environment,
        slots,
        pl.col("task"),
        cpu,
        noise(vmem / 2**30 * wallclock),  # mem
        noise(wallclock * 0.002),  # io
        category,
        pl.lit(0.0),  # iow
        when(pl.col("pe_task") > 0, "1." + host, "NONE"),
        vmem,
        zero,  # arid
        zero,  # ar_submission_time
    ]
    return records.select(field.alias(str(number)) for number, field in enumerate(fields, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description="Write an invented Grid Engine accounting file.")
    parser.add_argument("path", type=Path)
    parser.add_argument("jobs", type=int)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    totals = write_accounting(arguments.path, arguments.jobs, arguments.seed)
    print(f"{totals.jobs:,} jobs, {totals.records:,} records, {sum(totals.core_seconds.values()):,} core-seconds")


if __name__ == "__main__":
    main()
