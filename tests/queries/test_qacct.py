import pytest

from serfboard.queries.usage.qacct import SUMS
from tests.reports.books import sacct, slurm_run, store_with
from tests.support import one, view

KEYS = {"o": "user", "P": "project", "q": "queue", "h": "host", "g": "group", "D": "department", "pe": "pe"}


def printed(row):
    return [f"{row['wallclock']:.0f}", *(f"{row[name]:.3f}" for name in SUMS[1:])]


def test_the_total_equals_qacct(cell_a, cell_store):
    assert printed(one(cell_store, "qacct")) == (cell_a / "expected/qacct.txt").read_text().split()[-7:]


@pytest.mark.parametrize(("option", "by"), [*KEYS.items(), ("slots", "slots"), ("o-P", "user,project")])
def test_each_grouping_equals_qacct(cell_a, cell_store, option, by):
    theirs = [line.split() for line in (cell_a / f"expected/qacct-{option}.txt").read_text().splitlines()[2:]]
    by = "host,queue" if len(theirs[0]) == 9 and option == "q" else by
    ours = [
        [str(row[key] or "NONE") for key in by.split(",")] + printed(row) for row in view(cell_store, "qacct", by=by)
    ]
    assert sorted(ours) == sorted(theirs)


def test_a_period_takes_whole_records_by_their_start(cell_a, cell_store):
    records = [line.split(":") for line in (cell_a / "accounting").read_text().splitlines()[4:]]
    right = sum(int(fields[13]) for fields in records if 1798199319 <= int(fields[9]) < 1798199400)
    assert one(cell_store, "qacct", start="1798199319", end="1798199400")["wallclock"] == right


def test_the_sums_are_unknown_where_no_grid_engine_log_reaches(cell_store, tmp_path):
    assert set(one(cell_store, "qacct", period="2020").values()) == {None}
    assert set(one(cell_store, "qacct", where=["user=nobody"]).values()) == {0}
    assert set(one(store_with(tmp_path, "", sacct(slurm_run(1, "2025-03-10", 1))), "qacct").values()) == {None}
