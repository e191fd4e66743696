"""The views behind the schedule, against what the simulator knows to be true."""

from collections import Counter

from tests.support import view


def test_each_run_is_on_the_timeline_once_with_its_hosts(simulated, simulated_store):
    truth = simulated[1]
    since = truth.now - 6 * 3600
    rows = view(simulated_store, "timeline", start=str(since))
    for states, runs in (
        ({"FINISHED"}, [run for run in truth.finished if run.end > since]),
        ({"RUNNING", "STARTING", "SUSPENDED"}, truth.running),
    ):
        true = Counter((str(run.job), host, cores) for run in runs for host, cores in run.host_cores.items())
        assert Counter((r["job_id"], r["host"], r["cores"]) for r in rows if r["state"] in states) == true
        assert true


def test_upcoming_reservations_are_the_simulators_promises(simulated, simulated_store):
    promised = {(str(job.job), job.promise, job.cores) for job in simulated[1].waiting if job.promise}
    rows = view(simulated_store, "upcoming")
    assert {(row["job_id"], row["start"], row["cores"]) for row in rows if row["kind"] == "job"} == promised != set()
    assert [row["start"] for row in rows] == sorted(row["start"] for row in rows)


def test_failed_starts_are_counted_on_their_host(simulated, simulated_store):
    counted = {
        row["host"]: row["failed_starts"] for row in view(simulated_store, "host_health") if row["failed_starts"]
    }
    # A task that fails twice on one host leaves the same line twice, which the store takes for one record.
    failures = {(failure.job, failure.task, failure.host) for failure in simulated[1].failed_starts}
    assert counted == Counter(host for *_, host in failures) != {}
