"""LSF's `lsb.acct`: blank-separated fields, strings in double quotes, and a JOB_FINISH record for each run."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from serfboard.ingest.parsing.delimited import RUN_TOGETHER
from serfboard.ingest.parsing.exits import exit_code_of
from serfboard.ingest.parsing.stamps import LAST_TIME
from serfboard.ingest.reader import Batch, Chunk, Format

_FIELD = re.compile(r'"((?:[^"]|"")*+)"|(\S+)')
_RECORD = re.compile(r'^"([A-Z_]+)" "\d[\d.]*" \d{9,10} ', re.MULTILINE)
_SECOND_RECORD = re.compile(r'"JOB_(?:FINISH|RESIZE)" "\d')
_ASKED_HOSTS = 22
_LAST_RESIZE, _EXTENSIONS = 74, 77
_DONE = 64
_RAN_ELSEWHERE, _RAN_HERE = 1, 2
_RESIZE_LAGS = 60
_NO_RUN_TIME = (
    "ends before its run time or its slots, or has an unknown layout. It counts by what it states; "
    "if it was cut, load a whole copy"
)
_NO_RESIZES = (
    "was resized, and its JOB_RESIZE records do not all stand before it in this file. That time counts at its last "
    "size; join the parts of the log in their order, and load the result"
)
_Phases = dict[str, tuple[int, dict[str, int]]]
"""A job's earlier allocations, by their ends: since when each was held, and its slots."""
# By termination reason, from lsb.acct(5).
_OUTCOMES = {
    **dict.fromkeys((5, 6, 12), "timeout"),
    **dict.fromkeys((8, 9, 14, 15, 23), "canceled"),
    **dict.fromkeys((19, 22), "node_failure"),
    **dict.fromkeys((1, 10, 11), "requeued"),
    **dict.fromkeys((16, 20), "out_of_memory"),
}


def _whole(text: str, what: str, largest: int = LAST_TIME) -> int:
    # The value stays out of the message: in a garbled record it can be part of a command.
    if not re.fullmatch(r"-?[0-9]{1,18}", text) or not -1 <= int(text) <= largest:
        raise ValueError(f"{what} is not a number in range")
    return int(text)


def _slots(entries: list[str]) -> Counter[str]:
    """An entry is one slot, or with `16*host`, that many."""
    slots: Counter[str] = Counter()
    for entry in entries:
        times, _, host = entry.rpartition("*")
        slots[host] += _whole(times, "a host's slot count", 10**6) if times else 1
    return slots


def _allocation(tail: list[str]) -> tuple[int | None, Counter[str] | None, dict[str, Any]]:
    """What stands behind counted lists: the seconds in the run state (from 9.1), the allocated slots (10.1), and the
    job's id on another cluster. Of a forwarded job, the record of the cluster that ran it ranks higher."""
    run_time, at, forwarded = None, 0, {}

    def skip(width: int) -> int:
        return at + 1 + width * _whole(tail[at], "a count", len(tail))

    with suppress(IndexError, ValueError):  # an older version's record ends sooner
        at = skip(2)  # extensions of the submission
        hosts, at = _whole(tail[at], "a count", len(tail)), at + 1
        for _ in range(hosts):
            at += 5  # a host's name and usage
            at = skip(2)
        # The folder of the submission follows the run time. Where it does not, the layout is not the one we know.
        if tail[at + 14].lstrip("-").isdecimal() or tail[at + 12].lstrip("-").isdecimal():
            raise ValueError
        for cluster, rank in ((at + 4, _RAN_HERE), (at + 6, _RAN_ELSEWHERE)):
            if tail[cluster]:  # the upper half of an id is the array index
                forwarded = {"raw_id": str(_whole(tail[cluster + 1], "an id", 2**62) % 2**32), "rank": rank}
        run_time, at = _whole(tail[at + 13], "the run time"), at + 15
        at = skip(2) + 6  # networks, affinity and energy
        if skip(1) <= len(tail):
            return run_time, _slots(tail[at + 1 : skip(1)]), forwarded
    return run_time, None, forwarded


def _note_resize(fields: list[str], resizes: dict[str, _Phases]) -> None:
    """Its lists are the hosts before the change, those that came or went, and from 10.1 the same two of slots."""
    ended, since = _whole(fields[2], "the time"), _whole(fields[9], "the time of the last resize")
    at = 10 + (_whole(fields[10], "a count") > 10**8)  # lsbatch.h has a second time here, which the manual lacks
    lists: list[list[str]] = []
    while at < len(fields) and len(lists) < 3:
        first, at = at + 1, at + 1 + max(0, _whole(fields[at], "a count"))
        lists.append(fields[first:at])
    if len(lists) < 2 or at > len(fields):
        raise IndexError
    slots = _slots(lists[2] if len(lists) > 2 and lists[2] else lists[0])
    resizes.setdefault(" ".join(fields[3:6]), {})[str(ended)] = since, slots


