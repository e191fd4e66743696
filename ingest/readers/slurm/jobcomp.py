"""The log that `JobCompType=jobcomp/filetxt` writes: one record of `Key=value` for each run that ends."""

import re

import polars as pl

from serfboard.ingest.parsing.delimited import RUN_TOGETHER, reject_unless
from serfboard.ingest.reader import Batch, Chunk, Format, after_last_line
from serfboard.ingest.readers.slurm.records import ROUGH, add_records, first_cluster

_OPENING = r"JobId=\d+ UserId=\S*\(\d+\) GroupId="
# The name and the working directory can hold anything, so each is taken to be as long as it can be.
_RECORD = (
    r"(?s)^JobId=(?P<JobIDRaw>\d+) UserId=(?P<User>\S*)\(\d+\) GroupId=(?P<Group>.*?)\(\d+\) Name=(?P<JobName>.*) "
    r"JobState=(?P<State>\S+) Partition=(?P<Partition>\S*) TimeLimit=(?P<TimelimitRaw>\S+) StartTime=(?P<Start>\S+) "
    r"EndTime=(?P<End>\S+) NodeList=(?P<NodeList>\S*) NodeCnt=(?P<NNodes>\d+) ProcCnt=(?P<NCPUS>\d+) (?P<rest>.*)$"
)
_LATER = {"Reservation": "ReservationName", "ReqTRES": "Tres", "WCKey": "WcKey", "Submit": "SubmitTime"}
_LATER |= {"Eligible": "EligibleTime"} | {name: name for name in ("Account", "QOS", "Cluster", "ExitCode")}
_IDS = ("ArrayJobId", "ArrayTaskId", "HetJobId", "HetJobOffset")


def _settled(data: bytes) -> int:
    """A name with a line break leaves a record unfinished at the end of a line."""
    end = after_last_line(data)
    start = data.rfind(b"\nJobId=", 0, end) + 1
    return end if b" ProcCnt=" in data[start:end] else start


def _fields(batch: Batch, chunk: Chunk) -> pl.DataFrame:
    text = pl.col("text")
    lines = chunk.lines().filter(text.str.strip_chars() != "")
    batch.ignored += chunk.line_count - lines.height
    begins = text.str.starts_with("JobId=") | text.str.contains(r" ExitCode=\S+ *$").shift(fill_value=True)
    records = lines.group_by(record=begins.cum_sum(), maintain_order=True).agg(text.str.join("\n"), pl.first("line"))
    records = reject_unless(batch, records, ~text.str.contains(f".{_OPENING}"), RUN_TOGETHER)
    rows = records.with_columns(parts=text.str.extract_groups(_RECORD)).unnest("parts")
    rows = reject_unless(batch, rows, pl.col("JobIDRaw").is_not_null(), "is not a whole jobcomp record")
    rows = rows.with_columns(pl.col("rest").str.replace(r"(?s)^.* ReservationName=", " ReservationName="))
    keys = _LATER | {name: name for name in _IDS}
    rows = rows.with_columns(**{ours: pl.col("rest").str.extract(rf" {key}=(\S*)") for ours, key in keys.items()})
    whole = pl.col("ExitCode").str.contains(":") | ~pl.col("rest").str.contains(" ReservationName=")
    if chunk.cut:  # an old record ends at its directory, and so looks like a new one that is half written
        whole = pl.col("ExitCode").str.contains(r":\d")
    return reject_unless(batch, rows, whole, "is not a whole jobcomp record")


def _across_resizes(rows: pl.DataFrame, resized: dict[str, str]) -> pl.DataFrame:
    """Gives the record after a resize the Submit that sacct gives it, and a RESIZING record the start it lacks."""
    job = pl.concat_str("JobIDRaw", "Submit", separator=" ")
    touched = (pl.col("State") == "RESIZING").any().over(job) | job.is_in(list(resized))
    changed = []
    for row in rows.with_columns(job=job).filter(touched).to_dicts():
        since = resized.pop(row["job"], None)
        if row["State"] == "RESIZING":
            resized[row["job"]] = row["End"]
        changed.append(row | dict.fromkeys(("Submit", "Eligible", "Start"), since) if since else row)
    return pl.concat([rows.filter(~touched.fill_null(False)), pl.DataFrame(changed, schema=rows.schema)]).sort("line")


def read_jobcomp(chunk: Chunk) -> Batch:
    batch = Batch()
    cluster, resized = chunk.recall((None, {}))
    rows = _across_resizes(_fields(batch, chunk), resized).with_columns(
        JobID=pl.coalesce(
            pl.concat_str(
                "ArrayJobId", pl.when(pl.col("ArrayTaskId") != "4294967294").then("ArrayTaskId"), separator="_"
            ),
            pl.concat_str("HetJobId", "HetJobOffset", separator="+"),
            pl.when(pl.col("Submit").is_not_null()).then("JobIDRaw"),  # old records do not name arrays
        ),
        State=pl.col("State").replace("PENDING", "REQUEUED"),
        Cluster=pl.col("Cluster").replace("unknown", ""),
        # `Tres` is the request. Its CPUs and nodes can be far from those given, which the record states apart.
        AllocTRES=pl.col("ReqTRES").str.replace_all(r"\b(cpu|node|billing)=[^,]*,?", "").str.strip_chars(","),
    )
    if rows.height:
        batch.notes.append("jobcomp bills suspended time and lacks a job's time before a resize; sacct has both right")
    cluster = cluster or first_cluster(rows)
    add_records(batch, rows.drop("rest", "record"), chunk.context, ROUGH, cluster)
    batch.remember([cluster, resized])
    return batch


def _cluster_in(head: str) -> str | None:
    found = re.search(r" Cluster=(?!unknown )(\S+) SubmitTime=", head)
    return found[1] if found else None


FORMAT = Format(
    "slurm-jobcomp",
    "Slurm's jobcomp log",
    lambda head: bool(re.search(rf"^{_OPENING}\S*\(\d+\) Name=", head, re.MULTILINE)),
    read_jobcomp,
    _settled,
    zoned=True,
    cluster_in=_cluster_in,
)
