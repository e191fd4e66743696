from itertools import permutations

import polars as pl
import pytest

from serfboard.models.writer import committing
from serfboard.store.records import merge_records
from serfboard.store.undo import forget_sources, rename_cluster
from tests.support import ingest, loaded_store, new_store, one, record, view, write

T = 1741593600
RUN = {"cluster": "a", "job_id": "1", "key_time": T, "started": T, "cores": 1, "source": 1}
WORST_FIRST = [
    {"name": "unfinished", "outcome": None, "rank": 9, "seen": 9, "completeness": 9},
    {"name": "worse source", "outcome": "completed", "rank": 1, "seen": 9, "completeness": 9},
    {"name": "earlier sight", "outcome": "completed", "rank": 2, "seen": 1, "completeness": 9},
    {"name": "emptier", "outcome": "completed", "rank": 2, "seen": 2, "completeness": 1},
    {"name": "best", "outcome": "completed", "rank": 2, "seen": 2, "completeness": 2},
]


@pytest.mark.parametrize("rank", range(4))
def test_precedence_and_not_arrival_decides_between_two_records(tmp_path, rank):
    pair = WORST_FIRST[rank : rank + 2]
    for number, order in enumerate(permutations(pair)):
        with committing(new_store(tmp_path / str(number))) as transaction:
            for line, values in enumerate(order):
                merge_records(transaction, "runs", pl.DataFrame([RUN | values | {"line": line}]))
            assert transaction.scan("runs").collect()["name"].to_list() == [pair[1]["name"]]


def test_forgetting_the_better_source_brings_back_the_other_record(tmp_path, cell_a):
    store = loaded_store(tmp_path, cell_a / "accounting", cell_a / "reporting")
    assert {row["source"] for row in view(store, "runs")} == {str(cell_a / "accounting")}
    with committing(store) as transaction:
        forget_sources(transaction, [1])
    assert {row["source"] for row in view(store, "runs")} == {str(cell_a / "reporting")}
    assert one(store, "usage")["core_seconds"] == 10054


def test_merging_two_clusters_counts_a_run_that_is_in_both_once(tmp_path):
    store = new_store(tmp_path)
    ingest(store, write(tmp_path / "a", record(1, T, T + 100), record(2, T, T + 10)), cluster="a")
    # On another host, as after a change of domain, it cannot be told from a run of another cluster.
    ingest(store, write(tmp_path / "b", record(3, T, T + 1), record(1, T, T + 100, host="n01.new")), cluster="b")
    assert one(store, "usage")["core_seconds"] == 211
    with committing(store) as transaction:
        rename_cluster(transaction, "a", "b")
    assert [(row["cluster"], row["core_seconds"]) for row in view(store, "usage", by="cluster")] == [("b", 111)]


def test_two_users_runs_are_two_even_with_one_id_host_and_end(tmp_path):
    lines = record(7, 1000, 2000, user="alder"), record(7, 1500, 2000, user="birch")
    assert one(loaded_store(tmp_path, write(tmp_path / "accounting", *lines)), "usage")["core_seconds"] == 1000 + 500
