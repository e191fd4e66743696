"""LoadLeveler's read-only commands."""

import os
import shutil
import time

from serfboard.ingest.live.commands import Collector, History, Listing, Runner, output_of
from serfboard.periods import DAY


def _queue(runner: Runner) -> bytes:
    """An empty queue is a sight too, and must not look like no answer."""
    return runner.run("llq", "-l", harmless="no job status") or b"llq: There is currently no job status to report.\n"


def _history(runner: Runner, start: int, end: int) -> bytes:
    """By completion date: -s goes by queue date, and would miss the steps that waited or ran for long."""
    first, last = (time.strftime("%m/%d/%Y", time.gmtime(moment)) for moment in (start, end + DAY))
    return runner.run("llsummary", "-l", "-e", first, "to", last)


def _sources_here() -> list[dict[str, str]]:
    files = ("/etc/LoadL.cfg", os.path.expanduser("~loadl/LoadL_config"))  # noqa: PTH111  (Path's raises with no such user)
    is_set_up = "LOADL_CONFIG" in os.environ or any(map(os.path.exists, files))
    return [{"collect": "loadleveler", "every": "60s"}] if is_set_up and shutil.which("llq") else []


COLLECTOR = Collector(
    "loadleveler",
    "llq",
    (
        Listing("llq", "loadleveler-llq", _queue),
        Listing("llstatus", "loadleveler-llstatus", output_of("llstatus", "-l")),
    ),
    "Check that the central manager is up, and that ACCT = A_ON is set and this user may read the history file",
    {"LOADL_STATUS_LEVEL": "machine"},
    sources_here=_sources_here,
    histories=(History("llsummary", "loadleveler-llsummary", _history, rest_polls=15, width=30 * DAY),),
    preferences="LL_CLUSTER_LIST",
)
