"""The views behind the Jobs page."""

from collections import Counter
from xml.etree import ElementTree

import pytest

from serfboard.errors import UsageError
from serfboard.queries.jobs.runs import count_runs, sorted_runs
from serfboard.queries.jobs.search import search
from serfboard.queries.selection import Selection
from tests.queries.test_waiting import pending
from tests.support import loaded_store, record, view, write

T, HOUR = 1_768_464_000, 3600


def listed(number, state, limit, submitted="2026-01-15T08:00:00"):
    return (
        f'<job_list state="pending"><JB_job_number>{number}</JB_job_number><JB_owner>ada</JB_owner>'
        f"<state>{state}</state><JB_submission_time>{submitted}</JB_submission_time><slots>1</slots>"
        f'<hard_request name="h_rt">{limit}</hard_request></job_list>\n'
    )


def test_waiting_jobs_and_their_categories_are_those_of_the_snapshots(cell_a, cell_store):
    for folder in sorted((cell_a / "snapshots").iterdir())[1::3]:
        tasks, found = list(pending(folder)), Counter()
        for row in view(cell_store, "waiting_jobs", at=folder.name):
            found[row["job_id"], row["user"], row["cores"], row["submitted"]] += row["tasks"]
        assert found == Counter(task[:4] for task in tasks)
        kinds = view(cell_store, "categories", at=folder.name)
        assert sum(row["cores"] for row in kinds) == sum(task[2] for task in tasks)


def test_states_are_counted_by_the_schedulers_own_letters(cell_a, cell_store):
    folder = max((cell_a / "snapshots").iterdir())
    jobs = ElementTree.parse(folder / "qstat-f.xml").iterfind(".//job_list[@state='running']")
    running = {(job.findtext("JB_job_number"), job.findtext("tasks")): job.findtext("state") for job in jobs}
    rows = view(cell_store, "job_states")
    assert {row["status"]: row["jobs"] for row in rows if row["state"] == "running"} == Counter(running.values())
    assert sum(row["jobs"] for row in rows if "q" in row["status"]) == len(list(pending(folder)))


def test_a_category_tells_whether_anyone_with_the_same_request_starts(tmp_path):
    jobs = [listed(1, "qw", 60), listed(2, "qw", 60, "2026-01-15T08:30:00"), listed(3, "qw", 70), listed(4, "hqw", 80)]
    listing = write(
        tmp_path / f"qstat-{T + HOUR}.xml", "<job_info><queue_info/><job_info>\n", *jobs, "</job_info></job_info>\n"
    )
    accounting = write(
        tmp_path / "accounting",
        record(10, T - 50, T, category="-l h_rt=60"),
        record(11, T + 50, T + 60, category="-u birch -l h_rt=60 -P tides"),
        record(12, T - 70, T, category="-U staff -l h_rt=70"),
        record(13, T + 70, T + 80, category="-l h_rt=70 -pe smp 4"),
    )
    names = ("jobs", "blocked", "mean_wait_seconds", "started_meanwhile", "last_started")
    rows = view(loaded_store(tmp_path, listing, accounting), "categories")
    assert {row["category"]: [row[name] for name in names] for row in rows} == {
        "-l h_rt=60": [2, 0, (3600 + 1800) / 2, 1, T + 50],
        "-l h_rt=70": [1, 0, 3600, 0, T - 70],
        "-l h_rt=80": [1, 1, 3600, 0, None],
    }


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    lines = [
        record(9, T, T + HOUR, slots=4, category="-l h_rt=10800,h_vmem=1G", maxvmem=2**30),
        record(10, T, T + 3 * HOUR, category="-l h_rt=10000,h_vmem=2G", maxvmem=2**31, failed=37, exit=137),
        record(11, T, T + 2 * HOUR, slots=8, user="birch", category="NONE", name="100%_o'clock", host="n02", task=3),
    ]
    return loaded_store(folder, write(folder / "accounting", *lines))


def test_time_limits_and_memory_are_set_against_use(store):
    measures = "unused_limit_core_hours,time_limit_efficiency,timed_out_runs,memory_efficiency"
    alder, birch = (list(row.values())[1:] for row in view(store, "usage", by="user", measures=measures))
    assert alder == pytest.approx([4 * 2, (4 + 3) * HOUR / (4 * 10800 + 10000), 1, (1 + 2 * 3) / (4 + 2 * 3)])
    assert birch == [None, None, 0, None]


def test_runs_are_sorted_and_paged_and_a_sort_key_is_only_looked_up(store):
    snapshot, every = store.snapshot(), Selection()

    def jobs(key, **page):
        return sorted_runs(snapshot, every, key, **{"descending": False, "limit": 9} | page)["job_id"].to_list()

    assert jobs("job_id") == ["9", "10", "11"]
    assert jobs("core_seconds") == ["10", "9", "11"]
    assert jobs("elapsed", descending=True, limit=1, offset=1) == ["11"]
    assert count_runs(snapshot, Selection(where=(("user", "alder"),))) == 2
    assert count_runs(snapshot, Selection(where=(("user", "' OR true --"),))) == 0
    with pytest.raises(UsageError, match="unknown key"):
        jobs("cores; SELECT 1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("9", [("job", "9", None)]),
        *((text, [("job", "11", "3")]) for text in ("11.3", "11[3]", "11_3")),
        ("BIR", [("user", "birch", None)]),
        ("n02.example.org", [("host", "n02", None)]),
        ("n0", [("host", "n01", None), ("host", "n02", None)]),
        ("%_o'", [("name", "100%_o'clock", None)]),
        ("s_m", []),
    ],
)
def test_a_search_takes_its_text_literally(store, text, expected):
    assert search(store.snapshot(), text, 10).select("kind", "value", "task_id").rows() == expected
