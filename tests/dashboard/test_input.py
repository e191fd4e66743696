"""What is typed is used or answered, and a link leads to the thing that it names."""

from datetime import UTC, datetime

import pytest

from serfboard.periods import HOUR
from tests.dashboard.browsing import Drawn
from tests.support import epoch, loaded_store, record, view, write

T = epoch("2026-03-10T00:00:00Z")


@pytest.mark.parametrize(
    ("typed", "hosts", "complaint"),
    [
        ("node01,node99", 1, "No host is named node99."),
        ("NODE01", 1, None),
        ("node01.example.org", 1, None),
        ("node01, node02 node0[3-4]", 4, None),
        ("mars", 6, "No host is named mars; give a name such as node01"),
        ("n[1-", 6, "is not a host list"),
    ],
)
def test_hosts_are_taken_as_people_type_them_and_the_rest_is_said_beside_the_field(cell_store, typed, hosts, complaint):
    nodes, schedule = (Drawn(cell_store, f"/{page}?host={typed}") for page in ("nodes", "schedule"))
    assert len(nodes.rows("ranking")) == len(schedule.find("gantt").figure["layout"]["meta"]["labeled"]) == hosts
    for page in (nodes, schedule):
        said = [page.words(part) for part in page.all() if getattr(part, "className", "") == "complaint"]
        assert [complaint in text for text in said] == ([True] if complaint else [])


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("/schedule?cycle=50&against=2026-12-25T11:55:00", "That time is not before the plan shown"),
        ("/jobs?user=Amara", 'did you mean "amara"?'),
        ("/schedule?pick=node01,node99", "No host is named node99."),
    ],
)
def test_a_choice_that_is_not_followed_is_said_and_the_page_stays(cell_store, address, message):
    page = Drawn(cell_store, address)
    assert (message in page.words(), page.refused) == (True, False)


def test_typing_a_plans_minute_opens_that_plan(cell_store):
    last = max(row["time"] for row in view(cell_store, "cycles") if row["time"] < epoch("2026-12-25T11:53Z"))
    assert last % 60
    shown = Drawn(cell_store, "/schedule?at=2026-12-25T11:52").words()
    assert f"Plan as of {datetime.fromtimestamp(last, UTC):%H:%M:%S}" in shown


def test_a_cause_that_is_a_task_leads_to_that_task(cell_store):
    page = Drawn(cell_store, "/schedule?job=102").follow("89.5")
    assert "Job 89.5" in page.words(page.cards["drawer"])


def test_the_overview_leads_to_waiting_jobs_and_a_host_to_its_jobs(cell_store):
    page = Drawn(cell_store, "/?period=2026-12")
    waiting = next(part.href for part in page.all(page.find("now-waiting")) if hasattr(part, "href"))
    assert waiting == "/jobs?period=2026-12&show=waiting"
    assert "/jobs?period=2026-12&host=node03" in Drawn(cell_store, "/nodes?period=2026-12").links("Jobs")
    assert Drawn(cell_store, "/jobs?q=amara&period=2026-12").address == "/jobs?period=2026-12&user=amara"


def test_the_jobs_behind_a_host_add_up_to_its_usage(cell_store):
    for host in view(cell_store, "usage", by="host"):
        runs = view(cell_store, "runs", where=[f"host={host['host']}"])
        assert sum(run["period_core_seconds"] for run in runs) == pytest.approx(host["core_seconds"])


def test_the_jobs_behind_a_measure_go_by_what_they_add_to_it(tmp_path):
    wide = record(1, T, T + 10 * HOUR, slots=64)
    carded = record(2, T + 22 * HOUR, T + 26 * HOUR, slots=2, cpu=HOUR, category="-l gpu=3")
    store = loaded_store(tmp_path, write(tmp_path / "accounting", wide, carded))
    # Two of job 2's four hours lie in the day.
    for measure, rows in {
        "gpu_hours": [("2", 3 * 2), ("1", 0)],
        "cpu_seconds": [("1", 640), ("2", 0.5)],
        "wasted_core_hours": [("2", 2 * 2 - 0.5), ("1", 0)],
    }.items():
        page = Drawn(store, f"/usage?show=jobs&period=2026-03-10&measure={measure}")
        assert [(row[0], float(row[-1])) for row in page.rows("jobs")] == rows


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ids")
    jobs = [("70_3", 73), ("80+0", 80), ("80+1", 81), ("90", 90)]
    lines = [f"{job}|{raw}|alder|tides|COMPLETED|{T}|{T}|{T + HOUR}|3600|1|n1\n" for job, raw in jobs]
    head = "JobID|JobIDRaw|User|Account|State|Submit|Start|End|ElapsedRaw|AllocCPUS|NodeList\n"
    return loaded_store(folder, write(folder / "sacct.txt", head, *lines))


@pytest.mark.parametrize(
    ("typed", "job"),
    [
        ("90.server.example.org", "90"),
        ("90.batch", "90"),
        ("90.0", "90"),
        ("70[3].server.example.org", "70.3"),
        ("70[]", "70"),
        ("73", "70.3"),
        ("80%2B1", "80+1"),
        ("81", "80+1"),
    ],
)
def test_search_takes_an_id_as_any_log_spells_it(slurm, typed, job):
    page = Drawn(slurm, f"/jobs?q={typed}")
    assert page.words(page.cards["job"]).startswith(f"Job {job} ")


def test_the_id_of_a_heterogeneous_job_finds_all_of_its_parts(slurm):
    assert [row[0] for row in Drawn(slurm, "/jobs?q=80").rows("results")] == ["80+0", "80+1"]


def test_stranded_cores_lead_to_the_memory_of_their_hosts(tmp_path):
    plan = [f"1:1:RUNNING:{T}:3600:{booked}\n" for booked in ("Q:all.q@n01:slots:1.0", f"H:n01:h_vmem:{2**33}.0")]
    logs = [
        write(tmp_path / "schedule", "::::::::\n", *plan, "::::::::\n"),
        write(tmp_path / "a", record(2, T, T + 60)),
    ]
    store = loaded_store(tmp_path, *logs, settings='[[capacity]]\nhosts = "n01"\ncores = 8\nmemory = "8GiB"')
    assert Drawn(store, "/").links("On n01") == ["/schedule?host=n01&resource=memory"]
