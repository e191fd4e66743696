import re
from collections import Counter
from xml.etree import ElementTree

import polars as pl
import pytest

from serfboard.errors import UsageError
from serfboard.models.writer import committing
from tests.support import epoch, ingest, loaded_store, new_store, one, record, view, write

T = 1_768_464_000
FIGURES = ("jobs", "cores", "longest_wait_seconds")


def pending(folder):
    """Each waiting task in a snapshot's `qstat -f`: job, owner, slots, submission, and whether it is of an array."""
    for job in ElementTree.parse(folder / "qstat-f.xml").iterfind(".//job_list[@state='pending']"):
        number, owner, slots, stamp, tasks = map(
            job.findtext, ("JB_job_number", "JB_owner", "slots", "JB_submission_time", "tasks")
        )
        for first, last, step in re.findall(r"(\d+)(?:-(\d+):(\d+))?", tasks or "1"):
            for _ in range(int(first), int(last or first) + 1, int(step or 1)):
                yield number, owner, int(slots), epoch(f"{stamp}Z"), bool(tasks)


def figures(row):
    return tuple(row[name] for name in FIGURES)


def event(time, name, job, submitted, task=0, message=""):
    what = f"{T + time}:{name}:{job}:{task}:NONE::master:head:0:1024:{T + submitted}:sim:ada:lab::dept:sge:{message}"
    return f"{T + time}:job_log:{what}\n"


def test_waiting_agrees_with_every_snapshot(cell_a, cell_store):
    """Each snapshot holds two listings of the same jobs."""
    for folder in (cell_a / "snapshots").iterdir():
        tasks, at = list(pending(folder)), folder.name
        longest = max((int(at) - task[3] for task in tasks), default=None)
        assert figures(one(cell_store, "waiting", at=at)) == (len(tasks), sum(task[2] for task in tasks), longest)
        by_user = {row["user"]: row["jobs"] for row in view(cell_store, "waiting", at=at, by="user")}
        assert by_user == Counter(task[1] for task in tasks)


def test_events_alone_find_the_jobs_that_qstat_lists(cell_a, tmp_path):
    """The log shows an array's task only when it is dispatched, so arrays can fall short."""
    store = loaded_store(tmp_path, cell_a / "reporting")
    for folder in (cell_a / "snapshots").iterdir():
        tasks = list(pending(folder))
        listed = Counter(task[0] for task in tasks)
        found = Counter({row["job_id"]: row["jobs"] for row in view(store, "waiting", at=folder.name, by="job_id")})
        assert found <= listed
        assert set(listed - found) <= {task[0] for task in tasks if task[4]}


def test_the_demo_waits_as_its_simulator_knows(simulated, simulated_store):
    truth = simulated[1]
    longest = truth.now - min(job.submitted for job in truth.waiting)
    assert figures(one(simulated_store, "waiting")) == (
        len(truth.waiting),
        sum(j.cores for j in truth.waiting),
        longest,
    )


def test_an_array_that_two_listings_cut_differently_counts_once(listings, tmp_path):
    store = loaded_store(tmp_path, *(listings / f"qstat{options}.xml" for options in ("-gd", "-r", "-ext")))
    assert [(row["state"], *figures(row)) for row in view(store, "waiting", by="state")] == [
        ("held", 1, 1, 9),
        ("waiting", 3, 2 + 60, 9),
    ]
    assert figures(one(store, "waiting", where=["queue=all.q"])) == (2, 2, 9)
    assert figures(one(store, "waiting", where=["user=nobody"])) == (0, 0, None)


def test_a_job_waits_until_it_is_sent_or_deleted_and_again_when_requeued(tmp_path):
    log = write(
        tmp_path / "reporting",
        event(0, "pending", 1, 0, -1),
        event(5, "pending", 2, 5, -1),
        event(10, "sent", 1, 0),
        event(20, "deleted", 2, 5, message="job deleted"),
        event(30, "restart", 1, 0),
        event(40, "sent", 1, 30),
    )
    accounting = write(tmp_path / "accounting", record(1, T + 40, T + 50, slots=8, user="ada", submitted=T + 30))
    store = loaded_store(tmp_path, log, accounting)
    assert [figures(one(store, "waiting", at=str(T + time))) for time in (-1, 7, 15, 25, 35, 45)] == [
        (None, None, None),
        (2, 8, 7),
        (1, None, 10),
        (0, 0, None),
        (1, 8, 5),
        (0, 0, None),
    ]


def test_an_old_listing_gives_way_to_later_events(tmp_path):
    empty = write(tmp_path / f"qstat-{T}.xml", "<job_info><queue_info/><job_info/></job_info>\n")
    log = write(tmp_path / "reporting", event(10, "pending", 1, 10, -1), event(5000, "sent", 1, 10))
    store = loaded_store(tmp_path, empty, log)
    found = [one(store, "waiting", at=str(T + time)) for time in (60, 3600)]
    assert [(row["origin"], row["jobs"], row["as_of"]) for row in found] == [("listing", 0, T), ("events", 1, T + 3600)]


def test_what_no_source_tells_is_unknown(cell_a, listings, tmp_path):
    store = new_store(tmp_path)
    ingest(store, cell_a / "accounting", cluster="alpha")
    assert figures(one(store, "waiting")) == (None, None, None)
    ingest(store, listings / "qstat.xml", cluster="beta")
    assert [(row["cluster"], row["jobs"]) for row in view(store, "waiting", by="cluster")] == [
        ("alpha", None),
        ("beta", 4),
    ]


def test_a_waiting_job_has_no_host(cell_store):
    with pytest.raises(UsageError, match='unknown key "host"'):
        view(cell_store, "waiting", by="host")


def test_a_job_starves_after_a_day_or_as_the_settings_or_the_scheduler_say(tmp_path):
    hours = (0, 10, 20, 30)
    log = write(tmp_path / "reporting", *(event(hour * 3600, "pending", hour + 1, hour * 3600, -1) for hour in hours))
    assert one(loaded_store(tmp_path / "usual", log), "waiting")["starving"] == 1
    store = loaded_store(tmp_path / "set", log, settings='starving_after = "15h"')
    assert one(store, "waiting")["starving"] == 2
    stated = {"kind": "scheduler", "object": "", "name": "max_starve_seconds", "value": "3600"}
    with committing(store) as transaction:
        transaction.append("configuration", pl.DataFrame([{"cluster": "default", "time": T, "source": 1, **stated}]))
    assert one(store, "waiting")["starving"] == 3


def test_a_job_on_hold_does_not_starve(listings, tmp_path):
    store = loaded_store(tmp_path, listings / "qstat.xml", settings='starving_after = "1s"')
    assert {row["state"]: row["starving"] for row in view(store, "waiting", by="state")} == {"held": 0, "waiting": 3}


@pytest.mark.parametrize(("state", "waiting"), [("PENDING", (1, 8)), ("RUNNING", (0, 0))])
def test_every_view_takes_a_job_from_the_same_of_two_listings(tmp_path, state, waiting):
    """The second states the request, and so tells more."""
    first = write(tmp_path / "a", "JOBID|ACCOUNT|PARTITION|STATE|CPUS\n1|tides|batch|PENDING|2\n")
    second = write(tmp_path / "b", f"JOBID|PARTITION|STATE|CPUS|TRES_ALLOC\n1|batch|{state}|8|cpu=8\n")
    ingest(store := new_store(tmp_path), first, second, as_of=T)
    listed = one(store, "job_states")
    assert ((listed["status"], listed["cores"]), figures(one(store, "waiting"))[:2]) == ((state, 8), waiting)
