"""One attempt is one row of `runs`, and two attempts are two."""

import os
import shutil
from datetime import UTC, datetime
from itertools import permutations

import pytest

from serfboard.errors import SourceError
from serfboard.models.writer import committing
from serfboard.store.undo import rename_cluster
from tests.ingest.maui.test_records import record as maui_record
from tests.ingest.pbs.logs import HOUR, T0, end_line, start_line
from tests.store.histories import core_seconds, forget, stored
from tests.support import CASES, epoch, expected, ingest, loaded_store, new_store, one, record, unpack, view, write

FIELDS = CASES / "dumps-with-other-fields"
HEADER = "JobID|User|Account|State|Submit|Start|End|ElapsedRaw|NCPUS|NodeList\n"
DAY = 24 * HOUR
both_orders = pytest.mark.parametrize("order", [1, -1])


def local(time):
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%S}"


def row(job, start, end, *, submit=T0 - 7, state="COMPLETED", stamp=str, account="tides", cores=1, user="alder"):
    return f"{job}|{user}|{account}|{state}|{stamp(submit)}|{stamp(start)}|{stamp(end)}|{end - start}|{cores}|n01\n"


def one_by_one(folder, *paths):
    store = new_store(folder)
    for path in paths:
        ingest(store, path)
    return store


def assert_refused(store, path, message, **options):
    before = store.manifest()
    with pytest.raises(SourceError, match=message):
        ingest(store, path, **options)
    assert (store.manifest().parts, store.manifest().sources) == (before.parts, before.sources)


@both_orders
@pytest.mark.parametrize("other", ["rawid.psv", "nouser.psv", "nosubmit.psv"])
def test_dumps_with_other_fields_count_once(tmp_path, other, order):
    store = one_by_one(tmp_path, *[FIELDS / "full.psv", FIELDS / other][::order])
    runs = stored(store)
    assert (core_seconds(store), runs.height) == (expected(FIELDS.name)["core_seconds"], 51)
    assert (runs["user"].null_count(), runs["task_id"].count()) == (0, 8 + 6)
    assert stored(store, "shadowed_runs").height >= 51


def test_array_tasks_that_never_started_are_one_run_in_sacct_and_jobcomp(tmp_path):
    unpack("slurm/cluster-a.tar.xz", tmp_path)
    files = [next(tmp_path.rglob(name)) for name in ("sacct-never-eligible.psv", "final/jobcomp.log")]
    assert stored(one_by_one(tmp_path, *files)).filter(job_id="23")["task_id"].to_list() == ["0-20:4"]


def test_a_resize_is_found_without_submit(tmp_path):
    assert core_seconds(loaded_store(tmp_path, FIELDS / "nosubmit.psv")) == 9195


@both_orders
def test_dumps_with_only_one_form_of_id_each_are_refused_unless_a_third_has_both(tmp_path, order):
    first, second = [FIELDS / "rawid.psv", FIELDS / "nouser.psv"][::order]
    store = loaded_store(tmp_path, first)
    assert_refused(store, second, "only JobID and the other only JobIDRaw; dump again with both")
    ingest(store, FIELDS / "full.psv", second)
    with pytest.raises(SourceError, match="do without one of the two"):
        forget(store, FIELDS / "full.psv")
    assert (core_seconds(store), stored(store).height) == (9195, 51)


@both_orders
@pytest.mark.parametrize("same_path", [False, True])
def test_a_name_beats_the_uid_of_a_removed_login(tmp_path, order, same_path):
    store = new_store(tmp_path)
    for name in ["dump1.psv", "dump2.psv"][::order]:
        ingest(store, shutil.copy(CASES / "login-removed" / name, tmp_path / ("dump" if same_path else name)))
    hours = {user: seconds / HOUR for user, seconds in core_seconds(store, "user").items()}
    assert hours == expected("login-removed")["core_hours_by_user"]


@both_orders
def test_a_forwarded_job_counts_where_it_ran(tmp_path, order):
    case, store = CASES / "lsf-job-forwarded-to-another-cluster", new_store(tmp_path)
    for cluster in ["east", "west"][::order]:
        ingest(store, case / f"{cluster}.lsb.acct", cluster=cluster)
    assert core_seconds(store, "cluster") == {"west": expected(case.name)["core_seconds"]}
    forget(store, case / "west.lsb.acct")
    assert core_seconds(store, "cluster") == {"east": expected(case.name)["core_seconds"]}


