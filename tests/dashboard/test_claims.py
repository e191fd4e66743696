"""What is hidden or unknown is not shown as fact, and what the terminal said is on the pages."""

import csv
import shutil
from urllib.request import urlopen

import pytest

from serfboard.access import Viewer
from tests.dashboard.browsing import Drawn, behind_proxy
from tests.ingest.pbs.logs import HOUR, T0, end_line, line, start_line
from tests.support import epoch, ingest, loaded_store, record, running, served_at, unpack, view, write

T = epoch("2026-03-10T00:00:00Z")


def test_a_user_on_target_is_not_told_that_every_group_is(tmp_path):
    """Of 12 hours, alder has the 4 of their third, and birch has twice their third."""
    log = write(tmp_path / "accounting", record(1, T, T + HOUR, slots=4), record(2, T, T + HOUR, slots=8, user="birch"))
    store = loaded_store(tmp_path, log, settings="[fairshare]\nshares = { alder = 1, birch = 1, cedar = 1 }")
    assert "birch has used 2.0× their share" in Drawn(store, "/fairshare").words()
    seen = Drawn(store, "/fairshare", viewer=Viewer("alder")).words()
    assert "Every group" not in seen
    assert "you see only your own part" in seen


def test_jobs_still_run_when_another_log_is_a_second_ahead_of_the_plans(cell_store):
    """The last `qstat` lists 149 and 212 as bodhi's running jobs."""
    page = Drawn(behind_proxy(cell_store), "/me", viewer=Viewer("bodhi"))
    assert "You have 2 jobs running" in page.words()
    assert [row[0] for row in page.rows("running")] == ["149", "212"]


