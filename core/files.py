"""Writing a file so that no reader ever sees half of it, and no stranger any of it."""

import atexit
import logging
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from operator import methodcaller
from pathlib import Path
from typing import IO

from serfboard.errors import SerfboardError

PRIVATE_FOLDER = 0o770


def sync(path: Path) -> None:
    """Forces a file's content, or a folder's listing, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_private(path: Path) -> None:
    """Leaves it to its owner and group, with the rights that the umask gave them."""
    path.chmod(stat.S_IMODE(path.stat().st_mode) & ~stat.S_IRWXO)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o660)


@contextmanager
def afterward(consequence: str) -> Iterator[None]:
    """For what follows a change that is done: a failure here is a warning, lest someone make the change again."""
    try:
        yield
    except Exception as error:
        logging.getLogger(__name__).warning("%s (%s)", consequence, str(error).partition("\n")[0])


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yields a temporary path beside `path`, which takes its place if the block ends well."""
    temporary = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary
        if private:
            make_private(temporary)
        sync(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    with afterward(f"{path}: was written, but may not outlast a power failure"):
        sync(path.parent)


def write_file(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Replaces the file atomically, so that a failure leaves the old one. A pipe or a device is written to."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as out:
                write(out)
            return
        with replacing(path.resolve()) as temporary, temporary.open("wb") as out:
            if path.exists():
                shutil.copymode(path, temporary)
            write(out)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SerfboardError(
            f"{path}: cannot be written ({error.strerror}); check that its folder exists, and has space and permission"
        ) from None


def temporary_folder() -> Path:
    """A private one, which lasts as long as the process."""
    folder = tempfile.mkdtemp(prefix="serfboard-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SerfboardError(f"{folder}: cannot be made ({error.strerror}); check the path and permissions") from None


def write_to_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    make_folder(folder)
    for name, content in files.items():
        write_file(folder / name, methodcaller("write", content))
