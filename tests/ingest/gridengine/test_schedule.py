import random
import re
from collections import Counter
from itertools import pairwise

import pytest

from serfboard.ingest.files import chunks
from serfboard.ingest.formats import format_named
from serfboard.ingest.loading.appending import append_piece, open_source
from serfboard.ingest.options import Options
from serfboard.models.writer import committing
from serfboard.queries.engine import query
from tests.ingest.reading import first_difference
from tests.support import CASES, epoch, expected, ingest, loaded_store, new_store, one, outside_sample, view, write

T = 1741593600
SEPARATOR = "::::::::\n"


def queue_lines(cycle):
    """The first line for each job and queue instance, as the plan should give it."""
    first = {}
    for line in cycle.splitlines():
        job, task, state, start, length, level, where, resource, amount = line.split(":")
        if job != "0" and (level, resource) == ("Q", "slots"):
            start = int(start) if int(start) > 10**8 else None
            end = start + int(length) if start and start + int(length) < 2**32 - 1 else None
            first.setdefault((job, task, where), (state, start, end, float(amount)))
    return first


def every_plan(store):
    """Every entry of every cycle, with how often it stands there."""
    columns = "unnest(generate_series(first, last)), * EXCLUDE (first, last, stored_last, source, line)"
    sql = f"SELECT {columns} FROM derived.entries"
    return Counter(query(store.snapshot(), sql).iter_rows())


def differing_entries(store, whole):
    """A few of them. To show how two large mappings differ, pytest itself can take hours."""
    return list(every_plan(store).items() ^ every_plan(whole).items())[:5]


@pytest.fixture(scope="module")
def whole(cell_a, tmp_path_factory):
    return loaded_store(tmp_path_factory.mktemp("schedule"), cell_a / "schedule")


def test_each_of_the_154_plans_comes_back_equal_to_the_file(cell_a, cell_store):
    cycles = (cell_a / "schedule").read_text().split(SEPARATOR)[1:]
    assert len(cycles) == len(view(cell_store, "cycles")) == 154
    placed = set()
    for number, text in enumerate(cycles, 1):
        plan = {
            (r["job_id"], r["task_id"] or "1", f"{r['queue']}@{r['host']}"): (
                r["state"],
                r["start"],
                r["end"],
                r["cores"],
            )
            for r in view(cell_store, "plan", cycle=number)
        }
        written = queue_lines(text)
        assert written.items() <= plan.items()
        # A job in a suspended or unreachable queue has no line for it, and stays where it was.
        assert {job for job, _, _ in plan} == {line.split(":")[0] for line in text.splitlines()} - {"0"}
        assert plan.keys() <= (placed := placed | written.keys())


def test_every_level_and_resource_is_kept_and_a_job_listed_twice_counts_once(cell_a, whole):
    cycles = (cell_a / "schedule").read_text().split(SEPARATOR)[1:]
    kept = Counter()
    for (number, _, job, task, _, _, _, level, where, resource, amount, *_), times in every_plan(whole).items():
        kept[number, job or "0", task or "0", level, where, resource, amount] += times
    written = Counter(
        (number, f[0], f[1], f[5], f[6], f[7], float(f[8]))
        for number, text in enumerate(cycles, 1)
        for f in (line.split(":") for line in text.splitlines())
    )
    assert not list(kept.keys() ^ written.keys())[:5]
    assert {key[0] for key in written - kept} == {58, 139}
    assert all(times == 1 for key, times in kept.items() if key[3] in "QP" and key[1] != "0")


def test_cycle_times_are_within_3_seconds_and_within_their_bounds(cell_a, whole):
    true = [float(line.split()[1]) for line in (cell_a / "expected/interval-times.tsv").read_text().splitlines()[1:]]
    cycles = view(whole, "cycles")
    anchors = [at for at, cycle in enumerate(cycles) if cycle["exact"]]
    assert len(anchors) == 92
    assert all(abs(cycles[at]["time"] - true[at]) <= 3 for at in range(anchors[0], anchors[-1] + 1))
    assert all((c["earliest"] or 0) <= t + 1 and t - 1 <= (c["latest"] or t) for c, t in zip(cycles, true, strict=True))


