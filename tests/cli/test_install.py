"""The package as a user gets it: outside the checkout, in an environment of its own."""

import json
import re
import subprocess
import sys
import sysconfig
import urllib.request
import venv
from pathlib import Path

import pytest

from serfboard.queries.billing.ledger import read_ledger
from serfboard.reports.phrases import month_title
from serfboard.store import Store
from tests.reports.books import pdf_text
from tests.support import ROOT


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel built from the tracked files. Its dependencies are borrowed, since fetching them takes a minute."""
    folder = tmp_path_factory.mktemp("install")
    tracked = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in tracked.splitlines():
        if (ROOT / name).exists():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "source" / name).write_bytes((ROOT / name).read_bytes())
    venv.create(folder / "env")
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=folder / "source", check=True)
    (wheel,) = folder.glob("*.whl")
    install = ["--python", folder / "env/bin/python", "install", "--no-deps", "--no-compile", wheel]
    subprocess.run([sys.executable, "-m", "pip", "--disable-pip-version-check", *install], check=True)
    (packages,) = folder.glob("env/lib/python*/site-packages")
    # A folder named in a .pth file is searched, but its own .pth files, and so the checkout, are not.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder, packages


def test_only_the_one_package_is_installed_and_with_all_its_files(installed):
    folder, packages = installed
    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {"serfboard", "borrowed.pth"}
    for layer in (path for path in (folder / "source").iterdir() if (path / "__init__.py").exists()):
        place = packages / "serfboard" / ("" if layer.name == "core" else layer.name)
        assert [path for path in layer.rglob("*.*") if not (place / path.relative_to(layer)).exists()] == []


def test_the_installed_command_serves_the_demo_with_two_closed_months_and_a_report(installed, tmp_path, monkeypatch):
    monkeypatch.delenv("POLARS_MAX_THREADS")
    folder, _ = installed
    command = [Path(folder, "env/bin/serfboard"), "demo", "--no-browser", "--port", "0", "--store", tmp_path]
    with subprocess.Popen(command, cwd="/", stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = next(found[1] for line in demo.stderr if (found := re.search(r"Serving on (http\S+?)/? ", line)))
            with urllib.request.urlopen(f"{url}/api/v1/hosts.json") as hosts, urllib.request.urlopen(url) as page:
                assert (len(json.load(hosts)), page.status) == (30, 200)
        finally:
            demo.terminate()
    assert demo.returncode == 0
    store = Store.at(tmp_path)
    _, (month, latest) = read_ledger(store.snapshot()).closed.items()
    assert month == store.settings.calendar.period("last-month").name
    assert {line.kind for line in latest.lines} == {"usage", "credit"}
    assert month_title(month) in pdf_text((tmp_path / f"reports/monthly-{month}.pdf").read_bytes())
