import os
import shutil
import sys

import pytest

from serfboard.ingest.advice import Evidence
from serfboard.ingest.formats import advise
from serfboard.ingest.live import commands, history
from serfboard.ingest.live.collect import configured_collections
from serfboard.ingest.live.destinations import StoreDestination
from serfboard.ingest.remote.client import Remote
from serfboard.ingest.remote.forward import RemoteDestination
from serfboard.periods import DAY, HOUR
from serfboard.store.problems import post_problems
from tests.ingest.standins import install
from tests.support import new_store, one, view, write

NOW = 1741593600
HEADER = "JobID|User|State|Submit|Start|End|ElapsedRaw|NCPUS|NodeList"
# Answers from `records` as slurmdbd would: the jobs that are named, or that ran in the window.
SACCT = """#!{python} -S
import calendar, os, sys, time
options, folder = dict(zip(sys.argv, sys.argv[1:])), os.path.dirname(sys.argv[0])
stamps = (options.get(name, "1970-01-01T00:00:00") for name in ("-S", "-E"))
start, end = (calendar.timegm(time.strptime(stamp, "%Y-%m-%dT%X")) for stamp in stamps)
print(start, end, file=open(folder + "/windows", "a"))
if "-j" not in options and start < int(os.environ.get("AWAY_BEFORE", 0)):
    sys.exit("Connection refused")
if end - start > int(os.environ.get("SLOW_OVER", end)):
    time.sleep(30)
print("{header}")
for line in open(folder + "/records"):
    job, _, _, submitted, _, ended = line.split("|")[:6]
    inside = int(submitted) <= end and (ended == "Unknown" or int(ended) >= start)
    if job in options["-j"].split(",") if "-j" in options else inside:
        print(line, end="")
"""


def test_the_collector_fills_every_table_under_the_clusters_own_name(alpha, tmp_path, monkeypatch):
    answers = {
        "squeue --local -a -O *": "midrun/squeue.psv",
        "sacct --local -a -D -P *": "final/sacct-alloc-epoch.psv",
        "scontrol --local *show node": "final/scontrol-node.txt",
        "scontrol *show reservation": "final/scontrol-res.txt",
        "scontrol show config": "final/scontrol-config-excerpt.txt",
        "sshare -a -m -P -o *": "final/sshare.psv",
        "sacctmgr -P show event cluster=alpha *": "final/sacctmgr-event.psv",
        "sacctmgr -P show qos *": "final/sacctmgr-qos.psv",
    }
    install(tmp_path / "bin", monkeypatch, {command: alpha / file for command, file in answers.items()})
    monkeypatch.setenv("SLURM_CONF", str(write(tmp_path / "slurm.conf", "ClusterName=Alpha\n")))
    monkeypatch.setattr(history, "REACH", 3 * DAY)
    store = new_store(tmp_path, '[[source]]\ncollect = "slurm"\n')
    (collection,) = configured_collections(store.settings)
    summary = collection.into_store(store)
    assert (summary.errors, len(summary.files), summary.counts.rejected) == ([], 8, 0)
    # Each day's dump holds the same jobs here, as a real one does those that cross midnight.
    usage = one(store, "usage", by="cluster")
    assert (usage["cluster"], usage["core_seconds"]) == ("alpha", 9195)
    assert (one(store, "waiting")["jobs"], sum(host["cores"] for host in view(store, "hosts"))) == (10, 96)
    assert len(view(store, "fairshare")) == 20


