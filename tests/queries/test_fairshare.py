import csv
import math
from collections import defaultdict

import pytest

from serfboard.errors import UsageError
from tests.support import CASES, expected, ingest, loaded_store, new_store, record, view, write

T, DAY = 1_768_464_000, 86400
LEFT_PER_SECOND = (1 - 60 * math.log(2) / 3600) ** (1 / 60)  # at cell-a's halftime of one hour


def tree(store, **selection):
    return {row["path"]: row for row in view(store, "fairshare", **selection)}


def column(nodes, name):
    return {path: node[name] for path, node in nodes.items()}


@pytest.fixture(scope="module")
def dumps(cell_a):
    """What `sge_share_mon` printed, by time and path."""
    found = defaultdict(dict)
    for path in sorted((cell_a / "expected").glob("share_mon-*.tsv")):
        for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t"):
            figures = {"usage": row["usage"], "actual": row["actual_share"], "target": row["total%"]}
            names = {"user": row["user_name"] or None, "project": row["project_name"] or None}
            found[int(row["curr_time"])][row["node_name"]] = {k: float(v) for k, v in figures.items()} | names
    assert len(found) == 12
    return found


def cell(folder, *records, nodes=(("alder", 1), ("birch", 1)), more="", **scheduler):
    """A store with these records, a flat share tree, and a scheduler that does not decay unless told to."""
    text = f"id=0\nname=Root\ntype=0\nshares=1\nchildnodes={','.join(name for name, _ in nodes)}\n"
    text += "".join(f"id={name}\nname={name}\ntype=0\nshares={shares}\nchildnodes=NONE\n" for name, shares in nodes)
    values = {"halftime": 0, "usage_weight_list": "cpu=1,mem=0,io=0", "weight_tickets_share": 1000} | scheduler
    text += "algorithm default\n" + "".join(f"{name} {value}\n" for name, value in values.items())
    return loaded_store(folder, write(folder / "qconf", text, more), write(folder / "accounting", *records))


def used(job, user, seconds, project="NONE", **more):
    return record(job, T - 100, T, user=user, project=project, cpu=seconds, **more)


def sharelog(time, usage):
    nodes = [("/", "", 1, sum(usage.values())), *((f"/{user}", user, 0.5, own) for user, own in usage.items())]
    return "".join(
        f"{time}:sharelog:{time}:0:{path}:{user}::1:0:{target}:{target}:0:0:{own / nodes[0][3]}:{own}:0:0:0:0:0:0:\n"
        for path, user, target, own in nodes
    )


def test_the_tree_and_its_targets_equal_every_dump(cell_store, dumps):
    for time, dump in dumps.items():
        nodes = tree(cell_store, at=str(time))
        for name in ("target", "user", "project"):
            assert column(nodes, name) == column(dump, name)
        assert set(column(nodes, "origin").values()) == {"scheduler"}


@pytest.mark.parametrize("time", [1798199630, 1798199735, 1798199736])
def test_usage_equals_the_dump_where_nothing_was_booked_in_between(cell_store, dumps, time):
    nodes = tree(cell_store, at=str(time))
    assert column(nodes, "actual") == column(dumps[time], "actual")
    # The scheduler decays to one reading of its clock and prints a later one.
    assert column(nodes, "usage") == pytest.approx(column(dumps[time], "usage"), rel=1.05 * (1 - LEFT_PER_SECOND**2))


def test_every_dump_lies_between_the_reports_around_it(cell_store, dumps):
    """Reports are 15 s apart and usage is booked every 3 s, so a dump can hold more or less than the nearest."""
    left = LEFT_PER_SECOND ** (15 + 3 + 1)  # the shift, one booking, and the rounding of a stamp
    for time, dump in dumps.items():
        before, after = (tree(cell_store, at=str(time + shift)) for shift in (-15, 15))
        for path, node in dump.items():
            low, high = before[path]["usage"] * left, after[path]["usage"] / left
            assert low - 1e-6 <= node["usage"] <= high + 1e-6
        assert column(tree(cell_store, at=str(time)), "actual") == pytest.approx(column(dump, "actual"), abs=0.04)


def test_loaded_dumps_come_back_exactly(cell_a, dumps, tmp_path):
    store = loaded_store(tmp_path, cell_a / "expected")
    for time, dump in dumps.items():
        assert column(tree(store, at=str(time)), "usage") == column(dump, "usage")


