import pytest

from serfboard.reports.billing import closing
from tests.reports.post import Post


@pytest.fixture
def unprinted(monkeypatch):
    """Closings keep no files. Typesetting takes most of their time, and has tests of its own."""
    monkeypatch.setattr(closing, "every_export", lambda snapshot, statement: {})


@pytest.fixture
def post():
    """Not started yet."""
    server = Post()
    yield server
    server.stop()
