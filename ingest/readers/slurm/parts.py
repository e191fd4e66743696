"""Each node's part of a job in the queue: as `scontrol -d -o show job` tells it, or else an even one."""

import re
from typing import NamedTuple

from serfboard.ingest.readers.slurm.documents import job_id
from serfboard.ingest.readers.slurm.values import MEBIBYTE, gpus_of_node, hosts_in, split_evenly

DETAILS = "JobId="
_IDS = re.compile(
    r"JobId=(\d+)(?: ArrayJobId=(\d+) ArrayTaskId=(\d+)(?: ArrayTaskThrottle=\d+)?)?"
    r"(?: HetJobId=(\d+) HetJobOffset=(\d+))? "
)
_NODES = re.compile(r" Nodes=(\S+) CPU_IDs=(\d[\d,-]*) Mem=(\d{1,12}) GRES(?:_IDX)?=(\S*)")


class Part(NamedTuple):
    cores: float
    memory: float
    gpus: float


def stated_parts(text: str, gpu_resource: str | None) -> tuple[str, dict[str, Part]]:
    """The job's id as squeue prints it, and its parts. Raises ValueError."""
    if not (ids := _IDS.match(text)):
        raise ValueError("names no job")
    number, array, task, leader, offset = ids.groups("")
    parts: dict[str, Part] = {}
    for nodes, cpus, megabytes, gres in _NODES.findall(text):
        cores = sum(int(high or low) - int(low) + 1 for low, high in re.findall(r"(\d+)-?(\d*)", cpus))
        part = Part(cores, int(megabytes) * MEBIBYTE, gpus_of_node(gres, "", gpu_resource) or 0)
        parts |= dict.fromkeys(hosts_in(nodes), part)
    return job_id(number, array, task, "", leader, offset), parts


def even_parts(whole: Part, hosts: tuple[str, ...]) -> dict[str, Part]:
    cores, gpus = split_evenly(max(int(whole.cores), len(hosts)), hosts), split_evenly(int(whole.gpus), hosts)
    return {host: Part(cores[host], whole.memory // len(hosts), gpus[host]) for host in hosts}
