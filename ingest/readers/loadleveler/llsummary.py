"""What `llsummary -l` prints: the history of finished steps. No real output was at hand to test this on."""

import re

from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.loadleveler.llq import FROM_QUEUE
from serfboard.ingest.readers.loadleveler.steps import JOB, STEP, reject, steps_in

_JOB_START = re.compile(rb"^ *={5,} ?Job ", re.MULTILINE)


def read_llsummary(chunk: Chunk) -> Batch:
    batch, runs = Batch(), []
    for step in steps_in(batch, chunk):
        try:
            runs.append(run := step.run(chunk.context.zone, FROM_QUEUE + 1))
        except ValueError as error:
            reject(batch, step, error)
            continue
        # The end of a file can be half written. When it is read again, the fuller record takes its place.
        run["completeness"] = len(step.values) + step.placement.total()
        if run["started"] and not step.is_sized:
            batch.notes.append("some parallel steps list hosts and no tasks, and count one core for each listed host")
    if runs:
        batch.notes.append("reading llsummary -l is experimental; check its totals against your own before you bill")
    batch.add("runs", runs)
    return batch


FORMAT = Format(
    "loadleveler-llsummary",
    "the output of LoadLeveler's llsummary -l",
    lambda head: bool(JOB.search(head) and STEP.search(head)),
    read_llsummary,
    lambda data: max((job.start() for job in _JOB_START.finditer(data)), default=0),
    zoned=True,
)
