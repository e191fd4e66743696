import subprocess

import pytest

from benchmarks import qacct


@pytest.fixture
def qacct_wallclock(tmp_path):
    """The WALLCLOCK column that the real `qacct -o` prints for a file, by owner."""
    if not qacct.is_installed():
        pytest.skip(qacct.MISSING)
    environment = qacct.environment(tmp_path / "sge")
    return lambda file: qacct.wallclock_by_owner(
        subprocess.check_output(["qacct", "-f", file, "-o"], env=environment, text=True)
    )
