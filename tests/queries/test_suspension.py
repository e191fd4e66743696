"""A job that is going has used its cores only while it was not suspended."""

import pytest

from serfboard.periods import HOUR
from tests.ingest.pbs.logs import T0, line, start_line
from tests.ingest.pbs.test_listings import RUNNING, job
from tests.support import ingest, loaded_store, new_store, one, view, write

SACCT = "JobID|User|State|Submit|Start|End|ElapsedRaw|Suspended|TimelimitRaw|NCPUS|NodeList\n"
SQUEUE = "JOBID|USER|PARTITION|STATE|START_TIME|TIME_LIMIT|CPUS|NODELIST\n"
NODE = "NodeName=n01 Arch=x CPUAlloc=0 CPUTot=8 State=IDLE Partitions=batch\n"


def estimate(store, **selection):
    return one(store, "usage", where=["user=alder"], **selection)["estimated_core_seconds"]


def test_a_job_that_gave_way_does_not_oversubscribe_its_host(tmp_path):
    """Slurm 22.05 printed this for a job with a limit of two minutes, 173 seconds after its start."""
    first = f"1|alder|RUNNING|{T0}|{T0}|Unknown|92|00:01:21|2|8|n01\n"
    second = f"3|birch|COMPLETED|{T0 + 12}|{T0 + 13}|{T0 + 73}|60|00:00:00|10|8|n01\n"
    store = loaded_store(tmp_path, write(tmp_path / "dump", SACCT, first, second), write(tmp_path / f"{T0}", NODE))
    assert estimate(store) == one(store, "runs", where=["job_id=1"])["estimated_core_seconds"] == 8 * 92
    assert one(store, "utilization")["utilization"] == pytest.approx((92 + 60) / 173)
    assert view(store, "attention", where=["kind=oversubscribed"]) == []


@pytest.mark.parametrize("is_dumped", [False, True])
def test_listings_tell_for_how_long_a_job_was_suspended(tmp_path, is_dumped):
    store, day = new_store(tmp_path), 24 * HOUR
    if is_dumped:
        ingest(store, write(tmp_path / "dump", SACCT, f"1|alder|RUNNING|{T0}|{T0}|Unknown|9|00:00:00|4000|8|n01\n"))
    for days, (state, ran) in enumerate([("R", 0), ("S", 1), ("S", 1), ("R", 1), ("R", 2)]):
        ingest(store, write(tmp_path / f"{T0 + days * day}", SQUEUE, f"1|alder|batch|{state}|{T0}|2-18:40:00|8|n01\n"))
        assert days == 0 or estimate(store) == pytest.approx(8 * ran * day)


@pytest.mark.parametrize(
    "listing",
    [
        job("1.head", "S", **RUNNING, resources_used__walltime="01:00:00"),
        f"{SQUEUE.strip()}|TIME\n1|alder|batch|SUSPENDED|{T0}|10:00:00|2|n01|1:00:00\n",
    ],
)
def test_one_listing_tells_it_by_the_time_used(tmp_path, listing):
    ingest(store := new_store(tmp_path), write(tmp_path / "listing", listing), as_of=T0 + 12 * HOUR)
    assert estimate(store) == pytest.approx(2 * HOUR)


def test_the_pbs_log_tells_it_by_its_events(tmp_path):
    events = [line(T0 + hours * HOUR, kind, "1.head") for hours, kind in ((1, "z"), (9, "r"), (11, "z"))]
    store = loaded_store(tmp_path, write(tmp_path / "log", start_line(), *events, line(T0 + 15 * HOUR, "Q", "2.head")))
    run = one(store, "runs", where=["job_id=1"])
    assert (run["outcome"], run["estimated_core_seconds"]) == (None, 2 * (1 + 2) * HOUR)


def test_in_grid_engine_a_suspended_job_keeps_its_slots(tmp_path):
    entry = "{}:1:{}:{}:9000:Q:all.q@n01:slots:2.000000\n".format
    plans = [entry(1, "STARTING", T0), entry(1, "SUSPENDED", T0)]
    plans.append(plans[1] + entry(2, "STARTING", T0 + 600))
    store = loaded_store(tmp_path, write(tmp_path / "schedule", *(f"::::::::\n{plan}" for plan in plans)))
    assert one(store, "runs", where=["job_id=1"])["estimated_core_seconds"] == 2 * 600
