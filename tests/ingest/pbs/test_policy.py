import re
import struct

import pytest

from serfboard.ingest.formats import recognize
from serfboard.ingest.reader import Chunk, Context
from tests.ingest.pbs.logs import HOUR, T0, end_line
from tests.ingest.pbs.test_listings import job
from tests.ingest.reading import read, rejects, rows
from tests.support import epoch, ingest, loaded_store, new_store, one, outside_sample, view, write

DAY = 24 * HOUR
GROUPS = "# name id parent shares\nlab 10 root 30\nalder 11 lab 2\nbirch 12 lab 1\n"
HOLIDAYS = "* site\nYEAR 2025\nweekday 0600 1730\nfriday 2200 0200\nsaturday none all\n70 Mar 11 Founding Day\n"


def usage_of(data):
    batch = recognize(data).read(Chunk(data, Context(None, T0)))
    return dict(rows(batch, "shares", "path", "usage")) or rejects(batch)


@pytest.mark.parametrize("layout", ["<9s7xq", "<9s7xd", "<9s3xi"])
def test_usage_files_of_one_size_are_told_apart_by_their_numbers(layout):
    data = b"".join(struct.pack(layout, name, used) for name, used in ((b"al\0junk", 2570), (b"bo", 10), (b"cy", 13)))
    assert usage_of(data) == {"/": 2593, "/al": 2570, "/bo": 10, "/cy": 13}


@pytest.mark.parametrize("order", "<>")
def test_a_usage_file_is_in_its_writers_byte_order(order):
    data = struct.pack(f"{order}16sdq50s6xd", b"PBS_MAG!", 2.0, T0, b"lab:alder", 7.5)
    assert usage_of(data) == {"/": 7.5, "/lab:alder": 7.5}
    assert "cut short" in usage_of(data[:-3])[1]


def test_a_repeated_name_or_an_unknown_parent_is_rejected():
    assert list(rejects(read(GROUPS + "alder 13 root 5\ncedar 14 nowhere 1\n"))) == [5, 6]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    config = "fair_share: true ALL\nhelp_starving_jobs true ALL\nmax_starve: 2:00:00\nunknown_shares: 10\n"
    config += 'fairshare_usage_res: "ncpus*walltime"\nfairshare_decay_time: 24:00:00\nfairshare_decay_factor: 0.25\n'
    log = [end_line("1.head", T0, T0 + 48 * HOUR), end_line("2.head", T0, T0 + HOUR, user="guest")]
    files = {"a": GROUPS, "b": config, "c": HOLIDAYS, "d": "".join(log), "e": job("3.head", "Q") + job("4.head", "W")}
    return loaded_store(folder, *(write(folder / str(T0 + 3 * HOUR) / name, text) for name, text in files.items()))


def test_estimated_usage_decays_in_steps_and_the_unlisted_share_unknown(site):
    tree = {row["path"]: row for row in view(site, "fairshare")}
    # 16, 24 and 8 hours on two cores fall on three days.
    assert tree["/lab/alder"]["usage"] == pytest.approx(2 * HOUR * (16 / 16 + 24 / 4 + 8))
    assert tree["/unknown/guest"]["usage"] == pytest.approx(2 * HOUR / 16)
    assert [tree[path]["target"] for path in ("/lab/alder", "/lab/birch", "/unknown/guest")] == [0.5, 0.25, 0.25]
    assert (tree["/"]["origin"], tree["/"]["half_life_seconds"], tree["/lab/alder"]["verdict"]) == (
        "estimate",
        DAY / 2,
        "over",
    )


def test_usage_divides_into_prime_and_non_prime(site):
    # Monday 08:00 to 17:30 and Wednesday 06:00 to 08:00; Tuesday is a holiday.
    hours = {row["prime"]: row["core_hours"] for row in view(site, "usage", by="prime", where=["user=alder"])}
    assert hours == {"prime": 2 * 11.5, "non-prime": 2 * 36.5}


def test_prime_time_can_wrap_midnight_and_serves_any_cluster(tmp_path):
    friday, store = epoch("2025-03-14T00:00+01:00"), new_store(tmp_path, zone="Europe/Berlin")
    ingest(store, write(tmp_path / "holidays", HOLIDAYS), cluster="one")
    ingest(store, write(tmp_path / "log", end_line("1.head", friday, friday + 3 * DAY)), cluster="other")
    # Four hours of Friday, none of Saturday, and all of Sunday, which the file leaves out.
    assert one(store, "usage", cluster="other", where=["prime=prime"])["core_hours"] == 2 * (4 + 24)


def test_max_starve_marks_starving_jobs(site):
    waiting = one(site, "waiting")
    assert (waiting["jobs"], waiting["starving"], waiting["starving_after_seconds"]) == (2, 1, 2 * HOUR)


@pytest.mark.parametrize(
    ("folder", "files", "printed"),
    [
        ("openpbs-manual-example", ["resource_group", "usage"], "pbsfs.txt"),
        ("openpbs-three-levels", ["resource_group", "usage"], "pbsfs.txt"),
        ("openpbs-three-levels", ["resource_group", "usage-after-decay"], "pbsfs-after-decay.txt"),
        ("openpbs-three-levels", ["resource_group", "usage", "pbsfs.txt"], "pbsfs.txt"),
        ("torque-three-levels", ["resource_group", "usage"], "../openpbs-three-levels/pbsfs.txt"),
    ],
)
def test_fair_share_equals_pbsfs(tmp_path, folder, files, printed):
    sample, store = outside_sample(f"pbs/sched_priv/{folder}"), new_store(tmp_path)
    config = write(tmp_path / "sched_config", f"unknown_shares: {10 * ('three' in folder)}\n")
    ingest(store, config, *(sample / name for name in files), as_of=T0)
    tree = {row["path"].rpartition("/")[2] or "TREEROOT": row for row in view(store, "fairshare")}
    want = re.findall(r"(\w+) *: Grp.*Usage: (\d+) +Perc: +([\d.]+)", (sample / printed).read_text())
    assert {
        name: (round(row["usage"]), round(100 * row["target"], 3), row["origin"]) for name, row in tree.items()
    } == {name: (int(usage), float(percent), "scheduler") for name, usage, percent in want}
    if printed == "pbsfs.txt":
        text = (sample / "pbsfs-g.txt").read_text()
        for name, usage in re.findall(r"(?s)entity: (\w+).*?tree_usage\s*: ([\d.]+)", text):
            assert tree[name]["tree_usage"] == pytest.approx(float(usage), abs=1e-6), name
    if "manual" in folder:
        assert [round(tree[f"pbsuser{n}"]["factor"], 4) for n in (1, 2, 3)] == [0.6477, 0.3816, 0.0902]


def test_the_files_that_pbs_and_torque_ship_are_read_whole(tmp_path):
    folders = [outside_sample(f"pbs/sched_priv/{name}-shipped") for name in ("openpbs", "torque")]
    summary = ingest(new_store(tmp_path), *folders)
    # OpenPBS's holidays and resource_group hold only comments.
    assert (summary.counts.rejected, sorted(path.name for path in summary.skipped)) == (
        0,
        ["holidays", "resource_group"],
    )