def test_the_plan_is_stored_as_changes(cell_a, whole):
    assert whole.snapshot().rows("entries") < (cell_a / "schedule").read_text().count("\n") / 2


@pytest.mark.parametrize("seed", range(4))
def test_however_the_log_was_rotated_copied_and_ordered_the_plans_are_the_same(tmp_path, cell_a, whole, seed):
    chance, lines = random.Random(seed), (cell_a / "schedule").read_text().splitlines(keepends=True)
    # Pieces long enough to start a job; nothing could tell the order of shorter ones.
    cuts = [0, *(chance.randint(low, low + 3000) for low in (500, 7000, 14000)), len(lines)]
    copy = chance.choice(cuts[2:4]) - chance.randint(1000, 2000)
    pieces = [lines[start:end] for start, end in [*pairwise(cuts), (copy, copy + 3000)]]
    chance.shuffle(pieces)
    store = loaded_store(tmp_path, *(write(tmp_path / str(n), *piece) for n, piece in enumerate(pieces)))
    assert not first_difference(*([cycle["time"] for cycle in view(one, "cycles")] for one in (store, whole)))
    assert not list(every_plan(store).keys() ^ every_plan(whole).keys())[:5]


def test_a_log_cut_after_a_parallel_jobs_first_line_loses_none_of_its_others(tmp_path, cell_a, whole):
    lines = (cell_a / "schedule").read_text().splitlines(keepends=True)
    assert ":P:" in lines[7459]
    store = loaded_store(tmp_path, write(tmp_path / "0", *lines[:7460]), write(tmp_path / "1", *lines[7460:]))
    assert not differing_entries(store, whole)


@pytest.mark.parametrize("seed", range(2))
def test_a_log_read_in_small_chunks_as_it_grows_gives_the_same_plans(tmp_path, monkeypatch, cell_a, whole, seed):
    store, content = new_store(tmp_path), (cell_a / "schedule").read_bytes()
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100_000)
    for size in [*sorted(random.Random(seed).sample(range(100, len(content)), 4)), len(content)]:
        (tmp_path / "schedule").write_bytes(content[:size])
        assert ingest(store, tmp_path / "schedule").counts.rejected == 0
    assert not first_difference(view(store, "cycles"), view(whole, "cycles"))
    assert not differing_entries(store, whole)
    assert store.snapshot().rows("entries") == whole.snapshot().rows("entries")


@pytest.mark.parametrize("unit", ["seconds", "microseconds"])
def test_the_fifth_field_is_a_duration_and_levels_are_not_summed(tmp_path, unit):
    right = expected("duration-and-levels")["each_file"]
    store = loaded_store(tmp_path, CASES / f"duration-and-levels/schedule.{unit}")
    plan = view(store, "plan")
    assert {(row["start"], row["end"]) for row in plan} == {(epoch(right["start"]), epoch(right["end"]))}
    assert sum(row["cores"] for row in plan) == right["slots"]
    assert len(view(store, "cycles")) == 1


def test_end_times_endless_jobs_and_unknown_starts_are_told_apart(tmp_path):
    spans = {
        f"{T}:{T + 50}": (T, T + 50),
        f"{T}:{2**32 - 1 - T}": (T, None),
        f"{T * 10**6}:{2**64 - 1 - T * 10**6}": (T, None),
        "0:100": (None, None),
        "7:100": (None, None),
    }
    lines = (f"{job}:1:MIGRATING:{times}:Q:all.q@n01:slots:2.000000\n" for job, times in enumerate(spans, 1))
    plan = view(loaded_store(tmp_path, write(tmp_path / "schedule", SEPARATOR, *lines)), "plan")
    assert {int(row["job_id"]): (row["start"], row["end"]) for row in plan} == dict(enumerate(spans.values(), 1))
    assert {row["state"] for row in plan} == {"MIGRATING"}


