"""Times loading a `sacct` dump beside slurm2sql's load of the same file, and checks both answers.

slurm2sql runs `sacct` itself, so it is given a stand-in that prints the file. The dump has the fields that it asks for.

python -m benchmarks.load_sacct --full
"""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl

from benchmarks import beside
from benchmarks.columns import clock, numbered, when
from benchmarks.timing import timed
from serfboard.periods import DAY

DELIMITER = ";|;"


def peer_fields() -> list[str]:
    import slurm2sql

    return [name for name in (*slurm2sql.COLUMNS, *slurm2sql.COLUMNS_EXTRA) if not name.startswith("_")]


def write_dump(path: Path, jobs: pl.DataFrame, fields: list[str]) -> int:
    """Each job that started has a batch step, and a parallel one also a step of srun. Gives the number of rows."""
    slots, nodes, task, started, wallclock = map(pl.col, ("slots", "nodes", "task", "started", "wallclock"))
    jobs = jobs.sort("job", "task").with_row_index("raw", 1)

    def span(seconds: pl.Expr) -> pl.Expr:
        return when(seconds >= DAY, pl.format("{}-", seconds // DAY)) + clock(seconds % DAY)

    def stamp(name: str) -> pl.Expr:
        return pl.from_epoch(name).dt.strftime("%Y-%m-%dT%H:%M:%S")

    first, last = numbered("", pl.col("host"), 4), numbered("", pl.col("host") + nodes - 1, 4)
    hosts = when(nodes > 1, pl.format("node[{}-{}]", first, last), "node" + first)
    memory, cpu, peak = pl.col("memory_gib") * slots, pl.col("cpu"), pl.format("{}K", "used_kib")
    tres = pl.format("cpu={},{}mem={}G,node={}", slots, when(pl.col("gpu"), "gres/gpu=1,"), memory, nodes)
    billed = pl.format("billing={},{}", slots, tres)
    failure = when(pl.col("failed") == 37, "TIMEOUT", when(pl.col("exit_status") > 0, "FAILED", "COMPLETED"))
    shared = {
        "JobID": when(task > 0, pl.format("{}_{}", "job", task), pl.format("{}", "job")),
        "JobIDRaw": pl.col("raw").cast(pl.String),
        "Account": pl.col("project"),
        "State": when(started, failure, "CANCELLED by 1000"),
        "ExitCode": pl.format("{}:0", "exit_status"),
        "Start": when(started, stamp("start"), "None"),
        "End": stamp("end"),
        "Elapsed": span(wallclock),
        "NodeList": when(started, hosts, "None assigned"),
        **dict.fromkeys(("ReqNodes", "NNodes", "AllocNodes"), nodes),
        **dict.fromkeys(("NCPUS", "ReqCPUS", "AllocCPUS"), slots),
        "CPUTime": span(wallclock * slots),
        "TotalCPU": span(cpu),
        "UserCPU": span(cpu - cpu // 30),
        "SystemCPU": span(cpu // 30),
    }
    of_job = shared | {
        "JobName": pl.col("name"),
        "User": pl.col("user"),
        "Group": pl.col("group"),
        "SubmitLine": pl.format("sbatch {}.sh", "name"),
        "Timelimit": span(pl.col("limit")),
        "Submit": stamp("submitted"),
        "Partition": pl.col("queue"),
        "Priority": pl.col("variant") * 7,
        "ReqTRES": billed,
        "AllocTRES": when(started, billed),
        "ReqMem": pl.format("{}G", memory),
    }

    def of_step(name: str) -> dict[str, pl.Expr]:
        return shared | {
            **{field: shared[field] + f".{name}" for field in ("JobID", "JobIDRaw")},
            "JobName": pl.lit("batch") if name == "batch" else pl.col("name"),
            "Submit": stamp("start"),
            "NTasks": pl.lit(1) if name == "batch" else slots,
            "AllocTRES": tres,
            "TRESUsageInTot": pl.format("cpu={},energy=0,fs/disk={},mem={},pages=0", span(cpu), cpu * 977, peak),
            "MinCPU": span(cpu // slots),
            **dict.fromkeys(("AveRSS", "MaxRSS", "MaxVMSize"), peak),
            **dict.fromkeys(("MinCPUNode", "MaxRSSNode"), "node" + first),
            **dict.fromkeys(("MinCPUTask", "MaxRSSTask", "MaxPages", "ConsumedEnergyRaw"), pl.lit(0)),
            **dict.fromkeys(("AveDiskRead", "MaxDiskRead"), pl.format("{}M", cpu // 1000)),
        }

    def rows(chosen: pl.DataFrame, values: dict[str, pl.Expr]) -> pl.DataFrame:
        cells = [values.get(name, pl.lit("")) for name in fields]
        return chosen.select("raw", pl.concat_str(cells, separator=DELIMITER).alias(DELIMITER.join(fields)))

    ran = jobs.filter(started)
    dump = pl.concat([rows(jobs, of_job), rows(ran, of_step("batch")), rows(ran.filter(slots > 1), of_step("0"))])
    dump.sort("raw", maintain_order=True).drop("raw").write_csv(path, quote_style="never")
    return dump.height


def main() -> None:
    days, rounds = beside.arguments_of(__doc__, quick_days=2, full_days=15)
    slurm2sql, jobs = beside.peer_command("slurm2sql"), beside.varied_jobs(days)
    with tempfile.TemporaryDirectory() as name:
        dump, database, stand_in = (Path(name) / file for file in ("history.txt", "peer.sqlite", "sacct"))
        rows = write_dump(dump, jobs, peer_fields())
        print(f"{jobs.height:,} jobs, {rows:,} rows with their steps, {dump.stat().st_size / 1e6:.0f} MB")
        stand_in.write_text('#!/bin/sh\nexec cat "$DUMP"\n')
        stand_in.chmod(0o700)
        environment = os.environ | {"PATH": f"{name}:{os.environ['PATH']}", "DUMP": str(dump), "TZ": "UTC"}
        _, ours = beside.race(dump, rounds, "`slurm2sql`", lambda: timed([slurm2sql, "-q", database], environment))
        with closing(sqlite3.connect(database)) as peer:
            theirs = dict(peer.execute("SELECT User, CAST(sum(NCPUS * Elapsed) AS INT) FROM allocations GROUP BY 1"))
    beside.check(beside.true_core_seconds(jobs), serfboard=ours, slurm2sql=theirs)


if __name__ == "__main__":
    main()
