"""Grid Engine and its descendants."""

from serfboard.ingest.gridengine import accounting, reporting, schedule

FORMATS = (reporting.FORMAT, accounting.FORMAT, schedule.FORMAT)
