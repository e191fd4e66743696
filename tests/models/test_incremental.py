"""Whatever the commits were, the models are those of one rebuild."""

import gzip
import os
import random
import shutil
from functools import partial

import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

from serfboard.demo.cell import write_cell
from serfboard.errors import StoreError
from serfboard.models import build, changes, storage
from serfboard.models.graph import MODELS, parts_of
from serfboard.models.model import Kind
from serfboard.models.scopes import Jobs
from serfboard.models.writer import committing
from serfboard.queries.selection import Selection
from serfboard.queries.sources.upkeep import expired_cycles, expired_dispatches
from serfboard.queries.views import VIEWS
from serfboard.store import transaction
from serfboard.store.transaction import scan_parts
from serfboard.store.undo import forget_sources, rename_cluster
from serfboard.store.upkeep import prune_plans
from tests.conftest import DEMO_NOW
from tests.support import CASES, ingest, loaded_store, new_store, one, outside_sample, record, with_models, write

SEEDS = range(int(os.environ.get("SERFBOARD_SEEDS", 1)))
SETTINGS = ("", '[[capacity]]\nhosts = "node[01-04]"\ncores = 3\n', '[fairshare]\nhalf_life = "2d"\n')
ZONES = ("UTC", "Asia/Kolkata", "America/New_York")


def unpacked(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


class History:
    """Logs that arrive in pieces, and what an administrator does meanwhile."""

    def __init__(self, folder, logs, listings, seed):
        self.folder, self.listings, self.chance = folder, list(listings), random.Random(seed)
        self.unread = {path.stem: unpacked(path).splitlines(keepends=True) for path in logs}
        self.store, self.cluster = new_store(folder), "alpha"
        (folder / "logs").mkdir()

    def load(self, *paths):
        ingest(self.store, *paths, cluster=self.cluster)

    def grow(self, most=0.4):
        for name, lines in self.unread.items():
            count = int(self.chance.uniform(most / 2, most) * len(lines)) + 1
            with (self.folder / "logs" / name).open("ab") as log:
                log.writelines(lines[:count])
            del lines[:count]
        self.load(self.folder / "logs")

    def trickle(self):
        self.grow(0.004)

    def rotate(self):
        for name in self.unread:
            (self.folder / "logs" / name).rename(self.folder / "logs" / f"{name}.{self.chance.random()}")
        self.grow(0.2)

    def skip_ahead(self):
        """The end of each log comes first, which makes the rest of its records and plans late."""
        for name, lines in self.unread.items():
            cut = len(lines) * 4 // 5
            (self.folder / "logs" / f"{name}.{self.chance.random()}").write_bytes(b"".join(lines[cut:]))
            del lines[cut:]
        self.load(self.folder / "logs")

    def add_listings(self):
        self.load(*self.listings[:1], *self.chance.sample(self.listings, min(2, len(self.listings))))

    def forget(self):
        source = self.chance.choice(list(self.store.manifest().sources.values()))
        with committing(self.store) as change:
            forget_sources(change, [source.id])

    def rename(self):
        with committing(self.store) as change:
            rename_cluster(change, self.cluster, self.cluster + "+")
        self.cluster += "+"

    def prune(self):
        snapshot, seconds = self.store.snapshot(), self.chance.choice([60, 7200])
        with committing(self.store) as change:
            prune_plans(change, expired_cycles(snapshot, seconds), expired_dispatches(snapshot, seconds))

    def change_settings(self):
        self.store = new_store(self.folder, self.chance.choice(SETTINGS[1:]), self.chance.choice(ZONES[1:]))
        self.trickle()

    def steps(self):
        rare = [self.rotate, self.skip_ahead, self.add_listings, self.forget, self.rename, self.prune]
        steps = [*rare, self.change_settings, self.grow, self.trickle, self.trickle]
        self.chance.shuffle(steps)
        return [self.grow, *steps, self.trickle]


def rebuilt(store, folder):
    shutil.copytree(store.folder, folder / "store")
    shutil.copy(store.folder.parent / "serfboard.toml", folder)
    copy = type(store)(store.settings.model_copy(update={"store": folder / "store"}))
    with copy.transaction() as change:
        change.manifest.recipes, change.changed = {}, True
    return with_models(copy)


def assert_same_rows(own, other, name):
    exact = [column for column, kind in own.schema.items() if not kind.is_float() and not kind.is_nested()]
    own, other = (frame.sort(*exact, cs.float().round(3), cs.list()) for frame in (own, other))
    try:
        assert_frame_equal(own, other, rel_tol=1e-9, abs_tol=1e-6)
    except AssertionError as error:
        raise AssertionError(f"{name} differs from a rebuild") from error


def rows_of(store, model):
    rows = scan_parts(store.folder, model.table, parts_of(store.manifest(), model.name)).collect()
    # These two are cut wherever anything in their batch changes, so only their sums compare.
    if model.name == "unusable_cores":
        return rows.group_by("cluster", "host", "unit").agg((cs.float() * (pl.col("end") - pl.col("start"))).sum())
    if model.name == "drains":
        held = (pl.col("held_cores") * (pl.col("hi") - pl.col("lo"))).sum()
        return rows.group_by(pl.exclude("lo", "hi", "held_cores")).agg(held)
    if model.name == "queue_use":  # by the parts of a model, which a rebuild cuts otherwise
        return rows.group_by("cluster", "host", "queue").agg(pl.min("first"), pl.max("last", "typed"))
    return rows


def assert_same_models(store, reference):
    for model in MODELS.values():
        if model.kind is not Kind.VIEW:
            assert_same_rows(rows_of(store, model), rows_of(reference, model), model.name)


@pytest.fixture(scope="module")
def sites(once, cell_a):
    """Each with its logs, and its listings."""
    week = once("simulated-week", partial(write_cell, now=DEMO_NOW, days=6, plan_days=1))[0]

    def cell(folder):
        logs = [folder / name for name in ("accounting", "reporting", "schedule")]
        return logs, [folder / "config", *sorted((folder / "snapshots").iterdir())]

    def torque():
        return sorted(outside_sample("pbs/accounting/torque5-month").iterdir())[:3], []

    return {"simulated": partial(cell, week), "captured": partial(cell, cell_a), "torque": torque}


@pytest.mark.parametrize("site", ["simulated", "captured", "torque"])
@pytest.mark.parametrize("seed", SEEDS)
def test_any_sequence_of_commits_gives_what_one_rebuild_gives(sites, site, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "PART_ROWS", 2000)
    for name, value in {"MERGE_AT": 3, "LARGE_PART_ROWS": 1000, "BLOCK_ROWS": 5000}.items():
        monkeypatch.setattr(transaction, name, value)
    history = History(tmp_path / "history", *sites[site](), seed=f"{site}{seed}")
    steps = history.steps()
    for number, step in enumerate(steps, 1):
        step()
        if len(SEEDS) > 1 or number % 6 == 0:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(changes, "BATCH_ROWS", 30_000)
                reference = rebuilt(history.store, tmp_path / f"{number}-{step.__name__}")
            assert_same_models(history.store, reference)
    # Equal models give equal views unless one depends on how rows lie in parts, which one site is enough to show.
    for view in VIEWS.values() if site == "captured" or len(SEEDS) > 1 else ():
        assert_same_rows(
            *(view.frame(store.snapshot(), Selection()) for store in (history.store, reference)), view.name
        )


def test_slurms_listings_between_its_dumps_give_what_one_rebuild_gives(tmp_path):
    store, case = new_store(tmp_path / "polled"), CASES / "slurm-between-polls"
    fewer = [line for line in (case / "nodes-1798545484.txt").read_text().splitlines(True) if "=gpu02 " not in line]
    for files in (case.glob("*5438.*"), [write(tmp_path / "nodes-1798545460", *fewer)], case.glob("*5484.*")):
        ingest(store, *files, cluster="testbed")
    assert_same_models(store, rebuilt(store, tmp_path / "rebuilt"))


def test_a_new_record_leaves_the_models_of_other_times_and_jobs_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "PART_ROWS", 8)
    monkeypatch.setattr(transaction, "LARGE_PART_ROWS", 8)
    start, day = 1_700_000_000, 86400
    months = [
        write(
            tmp_path / str(first),
            *(record(n, start + n * day, start + n * day + 100) for n in range(first, first + 40)),
        )
        for first in (1, 101)
    ]
    store = loaded_store(tmp_path, months[0])
    old = store.manifest().parts_of("runs") + parts_of(store.manifest(), "usage_days")[:4]
    ingest(store, months[1])
    for part in old:
        (store.folder / "parts" / part.file).unlink()
    ingest(store, write(tmp_path / "new", record(141, start + 141 * day, start + 141 * day + 7)))
    assert one(store, "usage", start=str(start + 100 * day))["core_seconds"] == 40 * 100 + 7


