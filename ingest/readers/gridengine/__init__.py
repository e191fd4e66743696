"""Grid Engine and its descendants."""

from serfboard.ingest.readers.gridengine import (
    accounting,
    json_logs,
    messages,
    qconf,
    qhost,
    qquota,
    qrstat,
    qstat,
    reporting,
    schedule,
    share_mon,
)
from serfboard.ingest.readers.gridengine.advice import HINTS as HINTS
from serfboard.ingest.readers.gridengine.advice import advise as advise
from serfboard.ingest.readers.gridengine.collector import COLLECTOR as COLLECTOR

# The first that recognizes a file reads it. A reporting file also holds accounting records, so it comes first.
FORMATS = (
    json_logs.REPORTING,
    json_logs.ACCOUNTING,
    reporting.FORMAT,
    accounting.FORMAT,
    schedule.FORMAT,
    qstat.FORMAT,
    qhost.FORMAT,
    qrstat.FORMAT,
    qquota.FORMAT,
    messages.FORMAT,
    share_mon.FORMAT,
    qconf.FORMAT,
)
