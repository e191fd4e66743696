"""Who took which data. An append-only file of JSON lines, since a commit for each would drop the readers' caches."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from serfboard.errors import StoreError
from serfboard.files import open_private

AUDIT = "audit.jsonl"


def append_audit(folder: Path, user: str, action: str, subject: str, detail: str = "") -> None:
    entry = {"time": int(time.time()), "user": user, "action": action, "subject": subject, "detail": detail}
    line = json.dumps(entry, ensure_ascii=False).encode(errors="replace") + b"\n"
    try:
        with open(folder / AUDIT, "ab+", opener=open_private) as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            size = log.seek(0, os.SEEK_END)
            torn = size and os.pread(log.fileno(), 1, size - 1) != b"\n"
            log.write(b"\n" + line if torn else line)
            log.flush()
            os.fsync(log.fileno())
    except OSError as error:
        raise StoreError(
            f"{folder / AUDIT}: cannot write to the audit log ({error.strerror}); check its permissions and free space"
        ) from None


def read_audit(folder: Path) -> Iterator[dict[str, Any]]:
    """Oldest first. A line that a crash cut short is passed over."""
    try:
        with (folder / AUDIT).open("rb") as log:
            for line in log:
                with suppress(ValueError):
                    yield json.loads(line)
    except FileNotFoundError:
        return
    except OSError as error:
        raise StoreError(f"{folder / AUDIT}: cannot be read ({error.strerror}); check its permissions") from None
