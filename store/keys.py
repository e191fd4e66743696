"""Random secrets that a store keeps."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from serfboard.errors import StoreError

PSEUDONYM_KEY = "pseudonyms.key"
READ_TOKEN = "read.token"
"""Lets whoever can read the store's files read the same over HTTP."""


def kept_secret(path: Path, mode: int) -> str:
    """The file's content. The first to ask makes it, and a second at the same moment gets the same."""
    try:
        if not path.exists():
            temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.new")
            with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w") as file:
                file.write(secrets.token_urlsafe(32) + "\n")
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileExistsError):
                os.link(temporary, path)
            temporary.unlink()
        secret = path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError as error:
        raise StoreError(f"{path}: cannot make or read this secret ({error.strerror}); check the permissions") from None
    if len(secret) < 16:
        raise StoreError(f"{path}: is damaged; restore it from a backup, or delete it to get a new secret")
    return secret
