"""What `qstat -j` prints with no job id: the scheduler's messages, each above the ids of the jobs that it is for."""

import re

from serfboard.ingest.reader import Batch, Chunk, Format

_MESSAGE = re.compile(r"Jobs? (can ?not run|dropped) .*")
_IDS = re.compile(r"\s*\d+(,\s*\d+)*,?\s*")


def read_messages(chunk: Chunk) -> Batch:
    batch, message, notes = Batch(), None, []
    for line, text in chunk.numbered_lines():
        if message and _IDS.fullmatch(text):
            note = {"line": line, "time": chunk.context.as_of, "message": message}
            notes += [note | {"job_id": job} for job in re.findall(r"\d+", text)]
        else:
            message = " ".join(text.split()) or message
            batch.ignored += not _MESSAGE.fullmatch(text.strip())
    batch.add("job_notes", notes)
    return batch


def _recognize(head: str) -> bool:
    return (
        bool(re.search(rf"^(scheduling info:|{_MESSAGE.pattern}\n\s*\d)", head, re.MULTILINE))
        and "job_number:" not in head
    )


FORMAT = Format("gridengine-messages", "the output of Grid Engine's qstat -j", _recognize, read_messages, settled=None)
