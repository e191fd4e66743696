"""A throwaway Slurm on loopback. `tools/slurm-cluster` has its nodes, accounts and limits."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support import ROOT, eventually

TOOL = ROOT / "tests/tools/slurm-cluster"
_PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "squeue", "munged", "mariadbd")


@dataclass
class Slurm:
    folder: Path

    def tool(self, verb, *more):
        return subprocess.check_output([TOOL, verb, self.folder, *more], text=True, timeout=120).strip()

    def run(self, *command, user="root"):
        return self.tool("as", user, *command)

    def submit(self, user, options, script="sleep 600"):
        return self.run("sbatch", "--parsable", "-o", "/dev/null", *options.split(" "), "--wrap", script, user=user)

    def queue(self, fields, *options):
        return [line.split("|") for line in self.run("squeue", "-h", "-a", *options, "-o", fields).splitlines()]

    def wait_for(self, job, state):
        eventually(lambda: self.queue("%T", "-t", "all", "-j", job) == [[state]])

    def reported(self, resource):
        """Each user's seconds of a trackable resource, by `sreport`. That knows only the hours that were summed up,
        and tells of the present one only if it is asked for alone."""
        hours = [time.strftime("%FT%H:00:00", time.localtime(time.time() + ahead * 3600)) for ahead in (-1, 0, 1)]
        self.run("sacctmgr", "-i", "rollup", hours[0], hours[-1])
        options = ("-n", "-P", "-t", "seconds", "-T", resource, "cluster", "UserUtilizationByAccount")
        seconds = Counter()
        for start, end in pairwise(hours):
            for line in self.run("sreport", *options, f"start={start}", f"end={end}", "format=Login,Used").split():
                seconds[line.split("|")[0]] += int(line.split("|")[1])
        return +seconds


@contextmanager
def running_slurm(monkeypatch):
    if os.geteuid() or not all(map(shutil.which, _PROGRAMS)) or not any(Path("/usr/lib").glob("*/libnss_wrapper.so")):
        pytest.skip("needs root, and the Debian packages that tests/tools/slurm-cluster names")
    if socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
        pytest.skip("Slurm can be kept to loopback only where the host's name resolves to 127.0.0.1")
    # Not under pytest's own folder, which the invented users may not enter. The ports are this process's own.
    with tempfile.TemporaryDirectory(prefix="slurm-") as parent:
        Path(parent).chmod(0o755)
        monkeypatch.setenv("SLURM_CLUSTER_PORT", str(17000 + os.getpid() % 100 * 100))
        slurm = Slurm(Path(parent, "cluster"))
        slurm.tool("start")
        try:
            for setting in (slurm.folder / "env").read_text().split()[1:]:
                monkeypatch.setenv(*setting.split("="))
            yield slurm
        finally:
            slurm.tool("stop")