def test_the_estimate_from_accounting_is_near_the_last_dump(cell_a, dumps, tmp_path):
    time = max(dumps)
    nodes, dump = tree(loaded_store(tmp_path, cell_a / "accounting", cell_a / "config"), at=str(time)), dumps[time]
    assert set(column(nodes, "origin").values()) == {"estimate"}
    assert column(nodes, "usage") == pytest.approx(column(dump, "usage"), rel=0.041)
    assert column(nodes, "actual") == pytest.approx(column(dump, "actual"), abs=0.006)
    assert column(nodes, "target") == pytest.approx(column(dump, "target"), abs=1e-6)
    assert (column(nodes, "user"), column(nodes, "project")) == (column(dump, "user"), column(dump, "project"))


def test_the_estimate_with_running_jobs_is_near_the_simulated_scheduler(simulated, simulated_store, tmp_path):
    parts = [path for path in simulated[0].iterdir() if path.name not in ("reporting", "cluster_name")]
    store = new_store(tmp_path)
    ingest(store, *parts, cluster="demo")
    estimate, reported = tree(store), tree(simulated_store)
    assert (estimate["/"]["origin"], reported["/"]["origin"]) == ("estimate", "scheduler")
    assert column(estimate, "actual") == pytest.approx(column(reported, "actual"), abs=0.005)


def test_nodes_come_in_tree_order(cell_store):
    assert [(row["path"], row["depth"]) for row in view(cell_store, "fairshare")[:8]] == [
        ("/", 0),
        ("/science", 1),
        ("/science/astro", 2),
        ("/science/astro/amara", 3),
        ("/science/astro/bodhi", 3),
        ("/science/genomics", 2),
        ("/science/genomics/default", 3),
        ("/science/genomics/default/amara", 4),
    ]
    assert list(tree(cell_store, where=["user=bodhi", "project=astro"])) == ["/science/astro/bodhi"]


def test_decay_reverses_the_shares(tmp_path):
    case = "decay-reverses-the-shares"
    settings = '[fairshare]\nhalf_life = "168h"\nusage = "cpu"\nshares = { alder = 1, birch = 1 }\n'
    store = loaded_store(tmp_path, CASES / case / "accounting", settings=settings)
    users = view(store, "fairshare", at="2025-03-15T12:00:00Z", where=["depth=1"])
    assert {row["user"]: round(100 * row["actual"], 2) for row in users} == expected(case)["decayed_share_percent"]
    assert [row["user"] for row in users if row["verdict"] == "over"] == expected(case)["over_target"]


def test_with_no_shares_there_is_usage_and_no_target(tmp_path):
    nodes = tree(loaded_store(tmp_path, write(tmp_path / "accounting", record(1, T - 7 * DAY, T, slots=2, cpu=1))))
    # Two cores for one half-life: the integral of 2 × 2^(-t/H) from 0 to H is H / ln 2.
    assert column(nodes, "usage") == pytest.approx(dict.fromkeys(("/", "/alder"), 7 * DAY / math.log(2)))
    assert {(node["target"], node["verdict"]) for node in nodes.values()} == {(None, None)}


def test_a_tree_with_no_runs_has_unknown_usage(cell_a, tmp_path):
    nodes = tree(loaded_store(tmp_path, cell_a / "config"))
    assert nodes["/services/freya"]["target"] == pytest.approx(0.3 * 30 / 90)
    assert {(node["usage"], node["verdict"]) for node in nodes.values()} == {(None, None)}


@pytest.mark.parametrize(("alder", "verdicts"), [(57, ["on_target"] * 2), (58, ["over", "under"])])
def test_on_target_means_within_15_percent(tmp_path, alder, verdicts):
    nodes = tree(cell(tmp_path, used(1, "alder", alder), used(2, "birch", 100 - alder)))
    assert [nodes[path]["verdict"] for path in ("/alder", "/birch")] == verdicts
    assert nodes["/alder"]["ratio"] == pytest.approx(alder / 50)


def test_a_scheduler_that_does_not_use_its_shares_gets_no_verdict(tmp_path):
    alder = tree(cell(tmp_path, used(1, "alder", 90), weight_tickets_share=0))["/alder"]
    assert (alder["target"], alder["actual"], alder["verdict"]) == (0.5, 1, None)


def test_usage_that_no_node_takes_is_shown_apart(tmp_path):
    nodes = tree(cell(tmp_path, used(1, "alder", 30), used(2, "alder", 5, "tides"), used(3, "cedar", 7)))
    assert column(nodes, "usage") == {"/": 30, "/alder": 30, "/birch": 0, "/(outside the tree)": 12}
    assert nodes["/(outside the tree)"]["actual"] is None


