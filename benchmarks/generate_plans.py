"""Write a Grid Engine `schedule` file of any size, with arrays, parallel jobs and reservations that move and creep.

Thirty days of plans for the 2,000 hosts and the very jobs of an accounting file from `benchmarks.generate`:

    write_accounting(accounting, 10_000_000)
    write_plans(schedule, accounting)  # or: end=..., days=30, interval=60

A cycle a minute is usual on a cluster of that size. Plans of a cluster with a steady number of running jobs:

    plans = plans_of(steady_jobs(20_000, end, seconds), end, cycles, interval=15)
    plans.write(schedule)

Hosts are chosen at random, as in the accounting file, so some are oversubscribed.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.columns import numbered
from benchmarks.generate import FIRST_END, HOSTS, LAST_JOB_NUMBER, LIMIT_HOURS, SPAN_SECONDS
from serfboard.periods import DAY

END = FIRST_END + SPAN_SECONDS
"""Where the accounting file ends."""
HOST_CORES = 32
SEPARATOR = b"::::::::\n"
CREEPING = 0.25
"""The part of the reservations that stand behind a job that overruns, and so move in every cycle."""
UNREST = 0.05
"""The chance that another reservation is placed anew in a cycle."""
_OFFSET = 60
"""Seconds that Grid Engine adds to a job's limit."""


@dataclass(frozen=True)
class Plans:
    times: np.ndarray
    blocks: pl.DataFrame
    """The `text` of a job's lines, which stands in cycles `first` to `last`, counted from 0; in a cycle's order."""

    def cycles(self) -> Iterator[bytes]:
        texts = np.array(self.blocks["text"].cast(pl.Binary).to_list(), dtype=object)
        firsts, lasts = self.blocks["first"].to_numpy(), self.blocks["last"].to_numpy()
        for low in range(0, len(self.times), 256):
            near = (firsts < low + 256) & (lasts >= low)
            own, first, last = texts[near], firsts[near], lasts[near]
            for cycle in range(low, min(low + 256, len(self.times))):
                yield b"".join([SEPARATOR, *own[(first <= cycle) & (last >= cycle)]])

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self.cycles())

    def jobs_in(self, cycle: int) -> list[tuple[str, str, str, int, int]]:
        """The job, task, state, start and cores of each job in a cycle, counted from 1; sorted."""
        own = self.blocks.filter(pl.col("first") < cycle, pl.col("last") >= cycle - 1)
        return sorted(own.select(pl.col("job", "task").cast(pl.String), "state", "start", "slots").rows())


def write_plans(
    path: Path, accounting: Path, *, end: int = END, days: float = 30, interval: int = 60, seed: int = 1
) -> Plans:
    """The plans of the days before `end`, which is at most where the accounting file ends."""
    plans = plans_of(recorded_jobs(accounting, end, days), end, int(days * DAY / interval), interval, seed)
    plans.write(path)
    return plans


def recorded_jobs(accounting: Path, end: int, days: float) -> pl.DataFrame:
    """Those that ended in these days. A file holds no job that ends after its own end, so the jobs that were under way
    four weeks before `END` come again under new ids, as those that still run or wait there."""
    shift = 28 * DAY
    since = min(end - int(days * DAY), END - shift)
    with accounting.open("rb") as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(int(size * max(0, (since - FIRST_END) / SPAN_SECONDS - 0.01)))
        data = file.read().partition(b"\n")[2]
    names = {0: "queue", 1: "host", 5: "job", 8: "submitted", 9: "start", 10: "end", 34: "slots", 35: "task"}
    fields = pl.read_lines(data).to_series().str.split(":").to_frame("f").filter(pl.col("f").list.len() >= 45)
    field = pl.col("f").list
    jobs = (
        fields.filter(field.get(-4) == "NONE")
        .select(*(field.get(at).alias(name) for at, name in names.items()), request=field.get(39))
        .with_columns(
            pl.col("job", "submitted", "start", "end", "slots", "task").cast(pl.Int64),
            host=pl.col("host").str.strip_prefix("node").cast(pl.Int64),
            limit=pl.col("request").str.extract(r"h_rt=(\d+)").cast(pl.Int64),
            memory_gib=pl.col("request").str.extract(r"h_vmem=(\d+)").cast(pl.Int64),
        )
        .drop("request")
        .filter(pl.col("start") > 0, pl.col("end") > since)
    )
    again = jobs.filter(pl.col("submitted") <= END - shift, pl.col("end") > END - shift).with_columns(
        pl.col("submitted", "start", "end") + shift,
        job=(pl.col("job").rank("dense").cast(pl.Int64) + jobs["job"].max()) % LAST_JOB_NUMBER + 1,
    )
    return pl.concat([jobs, again])


