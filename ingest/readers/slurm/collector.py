"""Slurm's read-only commands."""

import os
import re
import shutil
import time
from pathlib import Path

from serfboard.ingest.live.commands import FIRST_REACH, Collector, Listing, Runner, output_of
from serfboard.periods import DAY, iso

SACCT_FIELDS = (
    "JobID,JobIDRaw,Cluster,User,Group,Account,Partition,QOS,Reservation,ReservationId,State,ExitCode,Submit,Eligible,"
    "Start,End,ElapsedRaw,Suspended,TimelimitRaw,NNodes,NCPUS,ReqTRES,AllocTRES,TotalCPU,MaxRSS,"
    "NTasks,TRESUsageInTot,NodeList,JobName"
)
SQUEUE_FIELDS = "%i|%u|%g|%a|%P|%q|%T|%r|%V|%S|%e|%l|%D|%C|%b|%Q|%v|%N|%Y|%j"
_OVERLAP = 900
"""slurmdbd can hear late of a job's end."""
_CONFIGURATION_FILES = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")


def _stamp(seconds: float) -> str:
    return iso(int(seconds)).removesuffix("Z")


def _since(last_taken: float | None) -> int:
    return int(last_taken - _OVERLAP if last_taken else time.time() - FIRST_REACH)


def _records(runner: Runner, last_taken: float | None) -> bytes:
    """A day at a time, because slurmdbd builds each answer in memory."""
    command = ("sacct", "-a", "-D", "-P", "--noconvert", "-o", SACCT_FIELDS)
    starts = range(_since(last_taken), int(time.time()), DAY)
    ends = [*map(_stamp, starts[1:]), "now"]
    return b"".join(runner.run(*command, "-S", _stamp(at), "-E", end) for at, end in zip(starts, ends, strict=True))


def _events(runner: Runner, last_taken: float | None) -> bytes:
    """One database can serve many clusters, and sacctmgr lists them all unless it is told one."""
    found = re.search(rb"^ClusterName += (\S+)", runner.run("scontrol", "show", "config"), re.MULTILINE)
    cluster = [f"cluster={found[1].decode(errors='replace')}"] if found else []
    fields = "format=Cluster,NodeName,TimeStart,TimeEnd,State,TRES,Reason"
    return runner.run("sacctmgr", "-P", "show", "event", *cluster, f"start={_stamp(_since(last_taken))}", fields)


def _cluster_here() -> str | None:
    for file in filter(None, (os.environ.get("SLURM_CONF"), *_CONFIGURATION_FILES)):
        try:
            text = Path(file).read_text(errors="replace")
        except OSError:
            continue
        if found := re.search(r"(?im)^\s*ClusterName\s*=\s*([\w.-]+)", text):
            return found[1].lower()  # as Slurm itself spells it
    return None


def _sources_here() -> list[dict[str, str]]:
    cluster = _cluster_here()
    source = ({"cluster": cluster} if cluster else {}) | {"collect": "slurm", "every": "60s"}
    return [source] if shutil.which("squeue") and shutil.which("scontrol") else []


_QOS = ("sacctmgr", "-P", "show", "qos", "format=Name,UsageFactor")
_NO_DATABASE = r"(?i)accounting storage is disabled|not running a supported accounting_storage"
_NO_SHARES = rf"{_NO_DATABASE}|(?i:not running a supported priority plugin)"

COLLECTOR = Collector(
    "slurm",
    "squeue",
    (
        Listing("squeue", "slurm-squeue", output_of("squeue", "-a", "-o", SQUEUE_FIELDS)),
        Listing("sacct", "slurm-sacct", _records, rest_seconds=240),
        Listing("scontrol show node", "slurm-nodes", output_of("scontrol", "-a", "-o", "show", "node")),
        Listing("scontrol show reservation", "slurm-reservations", output_of("scontrol", "-o", "show", "reservation")),
        Listing("scontrol show config", "slurm-config", output_of("scontrol", "show", "config"), rest_seconds=3600),
        Listing("sshare", "slurm-sshare", output_of("sshare", "-a", "-l", "-P", harmless=_NO_SHARES), rest_seconds=300),
        Listing("sacctmgr show event", "slurm-events", _events, rest_seconds=900),
        Listing("sacctmgr show qos", "slurm-qos", output_of(*_QOS, harmless=_NO_DATABASE), rest_seconds=3600),
    ),
    "Check that slurmctld and slurmdbd are up, and that this host has slurm.conf and munge",
    {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"},
    sources_here=_sources_here,
    cluster_here=_cluster_here,
)
