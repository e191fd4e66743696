"""What `sprio` prints: the weighted parts of each waiting job's priority."""

import json
import re
from dataclasses import replace

from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.slurm.listings import Row, headed, table_rows

FIELDS = "%i|%Y|%S|%A|%B|%F|%J|%P|%Q|%N"
_PARTS = {
    "FAIRSHARE": "fair share",
    "AGE": "age",
    "JOBSIZE": "size",
    "PARTITION": "partition",
    "QOS": "QOS",
    "ASSOC": "association",
    "SITE": "site",
    "NICE": "nice",
}
_is_header = headed({"JOBID"}, {"PRIORITY"}, {"FAIRSHARE", "AGE", "JOBSIZE"})
_NUMBER = re.compile(r"-?\d{1,10}(\.\d+)?")


def _note(row: Row) -> dict[str, object]:
    if not (_NUMBER.fullmatch(row.get("PRIORITY")) and (job := re.match(r"\d+", row.get("JOBID")))):
        raise ValueError("has no job id and priority that are numbers")
    parts = {name: float(text) for key, name in _PARTS.items() if _NUMBER.fullmatch(text := row.get(key))}
    parts = {name: -value if name == "nice" else value for name, value in parts.items() if value}
    return {"line": row.line, "job_id": job[0], "priority": float(row.get("PRIORITY")), "parts": json.dumps(parts)}


def read_sprio(chunk: Chunk) -> Batch:
    # PARTITION heads both a name and a part, and the last column, TRES, is mostly empty.
    text = re.sub(r"(?m)(JOBID\W+)PARTITION", r"\1QUEUE", chunk.text)
    batch, notes = Batch(), []
    table = replace(chunk, data=re.sub(r"(?m) +TRES *$", "", text).encode())
    for row in table_rows(batch, table, _is_header):
        with batch.rejecting(row.line, row.text):
            notes.append(_note(row) | {"time": chunk.context.as_of})
    batch.add("job_notes", notes)
    return batch


FORMAT = Format("slurm-sprio", "the output of Slurm's sprio", _is_header, read_sprio, settled=None)
