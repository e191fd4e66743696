"""Publishes two stores into one folder, runs the manual's SQL on Spark with two executors, and compares with `export`.

python -m benchmarks.spark [--jobs N]    # needs Java
"""

import argparse
import csv
import os
import re
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from benchmarks.generate import write_accounting
from benchmarks.timing import HEADER, SERFBOARD, timed
from tests.support import ROOT, record, write

SITES = {"north": "Europe/Berlin", "south": "Australia/Sydney"}


def published(folder: Path, jobs: int) -> dict[tuple[str, str, str], Decimal]:
    """The core-seconds of each cluster, month and user, by `export`."""
    usage = {}
    print(HEADER)
    for seed, (cluster, zone) in enumerate(SITES.items(), 1):
        config = ["--config", write(folder / f"{cluster}.toml", f'store = "{cluster}"\ntimezone = "{zone}"\n')]
        write_accounting(log := folder / "accounting", jobs, seed)
        timed([SERFBOARD, "ingest", log, "--cluster", cluster, *config])
        print(timed([SERFBOARD, "publish", folder / "lake", *config]).row(f"Publishing {jobs:,} jobs"))
        late = write(folder / f"late-{cluster}", record(9_999_999, 1_700_000_000, 1_700_003_600))
        timed([SERFBOARD, "ingest", late, "--cluster", cluster, *config])
        print(timed([SERFBOARD, "publish", folder / "lake", *config]).row("Again, after a late record"))
        exported = timed([SERFBOARD, "export", "usage", "--by", "cluster,month,user", *config]).output
        rows = csv.DictReader(exported.splitlines())
        usage |= {(row["cluster"], row["month"], row["user"]): Decimal(row["core_seconds"]) for row in rows}
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000, help="in each store")
    manual = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/integrations.md").read_text(), re.DOTALL)[0]
    with tempfile.TemporaryDirectory() as name:
        ours = published(Path(name), parser.parse_args().jobs)
        os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": str(Path(pyspark.__file__).parent)}
        os.environ |= {"SPARK_SCALA_VERSION": "2.13", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}
        options = {"spark.ui.enabled": "false", "spark.sql.warehouse.dir": name, "spark.sql.shuffle.partitions": "4"}
        spark = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=options).getOrCreate()
        try:
            *definitions, question, _ = manual.replace("/lake/hpc", f"{name}/lake").split(";")
            for statement in definitions:
                spark.sql(statement)
            began = time.perf_counter()
            theirs = {tuple(key): seconds for *key, seconds in spark.sql(question).collect()}
            seconds = time.perf_counter() - began
            of_runs = spark.sql("SELECT sum(core_seconds) FROM runs").collect()[0][0]
            executors = len(spark.sparkContext.statusTracker().getExecutorInfos()) - 1
        finally:
            spark.stop()
    if theirs != ours or of_runs != sum(ours.values()):
        sys.exit("Spark's sums differ from those of `export usage`.")
    print(
        f"\nSpark {pyspark.__version__}, with {executors} executors, gives the same {len(ours):,} sums "
        f"in {seconds:.1f} s: "
        f"{sum(ours.values()):,.0f} core-seconds in all."
    )


if __name__ == "__main__":
    main()
