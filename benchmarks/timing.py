"""Measures a command as a whole process."""

import compileall
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

SERFBOARD = str(Path(sys.executable).with_name("serfboard"))

# A child's peak memory starts at that of its parent, so a bare interpreter stands between us and the command.
_WATCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str

    def row(self, title: str) -> str:
        return f"| {title} | {self.wall_seconds:.1f} | {self.cpu_seconds:.1f} | {self.peak_megabytes:.0f} |"


HEADER = "| | wall s | CPU s | peak MB |\n|---|---|---|---|"


def timed(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> Timing:
    with tempfile.NamedTemporaryFile("r") as figures:
        watched = [sys.executable, "-c", _WATCHER, figures.name, *command]
        done = subprocess.run(watched, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr}")
        wall, cpu, kibibytes = map(float, figures.read().split())
    return Timing(wall, cpu, kibibytes * 1024 / 1e6, done.stdout)


def median_run(runs: Sequence[Timing]) -> Timing:
    return sorted(runs, key=lambda run: run.wall_seconds)[len(runs) // 2]


def compile_sources() -> None:
    """pip compiles what it installs, but not an editable install."""
    for layer in Path(__file__).parent.parent.glob("*/__init__.py"):
        compileall.compile_dir(layer.parent, quiet=1)
