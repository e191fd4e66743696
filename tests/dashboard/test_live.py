"""A real Grid Engine, followed by the real command, seen in a real browser."""

import csv
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.dashboard.browsing import SCREEN, Tab
from tests.support import ROOT, eventually, running, served_at, write

GE_CELL = ROOT / "tests/tools/ge-cell"
UNTIL_TOLD = ("-N", "wide", "until [ -e $HOME/stop ]; do sleep 1; done")


@pytest.fixture
def cell(tmp_path):
    if os.geteuid() or not (Path("/usr/lib/gridengine/sge_execd").exists() and shutil.which("ip")):
        pytest.skip("needs root, iproute2, and Debian's gridengine-master, gridengine-exec and gridengine-client")
    folder = tmp_path / "ge"
    subprocess.run([GE_CELL, "up", folder, "3"], check=True, timeout=120)
    yield folder
    subprocess.run([GE_CELL, "down", folder], check=True, timeout=60)


def test_a_reservation_appears_starts_and_finishes_across_a_rotation_and_a_restart(cell, browser, tmp_path):
    def inside(*command):
        return subprocess.check_output([GE_CELL, "exec", cell, *command], text=True, cwd="/", timeout=90)

    def submit(user, *options):
        return inside("as-user", user, "qsub", "-terse", "-b", "y", "-o", "/dev/null", "-j", "y", *options).strip()

    def exported(name):
        with urlopen(f"{url}api/v1/{name}") as response:
            return list(csv.DictReader(response.read().decode().splitlines()))

    def drawn_as(job):
        """The states of the job's bars on the page, which is never reloaded."""
        traces = tab.page.evaluate("document.querySelector('#gantt .js-plotly-plot')?.data ?? []")
        return {t.get("name") for t in traces if any(f"job={job}&" in f"{q}&" for q in t.get("customdata") or [])}

    @contextmanager
    def paused():
        """While a button is held the page is not drawn again, which each cycle would otherwise cost."""
        tab.page.mouse.down()
        yield
        tab.page.mouse.up()

    # The cell has a network of its own, so its commands are reached through wrappers.
    for name in ("qstat", "qconf", "qhost", "qrstat", "sge_share_mon"):
        write(tmp_path / "bin" / name, f'#!/bin/sh\ncd /; exec {GE_CELL} exec {cell} {name} "$@"\n').chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    common = cell / "cell/common"
    blocker = submit("bodhi", "-q", "all.q", "-pe", "smp", "8", "-l", "h_rt=600", "sleep", "590")
    config = write(tmp_path / "serfboard.toml", 'store = "store"\nauth.mode = "none"')
    arguments = ("serve", common.parent, "--config", config, "--port", "0", "--no-browser")
    with running(*arguments, env=environment) as server, browser.new_context(**SCREEN) as context:
        tab = Tab(context.new_page(), url := served_at(server))
        eventually(lambda: [row["cores"] for row in exported("hosts.csv")] == ["4", "8", "8"])
        tab.open("schedule")
        eventually(lambda: "RUNNING" in drawn_as(blocker))
        wide = submit("amara", "-q", "all.q", "-pe", "mpi", "14", "-R", "y", "-l", "h_rt=120", *UNTIL_TOLD)
        eventually(lambda: "RESERVING" in drawn_as(wide))

        for name in ("schedule", "accounting", "reporting"):
            if (common / name).exists():
                (common / name).rename(common / f"{name}.0")
        with paused():
            inside("master-restart")
            inside("qdel", blocker)
            eventually(lambda: inside("qstat", "-u", "amara", "-s", "r"), 90)
        eventually(lambda: drawn_as(wide) & {"STARTING", "RUNNING"}, 90)
        with paused():
            (cell / "home/amara/stop").touch()
            eventually(lambda: not inside("qstat", "-u", "amara"), 90)
        eventually(lambda: drawn_as(wide) == {"FINISHED"}, 90)
        tab.check()
        tab.page.close()

        eventually(lambda: len(exported("runs.csv?where=outcome=completed")) == 1)
        assert {row["user"] for row in exported("fairshare.csv") if row["target"]} >= {"amara", "bodhi"}
        ours = {
            row["user"]: (int(row["wallclock"]), f"{float(row['cpu']):.3f}") for row in exported("qacct.csv?by=user")
        }
        theirs = [line.split() for line in inside("qacct", "-o").splitlines()[2:]]
        assert ours == {fields[0]: (int(fields[1]), fields[4]) for fields in theirs}
        slots = {"amara": 14, "bodhi": 8}
        assert int(exported("usage.csv")[0]["core_seconds"]) == sum(slots[f[0]] * int(f[1]) for f in theirs)
        separators = sum(path.read_text().count("::::::::") for path in common.glob("schedule*"))
        cycles = eventually(lambda: len(rows := exported("cycles.csv")) >= separators - 1 and len(rows))
        assert cycles <= sum(path.read_text().count("::::::::") for path in common.glob("schedule*"))
        assert exported("rejects.csv") == []