@both_orders
def test_the_pieces_of_monthly_dumps_add_up(tmp_path, order):
    case = CASES / "monthly-truncated-dumps"
    store = one_by_one(tmp_path, *[case / "2025-03.txt", case / "2025-04.txt"][::order])
    months = {usage["month"]: usage["core_seconds"] for usage in view(store, "usage", by="month")}
    assert (months, one(store, "usage")["jobs"]) == (expected(case.name)["core_seconds_by_month"], 2)
    assert (stored(store).height, stored(store, "shadowed_runs").height) == (2, 2)
    forget(store, case / "2025-04.txt")
    assert (core_seconds(store), stored(store, "shadowed_runs").height) == (698_400, 0)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_gap_between_pieces_is_not_billed_until_it_is_filled(tmp_path, order):
    month = 30 * DAY
    states = ["RUNNING", "COMPLETED", "COMPLETED"]
    dumps = [
        write(tmp_path / f"{at}.psv", HEADER, row(1, T0 + at * month, T0 + (at + 1) * month, state=states[at]))
        for at in range(3)
    ]
    store = one_by_one(tmp_path, *(dumps[at] for at in order))
    assert stored(store)["started", "ended", "wall_seconds"].rows() == [(T0, T0 + 3 * month, 3 * month)]
    forget(store, dumps[1])
    assert stored(store)["started", "wall_seconds"].rows() == [(T0 + 2 * month, month)]


def test_finished_pieces_with_a_gap_keep_their_own_times(tmp_path):
    dumps = [write(tmp_path / f"{at}", HEADER, row(1, T0 + at * DAY, T0 + (at + 1) * DAY)) for at in (0, 9)]
    assert sorted(stored(one_by_one(tmp_path, *dumps))["started", "wall_seconds"].rows()) == [
        (T0, DAY),
        (T0 + 9 * DAY, DAY),
    ]


@both_orders
@pytest.mark.parametrize(("state", "wrong"), [("RUNNING", HOUR), ("COMPLETED", -HOUR)])
def test_pieces_that_miss_each_other_by_a_zone_are_refused(tmp_path, order, state, wrong):
    """Read in the right zone, they adjoin at midnight."""
    cut, bare = epoch("2025-03-11T00:00Z"), "JobID|State|Start|End|ElapsedRaw|NCPUS\n"
    head = write(tmp_path / "head", bare, f"1|{state}|{cut - 9001}|{cut}|9001|1\n")
    tail = row(1, cut, cut + 9001, submit=cut - 9100, stamp=lambda time: local(time + wrong))
    first, second = [head, write(tmp_path / "tail", HEADER, tail)][::order]
    assert_refused(loaded_store(tmp_path, first), second, "job 1 is also in .* wrong zone")
    right = loaded_store(tmp_path / "right", first, second, zone=f"Etc/GMT{-wrong // HOUR:+}")
    assert core_seconds(right) == 2 * 9001


def test_a_piece_that_is_dumped_over_the_whole_record_does_not_replace_it(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "dump", HEADER, row(1, T0, T0 + 2 * DAY)))
    ingest(store, write(tmp_path / "dump", HEADER, row(1, T0, epoch("2025-03-11T00:00Z"))))
    ingest(store, write(tmp_path / "dump", HEADER, row(1, T0 + DAY, T0 + 2 * DAY)))
    assert core_seconds(store) == 2 * DAY


def dumps_by_date(folder, *dumps):
    paths = [write(folder / f"{at}.psv", HEADER, *rows) for at, rows in enumerate(dumps)]
    for at, path in enumerate(paths):
        os.utime(path, (T0 + (9 + at) * DAY,) * 2)
    return paths


@both_orders
@pytest.mark.parametrize(
    ("later", "seconds"),
    [
        ([row(1, T0, T0 + 610, state="FAILED")], 610),
        ([row(1, T0, T0 + 600, state="FAILED"), row(2, T0, T0 + 601)], 600),
        ([row(1, T0, T0, state="FAILED"), row(2, T0, T0 + 601)], 0),  # as sacctmgr ends a runaway job
        ([row(1, T0 + 300, T0 + 610, state="FAILED")], 610),  # a window that begins while it runs
    ],
)
def test_a_later_dump_from_another_path_corrects_an_end(tmp_path, order, later, seconds):
    dumps = dumps_by_date(tmp_path, [row(1, T0, T0 + 2 * DAY)], later)
    store = one_by_one(tmp_path, *dumps[::order])
    times = ("started", "ended", "wall_seconds", "outcome")
    assert stored(store).filter(job_id="1").select(times).rows() == [(T0, T0 + seconds, seconds, "failed")]
    forget(store, dumps[1])
    assert core_seconds(store) == 2 * DAY


