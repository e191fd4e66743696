"""The few settings that decide fair share and planning. No other is stored, so none that holds a secret is."""

import re

from serfboard.ingest.parsing.columns import parsed
from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.slurm.listings import headed, keyed_rows, table_rows
from serfboard.ingest.readers.slurm.values import duration
from serfboard.periods import FOREVER

_SETTING = re.compile(r"^(\w+) += ((?:.*\S)?)", re.MULTILINE)
_KEPT = (
    "SchedulerType",
    "SchedulerParameters",
    "PriorityType",
    "PriorityFlags",
    "PrivateData",
    "JobAcctGatherType",
    "PriorityUsageResetPeriod",
)
_is_qos = headed({"Name"}, {"UsageFactor"})


def read_configuration(chunk: Chunk) -> Batch:
    batch, found = Batch(), dict(_SETTING.findall(chunk.text))
    rows = [("scheduler", name, found[name]) for name in _KEPT if name in found]
    if (half_life := parsed(duration, found.get("PriorityDecayHalfLife", ""))) is not None:
        rows.append(("fairshare", "half_life_seconds", str(int(half_life))))
    if "PriorityType" in found:
        enforced = found["PriorityType"] == "priority/multifactor" and found.get("PriorityWeightFairShare") != "0"
        rows.append(("fairshare", "enforced", str(enforced).lower()))
    place = {"line": chunk.first_line, "time": chunk.context.as_of, "object": ""}
    batch.add("configuration", [place | {"kind": kind, "name": name, "value": value} for kind, name, value in rows])
    batch.ignored = max(0, chunk.line_count - len(rows))
    return batch


def read_qos(chunk: Chunk) -> Batch:
    batch = Batch()
    for row in table_rows(batch, chunk, _is_qos):
        with batch.rejecting(row.line, row.text):
            if not re.fullmatch(r"\d+(\.\d+)?", factor := row.get("UsageFactor")):
                raise ValueError(f'UsageFactor is "{factor[:40]}", not a number; run sacctmgr with -P')
            setting = {"kind": "qos", "object": row.get("Name"), "name": "usage_factor", "value": factor}
            batch.add("configuration", [setting | {"line": row.line, "time": chunk.context.as_of}])
    return batch


def read_partitions(chunk: Chunk) -> Batch:
    batch = Batch()
    for row in keyed_rows(batch, chunk, "PartitionName"):
        longest = FOREVER if (seconds := parsed(duration, row.get("MaxTime"))) is None else int(seconds)
        setting = {
            "kind": "queue",
            "object": row.get("PartitionName"),
            "name": "longest_seconds",
            "value": str(longest),
        }
        batch.add("configuration", [setting | {"line": row.line, "time": chunk.context.as_of}])
    return batch


CONFIGURATION = Format(
    "slurm-config",
    "the output of Slurm's scontrol show config",
    lambda head: {"ClusterName", "SLURM_VERSION"} <= dict(_SETTING.findall(head)).keys(),
    read_configuration,
    settled=None,
    cluster_in=lambda head: dict(_SETTING.findall(head)).get("ClusterName"),
)
QOS = Format("slurm-qos", "the output of Slurm's sacctmgr -P show qos", _is_qos, read_qos, settled=None)
PARTITIONS = Format(
    "slurm-partitions",
    "the output of Slurm's scontrol show partition",
    lambda head: bool(re.search(r"(?m)^PartitionName=\S+\s+AllowGroups=", head)),
    read_partitions,
    settled=None,
)
