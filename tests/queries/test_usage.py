from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serfboard.errors import UsageError
from serfboard.queries.jobs import runs
from serfboard.queries.keys import KEYS
from serfboard.queries.selection import parse_selection
from serfboard.queries.usage.usage import exact_usage
from tests.support import epoch, loaded_store, one, record, view, write

T = epoch("2026-03-10T08:00Z")
HOUR = 3600


def store_of(folder, *lines, **options):
    return loaded_store(folder, write(folder / "accounting", *lines), **options)


def column(rows, key, name="core_seconds"):
    return {row[key]: row[name] for row in rows}


def test_a_job_across_month_end_is_split_and_counted_where_it_ends(tmp_path):
    midnight = epoch("2026-04-01T00:00+02:00")
    store = store_of(tmp_path, record(1, midnight - HOUR, midnight + 3 * HOUR, slots=2), zone="Europe/Berlin")
    months = view(store, "usage", by="month")
    assert [(row["month"], row["core_hours"], row["jobs"]) for row in months] == [("2026-03", 2, 0), ("2026-04", 6, 1)]
    assert one(store, "usage", period="2026-03", timezone="UTC")["core_hours"] == 6
    run = one(store, "runs", period="2026-03")
    assert (run["core_seconds"], run["period_core_seconds"]) == (8 * HOUR, 2 * HOUR)


def test_the_stated_elapsed_time_counts_and_not_end_minus_start(tmp_path):
    store = store_of(tmp_path, record(1, T, T + 2 * HOUR, wall=100), record(2, T, T, wall=0.5))
    assert list(column(view(store, "usage", by="hour"), "hour").values()) == [50.5, 50, 0]


