"""What `sprio` prints: the weighted parts of each waiting job's priority."""

import json
import re
from dataclasses import replace

from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.slurm.listings import Row, headed, table_rows

FIELDS = "%i|%Y|%S|%A|%B|%F|%J|%P|%Q|%N|%T"
_PARTS = {
    "FAIRSHARE": "fair share",
    "AGE": "age",
    "JOBSIZE": "size",
    "QOS": "QOS",
    "ASSOC": "association",
    "SITE": "site",
    "NICE": "nice",
}
_is_header = headed({"JOBID"}, {"PRIORITY"}, {"FAIRSHARE", "AGE", "JOBSIZE"})
_NUMBER = re.compile(r"-?[0-9]{1,10}(?!\.[0-9]{3}$)(\.[0-9]+)?")
"""Three decimals are a spreadsheet's thousands: sprio prints none, or more."""


def _number(row: Row, name: str) -> float:
    if not _NUMBER.fullmatch(text := row.get(name)):
        raise ValueError(f'{name} is "{text[:40]}", not a number as sprio prints it; load its output unchanged')
    return float(text)


def _note(row: Row) -> dict[str, object]:
    if not (job := re.fullmatch(r"([0-9]+)(?:[_+].+|\.0)?", row.get("JOBID"))):
        raise ValueError(f'JOBID is "{row.get("JOBID")[:40]}", not a job id; load the output of sprio unchanged')
    parts = {name: _number(row, key) for key, name in _PARTS.items() if row.get(key)}
    # PARTITION heads both a name and a part.
    parts["partition"] = float(next(filter(_NUMBER.fullmatch, map(row.get, ("PARTITION", "OTHER"))), 0))
    parts["resources"] = sum(map(float, re.findall(r"=(\d{1,10}(?:\.\d+)?)", row.get("TRES"))))
    parts = {name: -value if name == "nice" else value for name, value in parts.items() if value}
    return {"line": row.line, "job_id": job[1], "priority": _number(row, "PRIORITY"), "parts": json.dumps(parts)}


def read_sprio(chunk: Chunk) -> Batch:
    text = re.sub(r"(?i)\bPARTITION\b(?=.*\bPARTITION\b)", "OTHER", chunk.text)
    if re.search(r"(?m)\w[^\S\t]+TRES\s*$", text):  # in columns, this last one is mostly empty
        text = re.sub(r"(?m)(?<=\d)[^\S\n]*$", " -", text)
    batch, notes = Batch(), []
    for row in table_rows(batch, replace(chunk, data=text.encode()), _is_header):
        with batch.rejecting(row.line, row.text):
            notes.append(_note(row) | {"time": chunk.context.as_of})
    batch.add("job_notes", notes)
    return batch


FORMAT = Format("slurm-sprio", "the output of Slurm's sprio", _is_header, read_sprio, settled=None)