@both_orders
@pytest.mark.parametrize(
    "later",
    [
        [[row(1, T0, T0 + 600)]],
        [[row(1, T0, T0 + 599)]],
        [[row(1, T0, T0 + 610), row(2, T0, T0 + 610)]],
        [[row(1, T0, epoch("2025-03-11T00:00Z")), row(2, T0, T0 + 3 * DAY)]],
        [[row(1, T0 + 610, T0 + 2 * DAY)], [row(1, T0, T0 + 610)]],
        [[row(1, T0 - 5, T0 - 5)]],
    ],
)
def test_the_end_of_a_later_window_corrects_nothing(tmp_path, order, later):
    store = one_by_one(tmp_path, *dumps_by_date(tmp_path, [row(1, T0, T0 + 2 * DAY)], *later)[::order])
    assert core_seconds(store, "job_id")["1"] == 2 * DAY


def test_an_edited_record_replaces_its_earlier_version_whole(tmp_path):
    store = new_store(tmp_path)
    before = [record(1, T0, T0 + 900, project="tides", category="-l h_rt=172800,a=1"), record(2, T0, T0 + 900, slots=9)]
    after = [record(1, T0, T0 + 900, project="NONE", user="birch"), record(2, T0 + 5, T0 + 95)]
    ingest(store, write(tmp_path / "copy", "# older\n", *before), write(tmp_path / "log", *before))
    ingest(store, write(tmp_path / "log", *after))
    ingest(store, write(tmp_path / "dump", HEADER, row(7, T0, T0 + 900, cores=9)))
    ingest(store, write(tmp_path / "dump", HEADER, row(7, T0, T0 + 90, account="")))
    assert sorted(stored(store)["job_id", "user", "project", "cores", "wall_seconds"].rows()) == [
        ("1", "birch", None, 1, 900),
        ("2", "alder", "tides", 1, 90),
        ("7", "alder", None, 1, 90),
    ]


def test_a_credible_record_beats_a_suspect(tmp_path):
    logs = write(tmp_path / "a", end_line(wall=10**9, more="a=b")), write(tmp_path / "b", end_line(wall=600))
    assert stored(one_by_one(tmp_path, *logs))["wall_seconds", "suspect"].rows() == [(600, None)]


@both_orders
def test_an_overlap_under_two_cluster_names_is_refused_with_the_cure(tmp_path, order):
    case = CASES / "overlap-under-two-cluster-names"
    first, second = [case / "march.psv", case / "history.psv"][::order]
    store = loaded_store(tmp_path, first)
    assert_refused(store, second, "cluster rename default alpha --yes" if order == 1 else "--cluster alpha")
    if order == 1:
        with committing(store) as transaction:
            rename_cluster(transaction, "default", "alpha")
    ingest(store, second, cluster="alpha")
    assert one(store, "usage", period="2025-03")["core_hours"] == expected(case.name)["core_hours_in_2025-03"]


def test_two_clusters_can_use_one_id_at_one_time(tmp_path):
    store = new_store(tmp_path)
    ingest(store, write(tmp_path / "a", record(1, T0, T0 + 100)), cluster="a")
    ingest(store, write(tmp_path / "b", record(1, T0 + 1, T0 + 100)), cluster="b")
    assert core_seconds(store, "cluster") == {"a": 100, "b": 99}


def test_peer_servers_jobs_with_one_number_are_two(tmp_path):
    case, store, now = CASES / "peer-servers-share-a-number", new_store(tmp_path), epoch("2025-03-10T08:00Z")
    ingest(store, case / "qstat.txt", as_of=now)
    right = expected(case.name)
    running = {run["user"]: (run["job_id"], run["cores"]) for run in view(store, "runs")}
    assert running == {"alder": ("600", 4), "birch": ("600.west", 8)}
    waiting = one(store, "waiting")
    assert (waiting["jobs"], waiting["cores"]) == (right["waiting_jobs"], right["waiting_cores"])
    ingest(store, write(tmp_path / "log", end_line("7.east"), end_line("7.west"), end_line("7.east.example.org")))
    assert stored(store)["job_id"].to_list() == ["7", "7"]