def steady_jobs(running: int, end: int, seconds: int, seed: int = 1) -> pl.DataFrame:
    """Jobs of which about so many run at any time in the seconds before `end`. They last three hours on average."""
    rng, before = np.random.default_rng(seed), 3 * DAY
    count = int(running * (before + seconds + DAY) / 10_800)
    sizes = np.where(rng.random(count) < 0.02, rng.lognormal(3.2, 1.1, count).clip(2, 2000), 1).astype(np.int64)
    job = np.repeat(np.arange(count), sizes)[:count]
    firsts, in_array = np.flatnonzero(np.diff(job, prepend=-1)), sizes[job] > 1
    length = rng.lognormal(8.57, 1.2, count).clip(1, before).astype(np.int64)
    limit = LIMIT_HOURS[np.searchsorted(LIMIT_HOURS, length * rng.uniform(1.1, 6, count) / 3600)] * 3600
    slots = np.where(~in_array & (rng.random(count) < 0.3), 2 ** rng.geometric(0.5, count).clip(1, 9), 1)
    submitted = (end - seconds - before + (before + seconds + DAY) * firsts // count)[job]
    start = submitted + rng.lognormal(4.5, 1.6, count).clip(1, DAY).astype(np.int64)
    return pl.DataFrame(
        {
            "queue": np.where(limit <= 4 * 3600, "short.q", np.where(limit <= 48 * 3600, "all.q", "long.q")),
            "host": rng.integers(0, HOSTS, count),
            "job": job + 1,
            "submitted": submitted,
            "start": start,
            "end": start + length,
            "slots": slots,
            "task": (np.arange(count) - firsts[job] + 1) * in_array,
            "limit": limit,
            "memory_gib": (2 ** rng.integers(0, 5, count))[job],
        }
    )


def plans_of(jobs: pl.DataFrame, end: int, cycles: int, interval: int, seed: int = 1) -> Plans:
    """So many cycles, the last at `end`. Each job is dispatched in the last one before its start, and each parallel job
    has a reservation while it waits."""
    origin = end - (cycles - 1) * interval

    def cycle_of(name: str) -> pl.Expr:
        return (pl.col(name) - origin) // interval

    jobs = jobs.with_columns(
        task=pl.col("task").clip(1), queued=cycle_of("submitted") + 1, sent=cycle_of("start"), ends=cycle_of("end")
    ).with_columns(start=origin + pl.col("sent") * interval)
    waiting = jobs.filter(pl.col("slots") > 1, pl.col("queued") < pl.col("sent"), pl.col("sent") > 0)
    blocks = pl.concat(
        [
            jobs.with_columns(state=pl.lit("RUNNING"), first=pl.col("sent") + 1, last="ends", section=0),
            jobs.with_columns(state=pl.lit("STARTING"), first="sent", last="sent", section=1),
            _reservations(waiting, origin, cycles, interval, np.random.default_rng(seed)).with_columns(section=1),
        ],
        how="diagonal_relaxed",
    )
    blocks = blocks.with_columns(pl.col("first").clip(0), pl.col("last").clip(upper_bound=cycles - 1))
    blocks = blocks.filter(pl.col("first") <= pl.col("last")).sort("section", "job", "task", "first")
    kept = blocks.select("job", "task", "state", "start", "slots", "first", "last")
    return Plans(origin + np.arange(cycles) * interval, kept.with_columns(text=_texts(blocks)))


def _reservations(
    waiting: pl.DataFrame, origin: int, cycles: int, interval: int, rng: np.random.Generator
) -> pl.DataFrame:
    """One row per promise."""
    cycle, sent = pl.col("first"), pl.col("sent")
    rows = (
        waiting.with_columns(creeps=pl.Series(rng.random(waiting.height) < CREEPING), wait=pl.int_range(pl.len()))
        .with_columns(queued=pl.col("queued").clip(0))
        .filter(pl.col("queued") < cycles)
        .with_columns(first=pl.int_ranges("queued", sent.clip(upper_bound=cycles)))
        .explode("first")
    )
    rows = rows.filter(pl.col("creeps") | (cycle == pl.col("queued")) | pl.Series(rng.random(rows.height) < UNREST))
    error, elsewhere = pl.Series(rng.lognormal(0, 0.7, rows.height)), pl.Series(rng.integers(0, HOSTS, rows.height))
    last = pl.coalesce(cycle.shift(-1).over("wait"), sent) - 1
    ahead = pl.when("creeps").then(1).otherwise(pl.max_horizontal((sent - cycle) * error, last - cycle + 1))
    return rows.with_columns(
        state=pl.lit("RESERVING"),
        last=last,
        start=origin + ((cycle + ahead) * interval).cast(pl.Int64),
        host=pl.when(pl.col("creeps") | (last == sent - 1)).then("host").otherwise(elsewhere),
    )


def _texts(blocks: pl.DataFrame) -> pl.Series:
    """A line for the parallel environment, and on each host one for slots, one for memory and one for the queue."""
    slots = pl.col("slots")
    head = pl.format("{}:{}:{}:{}:{}:", "job", "task", "state", "start", pl.col("limit") + _OFFSET)
    host = numbered("node", (pl.col("host") + pl.col("part")) % HOSTS, 4)
    cores = slots.clip(upper_bound=HOST_CORES)
    environment = pl.when(slots > HOST_CORES).then(pl.lit("mpi")).otherwise(pl.lit("smp"))
    parallel = pl.format("{}P:{}:slots:{}.000000\n", "head", environment, slots)
    text = pl.concat_str(
        pl.when(slots > 1, pl.col("part") == 0).then(parallel),
        pl.format("{}H:{}:slots:{}.000000\n", "head", host, cores),
        pl.format("{}H:{}:h_vmem:{}.000000\n", "head", host, cores * pl.col("memory_gib") * 2**30),
        pl.format("{}Q:{}@{}:slots:{}.000000\n", "head", "queue", host, cores),
        ignore_nulls=True,
    )
    parts = blocks.with_columns(head=head, part=pl.int_ranges((slots // HOST_CORES).clip(1))).with_row_index("block")
    lines = parts.explode("part").select("block", text=text)
    return lines.group_by("block", maintain_order=True).agg(pl.col("text").str.join())["text"]