def test_a_project_takes_the_usage_of_users_with_no_node_in_it(tmp_path):
    names = [("Root", "1"), ("tides", "2"), ("alder", "NONE")]
    text = "".join(
        f"id={n}\nname={name}\ntype=0\nshares=1\nchildnodes={below}\n" for n, (name, below) in enumerate(names)
    )
    records = write(tmp_path / "accounting", used(1, "alder", 30, "tides"), used(2, "birch", 10, "tides"))
    nodes = tree(loaded_store(tmp_path, write(tmp_path / "sstree", text), records))
    assert column(nodes, "actual") == pytest.approx(
        {"/": 1, "/tides": 1, "/tides/alder": 0.75, "/tides/(others)": 0.25}
    )


def test_default_stands_for_users_with_no_node_of_their_own(tmp_path):
    idle = "name cedar\noticket 0\nfshare 0\ndefault_project NONE\n"
    store = cell(tmp_path, used(1, "alder", 1), used(2, "birch", 1), nodes=(("alder", 3), ("default", 1)), more=idle)
    assert column(tree(store), "target") == {
        "/": 1,
        "/alder": 0.75,
        "/default": 0.25,
        "/default/birch": 0.125,
        "/default/cedar": 0.125,
    }


def test_reserved_usage_charges_cores_rather_than_cpu_time(tmp_path):
    reserved = "execd_spool_dir /spool\nexecd_params SHARETREE_RESERVED_USAGE=true\n"
    assert tree(cell(tmp_path, used(1, "alder", 1, slots=4), more=reserved))["/"]["usage"] == 400


def test_the_decay_list_overrides_the_halftime(tmp_path):
    store = cell(tmp_path, record(1, T, T, project="NONE", cpu=100), halftime=168, halflife_decay_list="cpu=60:mem=0")
    assert tree(store, at=str(T + 3600))["/"]["usage"] == pytest.approx(100 * LEFT_PER_SECOND**3600)


def test_a_report_holds_for_a_day_if_there_are_runs_and_else_for_good(tmp_path):
    log = write(tmp_path / "reporting", sharelog(T, {"alder": 75, "birch": 25}))
    alone = loaded_store(tmp_path / "alone", log)
    both = loaded_store(tmp_path / "both", log, write(tmp_path / "accounting", used(1, "birch", 9)))
    found = [tree(store, at=str(T + age))["/alder"] for store, age in ((both, DAY), (both, DAY + 1), (alone, 99 * DAY))]
    assert [(node["origin"], node["actual"], node["target"]) for node in found] == [
        ("scheduler", 0.75, 0.5),
        ("estimate", 0, 0.5),
        ("scheduler", 0.75, 0.5),
    ]
    assert (found[2]["usage"], found[2]["half_life_seconds"], found[2]["as_of"]) == (75, None, T)


def test_history_follows_the_integral_of_the_decay(tmp_path):
    start = T - T % DAY
    runs = {"alder": (start, start + 3 * DAY + 5000), "birch": (start + DAY + 777, start + 9 * DAY + 5)}
    records = [record(job, *span, user=user) for job, (user, span) in enumerate(runs.items(), 1)]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *records))
    history = view(store, "share_history", step="1d", where=["path=/alder"])
    assert [row["time"] for row in history] == [*range(start, start + 10 * DAY, DAY), runs["birch"][1]]
    for row in history[1:]:
        time = row["time"]
        left = {user: [0.5 ** (max(time - at, 0) / (7 * DAY)) for at in span] for user, span in runs.items()}
        usage = {user: at_end - at_start for user, (at_start, at_end) in left.items()}
        assert row["actual"] == pytest.approx(usage["alder"] / sum(usage.values()))


def test_history_is_estimated_until_reports_begin(tmp_path):
    accounting = write(tmp_path / "accounting", record(1, T - 5 * DAY, T, user="birch", project="NONE"))
    log = write(
        tmp_path / "reporting", sharelog(T - DAY, {"alder": 1, "birch": 3}), sharelog(T, {"alder": 1, "birch": 1})
    )
    history = view(loaded_store(tmp_path, accounting, log), "share_history", where=["path=/birch"])
    assert 100 <= len(history) <= 201
    stages = dict.fromkeys((row["origin"], row["actual"]) for row in history[1:])
    assert list(stages) == [("estimate", 1), ("scheduler", 0.75), ("scheduler", 0.5)]


def test_too_fine_a_history_is_refused(simulated_store):
    with pytest.raises(UsageError, match="longer step"):
        view(simulated_store, "share_history", step="1s")
