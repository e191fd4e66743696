"""What goes wrong in following or loading sources, left where the dashboard and `doctor` can see it."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from serfboard.files import PRIVATE_FOLDER, replacing

FOLDER = "problems"
BELIEVED_FOR = 120
"""Seconds. A process that lives says it again before then."""
_LASTING = "last-load"


def post_problems(store: Path, problems: list[str], *, lasting: bool = False) -> None:
    """`lasting` ones outlive this process, until this host posts others."""
    path = store / FOLDER / f"{socket.gethostname()}-{_LASTING if lasting else os.getpid()}"
    with suppress(OSError):  # a full disk may be the very problem, which is also logged
        if not problems:
            path.unlink(missing_ok=True)
            return
        path.parent.mkdir(PRIVATE_FOLDER, exist_ok=True)
        with replacing(path, private=True) as temporary:
            temporary.write_text("\n".join(" ".join(problem.split()) for problem in problems), encoding="utf-8")


def posted_problems(store: Path) -> list[str]:
    problems = []
    for path in sorted((store / FOLDER).glob("[!.]*")):
        with suppress(OSError):
            if path.name.endswith(_LASTING) or path.stat().st_mtime > time.time() - BELIEVED_FOR:
                problems += path.read_text(encoding="utf-8").splitlines()
    return problems
