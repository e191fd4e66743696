import re

import pytest

from tests.ingest.maui.test_records import record
from tests.ingest.pbs.logs import HOUR, T0
from tests.ingest.reading import read, rows
from tests.support import ingest, loaded_store, new_store, outside_sample, view, write

DAY = 24 * HOUR
MIDNIGHT = T0 - T0 % DAY
CONFIG = """FSPOLICY DEDICATEDPS
FSDEPTH 4
FSINTERVAL 1:00:00:00
FSDECAY 0.5  # as in the guide
USERCFG[DEFAULT] FSTARGET=10+
USERCFG[birch] MAXJOB=4 FSTARGET=90-
GROUPCFG[lab] FSTARGET=10
"""


def tree_of(store, **selection):
    return {row["path"]: row for row in view(store, "fairshare", **selection)}


def test_windows_add_up_as_in_the_guide_and_bounds_decide_the_verdict(tmp_path):
    files = [write(tmp_path / "maui.cfg", CONFIG), write(tmp_path / "resource_group", "alder 1 root 5\n")]
    # The fifth window is too old, and each heading shows a write after its window.
    for age, (used, total) in enumerate(((60, 110), (0, 125), (10, 100), (50, 150), (999, 999))):
        lines = f"user alder {used}\nUser birch {total - used}\nGroup lab {total}\nclass long 1\nsched long {total}\n"
        heading = "# FS Data File (Duration:  86400 seconds)  Starting: Tue Mar 11 00:00:05\n"
        files.append(write(tmp_path / f"FS.{MIDNIGHT - age * DAY}", heading, lines))
    tree = tree_of(loaded_store(tmp_path, *files))
    assert (round(100 * tree["/user/alder"]["actual"], 2), tree["/user/alder"]["origin"]) == (31.79, "scheduler")
    assert tree["/queue/long"]["usage"] == 1 + 0.5 + 0.25 + 0.125
    assert {path: (row["target"], row["bound"], row["verdict"]) for path, row in tree.items() if row["target"]} == {
        "/user/alder": (0.1, "floor", "on_target"),
        "/user/birch": (0.9, "ceiling", "on_target"),
        "/group/lab": (0.1, None, "over"),
    }


def test_an_estimate_has_windows_that_begin_at_midnight_utc(tmp_path):
    stats = record(1, MIDNIGHT - HOUR, MIDNIGHT + HOUR), record(2, T0 - 5 * DAY, T0 - 4 * DAY), record(3, user="birch")
    files = write(tmp_path / "maui.cfg", CONFIG), write(tmp_path / "stats", *stats)
    tree = tree_of(loaded_store(tmp_path, *files, zone="Asia/Tokyo"))
    usage = [
        tree[path]["usage"] / (6 * HOUR) for path in ("/user/alder", "/user/birch", "/account/tides", "/qos/high", "/")
    ]
    assert usage == pytest.approx([1.5, 1, 2.5, 2.5, 2.5])


def test_a_policy_that_maui_does_not_know_leaves_fair_share_off():
    batch = read(CONFIG.replace("DEDICATEDPS", "PSDEDICATED"))
    assert rows(batch, "configuration", "value", name="enforced") == [("false",)]
    assert "PSDEDICATED" in batch.notes[0]


def test_a_window_with_no_usage_has_no_column():
    batch = read(
        "FairShare Information\nDepth: 3 intervals   Interval Length: 12:00:00   Decay Rate: 0.50\n"
        "FSInterval % Target 0 2\nFSWeight ------- ------- 1.0000 0.2500\nTotalUsage 100.00 ------- 1.0 4.0\n"
        "USER\n-------------\nDEFAULT 0.00 10.00- ------- -------\nalder* 50.00 10.00- 100.00 -------\n"
    )
    assert rows(batch, "shares", "path", "usage", "target", "bound") == [
        ("/", 2 * HOUR, None, None),
        ("/user/alder", HOUR, 0.1, "ceiling"),
    ]


@pytest.mark.parametrize(("files", "within"), [(["diagnose-f.txt"], 1e-9), (["maui.cfg", "stats"], 0.03)])
def test_fair_share_equals_diagnose(tmp_path, files, within):
    sample, store = outside_sample("maui/simulated-3.3.1"), new_store(tmp_path)
    ingest(store, *(sample / name for name in files), as_of=858272880)
    tree = {path.rpartition("/")[2]: row for path, row in tree_of(store).items()}
    printed = re.findall(r"(?m)^([a-z]\w+)\*? +([\d.]+) +(\S+)", (sample / "diagnose-f.txt").read_text())
    assert len(printed) == 59
    for name, percent, target in printed:
        row = tree.get(name, {"actual": 0, "target": 0.1, "bound": "ceiling"})  # a user who is in no window
        assert 100 * row["actual"] == pytest.approx(float(percent), abs=within), name
        mark = {"floor": "+", "ceiling": "-", None: ""}[row["bound"]]
        assert (f"{100 * row['target']:.2f}{mark}" if row["target"] else "-------") == target, name
