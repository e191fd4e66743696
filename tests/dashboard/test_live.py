"""A real Grid Engine, followed by the real command, seen in a real browser."""

import csv
import os
from contextlib import contextmanager
from urllib.request import urlopen

import pytest

from tests.dashboard.browsing import SCREEN, Tab
from tests.gridengine import running_cell
from tests.support import eventually, running, served_at, write

UNTIL_TOLD = ("-N", "wide", "until [ -e $HOME/stop ]; do sleep 1; done")


@pytest.fixture
def cell(tmp_path):
    """It plans when a job comes or goes, and else seldom, since each plan is a commit."""
    with running_cell(tmp_path) as cell:
        seldom = "s/^(schedule_interval).*/\\1 0:0:10/; s/^(flush_.*_sec).*/\\1 1/"
        cell.run("sh", "-c", f"qconf -ssconf | sed -E '{seldom}' >$0 && qconf -Msconf $0", cell.folder / "sconf")
        yield cell


def test_a_reservation_appears_starts_and_finishes_across_a_rotation_and_a_restart(cell, browser, tmp_path):
    inside, submit = cell.run, cell.submit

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

    environment = {**os.environ, "PATH": f"{cell.commands}:{os.environ['PATH']}"}
    common = cell.folder / "cell/common"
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
            (cell.folder / "home/amara/stop").touch()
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
