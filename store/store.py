"""A store's folder: many readers and one writer at a time, in any number of processes."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from serfboard.errors import StoreError
from serfboard.files import PRIVATE_FOLDER, open_private, temporary_folder
from serfboard.settings import Settings
from serfboard.store.checksums import Damage, damaged_parts, refuse_damage
from serfboard.store.manifest import FORMAT_VERSION, MANIFEST, PARTS, Manifest, read_manifest, write_manifest
from serfboard.store.migration import migrate
from serfboard.store.snapshot import Snapshot
from serfboard.store.transaction import Transaction


class Store:
    def __init__(self, settings: Settings, without: Sequence[Damage] = ()) -> None:
        """A repair migrates a store of an older format `without` its damaged parts."""
        self.settings, self._without = settings, without
        self.folder = settings.store.absolute()
        # Polars and DuckDB spell every path in UTF-8, whatever the locale.
        if os.fsencode(self.folder) != str(self.folder).encode(errors="replace"):
            raise StoreError(
                f"{str(self.folder)!a}: a store's path must be ASCII or UTF-8; choose another, or set LC_ALL=C.UTF-8"
            )
        self._latest: tuple[object, Snapshot] | None = None
        self._migrated: Manifest | None = None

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
                with self.locked():
                    if not self.exists:
                        self._initialize()
        return self

    def manifest(self) -> Manifest:
        """Of the latest commit. Only a writer migrates a store of an older format for good, since the old version may
        still be serving it. A reader does so for itself, in a temporary folder."""
        manifest = read_manifest(self.folder)
        if manifest.format == FORMAT_VERSION:
            return manifest
        if not self._migrated or self._migrated.version != manifest.version:
            trial = Transaction(self.folder, manifest, temporary_folder())
            with self._writing():
                migrate(trial, self._without)
            self._migrated = trial.manifest
        return self._migrated.copy()

    @property
    def is_of_older_format(self) -> bool:
        return read_manifest(self.folder).format < FORMAT_VERSION

    @property
    def is_writable(self) -> bool:
        return all(os.access(self.folder / name, os.W_OK) for name in (".", PARTS))

    @property
    def is_ours(self) -> bool:
        """Only its owner writes to a store unasked, since they might be unable to read what root had left."""
        return self.is_writable and self.folder.stat().st_uid == os.geteuid()

    def snapshot(self) -> Snapshot:
        """The latest commit. It is the same object, with all it has computed, until the next or until a sheet that
        the settings name is edited."""
        try:
            status = (self.folder / MANIFEST).stat()
            stamp: object = (status.st_ino, status.st_mtime_ns, status.st_size, self.settings.sheet_stamps)
        except OSError:
            stamp = None
        latest = self._latest
        if latest is None or latest[0] != stamp:
            self._latest = latest = (stamp, Snapshot(self.folder, self.manifest(), self.settings))
        return latest[1]

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Commits when the block ends well. Writers go through `models.writer.committing`, which adds the models."""
        read_manifest(self.folder)  # a missing or newer store is refused before even the lock file is touched
        with self.locked():
            transaction = Transaction(self.folder, read_manifest(self.folder))
            try:
                with self._writing():
                    migrate(transaction, self._without)
                    yield transaction
                    if transaction.changed:
                        transaction.commit()
            finally:
                transaction.abandon()

    def sweep(self) -> None:
        """Deletes what a writer left that was killed."""
        with self.locked(), self._writing():
            manifest = read_manifest(self.folder)
            known = {part.file for part in manifest.all_parts} | set(manifest.retired)
            for path in [*(self.folder / PARTS).glob("*.parquet"), *self.folder.glob(".*.tmp*")]:
                if path.name not in known:
                    path.unlink()

    def _initialize(self) -> None:
        if any((self.folder / PARTS).glob("*.parquet")):
            raise StoreError(f"{self.folder}: has parts but no {MANIFEST}; restore it, or name a new store")
        (self.folder / PARTS).mkdir(PRIVATE_FOLDER, exist_ok=True)
        write_manifest(self.folder, Manifest())

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._writing():
            lock = open(self.folder / "lock", "a", opener=open_private)  # noqa: SIM115
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, duckdb.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            if self.exists and not isinstance(error, PermissionError):
                refuse_damage(damaged_parts(self.folder, read_manifest(self.folder).all_parts))
            if not isinstance(error, OSError | duckdb.IOException | pl.exceptions.ComputeError):
                raise
            raise StoreError(
                f"{self.folder}: cannot write to the store ({error}); check its permissions and free space, "
                "or name another with --store. What was committed before is whole"
            ) from error
