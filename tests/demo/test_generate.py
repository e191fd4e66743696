"""The benchmark's accounting file, read line by line."""

from collections import Counter

import pytest

from benchmarks import generate

JOBS = 12_000


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    path = tmp_path_factory.mktemp("generated") / "accounting"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(generate, "CHUNK_JOBS", 5000)
        totals = generate.write_accounting(path, JOBS, 1)
    return path, totals, [line.split(":") for line in path.read_text().splitlines() if not line.startswith("#")]


def test_the_totals_are_the_sums_of_the_file(generated):
    _, totals, rows = generated
    jobs = [row for row in rows if row[-4] == "NONE"]
    core_seconds, wallclock = Counter(), Counter()
    for row in jobs:
        core_seconds[row[3]] += int(row[13]) * int(row[34])
        wallclock[row[3]] += int(row[13])
    assert (len(jobs), len(rows)) == (JOBS, totals.records)
    assert totals.core_seconds == core_seconds
    assert totals.wallclock_seconds == wallclock


def test_records_are_distinct_and_in_the_order_of_their_ends(generated):
    _, _, rows = generated
    assert len({(row[5], row[35], row[-4], row[1], row[10]) for row in rows}) == len(rows)
    started = [[int(time) for time in row[8:11]] for row in rows if row[9] != "0"]
    assert all(submitted < start <= end for submitted, start, end in started)
    ends = [end for _, _, end in started]
    assert ends == sorted(ends)
    assert (ends[-1] - ends[0]) / (365 * 86400) == pytest.approx(3, abs=0.1)


def test_the_file_has_the_awkward_records_of_a_real_one(generated):
    _, _, rows = generated
    assert {len(row) for row in rows} == {45, 46}
    assert any(row[9:11] == ["0", "0"] for row in rows)
    assert any(row[-4] != "NONE" for row in rows)
    assert any(int(row[35]) > 1 for row in rows)
    assert any(int(row[13]) > 7 * 86400 for row in rows)


@pytest.mark.parametrize("jobs", [1, 300])
def test_the_same_seed_gives_the_same_bytes(tmp_path, jobs):
    for name in ("first", "again"):
        generate.write_accounting(tmp_path / name, jobs, 7)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes()


def test_qacct_arrives_at_the_same_wallclock(generated, qacct_wallclock):
    path, totals, _ = generated
    assert qacct_wallclock(path) == totals.qacct_wallclock_seconds
