"""Times loading a folder of PBS Pro's daily logs beside one pass of NCAR's qhist over them, and checks both answers.

python -m benchmarks.load_pbs --full
"""

import csv
import os
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl

from benchmarks import beside
from benchmarks.columns import clock, numbered
from benchmarks.generate import FIRST_END
from benchmarks.timing import timed


def write_logs(folder: Path, jobs: pl.DataFrame) -> int:
    """Each job has a Q, an S and an E; one that never started has a Q and a D. Gives the number of lines."""
    slots, nodes, task = pl.col("slots"), pl.col("nodes"), pl.col("task")
    jobs = jobs.with_row_index().with_columns(per_host=slots // nodes, memory=pl.col("memory_gib") * slots // nodes)
    host = numbered("node", pl.col("host") + pl.col("at"), 4)
    places = (
        jobs.select("index", "host", "per_host", "memory", "variant", at=pl.int_ranges(0, nodes))
        .explode("at")
        .group_by("index")
        .agg(
            exec_host=pl.format("{}/{}*{}", host, pl.col("variant") % 8, "per_host").str.join("+"),
            exec_vnode=pl.format("({}:ncpus={}:mem={}kb)", host, "per_host", pl.col("memory") * 2**20).str.join("+"),
        )
    )
    jobs = jobs.join(places, on="index", maintain_order="left").with_columns(
        who=pl.format(
            'user={} group={} account="{}" project=_pbs_project_default jobname={} queue={} ctime={} qtime={} etime={}',
            *("user", "group", "project", "name", "queue", "submitted", "submitted", "submitted"),
        ),
        where=pl.format("start={} exec_host={} exec_vnode={}", "start", "exec_host", "exec_vnode"),
        asked=pl.format(
            "Resource_List.mem={}gb Resource_List.ncpus={} Resource_List.ngpus={} Resource_List.nodect={} "
            "Resource_List.place=scatter Resource_List.select={}:ncpus={}:mem={}gb Resource_List.walltime={}",
            *(pl.col("memory") * nodes, slots, pl.col("gpu").cast(int), nodes),
            *(nodes, "per_host", "memory", clock(pl.col("limit"))),
        ),
        eligible=pl.format("eligible_time={}", clock(pl.col("start") - pl.col("submitted"))),
    )
    used = pl.format(
        "session={} end={} Exit_status={} resources_used.cpupercent={} resources_used.cput={} resources_used.mem={}kb "
        "resources_used.ncpus={} resources_used.vmem={}kb resources_used.walltime={}",
        *(pl.col("used_kib") % 99991, "end", "exit_status", pl.col("cpu") * 100 // pl.col("wallclock").clip(1)),
        *(clock(pl.col("cpu")), "used_kib", slots, pl.col("used_kib") * 2, clock(pl.col("wallclock"))),
    )
    own = pl.when(task > 0).then(pl.format("{}[{}]", "job", task)).otherwise(pl.format("{}", "job"))
    parent = pl.when(task > 0).then(pl.format("{}[]", "job")).otherwise(own)
    assigned = pl.format("resource_assigned.mem={}gb resource_assigned.ncpus={}", pl.col("memory") * nodes, slots)

    def records(rows: pl.DataFrame, time: str, kind: str, name: pl.Expr, *words: pl.Expr | str) -> pl.DataFrame:
        text = pl.format(f";{kind};{{}}.pbs01;{{}}", name, pl.concat_str(*words, separator=" "))
        return rows.select(time=time, text=text)

    ran = jobs.filter("started")
    lines = pl.concat(
        [
            records(jobs.filter(task <= 1), "submitted", "Q", parent, "who", "asked"),
            records(ran, "start", "S", own, "who", "where", "asked", assigned, "eligible"),
            records(ran, "end", "E", own, "who", "where", "asked", used, "eligible", pl.lit("run_count=1")),
            records(jobs.filter(~pl.col("started")), "end", "D", own, pl.format("requestor={}@login1", "user")),
        ]
    )
    stamp = pl.from_epoch("time").dt
    lines = lines.filter(pl.col("time") >= FIRST_END).sort("time", maintain_order=True)
    lines = lines.select(day=stamp.strftime("%Y%m%d"), text=stamp.strftime("%m/%d/%Y %H:%M:%S") + pl.col("text"))
    folder.mkdir(parents=True)
    for (day,), log in lines.partition_by("day", as_dict=True, include_key=False).items():
        log.write_csv(folder / day, include_header=False, quote_style="never")
    return lines.height


def main() -> None:
    days, rounds = beside.arguments_of(__doc__, quick_days=4, full_days=30)
    qhist, jobs = beside.peer_command("qhist"), beside.varied_jobs(days)
    with tempfile.TemporaryDirectory() as home:
        logs = Path(home) / "server_priv" / "accounting"
        lines, files = write_logs(logs, jobs), sorted(logs.iterdir())
        size = sum(file.stat().st_size for file in files)
        print(f"{jobs.height:,} jobs in {len(files)} daily logs, {lines:,} lines, {size / 1e6:.0f} MB")
        period = f"{files[0].name}-{files[-1].name}"
        command = [qhist, "--period", period, "--csv", "--noheader", "--time", "s", "--format", "user,numcpus,elapsed"]
        environment = os.environ | {"PBS_HOME": home, "TZ": "UTC"}
        peer, ours = beside.race(logs, rounds, "`qhist --csv`", lambda: timed(command, environment))
    theirs = Counter[str]()
    for user, cores, seconds in csv.reader(peer.output.splitlines()):
        theirs[user] += int(cores) * round(float(seconds))
    beside.check(beside.true_core_seconds(jobs), serfboard=ours, qhist=theirs)


if __name__ == "__main__":
    main()