@settings(max_examples=10)
@given(
    jobs=st.lists(
        st.tuples(st.integers(0, 45 * 86400), st.integers(0, 20 * 86400), st.integers(1, 999), st.integers(0, 999)),
        min_size=1,
        max_size=15,
    ),
    first=st.sampled_from(["2026-02-25T00:00Z", "2026-09-25T00:00Z"]),
    zone=st.sampled_from(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"]),
)
def test_days_add_up_to_months_and_months_to_the_whole_across_clock_changes(tmp_path_factory, jobs, first, zone):
    lines = [
        record(n, epoch(first) + at, epoch(first) + at + length, slots=slots, wall=Decimal(f"{length}.{ms:03}"))
        for n, (at, length, slots, ms) in enumerate(jobs, 1)
    ]
    snapshot = store_of(tmp_path_factory.mktemp("days"), *lines, zone=zone).snapshot()

    def sums(**selection):
        return exact_usage(snapshot, parse_selection(snapshot, **selection), ["core_seconds", "jobs"])

    days, months = sums(by="day"), sums(by="month")
    for month, seconds, count in months.iter_rows():
        inside = days.filter(days["day"].str.starts_with(month))
        assert (inside["core_seconds"].sum(), inside["jobs"].sum()) == (seconds, count) == sums(period=month).row(0)
    assert months["core_seconds"].sum() == sum(slots * Decimal(f"{length}.{ms:03}") for _, length, slots, ms in jobs)
    assert months["jobs"].sum() == len(jobs)


@pytest.mark.parametrize("key", KEYS)
def test_the_groups_of_every_key_add_up_to_the_whole(cell_store, key):
    assert sum(row["core_seconds"] for row in view(cell_store, "usage", by=key)) == pytest.approx(10054, abs=1e-3)


def test_a_requeued_job_is_one_job_of_two_runs_and_a_reused_id_is_another(tmp_path):
    first, again = record(7, T, T + 10, failed=25, exit=99), record(7, T + 20, T + 50, submitted=T + 11)
    reused = record(7, T + 90 * 86400, T + 90 * 86400 + 1)
    usage = one(store_of(tmp_path, first, again, reused), "usage", measures="jobs,runs,core_seconds,jobs_started")
    assert usage == {"jobs": 2, "runs": 3, "core_seconds": 41, "jobs_started": 2}


def test_an_attempt_that_never_started_is_dated_by_its_submission(tmp_path):
    store = store_of(tmp_path, record(1, 0, 0, submitted=T, failed=28), record(2, T + 86400, T + 86401))
    assert column(view(store, "usage", by="day"), "day", "not_started") == {"2026-03-10": 1, "2026-03-11": 0}


def test_every_measure_follows_its_arithmetic(tmp_path):
    store = store_of(
        tmp_path,
        record(1, T, T + HOUR, slots=4, submitted=T - 100, cpu=7200, category="-l gpu=2,h_vmem=1G", maxvmem=30),
        record(2, T, T + 2 * HOUR, slots=1, submitted=T - 300, user="birch", host="n02", maxvmem=10),
        record(3, T + HOUR, T + 2 * HOUR, slots=1, submitted=T + HOUR - 1100, maxvmem=20),
        settings='[[capacity]]\nhosts = "n[01-02]"\ncores = 7\nfrom = 2026-01-01',
    )
    usage = one(store, "usage", measures="all", start=str(T - 300))
    right = {
        "core_hours": 7, "gpu_hours": 2, "cpu_hours": 5, "wall_hours": 4, "node_hours": 4, "memory_gb_hours": 4,
        "jobs": 3, "jobs_submitted": 3, "jobs_started": 3, "jobs_running": 3, "active_users": 2, "active_hosts": 2,
        "mean_cores": 2, "median_cores": 1, "max_cores": 4, "min_cores": 1, "weighted_cores": (4 * 4 + 2 + 1) / 7,
        "mean_wait_seconds": 500, "median_wait_seconds": 300, "p90_wait_seconds": 300 + 0.8 * 800,
        "wait_hours": 1500 / HOUR, "mean_eligible_wait_seconds": None, "median_wall_seconds": HOUR,
        "max_memory_bytes": 30, "mean_memory_bytes": 20, "expansion_factor": (1500 + 4 * HOUR) / (4 * HOUR),
        "cpu_efficiency": 5 / 7, "utilization": 7 * HOUR / (14 * (2 * HOUR + 300)),
    }  # fmt: skip
    assert {name: usage[name] for name in right} == pytest.approx(right)
    hours = view(store, "usage", by="hour", measures="jobs_submitted,jobs_started,jobs_running,jobs")
    assert [list(row.values())[1:] for row in hours] == [[2, 0, 0, 0], [1, 2, 2, 0], [0, 1, 2, 1], [0, 0, 0, 2]]


def test_a_comparison_has_the_groups_of_both_periods(tmp_path):
    february = T - 20 * 86400
    lines = [record(1, february, february + 5, user="birch"), record(2, february, february + 7), record(3, T, T + 9)]
    store = store_of(tmp_path, *lines)
    rows = view(store, "usage", by="user", period="2026-03", measures="core_seconds", compare=True)
    assert [list(row.values()) for row in rows] == [["alder", 9, 7], ["birch", 0, 5]]
    # Grid Engine's records state no billing, which is not the same as none.
    rows = view(store, "usage", by="user", period="2026-03", measures="billing_hours", compare=True)
    assert [list(row.values()) for row in rows] == [["alder", None, None], ["birch", 0, None]]
    assert list(one(store, "usage", period="2026-03", measures="billing_hours", compare=True).values()) == [None, None]
    assert one(store, "usage", period="2026-02", compare=True)["previous_core_seconds"] is None


def test_fiscal_years_follow_the_setting(tmp_path):
    july = epoch("2026-07-01T00:00Z")
    store = store_of(tmp_path, record(1, july - 10, july + 30), settings="fiscal_year_start = 7")
    assert column(view(store, "usage", by="fiscal_year"), "fiscal_year") == {"FY2026": 10, "FY2027": 30}
    assert one(store, "usage", period="FY2027-Q1")["core_seconds"] == 30


def test_conditions_on_one_key_are_alternatives_and_stay_text(tmp_path):
    users = ["o'neil", "x') OR true --", "$lo", "derived.runs"]
    store = store_of(tmp_path, *(record(n, T, T + 10**n, user=user, project="NONE") for n, user in enumerate(users, 1)))
    assert one(store, "usage", where=[f"user={user}" for user in users[1:3]])["core_seconds"] == 1100
    assert one(store, "usage", where=["project=", "user=o'neil", "day=2026-03-10"])["core_seconds"] == 10
    assert one(store, "usage", where=["month=2026-04"])["core_seconds"] == 0


def test_sizes_are_classes_up_to_each_power_of_two(tmp_path):
    store = store_of(tmp_path, *(record(slots, T, T + 1, slots=slots) for slots in (1, 2, 3, 4, 5, 16, 17)))
    assert list(column(view(store, "usage", by="size"), "size")) == ["1", "2", "3-4", "5-8", "9-16", "17-32"]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"by": "usr"}, 'did you mean "user"'),
        ({"where": ["user"]}, "write KEY=VALUE"),
        ({"measures": "corehours"}, 'did you mean "core_hours"'),
        ({"cluster": "nowhere"}, "unknown cluster"),
        ({"period": "2026", "start": "2026-01-01"}, "not both"),
        ({"compare": True}, "needs a period"),
    ],
)
def test_a_bad_selection_says_what_to_write(cell_store, selection, message):
    with pytest.raises(UsageError, match=message):
        view(cell_store, "usage", **selection)


def test_hosts_get_what_the_simulator_gave_them_and_running_jobs_are_estimates(simulated, simulated_store):
    truth, planned = simulated[1], Counter()
    since = truth.cycle_times[0]
    for run in truth.finished:
        for host, cores in run.host_cores.items():
            planned[host] += cores * max(0, run.end - max(run.start, since))
    rows = view(simulated_store, "usage", by="host", start=str(since))
    assert column(rows, "host") == pytest.approx(dict(planned), abs=1e-3)
    going = [row for row in view(simulated_store, "runs", period="1h") if row["outcome"] is None]
    assert len(going) == len(truth.running)
    assert {(row["core_seconds"], row["ended"]) for row in going} == {(0, None)}


def test_runs_come_in_batches_that_hold_each_run_once(cell_store, monkeypatch):
    whole = view(cell_store, "runs")
    monkeypatch.setattr(runs, "BATCH_ROWS", 50)
    snapshot = cell_store.snapshot()
    assert max(batch.height for batch in runs.runs(snapshot, parse_selection(snapshot))) < len(whole) / 2
    assert view(cell_store, "runs") == whole


def test_steps_of_whole_days_follow_the_clocks(tmp_path):
    start, end = epoch("2026-03-28T00:00:00+01:00"), epoch("2026-03-31T00:00:00+02:00")
    store = loaded_store(tmp_path, write(tmp_path / "a", record(1, start, end, submitted=start)), zone="Europe/Berlin")
    hours = [row["core_hours"] for row in view(store, "usage", by="time", step="1d", end="2026-03-31")]
    assert hours == [24, 23, 24]
