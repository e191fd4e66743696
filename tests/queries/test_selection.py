"""What clusters, periods and moments mean to each view, on a real Slurm's listings."""

import pytest

from serfboard.access import Viewer
from serfboard.errors import UsageError
from serfboard.queries.selection import Selection
from serfboard.queries.views import VIEWS
from tests.support import epoch, ingest, new_store, one, record, view, with_models, write

LISTED = epoch("2026-10-25T01:00:22Z")
LATER = epoch("2026-12-20T00:00:00Z")


@pytest.fixture(scope="module")
def store(alpha, tmp_path_factory):
    """The logs of alpha end two months before those of beta."""
    folder = tmp_path_factory.mktemp("selection")
    store = new_store(folder)
    ingest(store, alpha / "midrun", as_of=LISTED, cluster="alpha")
    ingest(store, write(folder / "accounting", record(1, LATER, LATER + 3600)), cluster="beta")
    return with_models(store)


@pytest.mark.parametrize(
    "name", ["hosts", "holes", "openings", "last_jobs", "upcoming", "timeline", "reservations", "forecast", "resources"]
)
def test_newer_logs_of_another_cluster_change_nothing(store, name):
    own = view(store, name, cluster="alpha")
    assert own
    assert view(store, name, where=["cluster=alpha"]) == own


def test_usage_is_unknown_where_no_log_of_the_cluster_reaches(store):
    assert set(one(store, "usage", period="2025").values()) == {None}
    assert one(store, "usage", period="2026-10", where=["cluster=beta"])["core_hours"] is None
    rows = view(store, "usage", period="2026-12", by="cluster", measures="core_hours", compare=True)
    assert rows == [{"cluster": "beta", "core_hours": 1, "previous_core_hours": None}]


def test_a_view_of_a_moment_takes_the_periods_end_and_a_view_of_a_period_no_moment(store):
    assert view(store, "plan", period="2020") == []
    assert view(store, "plan", period="2026-10") == view(store, "plan") != []
    assert view(store, "hosts", period="2026-10", where=["cluster=alpha"]) == view(store, "hosts", cluster="alpha")
    for name in ("usage", "budgets", "attention", "host_health"):
        with pytest.raises(UsageError, match=f"{name} is of a period"):
            view(store, name, at=str(LISTED))


def test_a_job_that_waits_in_two_queues_is_found_in_each_by_anyone(store):
    # squeue lists job 46 in "short,batch", and `squeue --start` in "short,bat".
    for queue in ("short", "batch"):
        assert "46" in [row["job_id"] for row in view(store, "waiting_jobs", where=[f"queue={queue}"])]
    masked = store.snapshot().for_viewer(Viewer("nobody").visibility)
    assert "short,batch" in VIEWS["waiting"].frame(masked, Selection(by=("queue",)))["queue"]


def test_no_forecast_ends_before_the_promise_or_begins_before_a_maintenance_is_over(store):
    promised = [row for row in view(store, "forecast") if row["promised_start"]]
    assert all(row["high_start"] >= row["promised_start"] for row in promised)
    (endless,) = (row for row in promised if row["job_id"] == "30")
    assert endless["low_start"] == endless["promised_start"] > LISTED + 2 * 86400


def test_a_drain_after_the_last_job_is_the_present_state(alpha, tmp_path):
    files = (alpha / "final" / name for name in ("sacct-alloc.psv", "sacctmgr-event.psv", "scontrol-node.txt"))
    ingest(store := new_store(tmp_path), *files, as_of=epoch("2026-10-25T01:03:39Z"))
    host = one(store, "hosts", where=["host=cn002"])
    assert (host["status"], host["state"]) == ("IDLE+DRAIN", "disabled")
    assert view(store, "outages", where=["host=cn002"])[-1]["end"] is None
