"""Puts finished files into a folder, each replaced atomically."""

from collections.abc import Mapping
from operator import methodcaller
from pathlib import Path

from serfboard.errors import SerfboardError
from serfboard.reports.exports import write_file


def write_to_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SerfboardError(f"{folder}: cannot be made ({error.strerror}); check the path and permissions") from None
    for name, content in files.items():
        write_file(folder / name, methodcaller("write", content))
