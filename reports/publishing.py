"""Keeps the resolved runs and daily usage in a folder, as partitioned Parquet for Spark, Trino and their kin.

Beside the tables, `_serfboard/` notes for each cluster which store publishes it, and what each month's files hold.
"""

import fcntl
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import polars as pl

from serfboard.errors import SerfboardError
from serfboard.files import replacing, sync
from serfboard.periods import Period
from serfboard.queries.directory.directory import rules_of
from serfboard.queries.directory.file import REPLACED
from serfboard.queries.selection import Selection
from serfboard.queries.sources.upkeep import parts_behind
from serfboard.queries.usage.usage import exact_usage
from serfboard.queries.views import VIEWS
from serfboard.reports.exports import write_export
from serfboard.reports.pseudonyms import pseudonymized
from serfboard.store import Snapshot
from serfboard.store.keys import PSEUDONYM_KEY, kept_secret

NOTES = "_serfboard"
KEYS = ("day", "user", "group", "account", "project", "department", "queue", "qos", "gpu_type")
_COUNTS = ("jobs", "runs", "not_started", "untimed_runs")
_AMOUNTS = ("core_seconds", "estimated_core_seconds", "gpu_seconds", "cpu_seconds", "memory_gb_seconds")
_NOT_OF_THE_RUN = ("cluster", "source", "line", "period_core_seconds", "pbs_server")


@dataclass
class Published:
    """Each is the folder of one table, cluster and month."""

    written: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)
    kept: int = 0


def _runs(snapshot: Snapshot, selection: Selection, month: Period, is_first: bool) -> Iterator[pl.DataFrame]:
    """A run is in the month of its end, or failing that of its start or submission; with none, in the first."""
    time = pl.coalesce("ended", "started", "submitted").dt.epoch("s")
    for frame in VIEWS["runs"].batches(snapshot, selection):
        yield frame.filter(time.is_between(month.start, month.end, closed="left")).drop(_NOT_OF_THE_RUN)
    if is_first:
        for frame in VIEWS["runs"].batches(
            snapshot, replace(selection, period=None, where=(("outcome", "not_started"), ("outcome", "node_failure")))
        ):
            yield frame.filter(time.is_null()).drop(_NOT_OF_THE_RUN)


def _daily_usage(snapshot: Snapshot, selection: Selection, month: Period, is_first: bool) -> Iterator[pl.DataFrame]:
    """Runs that state no time count on the first day of the data, and only where no period is given."""
    if is_first:
        selection = replace(selection, period=None, where=(("month", month.name),))
    frame = exact_usage(snapshot, replace(selection, by=KEYS), [*_COUNTS, *_AMOUNTS])
    yield frame.select(
        pl.col("day").cast(pl.String).str.to_date(),
        pl.col(KEYS[1:]).cast(pl.String),
        pl.col(_COUNTS).cast(pl.Int64),
        pl.col(_AMOUNTS).cast(pl.Decimal(38, 6)),
    )


TABLES: dict[str, Callable[[Snapshot, Selection, Period, bool], Iterator[pl.DataFrame]]] = {
    "runs": _runs,
    "daily_usage": _daily_usage,
}


def publish(snapshot: Snapshot, folder: Path, *, pseudonymize: bool = False) -> Published:
    secret = kept_secret(snapshot.folder / PSEUDONYM_KEY, 0o640)
    publisher = _Publisher(snapshot, folder, _digest("publisher", secret), pseudonymize)
    try:
        (folder / NOTES).mkdir(parents=True, exist_ok=True)
        publisher.run()
    except OSError as error:
        raise SerfboardError(
            f"{error.filename or folder}: cannot publish ({error.strerror}); check the free space and permissions. "
            "Every file there is whole, and the next run goes on"
        ) from None
    return publisher.done


