import shutil
import threading
from decimal import Decimal

import pytest

from serfboard.cli.following import apply_retention
from serfboard.errors import UsageError
from serfboard.queries.billing.drafts import statement_of
from serfboard.queries.selection import Selection
from serfboard.queries.views import VIEWS
from serfboard.store import Store
from serfboard.store.upkeep import back_up, damage
from tests.support import ROOT, ingest, loaded_store, one, record, unpack, view, write

T = 1741593600


def test_a_backup_made_during_commits_is_a_whole_store_that_can_go_on(tmp_path):
    lines = [record(job, T, T + 1) for job in range(1, 21)]
    log = write(tmp_path / "accounting", lines[0])
    store = loaded_store(tmp_path, log)
    writer = threading.Thread(target=lambda: [ingest(store, write(log, *lines[:count])) for count in range(2, 21)])
    writer.start()
    backups = [tmp_path / f"backup-{number}" for number in range(4)]
    for folder in backups:
        back_up(store, folder)
    writer.join()
    shutil.rmtree(store.folder)
    for copy in map(Store.at, backups):
        assert list(damage(copy)) == []
        assert one(copy, "usage")["jobs"] == one(copy, "sources")["lines"]
        assert ingest(copy, log).files[0].known_runs == 0
        assert one(copy, "usage")["jobs"] == 20
    with pytest.raises(UsageError, match="is not an empty folder"):
        back_up(copy, tmp_path)


def test_retention_drops_old_plans_and_nothing_else(tmp_path, cell_a):
    lines = (cell_a / "schedule").read_text().splitlines(keepends=True)
    logs = write(tmp_path / "schedule", *lines[:15000]), cell_a / "accounting"
    store = loaded_store(tmp_path / "pruned", *logs, settings='[retention]\nplans = "100s"')
    apply_retention(store)
    ingest(store, write(logs[0], *lines))
    apply_retention(store)
    whole = loaded_store(tmp_path / "whole", *logs)
    times = [cycle["time"] for cycle in view(whole, "cycles") if cycle["time"] >= 1798199737 - 100]
    assert len(view(store, "cycles")) == len(times)
    assert store.snapshot().rows("entries") < whole.snapshot().rows("entries") / 2
    for at in (times[-20], times[-1]):
        kept, original = ([row | {"cycle": 0} for row in view(s, "plan", at=str(at))] for s in (store, whole))
        assert kept == original
    assert one(store, "usage")["core_seconds"] == 10054
    billed = [view(s, "usage", by="job_id", measures="node_hours", where=["outcome=completed"]) for s in (store, whole)]
    assert billed[0] == billed[1]


@pytest.mark.parametrize("archive", sorted((ROOT / "tests/data/stores").glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_store_of_each_released_format_opens_whole(tmp_path, cell_a, archive):
    unpack(f"stores/{archive.name}", tmp_path)
    store = Store.at(tmp_path / "store")
    assert list(damage(store)) == []
    assert (one(store, "usage", cluster="default")["core_seconds"], len(view(store, "cycles"))) == (10054, 154)
    assert sum(line.amount for line in statement_of(store.snapshot(), "2025-03").lines) == Decimal("2.60")
    assert not any(file.new_runs for file in ingest(store, cell_a / "accounting", cell_a / "schedule").files)
    assert len(view(store, "cycles")) == 154
    for name in VIEWS:
        assert VIEWS[name].frame(store.snapshot(), Selection()).columns