def test_half_of_an_amount_is_not_taken_for_the_whole(tmp_path):
    line = f"1:1:STARTING:{T}:60:Q:all.q@n01:slots:16.000000"
    store = loaded_store(tmp_path, write(tmp_path / "schedule", SEPARATOR, line[:-8]))
    assert view(store, "plan") == view(store, "rejects") == []
    ingest(store, write(tmp_path / "schedule", SEPARATOR, line))
    assert one(store, "plan")["cores"] == 16


def test_a_bad_entry_is_rejected_and_its_cycle_loads(tmp_path):
    good = f"1:1:STARTING:{T}:60:Q:all.q@n01:slots:1.000000\n"
    store = loaded_store(tmp_path, write(tmp_path / "schedule", SEPARATOR, good.replace("STARTING", "NAPPING"), good))
    assert (one(store, "rejects")["line"], one(store, "plan")["job_id"]) == (2, "1")


def test_an_impossible_amount_is_rejected_and_cannot_break_the_views(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "schedule", SEPARATOR, f"1:1:RUNNING:{T}:60:Q:q@n01:slots:1e308\n"))
    assert (one(store, "rejects")["reason"], view(store, "plan")) == ("the amount is impossibly large", [])


def test_times_are_not_interpolated_across_a_missing_file(tmp_path):
    def piece(name, job, start):
        line = f"{job}:1:{{}}:{start}:600:Q:all.q@n01:slots:1.000000\n"
        return write(tmp_path / name, *(SEPARATOR + line.format(state) for state in ("STARTING", "RUNNING")))

    store = loaded_store(tmp_path, piece("later", 2, T + 86400), piece("earlier", 1, T))
    assert [cycle["time"] - T for cycle in view(store, "cycles")] == [0, 15, 86400, 86415]
    periods = ((T, T + 15), (T + 3600, T + 7200))
    held = [one(store, "utilization", start=str(start), end=str(end))["held_core_seconds"] for start, end in periods]
    assert held == [0, None]


def test_advance_reservations_last_until_their_negative_lines(whole):
    rows = view(whole, "advance_reservations", where=["start=1798200053"])
    assert [(row["host"], row["cores"], row["end"]) for row in rows] == [("node03", 8, 1798200353)]
    assert abs(rows[0]["granted"] - 1798199453) <= 4
    assert abs(rows[0]["released"] - 1798199592) <= 4
    assert {row["released"] for row in view(whole, "advance_reservations", where=["start=1798200593"])} == {None}


def test_a_reused_id_in_a_plan_gets_the_owner_of_its_time(tmp_path, captures):
    edge = captures / "edge"
    store = loaded_store(tmp_path, edge / "schedule-wrap", edge / "accounting", edge / "accounting.0")
    owners = {row["job_id"]: (row["user"], row["task_id"]) for row in view(store, "plan", cycle=2)}
    assert owners == {
        "9999998": ("amara", None),
        "9999999": ("amara", None),
        "1": ("bodhi", None),
        "2": ("bodhi", None),
    }


def test_an_idle_cluster_has_cycles_with_no_time_and_no_plan(tmp_path, captures):
    store = loaded_store(tmp_path, captures / "edge/schedule-idle")
    assert [cycle["time"] for cycle in view(store, "cycles")] == [None] * 13
    assert view(store, "plan") == []


def test_sun_grid_engine_6_0_has_six_cycles(tmp_path):
    store = loaded_store(tmp_path, outside_sample("gridengine/public/sge-6.0.schedule"))
    assert [cycle["time"] for cycle in view(store, "cycles") if cycle["exact"]] == [1077903416, 1077903448, 1077903480]
    assert len(view(store, "cycles")) == 6
    assert [row["host"] for row in view(store, "plan", cycle=1)] == ["carc", "bilbur", "es-ergb01-01"]


@pytest.mark.parametrize("name", ["schedule-ocs", "schedule-soge-order"])
def test_the_separator_can_stand_before_or_after_its_cycle(tmp_path, name):
    store = loaded_store(tmp_path, CASES / "separator-after-the-cycle" / name)
    assert [cycle["time"] for cycle in view(store, "cycles")] == [1790000015, 1790000030, 1790000045]
    assert [len(view(store, "plan", cycle=cycle)) for cycle in (1, 2, 3)] == [2, 3, 4]


