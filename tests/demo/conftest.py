import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

DEBIAN_BOOTSTRAP = Path("/usr/share/gridengine/default-bootstrap")


@pytest.fixture
def qacct_wallclock(tmp_path: Path) -> Callable[[Path], dict[str, int]]:
    """The WALLCLOCK column that the real `qacct -o` prints for a file, by owner."""
    if not (shutil.which("qacct") and DEBIAN_BOOTSTRAP.exists()):
        pytest.skip("needs qacct, from Debian's gridengine-client")
    root = tmp_path / "sge"
    common = root / "default" / "common"
    common.mkdir(parents=True)
    settings = [line for line in DEBIAN_BOOTSTRAP.read_text().splitlines() if not line.startswith("admin_user")]
    (common / "bootstrap").write_text("\n".join(["admin_user none", *settings, ""]))
    (common / "act_qmaster").write_text("localhost\n")

    def run(accounting: Path) -> dict[str, int]:
        environment = {**os.environ, "SGE_ROOT": str(root), "SGE_CELL": "default"}
        printed = subprocess.check_output(["qacct", "-f", accounting, "-o"], env=environment, text=True)
        return {owner: int(wallclock) for owner, wallclock, *_ in map(str.split, printed.splitlines()[2:])}

    return run
