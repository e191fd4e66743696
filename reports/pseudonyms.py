"""Replaces names in an export. One store always gives one name the same pseudonym, so that exports can be joined."""

import hmac
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl
import polars.selectors as cs

from serfboard.queries.fairshare.trees import OUTSIDE, UNKNOWN
from serfboard.queries.keys import KEYS, TIME_KEYS
from serfboard.store.columns import NUMBERED_RESERVATION, OTHERS
from serfboard.store.keys import PSEUDONYM_KEY, kept_secret

# Any text column that is in neither set gets pseudonyms.
_KEPT = {
    *("cluster", "queue", "queues", "pe", "host", "hosts", "old_hosts", "place", "properties", "job_id", "task_id"),
    *("outcome", "state", "old_state", "event", "kind", "level", "resource", "origin", "bound", "format", "timezone"),
    *("cause", "cause_jobs", "cause_hosts", "cause_tasks"),
    *("size", "verdict", "change", "lead", "assumed", "gpu_type", "unit", "currency", "warning", *TIME_KEYS),
}
_QUOTA_COLUMNS = ("object", "resource")
"""At the level of a quota, these name its rule and the user or project that it limits."""
_EMPTIED = {"attributes", "comment", "detail", "note", "reason", "text", "explanation", "advice"}
_KINDS = {"actor": "user", "cause_reservation": "name"}


def pseudonymized(batches: Iterable[pl.DataFrame], store: Path, by: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
    key = kept_secret(store / PSEUDONYM_KEY, 0o640).encode()
    for frame in batches:
        kept = _KEPT - {*_QUOTA_COLUMNS} if "level" in frame.columns else _KEPT
        kept = kept - (set(by) - {*KEYS, "state", "lead"})  # a column of the directory can have any heading
        if "reason" in by or "waits_for" in frame.columns:  # of waiting jobs, and one of a few words
            kept = kept | {"reason", "waits_for"}
        changed = [name for name in frame.select(cs.string()).columns if name not in kept]
        frame = frame.with_columns(_replaced(frame, name, key) for name in changed)
        # Rows in the order of the real names would give those away.
        tree = [name for name in ("cluster", "time", "path") if name in frame.columns] if "path" in changed else []
        order = by if set(by) & set(changed) else tree
        yield frame.sort(order, nulls_last=True, maintain_order=True) if order else frame


def _replaced(frame: pl.DataFrame, name: str, key: bytes) -> pl.Expr:
    column = pl.col(name)

    def each(replace: Callable[[str], str]) -> pl.Expr:
        values = frame[name].drop_nulls().unique()
        return column.replace(values, pl.Series([replace(value) for value in values], dtype=pl.String))

    def path(text: str) -> str:
        return "/".join(_pseudonym(key, "node", part) for part in text.split("/"))

    named = partial(_pseudonym, key, _KINDS.get(name, name))
    if name in _EMPTIED:
        return pl.lit(None, pl.String).alias(name)
    if name == "status":
        return column.str.replace(" by .*", "")
    if name == "path":
        return each(path)
    if name == "reservation_id":
        return each(lambda text: text if re.fullmatch(NUMBERED_RESERVATION, text) else named(text))
    if name in _QUOTA_COLUMNS and "level" in frame.columns:
        return pl.when(pl.col("level") == "L").then(each(named)).otherwise(column).alias(name)
    if name == "subject" and "kind" in frame.columns:  # of a finding: a payer, a host, a job, or a node of the tree
        others = each(lambda text: path(text) if text.startswith("/") else text)
        others = pl.when(kind="source").then(pl.lit("a source")).otherwise(others)  # its message can quote a log
        return pl.when(kind="budget").then(each(partial(_pseudonym, key, "payer"))).otherwise(others).alias(name)
    return each(named)


def _pseudonym(key: bytes, kind: str, name: str) -> str:
    """Each kind has pseudonyms of its own, or naming a job after someone would reveal theirs."""
    if name in ("", OTHERS, OUTSIDE, UNKNOWN):
        return name
    return f"{kind}-{hmac.new(key, f'{kind}/{name}'.encode(), 'sha256').hexdigest()[:12]}"