def test_a_rotated_log_whose_separators_follow_loses_and_gains_no_cycle(tmp_path):
    cycles = (CASES / "separator-after-the-cycle/schedule-ocs").read_text().split(SEPARATOR)[:3]
    logs = [write(tmp_path / f"schedule.{at}", cycle, SEPARATOR) for at, cycle in enumerate(cycles)]
    assert [cycle["entries"] for cycle in view(loaded_store(tmp_path, *logs), "cycles")] == [2, 3, 4]


@pytest.mark.parametrize("form", ["{}::::::::\n", "::::::::\n{}"])
def test_a_followed_cycle_has_the_time_at_which_its_entries_appeared(tmp_path, form):
    entry = f"1:1:{{}}:{T}000000:3600000000:Q:all.q@n1:slots:1.000000\n"
    store, format = new_store(tmp_path), format_named("gridengine-schedule")
    for state, moment in (("STARTING", T), ("RUNNING", T + 20), ("RUNNING", T + 45)):
        options = Options(appeared=(moment - 1, moment))
        with committing(store) as transaction:
            source = open_source(store, transaction, "schedule", format, options)
            append_piece(transaction, source, format, form.format(entry.format(state)).encode(), options)
    assert [cycle["time"] for cycle in view(store, "cycles")] == [T, T + 20, T + 45]


def test_a_log_that_was_given_up_long_ago_gives_way_to_listings(tmp_path, cell_a):
    old = write(tmp_path / "schedule", "::::::::\n900:1:STARTING:1780000000:600:Q:all.q@node01:slots:1.000000\n")
    store = loaded_store(tmp_path, old, cell_a / "accounting")
    assert {row["busy_cores"] for row in view(store, "hosts")} == {None}
    ingest(store, listing := cell_a / "snapshots/1798199462/qstat-f.xml")
    used = sum(map(int, re.findall(r"<slots_used>(\d+)", listing.read_text())))
    assert sum(row["cores"] for row in view(store, "plan")) == used


def test_a_steady_cells_cycles_after_a_rotation_are_no_copy_of_those_before(tmp_path):
    store, cycle = new_store(tmp_path), "::::::::\n1:1:RUNNING:1780000000:36000:Q:all.q@n1:slots:2.000000\n"
    for name, count, moment in (("a", 3, 1780000100), ("b", 1, 1780000200)):
        with committing(store) as transaction:
            options = Options(appeared=(moment - 5, moment))
            source = open_source(store, transaction, name, format := format_named("gridengine-schedule"), options)
            append_piece(transaction, source, format, (cycle * count).encode(), options)
    assert [row["time"] // 100 % 10 for row in view(store, "cycles")][2:] == [1, 2]


@pytest.mark.parametrize("wrong", [3 * 86400, -3 * 86400])
@pytest.mark.parametrize("rotated_at", [2, 3, 9])
def test_one_stamp_that_is_days_off_moves_no_cycle(tmp_path, wrong, rotated_at):
    """A cycle every 15 seconds. The jobs go on running, each with the stamp of its start."""
    starts = {0: T, 1: T + 15, 2: T + 30 + wrong, 4: T + 60, 5: T + 75}
    cycles = [
        SEPARATOR
        + "".join(
            f"{job + 1}:1:{'STARTING' if job == cycle else 'RUNNING'}:{start}:9000:Q:all.q@n01:slots:1.000000\n"
            for job, start in starts.items()
            if job <= cycle
        )
        for cycle in range(8)
    ]
    files = {"schedule.0": cycles[:rotated_at], "schedule": cycles[rotated_at:]}
    store = loaded_store(tmp_path, *(write(tmp_path / name, *own) for name, own in files.items() if own))
    assert [(row["time"], row["exact"]) for row in view(store, "cycles")] == [
        (T + 15 * cycle, cycle in (0, 1, 4, 5)) for cycle in range(8)
    ]
