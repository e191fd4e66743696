"""Slurm's read-only commands."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.ingest.live.commands import Collector, History, Listing, Runner, if_available, output_of
from serfboard.ingest.live.history import REACH
from serfboard.ingest.readers.slurm import sprio
from serfboard.ingest.readers.slurm.records import JOB_ID
from serfboard.periods import iso

SACCT_FIELDS = (
    "JobID,JobIDRaw,Cluster,User,Group,Account,Partition,QOS,Reservation,ReservationId,State,ExitCode,Submit,Eligible,"
    "Start,End,ElapsedRaw,Suspended,TimelimitRaw,NNodes,NCPUS,ReqTRES,AllocTRES,TotalCPU,MaxRSS,"
    "NTasks,TRESUsageInTot,NodeList,JobName"
)
SQUEUE_FIELDS = (
    "JobArrayID:|,UserName:|,GroupName:|,Account:|,Partition:|,QOS:|,State:|,Reason:|,SubmitTime:|,EligibleTime:|,"
    "StartTime:|,EndTime:|,TimeLimit:|,NumNodes:|,NumCPUs:|,tres-per-node:|,tres-alloc:|,PriorityLong:|,Reservation:|,"
    "NodeList:|,SchedNodes:|,Dependency:|,Name:"
)
# Without --local, a member of a federation may be set to show the other members' jobs too.
_SACCT = ("sacct", "--local", "-a", "-D", "-P", "--noconvert", "-o", SACCT_FIELDS)
_CONFIGURATION_FILES = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")


def _stamp(seconds: int) -> str:
    return iso(seconds).removesuffix("Z")


def _queue(runner: Runner) -> bytes:
    """With each node's part of the running jobs, and not what follows that: their commands and folders."""
    queue, details = runner.run("squeue", "--local", "-a", "-O", SQUEUE_FIELDS), b""
    with suppress(SourceError):  # the parts are then taken to be even
        details = runner.run("scontrol", "--local", "-a", "-d", "-o", "show", "job")
    parts = re.findall(rb"(?m)^JobId=.* CPU_IDs=.*?(?= MinCPUsNode=)", details)
    return queue + b"".join(part + b"\n" for part in parts)


def _partitions(runner: Runner) -> bytes:
    return runner.run("scontrol", "-a", "-o", "show", "partition")


def _limits(runner: Runner) -> bytes:
    """The answer is long, so it is asked for only while a limit holds a job back."""
    reasons = runner.run("squeue", "--local", "-a", "-h", "-t", "PD", "-o", "%r")
    if not re.search(rb"(?m)^(Assoc|QOS|Max)", reasons):
        return b""
    return runner.run("scontrol", "-o", "show", "assoc_mgr", "flags=assoc,qos")


def _records(runner: Runner, start: int, end: int) -> bytes:
    return runner.run(*_SACCT, "-S", _stamp(start), "-E", _stamp(end), too_much="(?i)too wide|size exceeds")


def _records_of(runner: Runner, jobs: Sequence[str]) -> bytes:
    ids = ",".join(job for job in jobs if re.fullmatch(JOB_ID, job))
    return runner.run(*_SACCT, "-j", ids) if ids else b""


def _events(runner: Runner, start: int, end: int) -> bytes:
    """One database can serve many clusters, and sacctmgr lists them all unless it is told one."""
    found = re.search(rb"^ClusterName += (\S+)", runner.run("scontrol", "show", "config"), re.MULTILINE)
    cluster = [f"cluster={found[1].decode(errors='replace')}"] if found else []
    fields = "format=Cluster,NodeName,TimeStart,TimeEnd,State,TRES,Reason"
    return runner.run(
        "sacctmgr", "-P", "show", "event", *cluster, f"start={_stamp(start)}", f"end={_stamp(end)}", fields
    )


def _cluster_here() -> str | None:
    # A Slurm that was built from source looks beside its own programs.
    own = f"{Path(program).resolve().parent.parent}/etc/slurm.conf" if (program := shutil.which("squeue")) else None
    for file in filter(None, (os.environ.get("SLURM_CONF"), *_CONFIGURATION_FILES, own)):
        try:
            text = Path(file).read_text(errors="replace")
        except OSError:
            continue
        if found := re.search(r"(?im)^\s*ClusterName\s*=\s*([\w.-]+)", text):
            return found[1].lower()  # as Slurm itself spells it
    return None


def _sources_here() -> list[dict[str, str]]:
    """The commands alone are no cluster: they come with many a machine."""
    if not (shutil.which("squeue") and shutil.which("scontrol") and (cluster := _cluster_here())):
        return []
    return [{"cluster": cluster, "collect": "slurm", "every": "60s"}]


_QOS = ("sacctmgr", "-P", "show", "qos", "format=Name,UsageFactor")
_SHARE_FIELDS = "Account,User,Partition,RawShares,NormShares,RawUsage,NormUsage,GrpTRESMins,GrpTRESRaw"
_NO_DATABASE = r"(?i)accounting storage is disabled|not running a supported accounting_storage"
_NO_SHARES = rf"{_NO_DATABASE}|(?i:not running a supported priority plugin)"

COLLECTOR = Collector(
    "slurm",
    "squeue",
    (
        Listing("squeue", "slurm-squeue", _queue),
        Listing("sprio", "slurm-sprio", if_available(output_of("sprio", "--local", "-o", sprio.FIELDS))),
        Listing("scontrol show assoc_mgr", "slurm-limits", if_available(_limits)),
        Listing("scontrol show partition", "slurm-partitions", if_available(_partitions), 3600),
        Listing("scontrol show node", "slurm-nodes", output_of("scontrol", "--local", "-a", "-o", "show", "node")),
        Listing("scontrol show reservation", "slurm-reservations", output_of("scontrol", "-o", "show", "reservation")),
        Listing("scontrol show config", "slurm-config", output_of("scontrol", "show", "config"), rest_seconds=3600),
        Listing(
            "sshare",
            "slurm-sshare",
            output_of("sshare", "-a", "-m", "-P", "-o", _SHARE_FIELDS, harmless=_NO_SHARES),
            300,
        ),
        Listing("sacctmgr show qos", "slurm-qos", output_of(*_QOS, harmless=_NO_DATABASE), rest_seconds=3600),
    ),
    "Check that slurmctld and slurmdbd are up, and that this host has slurm.conf and munge",
    {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"},
    sources_here=_sources_here,
    cluster_here=_cluster_here,
    histories=(
        History("sacct", "slurm-sacct", _records, rest_polls=4, of_jobs=_records_of),
        History("sacctmgr show event", "slurm-events", _events, rest_polls=15, width=REACH),
    ),
    preferences="(SQUEUE|SACCT|SACCTMGR|SCONTROL|SPRIO|SSHARE)_.*|SLURM_(CLUSTERS|JSON|YAML|DEBUG_FLAGS)",
)
