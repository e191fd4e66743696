"""Why and when, on the pages."""

import pytest

from serfboard.access import Viewer
from tests.access.people import ROLES
from tests.dashboard.browsing import Drawn
from tests.queries.test_reasons import AS_OF, SAMPLES
from tests.support import ingest, new_store, record, write

BODHI = Viewer("bodhi")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Every earlier job waited for 10 minutes."""
    folder = tmp_path_factory.mktemp("answers")
    write(folder / "secret", "s" * 32)
    store = new_store(folder, ROLES)
    starts = range(AS_OF - 90_000, AS_OF - 9000, 2000)
    earlier = [
        record(100 + n, at, at + 60, slots=16, user="bodhi", queue="batch", cpu=96) for n, at in enumerate(starts)
    ]
    ingest(store, write(folder / "accounting", *earlier))
    ingest(store, SAMPLES / "slurm/squeue", as_of=AS_OF)
    return store


def test_a_plain_user_lands_on_their_own_jobs_with_the_answers(store):
    page = Drawn(store, "/", viewer=BODHI)
    assert page.address == "/me"
    assert "0 jobs running and 3 jobs waiting" in page.text()
    assert sorted(row[0] for row in page.rows("waiting-jobs")) == ["5", "6", "7"]
    assert "It depends on job 1." in page.text("waiting-jobs")
    assert "10%" in page.text("efficiency")
    assert not any(name in page.text() for name in ("amara", "chen", "dara", "teaching"))
    assert "waiting jobs:" in page.follow("Overview").text("waits-for")


def test_the_overview_tells_hardware_from_policy(store):
    text = " ".join(Drawn(store, "/").text("waits-for").split())
    assert "Of 13 waiting jobs: 3 for hardware" in text
    assert "7 for policy" in text


def test_a_jobs_page_and_drawer_answer_and_keep_another_persons_answer(store):
    for address in ("/jobs?job=7", "/schedule?job=7"):
        text = Drawn(store, address, viewer=BODHI).text("answer")
        assert "It waits for 16 cores" in text
        assert "ranges held for" in text
    assert "no forecast" in Drawn(store, "/schedule?job=6").text("answer")
    assert "limit" not in Drawn(store, "/jobs?job=4", viewer=BODHI).text("answer")


def test_waiting_jobs_are_grouped_by_reason(store):
    page = Drawn(store, "/jobs?show=waiting").follow("Cannot start")
    assert sorted(row[0] for row in page.rows("waiting-jobs")) == ["4", "9"]


def test_a_request_is_answered_and_a_bad_one_is_told_beside_its_field(store):
    assert Drawn(store, "/me?cores=16&limit=4h", viewer=BODHI).rows("request")[0][0] == "batch"
    assert '"soon"' in Drawn(store, "/me?limit=soon", viewer=BODHI).text("request")
