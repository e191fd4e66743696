"""Runs the real `qacct` on a file. It needs no qmaster, only a cell folder with two small files."""

import os
import shutil
from pathlib import Path

DEBIAN_BOOTSTRAP = Path("/usr/share/gridengine/default-bootstrap")
MISSING = "needs qacct, from Debian's gridengine-client"


def is_installed() -> bool:
    return bool(shutil.which("qacct")) and DEBIAN_BOOTSTRAP.exists()


def environment(folder: Path) -> dict[str, str]:
    common = folder / "default" / "common"
    common.mkdir(parents=True, exist_ok=True)
    settings = [line for line in DEBIAN_BOOTSTRAP.read_text().splitlines() if not line.startswith("admin_user")]
    (common / "bootstrap").write_text("\n".join(["admin_user none", *settings, ""]))
    (common / "act_qmaster").write_text("localhost\n")
    return {**os.environ, "SGE_ROOT": str(folder), "SGE_CELL": "default"}


def wallclock_by_owner(printed: str) -> dict[str, int]:
    """From the output of `qacct -o`."""
    return {owner: int(wallclock) for owner, wallclock, *_ in map(str.split, printed.splitlines()[2:])}
