import pytest

from tests.cli.command import call
from tests.support import no_catalog


@pytest.fixture
def serfboard(tmp_path, monkeypatch):
    """Runs the command in `tmp_path`, on the store `store` there."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **options: call(*arguments, "--store", "store", **options)


@pytest.fixture(autouse=True)
def _without_catalog():
    with no_catalog():
        yield