class Database:
    """A Slurm that has only its accounting, under a clock that the test sets."""

    def __init__(self, folder, monkeypatch):
        self.bin, self.monkeypatch, self.jobs = folder / "bin", monkeypatch, {}
        for name in ("squeue", "scontrol", "sshare", "sacctmgr"):
            self.bin.mkdir(exist_ok=True)
            (self.bin / name).symlink_to(shutil.which("true"))
        write(self.bin / "sacct", SACCT.format(python=sys.executable, header=HEADER)).chmod(0o755)
        monkeypatch.setenv("PATH", f"{self.bin}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setattr(history, "REACH", 4 * DAY)
        self.store = new_store(folder, '[[source]]\ncluster = "alpha"\ncollect = "slurm"\n')
        self.to = StoreDestination(self.store)

    def record(self, job, start, end, state="COMPLETED"):
        ended = "Unknown" if state == "RUNNING" else end
        self.jobs[job] = f"{job}|ana|{state}|{start}|{start}|{ended}|{end - start}|1|n1\n"

    def poll(self, moment, collection=None):
        """By default as a new process. Gives the errors and the windows that were asked for."""
        self.monkeypatch.setattr("time.time", lambda: moment)
        write(self.bin / "records", *self.jobs.values()), write(self.bin / "windows")
        errors = (collection or configured_collections(self.store.settings)[0]).run(self.to).errors
        return errors, [tuple(map(int, line.split())) for line in (self.bin / "windows").read_text().splitlines()]

    def loaded(self):
        return {run["job_id"]: run["outcome"] for run in view(self.store, "runs")}


@pytest.fixture
def database(tmp_path, monkeypatch):
    return Database(tmp_path, monkeypatch)


def test_a_new_process_goes_on_from_the_store_however_long_the_pause(database):
    database.record(1, NOW - 3 * DAY, NOW - 3 * DAY + 60)
    database.poll(NOW)
    assert database.poll(NOW + 60) == ([], [(NOW - 900, NOW + 60)])
    database.record(2, NOW + DAY, NOW + DAY + 60)
    database.poll(NOW + 12 * DAY)
    assert database.loaded() == {"1": "completed", "2": "completed"}


def test_records_that_come_late_and_ends_that_are_backdated_are_found(database):
    database.record(1, NOW - 3 * DAY, NOW, "RUNNING")
    database.poll(NOW)
    # After an outage the database answers before it has heard of what happened meanwhile.
    database.poll(back := NOW + 5 * HOUR)
    database.record(2, NOW + HOUR, NOW + 2 * HOUR)
    database.record(1, NOW - 3 * DAY, NOW - 3 * DAY + 5)
    database.poll(back + HOUR)
    assert database.loaded() == {"1": "completed", "2": "completed"}


def test_a_failure_keeps_the_days_before_it_and_is_tried_less_and_less_often(database, monkeypatch):
    database.record(1, NOW - HOUR, NOW - 60)
    database.record(2, NOW - 3 * DAY, NOW - 3 * DAY + 60)
    monkeypatch.setenv("AWAY_BEFORE", str(NOW - DAY - HOUR))
    (collection,) = configured_collections(database.store.settings)
    polls = [database.poll(NOW + 60 * minute, collection) for minute in range(8)]
    assert all("Connection refused" in str(errors[0]) for errors, _ in polls)
    assert [minute for minute, (_, windows) in enumerate(polls) if windows] == [0, 1, 2, 5]
    assert database.loaded() == {"1": "completed"}
    monkeypatch.delenv("AWAY_BEFORE")
    errors, windows = database.poll(NOW + HOUR - 1, collection)
    assert (errors, max(end for _, end in windows[1:]), len(database.loaded())) == ([], NOW - DAY, 2)


def test_a_window_that_takes_too_long_is_split(database, monkeypatch):
    database.record(1, NOW - 20 * HOUR, NOW - 19 * HOUR)
    monkeypatch.setattr(history, "REACH", DAY)
    monkeypatch.setattr(commands, "TIME_LIMIT", 1.5)
    monkeypatch.setenv("SLOW_OVER", str(DAY - 1))
    errors, windows = database.poll(NOW)
    assert (errors, database.loaded()) == ([], {"1": "completed"})
    assert {(NOW - DAY, NOW), (NOW - 6 * HOUR, NOW)} <= set(windows)


def test_settings_that_hide_plans_or_jobs_are_named():
    settings = {"SchedulerType": "sched/builtin", "PrivateData": "accounts,jobs"}
    faults = [advice.fault.split()[0] for advice in advise(Evidence(settings, {"slurm-config"}, 0, 0, 0, 0))]
    assert faults == ["SchedulerType", "PrivateData"]


def test_a_forwarder_goes_on_from_what_the_dashboard_holds(database, serving, tmp_path):
    write(tmp_path / "far/token", "s3cret")
    far = new_store(tmp_path / "far", '[ingest]\ntoken_file = "token"\n')
    database.record(1, NOW - 3 * DAY, NOW - 3 * DAY + 60)
    with serving(far) as url:
        database.to = RemoteDestination(Remote(url, "s3cret"))
        database.poll(NOW)
        assert database.poll(NOW + 60) == ([], [(NOW - 900, NOW + 60)])
    assert one(far, "usage")["core_seconds"] == 60


def test_a_collector_that_fails_or_falls_silent_needs_attention(database, monkeypatch):
    def found():
        return [(row["cluster"], row["subject"]) for row in view(database.store, "attention", where=["kind=source"])]

    database.poll(NOW)
    assert found() == []
    monkeypatch.setenv("AWAY_BEFORE", str(NOW + DAY))
    post_problems(database.store.folder, errors := [str(error) for error in database.poll(NOW + 60)[0]])
    assert found() == [("alpha", *errors)]
    post_problems(database.store.folder, [])
    monkeypatch.setattr("time.time", lambda: NOW + HOUR)
    assert found() == [("alpha", "collector")]
