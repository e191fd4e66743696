import pytest

from tests.cli.command import call


@pytest.fixture
def serfboard(tmp_path, monkeypatch):
    """Runs the command in `tmp_path`, on the store `store` there."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **options: call(*arguments, "--store", "store", **options)
