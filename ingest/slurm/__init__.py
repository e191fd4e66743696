"""Slurm."""

from serfboard.ingest.slurm import jobcomp, sacct, sacct_json

FORMATS = (sacct.FORMAT, sacct_json.FORMAT, jobcomp.FORMAT)
