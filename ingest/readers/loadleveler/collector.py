"""LoadLeveler's read-only commands."""

import shutil
import time

from serfboard.ingest.live.commands import FIRST_REACH, Collector, Listing, Runner, output_of
from serfboard.periods import DAY


def _queue(runner: Runner, last_taken: float | None) -> bytes:
    """An empty queue is a sight too, and must not look like no answer."""
    return runner.run("llq", "-l", harmless="no job status") or b"llq: There is currently no job status to report.\n"


def _history(runner: Runner, last_taken: float | None) -> bytes:
    """By completion date: -s goes by queue date, and would miss the steps that waited or ran for long."""
    now = time.time()
    since = last_taken - 3600 if last_taken else now - FIRST_REACH
    first, last = (time.strftime("%m/%d/%Y", time.gmtime(moment)) for moment in (since, now + DAY))
    return runner.run("llsummary", "-l", "-e", first, "to", last)


COLLECTOR = Collector(
    "loadleveler",
    "llq",
    (
        Listing("llq", "loadleveler-llq", _queue),
        Listing("llstatus", "loadleveler-llstatus", output_of("llstatus", "-l")),
        Listing("llsummary", "loadleveler-llsummary", _history, rest_seconds=900),
    ),
    "Check that the central manager is up, and that ACCT = A_ON is set and this user may read the history file",
    {"LOADL_STATUS_LEVEL": "machine"},
    sources_here=lambda: [{"collect": "loadleveler", "every": "60s"}] if shutil.which("llq") else [],
)
