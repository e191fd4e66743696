"""What is hidden or unknown is not shown as fact, and what the terminal said is on the pages."""

import csv
import shutil
from urllib.request import urlopen

import pytest

from serfboard.access import Viewer
from serfboard.dashboard.pages.fairshare.tree import round_up
from serfboard.ingest.loading.targets import Target, load
from serfboard.ingest.options import Options
from tests.dashboard.browsing import Drawn, behind_proxy
from tests.ingest.pbs.logs import HOUR, T0, end_line, line, start_line
from tests.reports.books import billing, run, store_with
from tests.support import epoch, ingest, loaded_store, new_store, record, running, served_at, view, write

T, MIDRUN = epoch("2026-03-10T00:00:00Z"), epoch("2026-10-25T01:00:22Z")


def test_a_user_on_target_is_not_told_that_every_group_is(tmp_path):
    """Of 12 hours, alder has the 4 of their third, and birch has twice their third."""
    log = write(tmp_path / "accounting", record(1, T, T + HOUR, slots=4), record(2, T, T + HOUR, slots=8, user="birch"))
    store = loaded_store(tmp_path, log, settings="[fairshare]\nshares = { alder = 1, birch = 1, cedar = 1 }")
    assert "birch has used 2.0× their share" in Drawn(store, "/fairshare").words()
    seen = Drawn(store, "/fairshare", viewer=Viewer("alder")).words()
    assert "Every group" not in seen
    assert "you see only your own part" in seen


def test_an_axis_ends_where_the_shares_add_up_to():
    assert (round_up(0.1 + 0.2), round_up(0.33 + 0.56 + 0.11), round_up(0.301)) == (0.3, 1, 0.4)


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


def test_time_between_the_last_record_and_the_first_listing_is_not_drawn_as_idle(tmp_path, listings):
    listed = int(listings.name)
    log = write(tmp_path / "accounting", record(1, listed - 72 * HOUR, listed - 71 * HOUR, host="node01"))
    page = Drawn(store := loaded_store(tmp_path, listings, log), "/?period=2d")
    idle = next((trace for trace in page.find("capacity-chart").figure["data"] if trace.get("name") == "idle"), {})
    assert not any(idle.get("y", ()))
    for address in ("/?period=2d", "/usage?period=2d", "/nodes?period=2d", "/fairshare?period=2d"):
        assert "No record or plan covers the time before" in Drawn(store, address).text()
    assert "Failed starts –" in Drawn(store, "/nodes?period=2d").words()
    assert "Not in 90 days" not in Drawn(store, "/jobs?show=waiting").text()


def test_a_cluster_whose_logs_ended_long_ago_does_not_make_anothers_period_incomplete(tmp_path, cell_a):
    store = loaded_store(tmp_path, cell_a / "accounting", cell_a / "schedule")
    ingest(store, write(tmp_path / "old", record(1, T, T + HOUR)), cluster="old")
    assert "incomplete" not in Drawn(store, "/usage?period=2026-12").text()
    assert "Figures of old since" in Drawn(store, "/usage?period=all").text()


def test_no_change_is_given_against_a_month_that_the_logs_do_not_cover(tmp_path):
    """The log begins in March, with a job that started in February."""
    jobs = [("02-28T23:00", "03-01T09:00"), ("03-20T00:00", "03-21T00:00"), ("04-01T00:00", "04-03T18:00")]
    lines = [record(n, *(epoch(f"2026-{time}Z") for time in job)) for n, job in enumerate(jobs, 1)]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    assert "▲" not in Drawn(store, "/usage?period=2026-03").text()
    assert Drawn(store, "/usage?period=2026-04").rows("groups") == [["tides", "", "66", "100.0%", "33", "▲ 100%"]]


def test_a_job_that_was_lost_with_its_times_says_so(tmp_path):
    lines = [record(1, 1773478000, 1773479000), record(2, 0, 0, failed=22, submitted=1773478000)]
    words = Drawn(loaded_store(tmp_path, write(tmp_path / "accounting", *lines)), "/jobs?job=2").words()
    assert ("It was lost with its host." in words, "status is 22" in words, "never started" in words) == (
        True,
        True,
        False,
    )


def test_a_failed_start_has_its_reason_and_date_and_no_exit_code(cell_store):
    page = Drawn(cell_store, "/jobs?job=48")
    assert "Its working directory could not be entered (failed 28). Submitted Fri Dec 25, 11:49" in page.words()
    assert "Exit code" not in page.text("about")
    assert page.rows("attempts")[0][5] == "–"


def test_every_attempt_of_a_job_is_counted(tmp_path):
    lines = [record(1, T + 10 * n, T + 10 * n + 5, failed=25, submitted=T) for n in range(2863)]
    page = Drawn(loaded_store(tmp_path, write(tmp_path / "accounting", *lines)), "/jobs?job=1")
    assert "1–25 of 2,863" in page.words(page.find("attempts"))


def test_data_lists_what_loading_said_and_serve_takes_the_moment_that_it_advises(alpha, tmp_path):
    folder = tmp_path / "midrun"
    write(folder / "letter.txt", "Dear all,\n")
    for name in ("sacct-alloc.psv", "squeue-start.txt"):
        shutil.copy(alpha / "midrun" / name, folder)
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


def test_a_listing_of_planned_starts_does_not_say_that_nothing_runs(alpha, tmp_path):
    """`squeue.psv` has five jobs running on 46 cores, and `scontrol` has the 8 of cn005 drained."""
    store, midrun = new_store(tmp_path), alpha / "midrun"
    ingest(store, midrun / "squeue-start.txt", midrun / "scontrol-node.txt", as_of=MIDRUN + 2 * HOUR, cluster="alpha")
    page = Drawn(store, "/")
    assert "unknown" in page.text("now-busy")
    assert "8 cores" in page.words(page.find("now-down"))
    assert {row["job_id"] for row in view(store, "upcoming")} == {"30", "37", "40", "46"}
    ingest(store, midrun / "squeue.psv", as_of=MIDRUN, cluster="alpha")
    assert sum(row["busy_cores"] for row in view(store, "hosts")) == 46


