"""Slurm."""

from serfboard.ingest.readers.slurm import (
    configuration,
    jobcomp,
    limits,
    nodes,
    reservations,
    sacct,
    sacct_json,
    shares,
    sprio,
    squeue,
)
from serfboard.ingest.readers.slurm.advice import HINTS as HINTS
from serfboard.ingest.readers.slurm.advice import advise as advise
from serfboard.ingest.readers.slurm.collector import COLLECTOR as COLLECTOR

# The first that recognizes a file reads it.
FORMATS = (
    sacct.FORMAT,
    sacct_json.FORMAT,
    jobcomp.FORMAT,
    sprio.FORMAT,
    limits.FORMAT,
    squeue.TEXT,
    squeue.JSON,
    nodes.NODES,
    nodes.SINFO,
    nodes.EVENTS,
    reservations.CURRENT,
    reservations.HISTORY,
    shares.SSHARE,
    shares.ASSOCIATIONS,
    configuration.CONFIGURATION,
    configuration.QOS,
    configuration.PARTITIONS,
)
