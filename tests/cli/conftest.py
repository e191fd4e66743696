import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def serfboard(tmp_path):
    """Runs the installed command in `tmp_path`, on the store `store` there."""

    def run(*arguments, status=0, **options):
        command = [Path(sys.executable).with_name("serfboard"), *arguments, "--store", "store"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=120, **options)
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