def test_a_measure_that_no_record_states_is_not_drawn_as_zero(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", record(1, T, T + HOUR)))
    page = Drawn(store, "/usage?measure=billing_hours")
    assert ("No record of this period tells" in page.text("over-time"), page.figures) == (True, [])


def test_finance_is_told_that_a_users_waiting_jobs_and_share_are_hidden(cell_store):
    assert view(cell_store, "waiting", where=["user=bodhi"])[0]["jobs"] > 10
    page = Drawn(cell_store, "/jobs?user=bodhi", viewer=Viewer("fiona", finance=True))
    assert "Waiting now Hidden" in page.text("headline")
    assert "Nothing that you may see" in page.text("share")


def test_someone_elses_job_keeps_its_size_hosts_and_times_and_no_name(cell_store):
    whole, seen = (Drawn(cell_store, "/jobs?job=33", **who) for who in ({}, {"viewer": Viewer("bodhi")}))
    assert (seen.text("headline"), seen.rows("hosts")) == (whole.text("headline"), whole.rows("hosts"))
    assert "Cores 24" in seen.text("headline")
    assert ("amara" in whole.text(), "amara" in seen.text()) == (True, False)


@pytest.fixture(scope="module")
def torque(tmp_path_factory):
    """Three jobs are queued for the last two hours. Such a line has no owner and no size."""
    folder = tmp_path_factory.mktemp("torque")
    lines = [line(T0 - 600, "Q", "1.head", "queue=workq"), start_line(), end_line()]
    lines += [line(T0 + HOUR, "Q", f"{job}.head", "queue=workq") for job in (2, 3, 4)]
    lines += [start_line("5.head", T0 + 2 * HOUR), line(T0 + 3 * HOUR, "Q", "6.head", "queue=workq")]
    return loaded_store(
        folder, write(folder / "20250310", *lines), settings="[fairshare]\nshares = { alder = 1, birch = 1 }"
    )


def test_waiting_jobs_without_owner_or_size_are_not_taken_for_none(torque):
    tree = Drawn(torque, "/fairshare").text("tree")
    assert ("No recent use" in tree, "nothing waiting" in tree) == (True, False)
    for address, chart in (("/", "capacity-chart"), ("/schedule", "gantt")):
        strip = next(t for t in Drawn(torque, address).find(chart).figure["data"] if t.get("name") == "queued")
        assert strip["y"][-10] == 3
        assert "at least 3 cores" in strip["hovertext"][-10]


def test_with_accounts_and_no_projects_pages_open_on_accounts(torque):
    assert "By account" in Drawn(torque, "/usage").text("groups")
    assert "Main account" in Drawn(torque, "/").text("users")
    assert Drawn(torque, "/jobs?q=tides").address == "/jobs?account=tides"
    assert Drawn(torque, "/jobs?q=lab").address == "/jobs?group=lab"


def test_a_log_that_has_starts_is_not_said_to_lack_running_jobs(torque):
    assert "incomplete" not in Drawn(torque, "/usage").text()


def test_time_after_the_last_plan_is_not_drawn_as_idle(tmp_path):
    plan = write(
        tmp_path / "schedule", "::::::::\n", f"1:1:STARTING:{T + HOUR}:60:Q:all.q@n01:slots:1.000000\n", "::::::::\n"
    )
    log = write(tmp_path / "accounting", record(1, T + HOUR, T + HOUR + 60), record(2, T, T + 9 * HOUR))
    page = Drawn(loaded_store(tmp_path, plan, log, settings='[[capacity]]\nhosts = "n01"\ncores = 8'), "/")
    idle = next(trace for trace in page.find("capacity-chart").figure["data"] if trace.get("name") == "idle")
    assert {cores for time, cores in zip(idle["x"], idle["y"], strict=True) if T <= time < T + HOUR / 2} == {7}
    assert {cores for time, cores in zip(idle["x"], idle["y"], strict=True) if time > T + HOUR} == {0}
    assert "Idle – unknown" in page.text("now")


def test_no_change_is_given_against_a_month_that_the_logs_do_not_cover(tmp_path):
    """The log begins in March, with a job that started in February."""
    jobs = [("02-28T23:00", "03-01T09:00"), ("03-20T00:00", "03-21T00:00"), ("04-01T00:00", "04-03T18:00")]
    lines = [record(n, *(epoch(f"2026-{time}Z") for time in job)) for n, job in enumerate(jobs, 1)]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    assert "▲" not in Drawn(store, "/usage?period=2026-03").text()
    assert Drawn(store, "/usage?period=2026-04").rows("groups") == [["tides", "", "66", "100.0%", "33", "▲ 100%"]]


def test_a_failed_start_has_its_reason_and_date_and_no_exit_code(cell_store):
    page = Drawn(cell_store, "/jobs?job=48")
    assert "Its working directory could not be entered (failed 28). Submitted Fri Dec 25, 11:49" in page.words()
    assert "Exit code" not in page.text("about")
    assert page.rows("attempts")[0][5] == "–"


def test_every_attempt_of_a_job_is_counted(tmp_path):
    lines = [record(1, T + 10 * n, T + 10 * n + 5, failed=25, submitted=T) for n in range(2863)]
    page = Drawn(loaded_store(tmp_path, write(tmp_path / "accounting", *lines)), "/jobs?job=1")
    assert "1–25 of 2,863" in page.words(page.find("attempts"))


def test_data_lists_what_loading_said_and_serve_takes_the_moment_that_it_advises(tmp_path):
    (tmp_path / "all").mkdir()
    unpack("slurm/cluster-a.tar.xz", tmp_path / "all")
    folder = tmp_path / "midrun"
    write(folder / "letter.txt", "Dear all,\n")
    for name in ("sacct-alloc.psv", "squeue-start.txt"):
        shutil.copy(tmp_path / "all/midrun" / name, folder)
    store = loaded_store(tmp_path, settings='[auth]\nmode = "none"')
    ingest(store, folder)
    notes = {row[0].partition(";")[0].partition(",")[0]: row[2] for row in Drawn(store, "/data").rows("notes")}
    assert notes["Skipped: it is of no known format"] == "letter.txt"
    assert notes["Times with no zone were read as UTC"] == "sacct-alloc.psv, squeue-start.txt"
    assert notes["Taken as of the file's date"] == "squeue-start.txt"
    assert "Check the dates" in Drawn(store, "/").text("attention")

    options = ("--config", tmp_path / "serfboard.toml", "--port", "0", "--no-browser", "--no-collect")
    with running("serve", folder, "--as-of", "2026-10-25T01:00:22Z", *options) as server:
        with urlopen(f"{served_at(server)}api/v1/sources.csv") as answer:
            moments = [row["as_of"] for row in csv.DictReader(answer.read().decode().splitlines())]
        assert moments == ["", "2026-10-25T01:00:22Z"]
    assert "file's date" not in Drawn(store, "/data").text()
    assert len(view(store, "sources")) == 2
