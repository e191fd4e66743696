"""OpenPBS, PBS Pro and Torque."""

from serfboard.ingest.pbs import accounting

FORMATS = (accounting.FORMAT,)
