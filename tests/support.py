"""What many tests need: stores, views as plain rows, and made-up log lines."""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pytest

from serfboard.ingest.loading.targets import Target, load
from serfboard.ingest.options import Options
from serfboard.models.build import build
from serfboard.queries.selection import parse_selection
from serfboard.queries.views import view_named
from serfboard.settings import load_settings
from serfboard.store import Store

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests/data/cases"


def outside_sample(path):
    """Other people's sample files have their own licenses, and so lie beside the repository and not in it."""
    sample = ROOT.parent / "shared/samples" / path
    if not sample.exists():
        pytest.skip(f"the third-party sample {path} is not beside this checkout")
    return sample


def unpack(name, folder):
    with tarfile.open(ROOT / "tests/data" / name) as archive:
        archive.extractall(folder, filter="data")


def expected(case):
    return json.loads((CASES / case / "expected.json").read_text())["expect"]


def new_store(folder, settings="", zone="UTC"):
    """An empty store in `folder`, beside a `serfboard.toml` with these further settings, and by default no sign-in."""
    folder.mkdir(parents=True, exist_ok=True)
    config = folder / "serfboard.toml"
    auth = "" if "[auth]" in settings else 'auth.mode = "none"\n'
    config.write_text(f'store = "store"\ntimezone = "{zone}"\n{auth}{settings}', encoding="utf-8")
    return Store(load_settings(config)).create()


def ingest(store, *paths, **options):
    summary = load(store, [Target(Path(path), Options(**options)) for path in paths])
    if summary.errors:
        raise summary.errors[0]
    return summary


def loaded_store(folder, *paths, settings="", zone="UTC"):
    store = new_store(folder, settings, zone)
    ingest(store, *paths)
    return store


def with_models(store):
    with store.transaction() as transaction:
        build(transaction, store.settings)
    return store


def view(store, name, **selection):
    """A view's rows as dictionaries, with times in epoch seconds."""
    snapshot = store.snapshot()
    rows = view_named(name).frame(snapshot, parse_selection(snapshot, **selection)).to_dicts()
    return [{key: int(v.timestamp()) if isinstance(v, datetime) else v for key, v in row.items()} for row in rows]


def one(store, name, **selection):
    (row,) = view(store, name, **selection)
    return row


def epoch(text):
    return int(datetime.fromisoformat(text).timestamp())


def record(job, start, end, *, slots=1, user="alder", project="tides", queue="all.q", host="n01", **more):
    """One line of a Grid Engine accounting file."""
    wall = more.get("wall", end - start)
    fields = [queue, host, "lab", user, more.get("name", "sim"), job, more.get("account", "sge"), 0]
    fields += [more.get("submitted", max(start - 600, 0)), start, end, more.get("failed", 0), more.get("exit", 0), wall]
    fields += [more.get("cpu", wall * slots), *[0] * 16, project, "defaultdepartment"]
    fields += [
        more.get("pe", "smp" if slots > 1 else "NONE"),
        slots,
        more.get("task", 0),
        more.get("cpu", wall * slots),
    ]
    fields += [0, 0, more.get("category", "-l h_rt=172800"), 0, more.get("pe_task", "NONE"), more.get("maxvmem", 0)]
    return ":".join(map(str, [*fields, more.get("arid", 0), 0])) + "\n"


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines), encoding="utf-8")
    return path


def eventually(check, seconds=30):
    """The first true result of `check`, for what another thread or process brings about."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"not so after {seconds} s"
        time.sleep(0.1)
    return result


@contextmanager
def running(*arguments, program=None, **options):
    """The `serfboard` command in the background. It must end cleanly on SIGTERM."""
    command = [program or Path(sys.executable).with_name("serfboard"), *arguments]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log, **options) as process:
        process.said = lambda: Path(log.name).read_text()
        try:
            yield process
        finally:
            process.terminate()
            status = process.wait(30)
        assert (status, "Traceback" in process.said()) == (0, False), process.said()


def served_at(process):
    return eventually(lambda: re.search(r"Serving on (\S+)", process.said()), 90)[1]
