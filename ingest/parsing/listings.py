"""What the listings of all schedulers share: each is a snapshot of one moment."""

import re
import zlib
from collections.abc import Sized

from serfboard.ingest.reader import Batch, Chunk

TASK_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?")
_MOST_TASKS = 2**30
_USAGE_LAGS = 600
_TOTALS = re.compile(r"\W*(Grand [Tt]otal|GRAND TOTAL|Totals?|TOTALS?|Sum|SUM)\b(\W|\d[KMGT]?)*")


def is_totals(text: str) -> bool:
    """Whether it is a row that a person has added below a table."""
    return bool(_TOTALS.fullmatch(text))


def add_snapshot(
    batch: Batch, chunk: Chunk, entries: Sized, time: int, rank: int | None = None, *, preferred: bool = False
) -> None:
    """The one cycle of a listing, whose entries have 1 as their `first` and `last`."""
    # Of two listings of one moment and rank, the one with the greater digest is used.
    cycle = {"ordinal": 1, "kind": "snapshot", "rank": rank, "digest": (preferred << 32) + zlib.crc32(chunk.data)}
    times = dict.fromkeys(("time", "not_before", "not_after"), time)
    batch.add("cycles", [{"line": chunk.first_line, "entries": len(entries), **cycle, **times}])


def cut_short(chunk: Chunk) -> Batch:
    """Half a listing would say that the other jobs have gone, so none of it counts."""
    batch = Batch()
    batch.reject(chunk.first_line, "", "this listing is cut short, so it was not read; save it again")
    batch.ignored = chunk.line_count - 1
    return batch


def mark_all_reservations_listed(batch: Batch, chunk: Chunk, time: int) -> None:
    """An advance reservation that an earlier listing held, and this one does not, has been deleted."""
    batch.add("advance_reservations", [{"line": chunk.first_line, "time": time, "state": "listed"}])


def mark_all_hosts_listed(batch: Batch, chunk: Chunk, time: int) -> None:
    """A host that this listing lacks is not in service. One with a rejected line may lack any."""
    if (hosts := batch.frame("host_facts")["host"].n_unique()) and not batch.frame("rejects").height:
        batch.add("host_facts", [{"line": chunk.first_line, "time": time, "fact": "listed", "value": hosts}])


def stated_pause(start: int, used: float, moment: int) -> dict[str, str]:
    """As an attribute, the time since its start in which a listed job has not run, if that is more than a lag."""
    pause = moment - start - int(used)
    return {"suspended_seconds": str(pause)} if pause > _USAGE_LAGS else {}


def count_tasks(ranges: str) -> int:
    """Of an array's `0-20:4,25%2`. A list that was cut short counts as far as it goes."""
    found = TASK_RANGE.findall(ranges.partition("%")[0])
    count = sum(len(range(int(low), int(high or low) + 1, int(step or 1))) for low, high, step in found)
    return min(count, _MOST_TASKS)
