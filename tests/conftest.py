import fcntl
import gc
import os
import pickle
import threading
from contextlib import contextmanager
from functools import partial

import pytest
from cachetools import LRUCache
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

from serfboard.dashboard.web.server import make_server
from serfboard.demo.cell import write_cell
from serfboard.models import writer
from serfboard.models.recipes import changed_recipes
from serfboard.process import tune
from serfboard.queries import engine
from serfboard.store import Store
from tests.slurm import running_slurm
from tests.support import loaded_store, unpack, with_models

tune()  # as the command does; the workers inherit the environment
# Each core has a worker already, and handing a few rows from thread to thread takes a fifth of a small query's time.
# The test of the installed demo has the usual threads.
os.environ.setdefault("POLARS_MAX_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    phases=[Phase.explicit, Phase.generate],  # most examples build a store, so shrinking would take minutes
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws from the literals of all loaded modules, which depend on what tests the process ran before.
# No setting turns that off.
pytest.MonkeyPatch().setattr(providers, "_get_local_constants", providers.Constants)

DEMO_NOW = 1797344640  # Tuesday, 2026-12-15 14:24 UTC


def pytest_collection_finish():
    gc.freeze()  # the libraries and the collected tests stay to the end, and need no searching for cycles


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):  # the process that started the workers counts for them all
        return
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("SERFBOARD_NO_SKIPS"):
        print(f"\n{len(skipped)} tests were skipped, which SERFBOARD_NO_SKIPS forbids")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name)))
        for name in ("SERFBOARD_STORE", "SERFBOARD_CONFIG"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="module", autouse=True)
def _built_on_demand(request):
    """Models and `serfboard.duckdb` are nearly all of a small commit's time. So in most tests the writer leaves them
    out, and a reader builds those that it needs, as it does after an upgrade. The tests of the models and of commits,
    the shared stores, and commands that run as processes have the writer build them."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name != "models" and request.path.name not in ("test_store.py", "test_repair.py"):
            patch.setattr(writer, "build", lambda *_: None)
            patch.setattr(writer, "publish_catalog", lambda *_: None)
            patch.setattr(engine, "own_builder", partial(_same_builder, engine.own_builder, LRUCache(4)))
        yield


def _same_builder(make, made, snapshot):
    """As with a writer's models, they serve every command until the logs or the settings change."""
    manifest = snapshot.manifest
    logged = [part.file for part in manifest.all_parts if part.table != "books"]
    recipes = changed_recipes(manifest, snapshot.settings, engine.built_zone(snapshot))
    if (key := repr((snapshot.folder, logged, manifest.sources, recipes))) not in made:
        made[key] = make(snapshot)
    made[key].transaction.manifest.parts = list(manifest.parts)
    return made[key]


@pytest.fixture(scope="session")
def captures(once):
    """Unedited output of Son of Grid Engine 8.1.9; see data/README.md."""
    return once("captures", partial(unpack, "gridengine/captures.tar.xz"))[0]


@pytest.fixture(scope="session")
def alpha(once):
    """Unedited output of Slurm 22.05.8; see data/README.md."""
    return once("alpha", partial(unpack, "slurm/cluster-a.tar.xz"))[0]


@pytest.fixture(scope="session")
def cell_a(captures):
    return captures / "cell-a"


@pytest.fixture(scope="session")
def listings(once):
    """One moment of a three-host cell of Son of Grid Engine 8.1.9, as its commands print it with various options."""
    return once("listings", partial(unpack, "gridengine/listings.tar.xz"))[0] / "1798205610"


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`once(name, make)` gives a folder and what `make` made of it. Only the first worker that asks does the work."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def made(name, make):
        folder, result = shared / name, shared / f"{name}.pickle"
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not result.exists():
                folder.mkdir()
                result.write_bytes(pickle.dumps(make(folder)))
        return folder, pickle.loads(result.read_bytes())

    return made


@pytest.fixture(scope="session")
def cell_store(cell_a, once):
    """All of cell-a but the scheduler's own answers. Tests must not write to it."""
    parts = [path for path in sorted(cell_a.iterdir()) if path.name != "expected"]
    return Store(once("cell-store", lambda folder: with_models(loaded_store(folder, *parts)).settings)[1])


@pytest.fixture(scope="session")
def simulated(once):
    """A simulated cell's folder, and what the simulator knows to be true of it."""
    return once("simulated", lambda folder: write_cell(folder, now=DEMO_NOW, days=50, plan_days=2))


@pytest.fixture(scope="session")
def simulated_store(simulated, once):
    """Tests must not write to it."""
    return Store(once("simulated-store", lambda folder: with_models(loaded_store(folder, simulated[0])).settings)[1])


@pytest.fixture
def slurm(monkeypatch):
    """A real Slurm with its database, which this process's commands then talk to."""
    with running_slurm(monkeypatch) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def serving():
    """`with serving(store) as url:` runs the real server on loopback, by default on a free port."""

    @contextmanager
    def serve(store, port=0, **options):
        server = make_server(store, host="127.0.0.1", port=port, **options)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield server.url
        finally:
            server.close()
            thread.join()

    return serve
