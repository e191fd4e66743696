import pytest

from tests.ingest.reading import stored_core_seconds
from tests.support import loaded_store, one, record, view, write

T = 1741593600


@pytest.fixture(scope="module")
def store(cell_a, tmp_path_factory):
    return loaded_store(tmp_path_factory.mktemp("reporting"), cell_a / "reporting")


def test_reporting_alone_gives_the_usage_of_accounting(store):
    usage = one(store, "usage")
    assert (usage["core_seconds"], usage["cpu_seconds"]) == (10054, pytest.approx(38.013, abs=5e-4))
    assert one(store, "qacct")["cpu"] == pytest.approx(38.013, abs=5e-4)


def test_a_run_cut_at_midnight_gets_back_its_start_and_cpu(store):
    run = one(store, "runs", where=["job_id=2"])
    assert (run["started"], run["core_seconds"], run["cpu_seconds"]) == (1798199318, 334, 0.898378)


def test_a_run_whose_interim_record_is_missing_still_spans_its_wallclock(tmp_path):
    log = write(tmp_path / "reporting", f"{T + 100}:acct:", record(1, T, T + 100, wall=5000, submitted=T - 6000))
    assert one(loaded_store(tmp_path, log), "runs")["started"] == T + 100 - 5000


def test_outages_are_those_that_were_caused(store):
    outages = [
        (row["host"], row["state"], row["start"], row["end"]) for row in view(store, "outages", start="1798199300")
    ]
    assert outages == [("node02", "disabled", 1798199442, 1798199483), ("node03", "down", 1798199555, 1798199643)]


def test_only_a_qdel_is_a_cancellation(store):
    assert (
        {"6", "80"} <= {row["job_id"] for row in view(store, "events", where=["event=canceled"])} <= {"6", "80", "48"}
    )


def test_an_advance_reservation_has_its_name_owner_and_hosts(store):
    rows = view(store, "advance_reservations", where=["name=workshop"])
    assert {(row["user"], row["start"], row["end"], row["cores"]) for row in rows} == {
        ("bodhi", 1798199405, 1798199535, 1)
    }
    assert [row["host"] for row in rows] == ["node01", "node02", "node03", "node04"]


def test_a_bad_record_is_rejected_with_its_reason(tmp_path):
    bad = [
        (f"{T}:weather:fine\n", '"weather" is no type'),
        (f"{T}:queue:all.q\n", "fewer than the 4 fields"),
        (f"{T}:queue:all.q:n01:soon:u\n", 'report_time of this queue record is "soon"'),
        (f"{T}:acct:all.q:n01\n", "cut short"),
        ("hello\n", "does not begin with time:type:"),
    ]
    store = loaded_store(
        tmp_path, write(tmp_path / "reporting", f"{T}:acct:", record(1, T, T + 60), *(line for line, _ in bad))
    )
    reasons = {row["line"]: row["reason"] for row in view(store, "rejects")}
    assert len(reasons) == len(bad)
    for number, (_, reason) in enumerate(bad, 2):
        assert reason in reasons[number]
    assert stored_core_seconds(store) == 60
