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
_ASKED_HOSTS = 22
_EXTENSIONS = 77
_DONE = 64
_RAN_ELSEWHERE, _RAN_HERE = 1, 2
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


def _allocation(tail: list[str]) -> tuple[int | None, Counter[str], dict[str, Any]]:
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
    return run_time, Counter(), forwarded


def _run(fields: list[str]) -> dict[str, Any]:
    """Raises IndexError or ValueError."""
    hosts_at = _ASKED_HOSTS + 1 + _whole(fields[_ASKED_HOSTS], "the number of asked hosts")
    after = hosts_at + 1 + _whole(fields[hosts_at], "the number of hosts")
    slots = _slots(fields[hosts_at + 1 : after])
    rest = dict(enumerate(fields[after : after + 42], 24))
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
    wall = max(0, ended - started) if run_time is None or run_time < 0 else run_time
    return {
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
        "rank": _RAN_HERE,
        "completeness": len(fields),
        **forwarded,
    }


def read_lsf(chunk: Chunk) -> Batch:
    batch, runs = Batch(), []
    for line, text in chunk.numbered_lines():
        kind = _RECORD.match(text)
        if kind and text.find('"JOB_FINISH" "', 1) > 0:  # within a string, its quotes would be doubled
            batch.reject(line, text[: kind.end()], RUN_TOGETHER)
        elif not text.strip() or (kind and kind[1] != "JOB_FINISH"):
            batch.ignored += 1
        elif not kind:
            batch.reject(line, "(not kept: it can be part of a command)", "is no lsb.acct record")
        else:
            fields = [quoted.replace('""', '"') or bare for quoted, bare in _FIELD.findall(text)]
            try:
                # A last line that is half written can end within a number.
                runs.append(_run(fields[:-1] if chunk.cut else fields) | {"line": line})
            except (IndexError, ValueError) as error:
                reason = str(error) if isinstance(error, ValueError) else "is cut short"
                batch.reject(line, " ".join(fields[:13]), reason)
    batch.add("runs", runs)
    return batch


FORMAT = Format("lsf-acct", "LSF's lsb.acct", lambda head: bool(_RECORD.search(head)), read_lsf, joinable=True)
HINTS = dict.fromkeys(("plans", "reservations", "states", "listings"), "Of LSF, only `lsb.acct` is read.") | {
    "sizes": "Add `[[capacity]]` to `serfboard.toml`.",
    "shares": "Set `shares` under `[fairshare]` in `serfboard.toml`.",
}
