"""A job that has started keeps its lanes, whichever plan and whichever stretch of time is shown."""

import pytest

from serfboard.dashboard.pages.schedule.scene import Scene
from serfboard.store import Store
from tests.dashboard.browsing import Drawn
from tests.dashboard.test_schedule import CAPTURED, lanes, scene_of
from tests.support import one, view

FAILED_STARTS = {"48", "51"}
"""Each stands in one plan of the capture and never ran, so history has no place for it."""


def moved(whole, part):
    """A job that is still starting gets a slightly later start from its record."""
    return [
        (job, task)
        for (job, task, start), own in part.items()
        if own not in (whole.get((job, task, later)) for later in range(start, start + 5))
    ]


def test_through_every_plan_of_the_real_cell(cell_store):
    whole, seen = lanes(cell_store, "period=all"), set()
    for cycle in range(13, 155):  # the first twelve are empty
        # One zoom in five pans along with the replay.
        since = CAPTURED + 3 * cycle if cycle % 5 == 0 else CAPTURED
        part = lanes(cell_store, f"cycle={cycle}&from={since}&to={CAPTURED + 600}")
        assert {job for job, _ in moved(whole, part)} <= FAILED_STARTS, cycle
        seen |= {key[:2] for key in part}
    assert len(seen) > 200


def test_through_plans_of_the_simulated_cell(simulated_store):
    stretch = scene_of(simulated_store, "period=1d").stretch
    window = stretch.window
    whole = lanes(simulated_store, "period=1d")
    for back in range(1, 6):
        at = stretch.moment - back * 9000
        part = lanes(simulated_store, f"at={at}&from={window.start + back * 3600}&to={window.end}")
        assert (moved(whole, part), len(part) > 20) == ([], True)


@pytest.mark.parametrize(("job", "host", "seconds"), [("129", "node03", 134), ("5", "node03", 15)])
def test_a_start_that_no_record_states_is_an_estimate(cell_store, job, host, seconds):
    """Job 129 was lost with its host, and its record has no times. Job 5 was sent to a second host while its first
    process ran on, and has a record only of that. The seconds run from the dispatch to the last plan that shows it."""
    bars = view(cell_store, "timeline", where=[f"job_id={job}", f"host={host}"])
    assert [abs(bar["end"] - bar["start"] - seconds) <= 3 for bar in bars] == [True]
    assert one(cell_store, "usage", where=[f"job_id={job}"])["estimated_core_seconds"] >= seconds - 3


def test_a_second_start_is_an_attempt_of_the_same_job(cell_store):
    text = Drawn(cell_store, "/jobs?job=5").text()
    assert ("State Completed" in text, "other job" in text) == (True, False)


def test_estimates_leave_the_billed_usage_as_the_accounting_file_has_it(cell_store):
    assert one(cell_store, "usage")["core_seconds"] == 10_054


def test_a_step_that_asks_only_for_recent_bars_draws_what_a_whole_reading_does(simulated_store, monkeypatch):
    now = scene_of(simulated_store, "period=1d").stretch.moment
    queries = [f"at={now - back * 7001}&from={now - 86400}&to={now + 9000}" for back in (1, 4)]
    assert all(scene_of(simulated_store, query)._settled for query in queries)
    quick = [lanes(simulated_store, query) for query in queries]
    monkeypatch.setattr(Scene, "_settled", None)
    assert [lanes(Store(simulated_store.settings), query) for query in queries] == quick