@dataclass
class _Publisher:
    snapshot: Snapshot
    folder: Path
    store: str
    pseudonymize: bool
    done: Published = field(default_factory=Published)

    def run(self) -> None:
        clusters = self.snapshot.clusters
        for cluster in clusters:
            self._own_notes(cluster)
        for path in sorted((self.folder / NOTES).glob("*.json")):  # first, or a renamed cluster would count twice
            if (cluster := unquote(path.stem)) not in clusters and self._notes(cluster)["store"] == self.store:
                self._cluster(cluster, [])
                path.unlink()
        for cluster in clusters:
            labels = exact_usage(self.snapshot, Selection(cluster=cluster, by=("month",)), ["runs"])["month"]
            self._cluster(cluster, [self.snapshot.settings.calendar.period(label) for label in labels])

    def _cluster(self, cluster: str, months: list[Period]) -> None:
        with self._noted(cluster, "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            files = self._own_notes(cluster)
            self._note(cluster, files)
            wanted = {self._place(table, cluster, month.name) for table in TABLES for month in months}
            for place in {
                old for table in TABLES for old in self._place(table, cluster, "").parent.glob("month=*")
            } - wanted:
                self._remove(place)
            listed = _digest([rules_of(self.snapshot, key) for key in REPLACED])
            for month in months:
                parts = parts_behind(self.snapshot, month)
                inputs = parts and _digest(parts, month, month == months[0], self.pseudonymize, listed)
                for table in TABLES:
                    name, place = f"{table} {month.name}", self._place(table, cluster, month.name)
                    before, content = files.get(name, ("", "")) if (place / "data.parquet").exists() else ("", "")
                    if inputs and inputs == before and month != months[0]:
                        self.done.kept += 1
                        continue
                    self._note(cluster, files | {name: ("", "")})  # should this be cut short
                    files[name] = (inputs or "", self._write(table, cluster, month, month == months[0], content))
                    self._note(cluster, files)

    def _write(self, table: str, cluster: str, month: Period, is_first: bool, old: str) -> str:
        """Gives the digest of the rows. The file is made apart, since not every reader passes over a hidden one."""
        batches = TABLES[table](self.snapshot, Selection(month, cluster=cluster), month, is_first)
        marks: list[tuple[int, int]] = []

        def marked() -> Iterator[pl.DataFrame]:
            by = KEYS if table == "daily_usage" else ()
            for frame in pseudonymized(batches, self.snapshot.folder, by) if self.pseudonymize else batches:
                marks.append((frame.height, int((frame.hash_rows() // 2**24).sum())))
                yield frame

        place, temporary = self._place(table, cluster, month.name), self._noted(cluster, "tmp")
        try:
            with temporary.open("wb") as out:
                write_export(marked(), "parquet", out)
            if (content := _digest(*map(sum, zip(*marks, strict=True)))) == old:
                self.done.kept += 1
            else:
                sync(temporary)
                place.mkdir(parents=True, exist_ok=True)
                temporary.replace(place / "data.parquet")
                self.done.written.append(place)
        finally:
            temporary.unlink(missing_ok=True)
        return content

    def _remove(self, place: Path) -> None:
        (place / "data.parquet").unlink(missing_ok=True)
        self.done.removed.append(place)
        with suppress(OSError):  # they may hold more
            place.rmdir()
            place.parent.rmdir()

    def _place(self, table: str, cluster: str, month: str) -> Path:
        return self.folder / table / f"cluster={quote(cluster, safe='')}" / f"month={month}"

    def _noted(self, cluster: str, ending: str) -> Path:
        return self.folder / NOTES / f"{quote(cluster, safe='')}.{ending}"

    def _notes(self, cluster: str) -> dict[str, Any]:
        with suppress(FileNotFoundError, ValueError):  # everything is then written again
            return dict(json.loads(self._noted(cluster, "json").read_bytes()))
        return {"store": None, "files": {}}

    def _own_notes(self, cluster: str) -> dict[str, tuple[str, str]]:
        if (notes := self._notes(cluster))["store"] not in (None, self.store):
            raise SerfboardError(
                f'{self.folder}: another store publishes a cluster named "{cluster}" here, or this one did under an '
                f"earlier {PSEUDONYM_KEY}. If it is another cluster, "
                f"give this one its own name with `serfboard cluster rename`; "
                f"to take over, delete {self._noted(cluster, 'json')}"
            )
        return dict(notes["files"])

    def _note(self, cluster: str, files: dict[str, tuple[str, str]]) -> None:
        with replacing(self._noted(cluster, "json")) as temporary:
            temporary.write_text(json.dumps({"store": self.store, "files": files}), encoding="utf-8")


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
