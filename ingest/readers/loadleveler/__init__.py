"""IBM LoadLeveler."""

from serfboard.ingest.readers.loadleveler import llq, llstatus, llsummary
from serfboard.ingest.readers.loadleveler.collector import COLLECTOR as COLLECTOR

FORMATS = (llq.LONG, llq.SHORT, llsummary.FORMAT, llstatus.FORMAT)

HINTS = {
    "records": "Set `ACCT = A_ON` in `LoadL_config`, and load the output of `llsummary -l`.",
    "plans": 'Load the output of `llq -l`, or set `collect = "loadleveler"` in a `[[source]]` of `serfboard.toml`.',
    "reservations": "LoadLeveler's `llq -l` tells no planned starts, so only what runs is drawn.",
    "sizes": "Load the output of `llstatus -l`, or add `[[capacity]]` to `serfboard.toml`.",
    "listings": "Load the output of `llq -l`.",
}