def test_a_job_is_told_of_the_maintenance_at_whose_end_it_is_planned(alpha, tmp_path):
    store, files = new_store(tmp_path), ("squeue.json", "scontrol-res.txt", "scontrol-node.txt")
    ingest(store, *(alpha / "midrun" / name for name in files), as_of=MIDRUN, cluster="alpha")
    assert "the advance reservation of 96 cores begins" in Drawn(store, "/jobs?job=30").text("promise")


def test_a_refused_file_stands_on_the_data_page_until_it_is_loaded(tmp_path):
    log = write(tmp_path / "accounting", record(1, T, T + HOUR))
    store = loaded_store(tmp_path, log)
    assert load(store, [Target(log, Options(cluster="other"))]).errors
    assert (page := Drawn(store, "/data")).rows("notes")[0][0].startswith("Refused: ")
    assert "Loading refused 1 file" in page.words()
    ingest(store, log)
    assert "Refused: " not in Drawn(store, "/data").text("notes")


def test_the_time_between_two_clusters_logs_is_unknown_and_not_idle(tmp_path):
    store = new_store(tmp_path)
    for name, day in (("old", "2026-01-05"), ("new", "2026-03-05")):
        start = epoch(f"{day}T00:00:00Z")
        ingest(store, write(tmp_path / name, record(1, start, start + HOUR)), cluster=name)
    assert "No job record reaches into this period" in Drawn(store, "/usage?period=2026-02").text("headline")
    assert "period before" not in Drawn(store, "/usage?period=2026-03").text("headline")


def test_someone_is_told_of_their_jobs_on_another_cluster(alpha, tmp_path):
    """In `squeue.psv`, farah's job 36 runs and her job 46 waits."""
    store = loaded_store(tmp_path, write(tmp_path / "later", record(1, MIDRUN + HOUR, MIDRUN + 2 * HOUR)))
    ingest(store, alpha / "midrun/squeue.psv", as_of=MIDRUN, cluster="alpha")
    page = Drawn(behind_proxy(store), "/me", viewer=Viewer("farah"))
    assert "You have 1 job running and 1 job waiting on alpha" in page.words()


@pytest.mark.parametrize("address", ["/jobs?job=162&task=9", "/jobs?job=176&task=999"])
def test_an_address_cannot_invent_a_task(cell_store, address):
    assert "No record, listing or plan names this job" in Drawn(cell_store, address).words()


def test_the_record_that_ends_a_job_whose_launches_all_came_back_is_its_last_attempt(tmp_path):
    lines = [start_line(start=T0), start_line(start=T0 + 50), end_line(start=0, end=T0 + 100, wall=0, code=-3)]
    page = Drawn(loaded_store(tmp_path, write(tmp_path / "20260310", *lines)), "/jobs?job=1")
    assert [row[2] for row in page.rows("attempts")][::2] == ["Requeued", "Not started"]


def test_hidden_usage_is_not_called_that_of_no_project(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", record(1, T, T + HOUR, user="birch")))
    page = Drawn(store, "/usage?by=project", viewer=Viewer("alder"))
    assert "(others)" in str(page.find("over-time"))
    assert "(none)" not in str(page.find("over-time"))


def test_a_job_that_waits_by_the_events_has_the_size_of_its_reservation(tmp_path, cell_a):
    """The last cycle of `schedule` reserves one slot for job 162, which no record describes."""
    store = loaded_store(tmp_path, cell_a / "reporting", cell_a / "schedule")
    assert [row["cores"] for row in view(store, "waiting_jobs", where=["job_id=162"])] == [1]


def test_a_job_that_began_before_its_log_does_not_vouch_for_the_time_between(tmp_path):
    """The log has March 20 to 25, with ten cores busy, and one job that ran from February until its first day."""
    budget = '[[billing.budget]]\npayer = "tides"\namount = 5000\nunit = "core_hour"\nperiod = "2025"'
    runs = run(1, "2025-02-20", 28 * 24), run(2, "2025-03-20", 5 * 24, slots=10)
    store = store_with(tmp_path, billing() + budget, *runs)
    assert "only begin on 2025-03-20" in Drawn(store, "/billing").words()
    assert (
        "only begin on 2025-03-20" in Drawn(store, "/billing", viewer=Viewer("x", leads=frozenset(["tides"]))).words()
    )
    assert [
        page for page in ("/budgets", "/data", "/jobs") if "records begin on" not in Drawn(store, page).words()
    ] == []
    assert view(store, "budgets")[0]["per_day"] == 10 * 24


def test_what_is_hidden_or_was_not_logged_is_not_called_absent(cell_store):
    assert "Nothing that you may see" in Drawn(cell_store, "/jobs?q=goran", viewer=Viewer("bodhi")).words()
    assert "No job record reaches" in Drawn(cell_store, "/jobs?period=2020").words()
    assert "No plan reaches" in Drawn(cell_store, "/reservations?period=2020").text("accuracy")


def test_users_whom_the_log_does_not_name_are_not_counted_as_none(tmp_path):
    log = write(tmp_path / "20250310", line(T0, "Q", "7", "queue=batch"), line(T0 + HOUR, "Q", "8", "queue=batch"))
    assert [(row["jobs"], row["users"]) for row in view(loaded_store(tmp_path, log), "categories")] == [(2, None)]
