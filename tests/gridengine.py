"""A throwaway Grid Engine. `tools/ge-cell` has its hosts, queues and quotas."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import ROOT, write

TOOL = ROOT / "tests/tools/ge-cell"


@dataclass
class Cell:
    folder: Path
    commands: Path
    """The cell has a network of its own, so its commands are reached through the wrappers in this folder."""

    def run(self, *command):
        return subprocess.check_output([TOOL, "exec", self.folder, *command], text=True, cwd="/", timeout=90)

    def submit(self, user, *options):
        return self.run("as-user", user, "qsub", "-terse", "-b", "y", "-o", "/dev/null", "-j", "y", *options).strip()


@contextmanager
def running_cell(parent):
    if os.geteuid() or not (Path("/usr/lib/gridengine/sge_execd").exists() and shutil.which("ip")):
        pytest.skip("needs root, iproute2, and Debian's gridengine-master, gridengine-exec and gridengine-client")
    cell = Cell(parent / "ge", parent / "bin")
    for name in ("qstat", "qconf", "qhost", "qrstat", "qquota", "sge_share_mon"):
        write(cell.commands / name, f'#!/bin/sh\ncd /; exec {TOOL} exec {cell.folder} {name} "$@"\n').chmod(0o755)
    subprocess.run([TOOL, "up", cell.folder, "3"], check=True, timeout=120)
    try:
        yield cell
    finally:
        subprocess.run([TOOL, "down", cell.folder], check=True, timeout=60)
