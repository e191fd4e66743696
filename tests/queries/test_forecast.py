"""When a job will start."""

import random
import runpy

import numpy as np
import polars as pl
import pytest

from serfboard.access import Visibility
from serfboard.errors import UsageError
from serfboard.periods import FOREVER, Period
from serfboard.queries.forecast.history import history
from serfboard.queries.jobs.waiting import queued_jobs
from serfboard.queries.selection import Selection, parse_selection
from serfboard.queries.views import VIEWS
from tests.cli.command import call
from tests.queries.plans import HOUR, T, cycle, reserve
from tests.support import ingest, loaded_store, one, outside_sample, record, view, write

NOW = T + 1000 * HOUR
WAITS = ("low_wait_seconds", "median_wait_seconds", "high_wait_seconds")


def job(number, submitted, wait, limit=4 * HOUR, **more):
    start = submitted + wait
    return record(number, start, start + 600, submitted=submitted, category=f"-l h_rt={limit}", **more)


def listing(folder, *jobs):
    lines = [f"{n}|{user}|{queue}|PENDING|{why}|{NOW - age}|4:00:00|1\n" for n, user, queue, why, age in jobs]
    return write(folder / "squeue", "JOBID|USER|PARTITION|STATE|REASON|SUBMIT_TIME|TIME_LIMIT|CPUS\n", *lines)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A job is submitted every four hours, so none is in another's way. In `slow` it waits 2 h, or 1 min if its limit
    is 1 h. In `mixed` it waits either 1 min or 3 h. `quick` takes limits of 1 h alone."""
    folder, rng, lines = tmp_path_factory.mktemp("site"), random.Random(1), []
    for n in range(250):
        at = T + n * 4 * HOUR
        limit, wait = rng.choice([(4 * HOUR, 2 * HOUR), (HOUR, 60)])
        lines.append(job(3 * n + 1, at, wait, limit, queue="slow", user=f"s{n}"))
        lines.append(job(3 * n + 2, at, rng.choice([60, 3 * HOUR]), queue="mixed", user=f"m{n}"))
        lines.append(job(3 * n + 3, at, 0, HOUR, queue="quick", user=f"q{n}"))
    store = loaded_store(folder, write(folder / "accounting", *lines))
    waiting = [
        (901, "alder", "mixed", "Priority", 0),
        (902, "birch", "slow", "Resources", 0),
        (903, "birch", "slow", "JobHeldUser", 0),
    ]
    ingest(store, listing(folder, *waiting), as_of=NOW)
    return store


def ranges(store, **selection):
    rows = view(store, "forecast", **selection)
    return {
        row["job_id"]: [row[f"{end}_start"] and row[f"{end}_start"] - row["as_of"] for end in ("low", "median", "high")]
        for row in rows
    }


def test_a_range_spans_the_waits_of_like_jobs_and_a_held_job_has_none(site):
    found = ranges(site)
    assert found["901"][0] <= 60
    assert found["901"][2] == pytest.approx(3 * HOUR, rel=0.05)
    assert found["902"][1] == pytest.approx(2 * HOUR, rel=0.05)
    assert found["903"] == [None] * 3


def test_a_job_that_has_outwaited_the_quick_ones_is_like_the_slow_ones(site, tmp_path):
    store = loaded_store(tmp_path, site.folder.parent / "accounting")
    ingest(store, listing(tmp_path, (901, "alder", "mixed", "Priority", 27 * 60)), as_of=NOW)
    low, median, _ = ranges(store)["901"]
    assert low > HOUR
    assert median == pytest.approx(3 * HOUR - 27 * 60, rel=0.1)


def test_in_a_standstill_the_jobs_that_still_wait_count_although_all_that_started_were_quick(tmp_path):
    """One job an hour has come for 30 hours, and none has started."""
    store = loaded_store(
        tmp_path, write(tmp_path / "accounting", *(job(n, NOW - (n + 30) * HOUR, 5) for n in range(1, 99)))
    )
    ingest(store, listing(tmp_path, *((900 + n, f"u{n}", "all.q", "Priority", n * HOUR) for n in range(30))), as_of=NOW)
    assert min(median for _, median, _ in ranges(store).values()) > HOUR


def test_before_submitting_each_queue_that_could_take_the_job_is_named_with_a_shorter_limit_that_helps(site):
    found = {row["queue"]: row for row in view(site, "likely_waits", where=["cores=1", "time=4h"])}
    assert found.keys() == {"slow", "mixed"}
    assert found["slow"]["median_wait_seconds"] > HOUR
    assert found["slow"]["shorter_limit_seconds"] in (HOUR, 2 * HOUR)
    assert found["slow"]["shorter_median_wait_seconds"] < 300
    assert found["mixed"]["shorter_limit_seconds"] is None
    assert view(site, "likely_waits", where=["cores=1", "time=1h"])[0]["queue"] == "quick"
    assert view(site, "likely_waits", where=["cores=1", "time=0-04:00:00"]) == list(found.values())
    assert view(site, "likely_waits", where=["cores=64"]) == view(site, "likely_waits", where=["gpus=1"]) == []
    with pytest.raises(UsageError, match='cores is "many"'):
        view(site, "likely_waits", where=["cores=many"])


def test_the_command_gives_a_range_and_how_often_such_ranges_held(site):
    def when(*arguments, status=0):
        return call("when", *arguments, "--store", site.folder, status=status)

    said = when("902.server.example.org").stdout
    assert "It waits for 1 core" in said
    assert "half of such jobs start within 2 h" in said
    assert "ranges held for" in said
    assert "scontrol release 903" in when("903").stdout
    assert "no forecast" in when("903").stdout
    assert "slow: Likely" in when("--cores", "1", "--time", "4h").stdout
    assert "not among those known to wait" in when("5", status=1).stderr
    assert "--cores and --time" in when("--cores", "1", status=2).stderr


def test_a_plain_user_is_told_nothing_of_another_persons_jobs(site):
    def seen(name, **selection):
        snapshot = site.snapshot().for_viewer(Visibility("alder"))
        return VIEWS[name].frame(snapshot, parse_selection(snapshot, **selection))

    told = seen("forecast").select("job_id", "user", "reason", pl.col("explanation", "median_start").is_not_null())
    assert told.rows() == [
        ("901", "alder", "priority", True, True),
        ("902", "(others)", "resources", False, False),
        ("903", "(others)", "hold", False, False),
    ]
    assert seen("past_forecasts").is_empty()
    assert seen("forecast_accuracy", by="user")["user"].to_list() == ["(others)"]
    assert seen("likely_waits", where=["user=birch"]).equals(seen("likely_waits", where=["user=alder"]))


def test_with_too_little_history_there_is_no_range(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *(job(n, T + n * HOUR, 60) for n in range(1, 10))))
    ingest(store, listing(tmp_path, (901, "alder", "all.q", "Priority", 0)), as_of=NOW)
    assert ranges(store) == {"901": [None] * 3}
    assert "Too few jobs" in call("when", "901", "--store", store.folder).stdout


def test_a_promised_job_gets_the_forecast_as_its_likely_range(site, tmp_path):
    plan = write(tmp_path / "schedule", cycle(NOW - T, reserve(902, NOW - T + HOUR)), "::::::::\n")
    store = loaded_store(tmp_path, site.folder.parent / "accounting", plan)
    ingest(store, listing(tmp_path, (902, "birch", "slow", "Resources", 0)), as_of=NOW)
    told, reserved = one(store, "forecast"), one(store, "reservations")
    assert told["promised_start"] == NOW + HOUR < told["high_start"]
    # Those like it had no promise and waited 120 minutes. It is promised 60.
    assert told["median_start"] - NOW == pytest.approx(60 * ((121 * 61) ** 0.5 - 1), rel=0.05)
    assert (reserved["likely_from"], reserved["likely_until"]) == (told["low_start"], told["high_start"])


def test_changing_the_future_moves_no_forecast(tmp_path):
    """After the moment, jobs start and end at other times, and other jobs are submitted."""
    rng, moment = random.Random(2), T + 50 * HOUR
    jobs = [
        (
            n,
            T + n * 600 + rng.randrange(2) * 600,
            int(rng.lognormvariate(7, 2)),
            rng.randrange(9000),
            rng.randrange(1, 9),
        )
        for n in range(1, 600)
    ]

    def forecasts(name, change):
        lines = []
        for number, submitted, wait, seconds, cores in jobs:
            submitted, start = change(submitted), change(submitted + wait)
            end = max(change(submitted + wait + seconds), start)
            lines.append(
                record(
                    number,
                    max(start, submitted),
                    max(end, submitted),
                    submitted=submitted,
                    slots=cores,
                    user=f"u{number % 5}",
                )
            )
        store = loaded_store(tmp_path / name, write(tmp_path / name / "accounting", *lines))
        rows, nobody = view(store, "past_forecasts"), queued_jobs(store.snapshot(), Selection())
        # The benchmark also asks this of the jobs that wait at a past moment.
        past = history(store.snapshot(), "default", Period(0, FOREVER), FOREVER, nobody)
        waiting = np.flatnonzero((past.jobs.submitted < moment) & (past.jobs.started >= moment))
        further = past.remaining(waiting, np.full(len(waiting), moment))[0].tolist()
        told = {row["job_id"]: [row[wait] for wait in WAITS] for row in rows if row["submitted"] < moment}
        return told | {"waiting": further}, rows

    before, rows = forecasts("real", lambda time: time)
    after, others = forecasts("other", lambda time: time if time < moment else moment + (time - moment) * 3 + 7)
    assert before == after
    assert len(before["waiting"]) > 5
    assert sum(None not in waits for waits in before.values()) > 250
    assert [row["median_wait_seconds"] for row in rows] != [row["median_wait_seconds"] for row in others]


def test_on_a_real_trace_the_scores_are_the_references_and_beat_recent_waits(tmp_path):
    reference = runpy.run_path(outside_sample("../tools/forecast_baseline.py"))
    store = loaded_store(tmp_path, outside_sample("swf/HPC2N-2002-excerpt.swf.gz"))
    rows = view(store, "past_forecasts")
    jobs = [(row["submitted"], row["started"], row["cores"], row["queue"]) for row in rows]
    recent, since = reference["baseline"](jobs), rows[len(rows) // 2]["submitted"]
    later = [n for n, row in enumerate(rows) if row["submitted"] >= since]
    ours, theirs = (
        reference["pinball"]([jobs[n] for n in later], forecasts)
        for forecasts in ([[rows[n][wait] for wait in WAITS] for n in later], [recent[n] for n in later])
    )
    score = one(store, "forecast_accuracy", start=str(since))
    assert (score["jobs"], score["loss"]) == (len(later), pytest.approx(ours))
    assert score["baseline_loss"] == pytest.approx(theirs, rel=0.01)
    assert ours < 0.75 * theirs
    assert 0.75 < score["covered"] < 0.92