@pytest.mark.parametrize("stamps", ["epoch", "local", "local without Submit"])
def test_each_run_of_a_recurring_job_is_an_attempt(tmp_path, stamps):
    store, right = new_store(tmp_path), expected("recurring-job")
    for name in ("day0.psv", "day1.psv"):
        rows = [text.split("|") for text in (CASES / "recurring-job" / name).read_text().splitlines(keepends=True)]
        for cells in rows[1:] if stamps != "epoch" else ():
            cells[4:7] = [local(int(cell)) for cell in cells[4:7]]
        kept = (cells[:4] + cells[5:] if "Submit" in stamps else cells for cells in rows)
        ingest(store, write(tmp_path / name, *("|".join(cells) for cells in kept)))
    assert (stored(store).height, core_seconds(store)) == (right["runs"], right["core_seconds"])


def shifted(jobs, shift, stamp=local):
    return [row(job, T0 + job + shift, T0 + 600 + shift, submit=T0 + shift, stamp=stamp) for job in jobs]


def test_one_job_a_whole_hour_apart_is_two_runs_in_epoch_seconds_and_in_doubt_otherwise(tmp_path):
    store = one_by_one(tmp_path, *(write(tmp_path / f"{at}", HEADER, *shifted([1], at, str)) for at in (0, HOUR)))
    assert stored(store).height == 2
    store = loaded_store(tmp_path / "local", write(tmp_path / "a", HEADER, *shifted([1], 0)))
    assert_refused(store, write(tmp_path / "b", HEADER, *shifted([1], HOUR)), "wrong zone.*--timezone")


def test_a_run_that_both_tell_at_one_time_shows_that_two_dumps_share_a_clock(tmp_path):
    dumps = (write(tmp_path / f"{at}", HEADER, *shifted([1], at), *shifted([2], 0)) for at in (0, HOUR))
    assert sorted(stored(one_by_one(tmp_path, *dumps))["job_id"]) == ["1", "1", "2"]


@both_orders
def test_several_jobs_with_one_shift_prove_a_wrong_zone_and_epoch_seconds_are_right(tmp_path, order):
    wrong = write(tmp_path / "wrong", HEADER, *shifted(range(1, 5), HOUR))
    right = write(tmp_path / "right", HEADER, *shifted(range(1, 4), 0, str))
    first, second = [wrong, right][::order]
    store = loaded_store(tmp_path, first)
    assert any("wrong zone" in note for note in ingest(store, second).files[0].notes)
    # The proof holds for what the file goes on to tell.
    ingest(store, write(right, HEADER, *shifted(range(1, 5), 0, str)))
    assert sorted(stored(store)["started"]) == [T0 + job for job in range(1, 5)]
    forget(store, right)
    assert sorted(stored(store)["started"]) == [T0 + HOUR + job for job in range(1, 5)]


def test_a_run_in_the_hour_that_comes_twice_is_one_with_its_record_in_epoch_seconds(tmp_path):
    submit, start = epoch("2025-10-25T23:50Z"), epoch("2025-10-26T01:10Z")
    berlin = "1|alder|tides|COMPLETED|2025-10-26T01:50:00|2025-10-26T02:10:00|2025-10-26T02:20:00|600|1|n01\n"
    dumps = (
        write(tmp_path / "a", HEADER, berlin),
        write(tmp_path / "b", HEADER, row(1, start, start + 600, submit=submit)),
    )
    assert stored(loaded_store(tmp_path, *dumps, zone="Europe/Berlin"))["started"].to_list() == [start]


@both_orders
def test_mauis_record_of_a_run_is_shadowed_by_the_logs(tmp_path, order):
    stats = write(tmp_path / "stats", maui_record(1, T0 + 2), maui_record(2, T0 - 1), maui_record(3))
    log = write(tmp_path / "log", end_line("1.head"), start_line("2.head"))
    store = one_by_one(tmp_path, *[stats, log][::order])
    assert sorted(stored(store)["job_id", "scheduler"].rows()) == [("1", "pbs"), ("2", "maui"), ("3", "maui")]
    assert stored(store, "shadowed_runs").height == 2


def test_what_a_source_tells_again_and_again_does_not_pile_up(tmp_path):
    store, polls = new_store(tmp_path), []
    for poll, state in enumerate(["RUNNING"] * 3 + ["COMPLETED"] * 2):
        polls += [HEADER, row(1, T0, T0 + min(poll, 3) + 1, state=state)]
        ingest(store, write(tmp_path / "log", *polls))
    assert (stored(store)["wall_seconds"].to_list(), stored(store, "shadowed_runs").height) == ([4], 0)
