import pytest

from tests.ingest.reading import read, rejects, rows
from tests.support import outside_sample


def node(number, name, shares, children="NONE"):
    return f"id={number}\nname={name}\ntype=0\nshares={shares}\nchildnodes={children}\n"


def targets(batch):
    return dict(rows(batch, "shares", "path", "target"))


def test_targets_equal_what_open_cluster_scheduler_reports():
    tree, report = (
        read(outside_sample(f"gridengine/public/ocs-{name}.txt").read_text()) for name in ("sstree", "share_mon")
    )
    reported = {path: target for path, target in targets(report).items() if path != "/default/root"}
    assert targets(tree) == pytest.approx(reported, abs=1e-6)
    assert set(rows(tree, "shares", "usage", "actual")) == {(None, None)}


def test_a_target_is_the_product_of_the_parts_along_the_path():
    batch = read(
        node(0, "Root", 1, "1,2") + node(1, "a", 3, "3,4") + node(2, "b", 1) + node(3, "x", 2) + node(4, "y", 0)
    )
    assert targets(batch) == {"/": 1, "/a": 0.75, "/b": 0.25, "/a/x": 0.75, "/a/y": 0}


def test_a_tree_that_was_cut_short_gives_no_false_targets():
    batch = read(node(0, "Root", 1, "1,2") + node(1, "a", 3))
    assert targets(batch) == {"/": 1, "/a": None}
    assert list(rejects(batch)) == [5]


def test_a_loop_and_an_orphan_are_rejected():
    batch = read(node(0, "Root", 1, "1") + node(1, "a", 3, "0") + node(2, "lost", 1))
    assert list(targets(batch)) == ["/", "/a"]
    assert sorted(rejects(batch)) == [10, 11]
