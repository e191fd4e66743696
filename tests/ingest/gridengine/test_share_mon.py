import pytest

from tests.ingest.reading import read, rejects, rows
from tests.support import outside_sample


def line(time, path, usage="1.0"):
    return "\t".join(map(str, [time, 0, path, "", "", 1, 0, 1, 1, 0, 0, 1, usage, *[0] * 6])) + "\t\n"


@pytest.mark.parametrize(("name", "reports"), [("share_mon.txt", 2), ("share_mon-n.txt", 1), ("share_mon-h-d.txt", 1)])
def test_columns_names_and_other_delimiters_read_alike(listings, name, reports):
    batch = read((listings / name).read_text())
    assert rejects(batch) == {}
    assert batch.frame("shares").height == 24 * reports
    astro = rows(batch, "shares", "user", "project", "shares", "target", "actual", "usage", path="/science/astro")
    assert astro[0] == (None, "astro", 60, 0.42, 0.5, 0.007997)


def test_open_cluster_scheduler_counts_microseconds():
    batch = read(outside_sample("gridengine/public/ocs-share_mon.txt").read_text())
    assert rows(batch, "shares", "time") == [(1776692823,)] * 5
    assert rows(batch, "shares", "user", path="/default/root") == [("root",)]


def test_a_report_that_crosses_a_second_has_one_time():
    first, second = 1800000000, 1800000015
    batch = read(line(first, "/") + line(first + 1, "/a") + "\n" + line(second, "/") + line(second, "/a"))
    assert rows(batch, "shares", "time", "path") == [(first, "/"), (first, "/a"), (second, "/"), (second, "/a")]


def test_bad_lines_are_rejected_and_the_rest_loads():
    time = 1800000000
    batch = read("$ sge_share_mon\n" + line(time, "/") + line(time, "/a", "x") + f"{time}\t0\t/b\n" + line(time, "/c"))
    assert rows(batch, "shares", "path") == [("/",), ("/c",)]
    assert sorted(rejects(batch)) == [3, 4]


def test_a_report_of_leaves_only_says_how_to_get_the_tree():
    assert "without -x" in rejects(read(line(1800000000, "/a")))[1]