def test_the_entries_of_earlier_plans_count_toward_a_batch_of_their_jobs_records(tmp_path, monkeypatch):
    """Or loading a month's records after its plans would build all of those at once."""
    store, start, batches = new_store(tmp_path), 1_700_000_000, []
    for first in (1, 101):
        plans = [f"::::::::\n{n}:1:STARTING:{start + n}:60:Q:q@n1:slots:1.0\n" for n in range(first, first + 100)]
        ingest(store, write(tmp_path / f"schedule.{first}", *plans, "::::::::\n"))
    monkeypatch.setattr(changes, "BATCH_ROWS", 90)
    monkeypatch.setattr(build, "Jobs", lambda ids: batches.append(ids.len()) or Jobs(ids))
    ingest(store, write(tmp_path / "accounting", *(record(n, start + n, start + n + 1) for n in range(1, 201))))
    assert sum(batches) == 200
    assert max(batches) <= 101


def test_a_name_leaves_a_block_with_the_part_that_had_it(tmp_path, monkeypatch):
    monkeypatch.setattr(transaction, "LARGE_PART_ROWS", 1)
    store = new_store(tmp_path)
    for number, user in enumerate(("ana", "bo", "ana"), 1):
        ingest(store, write(tmp_path / f"log{number}", record(number, 1_700_000_000, 1_700_000_100, user=user)))
    assert sorted(rows_of(store, MODELS["record_names"])["user"]) == ["ana", "bo"]
    with committing(store) as change:
        forget_sources(change, [1, 2])
    assert rows_of(store, MODELS["record_names"])["user"].to_list() == ["ana"]


@pytest.mark.parametrize("table", ["stored.runs", "usage_days"])
def test_nothing_is_built_from_a_damaged_part(tmp_path, table):
    """It would stay wrong after the part was restored from a backup."""
    start = 1_700_000_000
    store = loaded_store(tmp_path, write(tmp_path / "old", record(1, start, start + 100)))
    file = store.folder / "parts" / parts_of(store.manifest(), table)[0].file
    whole = file.read_bytes()
    file.write_bytes(whole.replace(b"tides", b"tidet"))
    new = write(tmp_path / "new", record(2, start, start + 10))
    with pytest.raises(StoreError, match=f"{file.name} is damaged"):
        ingest(store, new)
    file.write_bytes(whole)
    ingest(store, new)
    assert one(store, "usage", where=["project=tides"], period="2023-11")["core_seconds"] == 110
