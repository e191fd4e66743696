"""A store's folder: many readers and one writer at a time, in any number of processes."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from serfboard.errors import StoreError
from serfboard.files import PRIVATE_FOLDER, open_private
from serfboard.settings import Settings
from serfboard.store.catalog import CATALOG, publish_catalog
from serfboard.store.manifest import MANIFEST, PARTS, Manifest, read_manifest, write_manifest
from serfboard.store.snapshot import Snapshot
from serfboard.store.transaction import Transaction


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = settings.store.absolute()
        # Polars and DuckDB spell every path in UTF-8, whatever the locale.
        if os.fsencode(self.folder) != str(self.folder).encode(errors="replace"):
            raise StoreError(
                f"{str(self.folder)!a}: a store's path must be ASCII or UTF-8; choose another, or set LC_ALL=C.UTF-8"
            )
        self._latest: tuple[object, Snapshot] | None = None

    @classmethod
    def at(cls, folder: Path | str) -> "Store":
        """The store in a folder, with default settings."""
        return cls(Settings(store=Path(folder)))

    @property
    def exists(self) -> bool:
        return os.path.exists(self.folder / MANIFEST)  # noqa: PTH110  (Path.exists raises without permission)

    def create(self) -> "Store":
        """Makes an empty store, unless there is one."""
        if not self.exists:
            with self._writing():
                self.folder.mkdir(mode=0o750, parents=True, exist_ok=True)
                with self._locked():
                    if not self.exists:
                        self._initialize()
        return self

    def manifest(self) -> Manifest:
        return read_manifest(self.folder)

    def snapshot(self) -> Snapshot:
        """The latest commit. It is the same object, with all it has computed, until the next."""
        try:
            status = (self.folder / MANIFEST).stat()
            stamp: object = (status.st_ino, status.st_mtime_ns, status.st_size)
        except OSError:
            stamp = None
        latest = self._latest
        if latest is None or latest[0] != stamp:
            if latest:
                latest[1].retire()
            self._latest = latest = (stamp, Snapshot(self.folder, self.manifest(), self.settings))
        return latest[1]

    @contextmanager
    def transaction(self, *, publish: bool = True) -> Iterator[Transaction]:
        """Commits when the block ends well. A series of commits may leave it to `publish` to follow them."""
        self.manifest()  # a missing or newer store is refused before even the lock file is touched
        with self._locked():
            transaction = Transaction(self.folder, self.manifest())
            try:
                with self._writing():
                    yield transaction
                    if transaction.changed:
                        transaction.commit()
                        if publish:
                            publish_catalog(self.folder, transaction.manifest)
            finally:
                transaction.abandon()

    def publish(self) -> None:
        """Brings `serfboard.duckdb` up to the latest commit, and sweeps away what a crashed writer left."""
        with self._locked(), self._writing():
            manifest = self.manifest()
            catalog = self.folder / CATALOG
            if not catalog.exists() or catalog.stat().st_mtime_ns <= (self.folder / MANIFEST).stat().st_mtime_ns:
                publish_catalog(self.folder, manifest)
            known = {part.file for part in manifest.parts} | set(manifest.retired)
            for path in [*(self.folder / PARTS).glob("*.parquet"), *self.folder.glob(".*.tmp*")]:
                if path.name not in known:
                    path.unlink()

    def _initialize(self) -> None:
        if any((self.folder / PARTS).glob("*.parquet")):
            raise StoreError(f"{self.folder}: has parts but no {MANIFEST}; restore it, or name a new store")
        (self.folder / PARTS).mkdir(PRIVATE_FOLDER, exist_ok=True)
        write_manifest(self.folder, Manifest())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._writing():
            lock = open(self.folder / "lock", "a", opener=open_private)  # noqa: SIM115
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, duckdb.IOException, duckdb.InvalidInputException, pl.exceptions.ComputeError) as error:
            if not re.search("(?i)os error|errno|IO Error", str(error)):
                detail = str(error).partition("\n")[0]
                raise StoreError(f"{self.folder}: a part is damaged ({detail}); `serfboard doctor` names it") from error
            raise StoreError(
                f"{self.folder}: cannot write to the store ({error}); check its permissions and free space, "
                "or name another with --store. What was committed before is whole"
            ) from error
