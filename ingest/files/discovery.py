"""Turns the paths that a user names into the files to look at."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from serfboard.errors import SourceError
from serfboard.store.manifest import MANIFEST, PARTS
from serfboard.text import decode_text

# A cell's common/ also holds keys, and settings that name secrets: only these are ever opened.
_CELL_FILES = re.compile(r"(accounting|reporting|schedule|sched_configuration|configuration)([.\-_].*)?")


@dataclass
class Found:
    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    """Unreadable and special files, and broken or looping links."""
    clusters: dict[Path, str] = field(default_factory=dict)
    """The names that folders give to their clusters."""

    def cluster_of(self, file: Path) -> str | None:
        return next((name for folder, name in reversed(self.clusters.items()) if file.is_relative_to(folder)), None)


def discover(path: Path) -> Found:
    found = Found()
    path = Path(os.path.abspath(path))  # noqa: PTH100  (resolving would replace a link by its target of today)
    if os.path.isdir(path):  # noqa: PTH112  (unlike Path.is_dir, it does not raise without permission)
        if not os.access(path, os.R_OK | os.X_OK):
            raise SourceError(f"{path}: cannot be listed; check its permissions")
        _note_name(path.parent, found)
        _walk(path, found, set())
    elif os.path.exists(path):  # noqa: PTH110
        found.files.append(path)
        _note_name(path.parent, found)
    else:
        raise SourceError(f"{path}: there is no such file or folder, or it may not be read; check the path")
    return found


def _walk(folder: Path, found: Found, visited: set[tuple[int, int]]) -> None:
    try:
        status = folder.stat()
        if (status.st_dev, status.st_ino) in visited:
            found.skipped.append(folder)
            return
        visited.add((status.st_dev, status.st_ino))
        found.folders.append(folder)
        children = sorted(_children(folder), key=lambda child: child.name)
    except OSError:
        found.skipped.append(folder)
        return
    _note_name(folder, found)
    for child in children:
        if os.path.isdir(child):  # noqa: PTH112
            _walk(child, found, visited)
        elif os.path.isfile(child) and os.access(child, os.R_OK):  # noqa: PTH113
            found.files.append(child)
        else:
            found.skipped.append(child)


def _children(folder: Path) -> Iterator[Path]:
    if (folder / "common" / "bootstrap").exists():
        yield folder / "common"
    elif (folder / "bootstrap").exists() and folder.name == "common":
        yield from (child for child in folder.iterdir() if _CELL_FILES.fullmatch(child.name))
    elif (folder / "server_priv").is_dir():  # PBS's home, whose other folders hold job scripts and environments
        yield from (child for child in (folder / "server_priv", folder / "sched_priv") if child.exists())
    elif folder.name == "server_priv":
        yield from (child for child in folder.iterdir() if child.name == "accounting")
    elif not ((folder / MANIFEST).exists() and (folder / PARTS).is_dir()):  # our own store
        yield from (child for child in folder.iterdir() if child.name != "cluster_name" and child.name[0] != ".")


def _note_name(folder: Path, found: Found) -> None:
    try:
        if (file := folder / "cluster_name").is_file() and (words := decode_text(file.read_bytes()[:200]).split()):
            found.clusters[folder] = words[0]
    except OSError:
        found.skipped.append(folder / "cluster_name")
