"""Rollups must give what reading every run gives."""

from contextlib import contextmanager
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from benchmarks.generate import FIRST_END, SPAN_SECONDS, write_accounting
from serfboard.ingest.files import chunks
from serfboard.models import changes
from serfboard.models.writer import committing
from serfboard.periods import DAY, Period
from serfboard.queries.buckets import buckets
from serfboard.queries.fairshare import decayed_usage
from serfboard.queries.fairshare.fairshare import fairshare, share_history
from serfboard.queries.hosts.utilization import utilization
from serfboard.queries.jobs import runs
from serfboard.queries.jobs.backlog import backlog
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.usage import sums
from serfboard.queries.usage.tallies import can_tally
from serfboard.queries.usage.usage import exact_usage, usage
from serfboard.store.undo import forget_sources
from tests.support import epoch, ingest, loaded_store, new_store, one, record, view, write

USUAL = ["jobs", "runs", "not_started", "core_seconds", "estimated_core_seconds", "gpu_seconds", "cpu_seconds"]
MARCH = epoch("2025-03-01T00:00:00Z")


@contextmanager
def every_run():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sums, "ROLLUPS", ())
        patch.setattr(decayed_usage, "_USABLE_UNTIL", "SELECT 1 WHERE false")
        yield


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rollups")
    truth = write_accounting(folder / "accounting", 3000)
    undated = record(1, 0, 0, failed=26, submitted=0)
    early = record(2, FIRST_END + 40 * DAY, FIRST_END + 41 * DAY, submitted=FIRST_END + 50 * DAY, wall=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", 150_000)
        patch.setattr(changes, "BATCH_ROWS", 1500)
        sized = '[[capacity]]\nhosts = "node[0000-0999]"\ncores = 32\n'
        files = (folder / "accounting", write(folder / "odd", undated, early))
        store = loaded_store(folder, *files, settings=sized, zone="Europe/Berlin")
    return store, truth


def test_rollups_give_the_generated_totals(generated):
    store, truth = generated
    snapshot = store.snapshot()
    frame = exact_usage(snapshot, Selection(by=("user",)), ["core_seconds"]).filter(pl.col("user") != "alder")
    assert dict(frame.rows()) == truth.core_seconds


moments = st.integers(FIRST_END - 60 * DAY, FIRST_END + SPAN_SECONDS + 60 * DAY)
periods = st.none() | st.builds(lambda a, b: Period(min(a, b), max(a, b) + 1), moments, moments)
keys = st.sampled_from(["", "user", "project,queue", "month,department", "week", "day", "year,user", "time", "size"])
conditions = st.sampled_from([(), (("queue", "short.q"),), (("project", ""),), (("month", "2024-03"),)])


@settings(max_examples=30)
@given(period=periods, by=keys, where=conditions, more=st.sampled_from([[], ["wall_hours"], ["cpu_efficiency"]]))
def test_usage_from_rollups_equals_usage_from_the_runs(generated, period, by, where, more):
    snapshot = generated[0].snapshot()
    selection = Selection(period=period, by=tuple(filter(None, by.split(","))), where=where)
    rolled = exact_usage(snapshot, selection, USUAL + more)
    with every_run():
        assert_frame_equal(rolled, exact_usage(snapshot, selection, USUAL + more), check_exact=True)


@settings(max_examples=6)
@given(period=periods, by=st.sampled_from([("host",), ("host", "year"), ("time",)]))
def test_hosts_from_rollups_equal_hosts_from_the_runs(generated, period, by):
    snapshot, selection = generated[0].snapshot(), Selection(period=period, by=by)
    rolled = utilization(snapshot, selection), exact_usage(snapshot, selection, USUAL[1:5])
    with every_run():
        assert_frame_equal(rolled[0], utilization(snapshot, selection))
        assert_frame_equal(rolled[1], exact_usage(snapshot, selection, USUAL[1:5]), check_exact=True)


@settings(max_examples=10)
@given(period=periods, by=st.sampled_from([(), ("month",), ("cluster", "year"), ("user",), ("project", "week")]))
@example(period=None, by=())
def test_medians_and_active_users_from_counts_equal_those_from_the_runs(generated, period, by):
    snapshot = generated[0].snapshot()
    measures = ("active_users",) + ("median_wait_seconds", "p90_wait_seconds") * ({"user", "project"}.isdisjoint(by))
    selection = Selection(period=period, by=by, measures=measures)
    if period is None:
        assert all(can_tally(snapshot, selection, buckets(snapshot, selection), name) for name in measures)
    rolled = usage(snapshot, selection)
    with every_run():
        assert_frame_equal(rolled, usage(snapshot, selection), rel_tol=1e-12)


def test_rollups_hold_what_plans_and_reruns_add(simulated_store):
    snapshot = simulated_store.snapshot()
    span = data_span(snapshot)
    for by, measures in ((("user",), USUAL), (("day", "queue"), USUAL), (("host",), USUAL[1:5])):
        for period in (None, Period(span.end - 9 * DAY, span.end - 1000)):
            rolled = exact_usage(snapshot, Selection(period=period, by=by), measures)
            with every_run():
                assert_frame_equal(rolled, exact_usage(snapshot, Selection(period=period, by=by), measures))


@pytest.fixture
def two_jobs(tmp_path):
    """Each uses 2 cores for 10 days. The first ends an hour before April, UTC, and was requeued."""
    end = epoch("2025-03-31T23:00:00Z")
    lines = record(1, end - 10 * DAY, end, slots=2, failed=25), record(2, MARCH, MARCH + 10 * DAY, slots=2)
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    assert one(store, "usage")["core_seconds"] == 40 * DAY
    return store, end


def test_a_record_that_comes_later_changes_the_rollup_of_its_run(two_jobs, tmp_path):
    store, end = two_jobs
    task = record(2, MARCH + 5, MARCH + 10, slots=2, cpu=7, pe_task="1.n02", host="n02")
    again = record(1, end + 200 * DAY, end + 200 * DAY + 1, submitted=end - 11 * DAY)
    ingest(store, write(tmp_path / "more", task, again))
    row = one(store, "usage")
    assert (row["cpu_seconds"], row["jobs"], row["runs"]) == (40 * DAY + 7 + 1, 2, 3)
    with committing(store) as change:
        forget_sources(change, [max(change.manifest.sources)])
    assert one(store, "usage")["cpu_seconds"] == 40 * DAY


def test_a_host_gets_as_much_of_a_wide_run_as_the_settings_now_give_it(tmp_path):
    def by_host(store):
        return {row["host"]: row["core_seconds"] / DAY for row in view(store, "usage", by="host")}

    sized = '[[capacity]]\nhosts = "n01"\ncores = {}\n'.format
    wide = (record(job, MARCH + job * 5 * DAY, MARCH + (job + 1) * 5 * DAY, slots=8, pe="mpi") for job in (1, 2))
    store = loaded_store(tmp_path, write(tmp_path / "wide", *wide), settings=sized(2))
    assert by_host(store) == {"n01": 2 * 10, "(unplaced)": 6 * 10}
    larger, before = new_store(tmp_path, sized(3)), store.manifest()
    assert by_host(larger) == {"n01": 3 * 10, "(unplaced)": 5 * 10}
    assert store.manifest() == before, "a reader changes nothing"
    ingest(larger, write(tmp_path / "later", record(3, MARCH + 400 * DAY, MARCH + 401 * DAY, host="n02")))
    assert by_host(larger) == {"n01": 3 * 10, "n02": 1, "(unplaced)": 5 * 10}


def test_a_reader_in_another_zone_gets_its_own_months(two_jobs, tmp_path):
    assert [row["month"] for row in view(two_jobs[0], "usage", by="month")] == ["2025-03"]
    berlin = view(new_store(tmp_path, zone="Europe/Berlin"), "usage", by="month")
    assert [(row["month"], row["core_seconds"]) for row in berlin] == [("2025-03", 40 * DAY - 7200), ("2025-04", 7200)]


def test_a_sum_beyond_64_bits_is_still_exact(tmp_path):
    lines = (record(job, MARCH, MARCH + 20 * DAY, slots=5_000_000) for job in (1, 2))
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    assert one(store, "usage")["core_seconds"] == 2 * 5_000_000 * 20 * DAY


@settings(max_examples=8)
@given(period=periods, step=st.sampled_from([None, 40 * DAY + 1]))
def test_fair_share_and_backlog_from_rollups_equal_those_from_the_runs(generated, period, step):
    snapshot, selection = generated[0].snapshot(), Selection(period=period, step=step)
    asked = [(fairshare, selection), (share_history, selection), (backlog, replace(selection, by=("time",)))]
    rolled = [ask(snapshot, of) for ask, of in asked]
    with every_run():
        for frame, (ask, of) in zip(rolled, asked, strict=True):
            assert_frame_equal(frame, ask(snapshot, of), rel_tol=1e-9, abs_tol=1e-9)


@settings(max_examples=8)
@given(period=periods, where=conditions, offset=st.sampled_from([0, 7]))
def test_many_runs_are_counted_paged_and_batched_as_few_are(generated, period, where, offset):
    snapshot, selection = generated[0].snapshot(), Selection(period=period, where=where)
    with every_run():
        every = pl.concat(runs.runs(snapshot, selection))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "BATCH_ROWS", 900)
        assert_frame_equal(pl.concat(runs.runs(snapshot, selection)), every)
        assert runs.count_runs(snapshot, selection) == every.height
        page = runs.sorted_runs(snapshot, selection, "started", descending=True, limit=5, offset=offset)
    assert page["started"].to_list() == every["started"].sort(descending=True, nulls_last=True)[offset:][:5].to_list()


def test_a_task_counts_once_although_it_could_belong_to_two_runs(tmp_path):
    """The job is requeued, and so has two runs since its submission. The store's path looks like SQL."""
    later, folder = MARCH + 300 * DAY, tmp_path / "stored.here $lo's $place"
    first = record(1, MARCH, MARCH + 10, failed=25), record(1, MARCH + 1, MARCH + 5, cpu=7, pe_task="1.n02")
    second = record(1, later, later + 10, submitted=MARCH - 600), record(2, later, later + 10)
    store = loaded_store(folder, write(tmp_path / "first", *first), write(tmp_path / "second", *second))
    assert [row["cpu_seconds"] for row in view(store, "usage", by="month") if row["runs"]] == [10 + 7, 20]


def test_a_run_that_a_wrong_clock_put_before_its_submission_is_found_in_both_periods(tmp_path):
    late = record(1, MARCH, MARCH + 3600, submitted=MARCH + 10 * DAY)
    store = loaded_store(tmp_path, write(tmp_path / "accounting", late))
    assert one(store, "usage", period="2025-03-01")["core_seconds"] == 3600
    assert one(store, "usage", period="2025-03-11", measures="jobs_submitted")["jobs_submitted"] == 1