def _run(fields: list[str], resizes: dict[str, _Phases]) -> tuple[dict[str, Any], str | None]:
    """Also gives what makes its usage doubtful. Raises IndexError or ValueError."""
    hosts_at = _ASKED_HOSTS + 1 + _whole(fields[_ASKED_HOSTS], "the number of asked hosts")
    after = hosts_at + 1 + _whole(fields[hosts_at], "the number of hosts")
    slots = _slots(fields[hosts_at + 1 : after])
    rest = dict(enumerate(fields[after : after + _EXTENSIONS - 24], 24))
    if 55 not in rest:
        raise IndexError
    ended, submitted, started = (_whole(fields[at], f"field {at + 1}, a time,") for at in (2, 7, 10))
    ran = started > 0 and bool(slots)
    status, waited = _whole(rest[24], "the status"), max(_whole(rest[49], "the exit status"), 0)
    reason = int(rest[62]) if rest.get(62, "").isdecimal() else 0
    if not all(re.fullmatch(r"-?\d+(\.\d*)?", rest[at]) for at in (28, 29)):
        raise ValueError("the CPU time is not a number")
    user, system = float(rest[28]), float(rest[29])
    used = {"cpu_seconds": user + system, "user_seconds": user, "system_seconds": system}
    peak = _whole(rest[54], "the peak memory", 2**50)
    tasks = slots.total() if ran else _whole(fields[6], "the number of processors", 10**8)
    run_time, allocated, forwarded = _allocation(fields[after + _EXTENSIONS - 24 :])
    slots = allocated or slots
    wall: float = max(0, ended - started) if run_time is None or run_time < 0 else run_time
    version = int(fields[1].partition(".")[0])
    is_short = ran and ((version >= 9 and run_time is None) or (version >= 10 and allocated is None))
    phases = resizes.pop(f"{fields[3]} {rest[53]} {started}", {})
    held = [(max(0, min(int(end), ended) - max(since, started)), Counter(own)) for end, (since, own) in phases.items()]
    earlier = sum(seconds for seconds, _ in held)
    resized = int(rest[_LAST_RESIZE]) if rest.get(_LAST_RESIZE, "").isdecimal() else 0
    lacks_resizes = ran and resized - started - earlier > _RESIZE_LAGS
    if ran and earlier:  # one run of the largest size, for as long as gives the same slot-seconds
        held.append((max(0, ended - started - earlier), slots))
        slots = max((own for _, own in held), key=Counter.total)
        wall = wall * sum(seconds * own.total() for seconds, own in held) / ((ended - started) * slots.total())
    run = {
        "job_id": str(_whole(fields[3], "the job id")),
        "task_id": None if rest[53] == "0" else str(_whole(rest[53], "the array index")),
        # A job that was given no name can have its command for one.
        "name": None if rest[27].startswith(rest[26]) and " " in rest[26] else rest[26] or None,
        "user": fields[11],
        "queue": fields[12],
        "category": fields[13].strip() or None,
        "project": None if rest[48] in ("", "default") else rest[48],
        "submitted": submitted if submitted > 0 else None,
        "started": started if ran else None,
        "ended": max(started, ended) if ran else None,
        "cores": slots.total() if ran else tasks,
        "outcome": "not_started" if not ran else "completed" if status == _DONE else _OUTCOMES.get(reason, "failed"),
        "exit_code": exit_code_of(waited),
        "status": f"{status}/{reason}" if reason else str(status),
        "wall_seconds": wall if ran else 0,
        **(used if min(used.values()) >= 0 else {}),
        "max_memory_bytes": peak * 1024 if peak > 0 else None,
        **({"host": next(iter(slots)), "hosts": list(slots), "host_cores": list(slots.values())} if ran else {}),
        "nodes": len(slots) or None,
        "reservation_id": rest.get(58) or None,
        "scheduler": "lsf",
        "key_time": ended,
        "key_text": f"{submitted} {started} {tasks}",
        "rank": _RAN_ELSEWHERE if is_short else _RAN_HERE,
        "completeness": len(fields) + len(phases),
        **forwarded,
    }
    return run, _NO_RUN_TIME if is_short else _NO_RESIZES if lacks_resizes else None


def read_lsf(chunk: Chunk) -> Batch:
    batch, runs, resizes = Batch(), [], chunk.recall({})
    for line, text in chunk.numbered_lines():
        kind = _RECORD.match(text)
        if kind and _SECOND_RECORD.search(text, 1):  # within a string, its quotes would be doubled
            batch.reject(line, text[: kind.end()], RUN_TOGETHER)
        elif not text.strip() or (kind and kind[1] not in ("JOB_FINISH", "JOB_RESIZE")):
            batch.ignored += 1
        elif not kind:
            batch.reject(line, "(not kept: it can be part of a command)", "is no lsb.acct record")
        else:
            fields = [quoted.replace('""', '"') or bare for quoted, bare in _FIELD.findall(text)]
            try:
                if kind[1] == "JOB_RESIZE":
                    _note_resize(fields, resizes)
                    continue
                # A last line that is half written can end within a number.
                run, doubt = _run(fields[:-1] if chunk.cut else fields, resizes)
                if doubt:
                    batch.reject(line, " ".join(fields[:13]), doubt)
                if not (chunk.cut and doubt == _NO_RUN_TIME):
                    runs.append(run | {"line": line})
            except (IndexError, ValueError) as error:
                reason = str(error) if isinstance(error, ValueError) else "is cut short"
                batch.reject(line, " ".join(fields[:13]), reason)
    batch.add("runs", runs)
    if resizes or chunk.reader_state is not None:
        batch.remember(resizes)
    return batch


FORMAT = Format("lsf-acct", "LSF's lsb.acct", lambda head: bool(_RECORD.search(head)), read_lsf)
HINTS = dict.fromkeys(("plans", "reservations", "states", "listings"), "Of LSF, only `lsb.acct` is read.") | {
    "sizes": "Add `[[capacity]]` to `serfboard.toml`.",
    "shares": "Set `shares` under `[fairshare]` in `serfboard.toml`.",
}
