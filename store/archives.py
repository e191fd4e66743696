"""Files that must never change, such as a closed statement's exports. The books name each archive by its digest."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from serfboard.errors import StoreError
from serfboard.files import PRIVATE_FOLDER, replacing
from serfboard.store.transaction import Transaction

ARCHIVES = "archives"


def write_archive(transaction: Transaction, files: Mapping[str, bytes]) -> str:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    digest = hashlib.sha256(packed.getvalue()).hexdigest()
    (transaction.folder / ARCHIVES).mkdir(PRIVATE_FOLDER, exist_ok=True)
    with replacing(transaction.folder / ARCHIVES / f"{digest}.zip", private=True) as temporary:
        temporary.write_bytes(packed.getvalue())
    return digest


def read_archive(folder: Path, digest: str, name: str) -> bytes:
    with _opened(folder, digest) as archive:
        return archive.read(name)


def read_archive_folder(folder: Path, digest: str, prefix: str) -> dict[str, bytes]:
    """The files whose names begin with the prefix, by the rest of their names."""
    with _opened(folder, digest) as archive:
        return {name.removeprefix(prefix): archive.read(name) for name in archive.namelist() if name.startswith(prefix)}


@contextmanager
def _opened(folder: Path, digest: str) -> Iterator[zipfile.ZipFile]:
    path = folder / ARCHIVES / f"{digest}.zip"
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (OSError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise StoreError(f"{path}: is damaged or missing ({error}); restore it from a backup") from None
